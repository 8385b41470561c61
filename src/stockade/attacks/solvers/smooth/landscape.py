"""A smooth model as a function of the raw columns that an attacker may change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from stockade._util.arrays import Bools, Floats, Ints, differs, spread
from stockade.attacks.problem import Problem
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.detectors.pipeline.parts import transformed
from stockade.detectors.views.smooth import SmoothView
from stockade.threat.edits import Edits

_CELLS_AT_ONCE = 200_000


class Landscape:
    """How the movable `columns` feed a smooth model. A position among them is called `at`.

    A column `is_smooth` if its features are `rise` times its `level`, plus a constant. The features
    of any other column, and of a missing value, are asked of the model's transformers.
    """

    def __init__(self, problem: Problem, view: SmoothView, feature_map: FeatureMap) -> None:
        self.problem, self.view, self.space = problem, view, problem.space
        self.feature_map, self._steps = feature_map, problem.detector.parts.steps
        space = problem.space
        self.columns = np.intersect1d(feature_map.source, np.flatnonzero(space.movable))
        self.limits = space.limits_of(self.columns)
        self.is_word = self.limits.is_word
        # A word never slides, and its rate may be infinite.
        self.rate = np.where(self.is_word, 1.0, self.limits.rate)

        shape, self.cut = (by_column[self.columns] for by_column in feature_map.by_column(space))
        self.is_step = shape == Dependence.STEP
        self.is_smooth = shape <= np.where(self.is_word, Dependence.STEP, Dependence.AFFINE)
        self.is_smooth &= ~np.isin(self.columns, list(space.limits.choices))
        mine = np.flatnonzero(np.isin(feature_map.source, self.columns))
        cells = np.searchsorted(self.columns, feature_map.source[mine]), mine
        size = len(self.columns), len(feature_map)
        self.rise = sparse.csr_array(
            (feature_map.scale[mine] * self.is_smooth[cells[0]], cells), size
        )

    @cached_property
    def is_sliding(self) -> Bools:
        """Smooth columns that are priced by how far they move."""
        return np.asarray(self.is_smooth & ~self.is_word & (self.space.limits.norm != "l0"))

    def level(self, at: Any, values: Floats) -> Floats:
        return (
            np.where(self.is_step[at], values > self.cut[at], values)
            if self.is_step.any()
            else values
        )

    def prices(self, at: Ints, old: Floats, new: Floats) -> Floats:
        """The price of each move, raised to the norm's power."""
        return self.space.prices_to(self.columns[at], old, new) ** self.space.power

    def values(self, rows: Ints) -> Floats:
        return np.asarray(self.space.values(rows)[:, self.columns].toarray())

    def start(self, rows: Ints) -> "Points":
        features = transformed(self._steps, self.space.samples(Edits.none(rows)))
        dense = features.toarray() if sparse.issparse(features) else features
        return Points(self, self.values(rows), np.array(dense, dtype=float))

    def shifts(self, at: Ints, old: Floats, new: Floats) -> Any:
        """What each change adds to the features, as the rows of a sparse matrix."""
        by_rule = self.is_smooth[at] & ~np.isnan(old + new)
        shifts, asked = self.rise[at], np.flatnonzero(~by_rule)
        change, _ = spread(np.diff(shifts.indptr))
        shifts.data *= np.where(by_rule, self.level(at, new) - self.level(at, old), 0)[change]
        if len(asked):
            entries = np.flatnonzero(~by_rule[change])
            features, change = shifts.indices[entries], change[entries]
            both = self._features(np.tile(features, 2), np.append(new[change], old[change]))
            shifts.data[entries] = both[: len(entries)] - both[len(entries) :]
        return shifts

    def _features(self, features: Ints, values: Floats) -> Floats:
        probe = FeatureProber(self._steps, self.space)
        return probe.features(features, self.feature_map.source[features], values)


@dataclass
class Points:
    """Samples, each as the values of the movable columns and as all of the model's features."""

    landscape: Landscape
    values: Floats
    features: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, which: Any) -> "Points":
        return Points(self.landscape, self.values[which], self.features[which])

    def products(self) -> tuple[Floats, Floats]:
        squares = np.einsum("ij,ij->i", self.features, self.features)
        return self.features @ self.landscape.view.weights, squares

    def margins(self) -> Floats:
        return self.landscape.view.margins(*self.products())

    def slopes(self) -> tuple[Floats, Floats]:
        """The margins, and their gradients in the levels of the smooth columns."""
        view = self.landscape.view
        margins, gradients = view.slopes(self.features @ view.weights, self.features)
        return margins, gradients @ self.landscape.rise.T

    def moved_to(self, values: Floats) -> "Points":
        point, at = np.nonzero(differs(self.values, values))
        shifts = self.landscape.shifts(at, self.values[point, at], values[point, at])
        features = self.features.copy()
        np.add.at(features, (point[spread(np.diff(shifts.indptr))[0]], shifts.indices), shifts.data)
        return Points(self.landscape, values.copy(), features)

    def margins_after(self, point: Ints, shifts: Any) -> Floats:
        """The margin of each of these points, were its features shifted by a row of `shifts`."""
        view, (products, squares) = self.landscape.view, self.products()
        change, _ = spread(np.diff(shifts.indptr))
        growth = shifts.data * (2 * self.features[point[change], shifts.indices] + shifts.data)
        squares = squares[point] + np.bincount(change, growth, len(point))
        margins = np.empty(len(point))
        size = max(_CELLS_AT_ONCE // products.shape[1], 1)
        for batch in gen_batches(len(point), size) if len(point) else ():
            moved = shifts[batch] @ view.weights
            moved = moved.toarray() if sparse.issparse(moved) else moved
            moved += products[point[batch]]
            margins[batch] = view.margins(moved, squares[batch])
        return margins
