"""The segments of a sample, seen one feature at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.kernels.segments import Segments


@dataclass(frozen=True)
class FeatureShifts:
    """What each `segment` does to each `feature` of its column, in order of feature.

    `shifts` and `prices` are those at both ends. The features that a segment moves share its price.
    """

    feature: Ints
    segment: Ints
    shifts: Floats
    prices: Floats

    @classmethod
    def of(cls, segments: Segments) -> "FeatureShifts":
        """For the features that some segment moves."""
        feature = segments.near.indices.astype(np.int64)
        segment, _ = spread(np.diff(segments.near.indptr))
        shifts = np.column_stack([segments.near.data, segments.far.data])
        moves = shifts.any(axis=1)
        shares = moves / np.maximum(np.bincount(segment, moves), 1)[segment]
        pieces = cls(feature, segment, shifts, segments.prices[segment] * shares[:, None])
        order = np.argsort(feature, kind="stable")
        return pieces.take(order[np.isin(feature[order], feature[moves])])

    def __len__(self) -> int:
        return len(self.feature)

    def take(self, which: Ints) -> "FeatureShifts":
        shifts, prices = self.shifts.take(which, axis=0), self.prices.take(which, axis=0)
        return FeatureShifts(self.feature[which], self.segment[which], shifts, prices)

    @cached_property
    def starts(self) -> Ints:
        """Where each feature's pieces start, and where the last end."""
        return np.flatnonzero(np.diff(self.feature, prepend=-1, append=-1))

    @cached_property
    def variable(self) -> Ints:
        """Each piece's feature, numbered among those that have pieces."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def floors(self) -> Floats:
        """The least that each variable costs."""
        return np.minimum.reduceat(self.prices[:, 0], self.starts[:-1])

    def extremes(self, numbers: Floats) -> tuple[Floats, Floats]:
        """For each variable, the least and the greatest in the rows of its pieces."""
        flat, starts = numbers.ravel(), numbers.shape[1] * self.starts[:-1]
        return np.minimum.reduceat(flat, starts), np.maximum.reduceat(flat, starts)
