"""The moves of one sample. Each shifts the first layer's inputs along a line, by some amount.

A move is at a *position*: 0 where it is not taken, and higher the further it goes. Arrays of
positions and amounts have the moves on their last axis. Prices are raised to the norm's power.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.networks.curves import Curves

# The position of a continuous move that is taken, however slightly.
BARELY = 1e-100
_SLACK = 1e-9


@dataclass(frozen=True)
class NetworkMoves:
    """Moves whose amount is their position, followed by those of the `curves`.

    Attributes
    ----------
    shifts
        What an amount of 1 adds to the inputs of the first layer.
    least, most, is_whole
        The positions at which a move may be taken.
    charge, rate
        The price of taking it at all, or else that of each unit, before the power.
    group
        At most one move of a group is taken.
    follows
        A move that must be taken with it, or else itself.
    at, origin, stride
        The column, and the value `origin + stride * position` that the move gives it.
    """

    shifts: Floats
    least: Floats
    most: Floats
    is_whole: Bools
    charge: Floats
    rate: Floats
    group: Ints
    follows: Ints
    at: Ints
    origin: Floats
    stride: Floats
    curves: Curves
    power: int

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def has_even_steps(self) -> Bools:
        return self.is_whole & (np.arange(len(self)) < len(self) - len(self.curves))

    @cached_property
    def least_prices(self) -> Floats:
        return self.floors(self.least)

    def starts(self, positions: Floats) -> Floats:
        """The least amount at each position."""
        return self._looked_up(self.curves.starts, positions, positions)

    def ends(self, positions: Floats) -> Floats:
        """The greatest amount at each position, which a known value of the column reaches."""
        return self._looked_up(self.curves.ends, positions, positions)

    def floors(self, positions: Floats) -> Floats:
        """The least price at each position."""
        return self._priced(self.curves.floors, positions)

    def prices(self, positions: Floats) -> Floats:
        """The price of reaching the `ends`."""
        return self._priced(self.curves.prices, positions)

    def values(self, positions: Floats) -> Floats:
        return self._looked_up(self.curves.values, positions, self.origin + self.stride * positions)

    def first(self, amounts: Floats) -> Floats:
        """The first position that goes as far as each amount."""
        positions = np.where(self.is_whole, np.ceil(amounts - _SLACK), amounts)
        if count := len(self.curves):
            positions[..., -count:] = (self.curves.ends < amounts[..., -count:, None]).sum(axis=-1)
        return np.where(positions > 0, np.maximum(positions, self.least), 0)

    def last(self, amounts: Floats) -> Floats:
        """The last position that need not go further than each amount."""
        positions = np.where(self.is_whole, np.floor(amounts + _SLACK), amounts)
        if count := len(self.curves):
            is_reached = self.curves.starts <= amounts[..., -count:, None]
            positions[..., -count:] = is_reached.sum(axis=-1) - 1
        return np.where(positions >= self.least, positions, 0)

    def clashes(self, amounts: Floats) -> Bools:
        """The moves that have a rival among those taken, or that one follows but are not taken."""
        is_taken = amounts > 0
        clashes = is_taken & (self.rivals(is_taken) > 1)
        needed = self.follows[is_taken]
        clashes[needed] |= ~is_taken[needed]
        return clashes

    def rivals(self, is_taken: Bools) -> Ints:
        """How many are taken in each move's group."""
        return np.bincount(self.group[is_taken], minlength=len(self))[self.group]

    def _priced(self, table: Floats, positions: Floats) -> Floats:
        sized = self._looked_up(table, positions, self.rate * positions)
        return np.asarray((self.charge * (positions > 0) + sized) ** self.power)

    def _looked_up(self, table: Floats, positions: Floats, others: Floats) -> Floats:
        if not (count := len(table)):
            return others
        curved = self.curves.at(table, positions[..., -count:])
        return np.concatenate([others[..., :-count], curved], axis=-1)
