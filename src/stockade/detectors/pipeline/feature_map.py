"""How each feature that reaches a classifier depends on one column of the raw sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stockade._util.arrays import Bools, Floats, Ints, ParallelArrays
from stockade.threat.containers.base import Container
from stockade.threat.space import Space

# What a few steps in single precision may lose, relative to the numbers in them.
_ROUNDING = 1e-6


class Dependence(IntEnum):
    """A feature as a function of its column's value x, from the plainest to the least known."""

    RAW = 0  # x
    AFFINE = 1  # offset + scale * x
    STEP = 2  # offset + scale * (x > cut)
    MONOTONE = 3
    OTHER = 4


@dataclass(frozen=True, eq=False)
class PieceEdges:
    """How a step cuts the feature `at` of its `inputs`: a new piece begins at each of the `edges`.

    It `has_flat_ends` if the step's output is constant in the first piece and in the last.
    """

    step: Any
    inputs: "FeatureMap"
    at: int
    edges: Floats
    has_flat_ends: bool


@dataclass(frozen=True)
class FeatureMap(ParallelArrays):
    """Each feature as a function of one column's value x, with one entry in every array.

    Attributes
    ----------
    source
        The column.
    dependence, scale, offset, cut
        The function, as in `Dependence`. The formulas do not cover a missing x.
    floor, doubt
        A logarithm or root rises only above x = `floor`, and all values below it are read alike.
        Rounding in earlier steps may put that edge `doubt` away.
    is_coded
        Whether the feature comes from an encoder of categories, or from a dummy column.
    is_literal
        Whether it is x itself, wherever x is not a blank.
    is_restored
        Whether it is the text x, straight from a `TextNormalizer`.
    is_line
        Whether it is offset + scale * x, wherever no clip holds it.
    pieces, is_binned
        The `PieceEdges` between which it only rises or only falls, or else None; and whether it is
        constant there.
    """

    source: Ints
    dependence: Ints
    scale: Floats
    offset: Floats
    cut: Floats
    floor: Floats
    doubt: Floats
    is_coded: Bools
    is_literal: Bools
    is_restored: Bools
    is_line: Bools
    pieces: NDArray[np.object_]
    is_binned: Bools

    @classmethod
    def raw(cls, source: Ints) -> "FeatureMap":
        count = len(source)
        return cls(
            source,
            dependence=np.full(count, Dependence.RAW),
            scale=np.ones(count),
            offset=np.zeros(count),
            cut=np.zeros(count),
            floor=np.full(count, -np.inf),
            doubt=np.zeros(count),
            is_coded=np.zeros(count, bool),
            is_literal=np.ones(count, bool),
            is_restored=np.zeros(count, bool),
            is_line=np.ones(count, bool),
            pieces=np.full(count, None),
            is_binned=np.zeros(count, bool),
        )

    def folded(self, table: Container) -> "FeatureMap":
        """With each feature of a dummy column as a function of its group's code."""
        source = np.arange(max(table.width, self.source.max(initial=0) + 1))
        is_dummy = np.zeros(len(source), bool)
        for group in table.one_hot:
            source[group.members], is_dummy[group.members] = group.column, True
        coded = FeatureMap.raw(source[self.source]).at_least(Dependence.OTHER)
        coded = replace(coded, is_coded=np.ones(len(self), bool))
        features = np.arange(len(self)) + len(self) * is_dummy[self.source]
        return FeatureMap.joined([self, coded]).take(features)

    @property
    def varies(self) -> Bools:
        return np.asarray((self.dependence > Dependence.STEP) | (self.scale != 0))

    def floors(self, width: int) -> Floats:
        """For each column, the highest floor of its features that is known exactly."""
        floors = np.full(width, -np.inf)
        kept = (self.doubt == 0) & (self.source < width) & (self.floor > -np.inf)
        np.maximum.at(floors, self.source[kept], self.floor[kept])
        return floors

    def by_column(self, space: Space) -> tuple[Ints, Floats]:
        """How any weighted sum of each column's features depends on it, and where it steps."""
        varying = self.take(self.varies)
        dependence, cut = np.full(space.width, Dependence.AFFINE), np.zeros(space.width)
        np.maximum.at(dependence, varying.source, varying.dependence)
        several = np.bincount(varying.source, minlength=space.width) > 1
        dependence[several & (dependence > Dependence.AFFINE)] = Dependence.OTHER
        # A label's number means nothing to the model.
        dependence[list(space.table.labels)] = Dependence.OTHER
        cut[varying.source] = varying.cut
        return dependence, cut

    @property
    def has_known_turns(self) -> Bools:
        """The features that never turn, or only where their `pieces` meet."""
        return np.asarray((self.dependence < Dependence.OTHER) | self.pieces.astype(bool))

    def at_least(self, dependence: Dependence) -> "FeatureMap":
        """After a step of which no more is known than this."""
        least = np.maximum(self.dependence, dependence)
        never = np.zeros(len(self), bool)
        after = replace(self, dependence=least, is_literal=never, is_restored=never.copy())
        if dependence <= Dependence.AFFINE:
            return after
        pieces = np.where(self.is_binned, self.pieces, np.array(None))
        return replace(after, is_line=never.copy(), pieces=pieces)

    def scaled(self, factor: Any, shift: Any = 0.0) -> "FeatureMap":
        """After `feature * factor + shift`, for a factor that is not negative."""
        scaled = replace(self, scale=self.scale * factor, offset=self.offset * factor + shift)
        return scaled.at_least(Dependence.AFFINE)

    def clipped(self) -> "FeatureMap":
        """After a limit from below, from above, or both."""
        return replace(self.curved(), is_line=self.is_line)

    def curved(self, edge: float = -np.inf) -> "FeatureMap":
        """After a function that rises wherever its argument is above `edge`."""
        if edge == -np.inf:
            return self.at_least(Dependence.MONOTONE)
        sloped = self.is_line & (self.scale > 0)
        floor, shift = (
            np.divide(it, self.scale, out=np.zeros(len(self)), where=sloped)
            for it in (edge - self.offset, self.offset)
        )
        is_exact = (self.offset == 0) & ((self.scale == 1) | (edge == 0))
        doubt = np.where(is_exact, 0, _ROUNDING * (np.abs(floor) + np.abs(shift)))
        # Behind another curve, the edge could be anywhere.
        doubt = np.select([sloped, self.varies], [doubt, np.inf], 0)
        floor = np.where(self.varies, floor, -np.inf)
        return replace(self, floor=floor, doubt=doubt).at_least(Dependence.MONOTONE)

    def cut_into(
        self, pieces: Sequence[PieceEdges], dependence: Dependence, is_binned: bool
    ) -> "FeatureMap":
        """After a step that has these pieces for each feature. They hold where that only rises."""
        after, rises = self.at_least(dependence), self.dependence <= Dependence.MONOTONE
        is_cut = rises & ~self.is_binned
        return replace(
            after,
            pieces=np.where(is_cut, np.array(pieces), after.pieces),
            is_binned=self.is_binned | (is_cut & is_binned),
        )

    def binarised(self, threshold: float) -> "FeatureMap":
        """After `feature > threshold`."""
        sloped = (self.dependence <= Dependence.AFFINE) & (self.scale > 0)
        below = np.where(sloped, False, self.offset > threshold).astype(float)
        above = np.where(sloped, True, self.offset + self.scale > threshold).astype(float)
        cut = np.divide(threshold - self.offset, self.scale, out=self.cut.copy(), where=sloped)
        return replace(self, scale=above - below, offset=below, cut=cut).at_least(Dependence.STEP)
