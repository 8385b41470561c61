"""Moves of a column that reaches the network through a rising curve, such as a logarithm."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats

# A curve is measured at these shares of a move's reach, each 2% above the last.
_SHARES = np.geomspace(1e-5, 1, 582)


def cells(least: Floats, most: Floats, is_whole: Bools) -> tuple[Floats, Bools]:
    """For each move, the distances that end its cells, from 0, and which cells hold no other."""
    least, is_whole = least[:, None], is_whole[:, None]
    units = np.maximum(most[:, None] * _SHARES, least)
    units = np.insert(np.where(is_whole, np.ceil(units), units), 0, 0, axis=1)
    return units, is_whole & (np.diff(units, prepend=0) <= 1) | (units <= least)


@dataclass(frozen=True)
class Curves:
    """Tables with a row for each move, whose cells are its positions.

    Within a cell the feature has moved by an amount from `starts` to `ends`, at a price of at least
    `floors`. The column's value in `values` reaches the end, at the price in `prices`.
    """

    starts: Floats
    ends: Floats
    floors: Floats
    values: Floats
    prices: Floats

    @classmethod
    def measured(
        cls, units: Floats, is_point: Bools, rates: Floats, values: Floats, amounts: Floats
    ) -> "Curves":
        """From the column's values and the feature's amounts at the ends of the `cells`."""
        before = np.maximum(np.arange(units.shape[1]) - 1, 0)
        ends, prices = np.maximum.accumulate(amounts, axis=1), rates[:, None] * units
        starts, floors = (np.where(is_point, it, it[:, before]) for it in (ends, prices))
        return cls(starts, ends, floors, values, prices)

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def is_exact(self) -> bool:
        """Whether no cell's price is understated."""
        return bool((self.floors == self.prices).all())

    def at(self, table: Floats, positions: Floats) -> Floats:
        return np.asarray(table[np.arange(len(table)), positions.astype(np.int64)])

    def lines(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """For each range of positions, a line under its prices: its first value, and its rise."""
        floor, start = self.at(self.floors, low), self.at(self.starts, low)
        is_within = np.arange(self.ends.shape[1]) <= high[:, None]
        corner = self.ends.max(axis=1, where=is_within & (self.floors <= floor[:, None]), initial=0)
        runs = self.ends - corner[:, None]
        is_ahead = is_within & (runs > 0)
        slopes = (self.floors - floor[:, None]) / np.where(is_ahead, runs, 1)
        slope = slopes.min(axis=1, where=is_ahead, initial=np.inf)
        slope[np.isinf(slope)] = 0
        return floor - slope * (corner - start), slope * (self.at(self.ends, high) - start)
