"""The Lagrangian relaxation of a knapsack: each column chooses alone, at a rate on gain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.attacks.solvers.additive.moves import Moves

_HALVINGS = 22
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Lagrangian:
    """The moves of some rows, with each row's `need` and `rate`. Any rate gives a true `floor`.

    A move's `net` is its cost less its gain at that rate. Each cell of a row is one `slot`.
    """

    moves: Moves
    need: Floats
    power: int
    rate: Floats
    firsts: Ints
    slot: Ints

    @classmethod
    def of(cls, moves: Moves, need: Floats, power: int) -> Self:
        """At the rates with the highest floors, which is where the best choices meet the need."""
        starts = np.searchsorted(moves.row, np.arange(len(need)))
        slopes = power * moves.price**power / moves.gain
        low = np.minimum.reduceat(slopes, starts)
        if power == 2:
            low = np.minimum(
                low, 2 * need / np.bincount(moves.row, (moves.gain / moves.price) ** 2)
            )
        low, high = low / 4, np.maximum.reduceat(slopes * moves.most ** (power - 1), starts) * 2
        trial = cls(moves, need, power, high, *_slots(moves))
        for _ in range(_HALVINGS):
            trial = replace(trial, rate=np.sqrt(low) * np.sqrt(high))
            # At a vast rate the floor is a difference of vast numbers, and mostly rounding.
            is_enough = trial.gain >= need * (1 - _ROUNDING)
            low, high = np.where(is_enough, low, trial.rate), np.where(is_enough, trial.rate, high)
        return replace(trial, rate=high)

    def take(self, which: Ints) -> Self:
        """With all the moves of some rows. The rows keep their numbers."""
        moves = self.moves.take(which)
        return type(self)(moves, self.need, self.power, self.rate, *_slots(moves))

    def by_row(self, of_moves: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.moves.row, of_moves, len(self.need)), float)

    @cached_property
    def row_of_slot(self) -> Ints:
        return self.moves.row[self.firsts]

    @cached_property
    def _rate_of_move(self) -> Floats:
        return self.rate[self.moves.row]

    @cached_property
    def _vertex(self) -> Floats:
        """Under `l2`, the amount with the lowest net, were any allowed."""
        return np.asarray(self._rate_of_move * self.moves.gain / (2 * self.moves.price**2))

    @cached_property
    def _best_amounts(self) -> Floats:
        moves = self.moves
        if self.power == 1:
            return np.where(self._rate_of_move * moves.gain > moves.price, moves.most, moves.least)
        nearest = np.where(moves.whole, np.round(self._vertex), self._vertex)
        return np.minimum(np.maximum(nearest, moves.least), moves.most)

    @cached_property
    def least_net(self) -> Floats:
        return self.net(self._best_amounts)

    @cached_property
    def best(self) -> Floats:
        """Each slot's lowest net, which is 0 where it does best to stay."""
        lowest = np.zeros(len(self.firsts))
        np.minimum.at(lowest, self.slot, self.least_net)
        return lowest

    @property
    def gain(self) -> Floats:
        """What each row gains by its slots' best choices."""
        gains, is_best = np.zeros(len(self.firsts)), self.least_net == self.best[self.slot]
        np.maximum.at(gains, self.slot, self.moves.gain * self._best_amounts * is_best)
        return np.asarray(np.bincount(self.row_of_slot, gains, len(self.need)), float)

    @cached_property
    def floor(self) -> Floats:
        return self.rate * self.need + np.bincount(self.row_of_slot, self.best, len(self.need))

    def net(self, amounts: Floats, which: Ints | slice = slice(None)) -> Floats:
        price, gain = self.moves.price[which], self.moves.gain[which]
        return (price * amounts) ** self.power - self._rate_of_move[which] * gain * amounts

    def window(self, gap: Floats) -> tuple[Floats, Floats]:
        """For each move, a range that holds every amount with an excess of at most its `gap`."""
        moves, ceiling = self.moves, self.best[self.slot] + gap
        if self.power == 1:
            slope = moves.price - self._rate_of_move * moves.gain
            edge = ceiling / np.where(slope == 0, 1, slope)
            low, high = np.where(slope < 0, edge, 0), np.where(slope > 0, edge, np.inf)
        else:
            radius = np.sqrt(np.maximum(self._vertex**2 + ceiling / moves.price**2, 0))
            low, high = self._vertex - radius, self._vertex + radius
        low, high = (
            np.where(moves.whole, f(end), end) for f, end in ((np.floor, low), (np.ceil, high))
        )
        return np.clip(low, moves.least, moves.most), np.clip(high, moves.least, moves.most)


def _slots(moves: Moves) -> tuple[Ints, Ints]:
    firsts = moves.first_of_each_cell()
    return firsts, spread(np.diff(firsts, append=len(moves)))[0]
