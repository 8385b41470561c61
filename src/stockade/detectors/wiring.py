"""How each feature that reaches a classifier depends on one column of the raw sample."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np

from stockade.arrays import Floats, Ints
from stockade.threat.space import Space


class Shape(IntEnum):
    """A feature as a function of its column's value x, from the plainest to the least known."""

    RAW = 0  # x
    AFFINE = 1  # offset + scale * x
    STEP = 2  # offset + scale * (x > cut)
    MONOTONE = 3
    OTHER = 4


@dataclass(frozen=True)
class Wiring:
    """One entry for each feature in every array. The formulas do not cover a missing x."""

    source: Ints
    shape: Ints
    scale: Floats
    offset: Floats
    cut: Floats

    def __len__(self) -> int:
        return len(self.source)

    @classmethod
    def raw(cls, source: Ints) -> "Wiring":
        count = len(source)
        return cls(source, np.full(count, Shape.RAW), np.ones(count), *np.zeros((2, count)))

    @classmethod
    def joined(cls, parts: Sequence["Wiring"]) -> "Wiring":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, features: Any) -> "Wiring":
        return Wiring(*(getattr(self, field.name)[features] for field in fields(self)))

    def by_column(self, space: Space) -> tuple[Ints, Floats]:
        """The shape that any weighted sum of each column's features has, and where it steps."""
        varying = self.take((self.shape > Shape.STEP) | (self.scale != 0))
        shape, cut = np.full(space.width, Shape.AFFINE), np.zeros(space.width)
        np.maximum.at(shape, varying.source, varying.shape)
        several = np.bincount(varying.source, minlength=space.width) > 1
        shape[several & (shape > Shape.AFFINE)] = Shape.OTHER
        # A label's number means nothing to the model.
        shape[list(space.table.labels)] = Shape.OTHER
        cut[varying.source] = varying.cut
        return shape, cut

    def at_least(self, shape: Shape) -> "Wiring":
        return replace(self, shape=np.maximum(self.shape, shape))

    def scaled(self, factor: Any, shift: Any = 0.0) -> "Wiring":
        """After `feature * factor + shift`, for a factor that is not negative."""
        scaled = replace(self, scale=self.scale * factor, offset=self.offset * factor + shift)
        return scaled.at_least(Shape.AFFINE)

    def binarised(self, threshold: float) -> "Wiring":
        """After `feature > threshold`."""
        sloped = (self.shape <= Shape.AFFINE) & (self.scale > 0)
        below = np.where(sloped, False, self.offset > threshold).astype(float)
        above = np.where(sloped, True, self.offset + self.scale > threshold).astype(float)
        cut = np.divide(threshold - self.offset, self.scale, out=self.cut.copy(), where=sloped)
        return replace(self, scale=above - below, offset=below, cut=cut).at_least(Shape.STEP)
