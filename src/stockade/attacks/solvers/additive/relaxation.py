"""The Lagrangian relaxation of one row's knapsack: each column chooses alone, at a rate on gain."""

import math

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.additive.moves import Moves

_ROUNDING = 1e-6


class Relaxation:
    """The `rate` that gives the highest `floor` under the cost.

    A move's `net` is its cost less its gain at that rate. `slot` numbers the moves' columns, and
    `best` is each column's lowest net, which is 0 where it does best to stay.
    """

    def __init__(self, moves: Moves, starts: Ints, need: float, power: int) -> None:
        self.moves, self.need, self.power = moves, need, power
        self.slot, _ = spread(np.diff(starts, append=len(moves)))
        slopes = power * moves.price**power / moves.gain
        timid = 2 * need / (moves.gain**2 / moves.price**2).sum() if power == 2 else math.inf
        low, high = min(slopes.min(), timid) / 4, (slopes * moves.most ** (power - 1)).max() * 2
        for _ in range(7):
            rates = np.geomspace(low, high, 17)[:, None]
            nets = self.net(self.best_amounts(rates), rates)
            bests = np.minimum(np.minimum.reduceat(nets, starts, axis=1), 0)
            floors = rates[:, 0] * need + bests.sum(axis=1)
            # At a vast rate the floor is a difference of vast numbers, and mostly rounding.
            top = int((floors - _ROUNDING * rates[:, 0] * need).argmax())
            low, high = rates[max(top - 1, 0), 0], rates[min(top + 1, 16), 0]
        self.rate, self.floor, self.best = float(rates[top, 0]), float(floors[top]), bests[top]

    def net(
        self, amounts: Floats, rate: Floats | float, which: Ints | slice = slice(None)
    ) -> Floats:
        price, gain = self.moves.price[which], self.moves.gain[which]
        return (price * amounts) ** self.power - rate * gain * amounts

    def best_amounts(self, rate: Floats | float) -> Floats:
        moves = self.moves
        if self.power == 1:
            return np.where(rate * moves.gain > moves.price, moves.most, moves.least)
        vertex = rate * moves.gain / (2 * moves.price**2)
        return np.clip(np.where(moves.whole, np.round(vertex), vertex), moves.least, moves.most)

    def window(self, gap: float) -> tuple[Floats, Floats]:
        """For each move, a range that holds every amount with an excess of at most `gap`."""
        moves, ceiling = self.moves, self.best[self.slot] + gap
        if self.power == 1:
            slope = moves.price - self.rate * moves.gain
            edge = ceiling / np.where(slope == 0, 1, slope)
            low, high = np.where(slope < 0, edge, 0), np.where(slope > 0, edge, np.inf)
        else:
            vertex = self.rate * moves.gain / (2 * moves.price**2)
            radius = np.sqrt(np.maximum(vertex**2 + ceiling / moves.price**2, 0))
            low, high = vertex - radius, vertex + radius
        low, high = (
            np.where(moves.whole, f(end), end) for f, end in ((np.floor, low), (np.ceil, high))
        )
        return np.clip(low, moves.least, moves.most), np.clip(high, moves.least, moves.most)
