"""A linear classifier behind column-wise transformers, as a sum of one effect for each column."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints, groups, spread
from stockade._util.sparse_rows import columns_with_zeros
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber, ProbeRefusedError
from stockade.detectors.pipeline.turns import turns_of
from stockade.detectors.rounding import first_above
from stockade.detectors.views.linear import LinearHead
from stockade.threat.space import Space

# This near a cut, only the model's own arithmetic can tell which side a value is on.
NEAR_CUT = 1e-6
_FEW_VALUES = 200


class AdditiveView:
    """The margin as `bias` plus each column's `effect`.

    `dependence` is that of the effect. Where it is affine, `slope` is its rise for each unit;
    where it is a step, `slope` is its rise at `cut`. Where it is a curve, that starts at `floor`
    and has the sign of `weight`.

    The features of a curved column in `turns` only rise or only fall from each of those values up
    to the next. They are constant outside `varies_between`, which has the least and the most for
    each column. One in `bin_cuts` changes its effect only just above those.
    """

    def __init__(
        self, head: LinearHead, feature_map: FeatureMap, steps: tuple[Any, ...], space: Space
    ):
        self._probe = FeatureProber(steps, space)
        self.bias = head.bias
        self._effects: dict[tuple[int, int], float] = {}
        self._weights = sparse.csr_array(
            (head.weights, (np.arange(len(feature_map)), feature_map.source)),
            (len(feature_map), space.width),
        )
        self.slope: Floats = feature_map.scale @ self._weights
        self._offset: Floats = feature_map.offset @ self._weights

        self.dependence, self.cut = feature_map.by_column(space)
        self.floor = feature_map.floors(space.width)
        self.weight: Floats = feature_map.varies.astype(float) @ self._weights
        self.has_plain_words = bool((self.dependence[space.table.width :] <= Dependence.STEP).all())
        self._place_cuts(space)
        self.turns: dict[int, Floats] = {}
        self.bin_cuts: dict[int, Floats] = {}
        self.varies_between = np.tile([[-np.inf], [np.inf]], space.table.width)
        self._place_turns(feature_map, space)

    def _place_cuts(self, space: Space) -> None:
        """Make each `cut` the last value below the step, as the transformers round."""
        columns = space.plain_columns[self.dependence[space.plain_columns] == Dependence.STEP]
        columns = columns[(self.slope[columns] != 0) & ~space.limits.is_category[columns]]

        def is_above(which: Ints, values: Floats) -> Bools:
            rise = self._measured(columns[which], values) - self._offset[columns[which]]
            return np.asarray(rise / self.slope[columns[which]] > 0.5)

        if len(columns):
            cuts, everywhere = self.cut[columns], np.arange(len(columns))
            is_placed = ~is_above(everywhere, cuts)
            is_placed &= is_above(everywhere, space.table.beside(columns, cuts, 1))
            columns, cuts = columns[~is_placed], cuts[~is_placed]
            reach = np.maximum(np.abs(cuts), 1)
            above = first_above(is_above, cuts - reach, cuts + reach, np.zeros(len(cuts), bool), ())
            above = space.table.stored(columns, above)
            self.cut[columns] = np.where(
                np.isfinite(above), space.table.beside(columns, above, -1), cuts
            )

    def _place_turns(self, feature_map: FeatureMap, space: Space) -> None:
        columns = space.plain_columns[self.dependence[space.plain_columns] > Dependence.STEP]
        columns = np.setdiff1d(columns, [*space.limits.choices, *space.table.labels])
        curves = feature_map.take(feature_map.varies & np.isin(feature_map.source, columns))
        table, located = space.table, turns_of(curves, self._probe)
        for column, at in groups(curves.source):
            its = curves.take(at)
            pieces = set(filter(None, its.pieces))
            if not (its.has_known_turns.all() and pieces <= located.keys()):
                continue
            floors = its.floor[np.isfinite(its.floor)]
            above = table.beside(np.full(len(floors), column), floors, 1)
            turns = np.unique(np.hstack([floors, above, *(located[it] for it in pieces)]))
            if len(turns) and all(it and it.has_flat_ends for it in its.pieces):
                ends = turns[[0, -1]]
                self.varies_between[np.isfinite(ends), column] = ends[np.isfinite(ends)]
            self.turns[column] = turns = turns[np.isfinite(turns)]
            if its.is_binned.all():
                # Where one bin holds the whole range, a blank can still be filled from it.
                turns = turns if len(turns) else np.zeros(1)
                same = np.full(len(turns), column)
                self.bin_cuts[column] = table.beside(same, table.stored(same, turns), -1)

    def effect(self, columns: Ints, values: Floats) -> Floats:
        """What each column adds to the margin when it holds the value."""
        dependence = self.dependence[columns]
        unsure, is_step = (
            (dependence > Dependence.STEP) | np.isnan(values),
            dependence == Dependence.STEP,
        )
        factors = values
        if is_step.any():
            cut = self.cut[columns]
            factors = np.where(is_step, values > cut, values)
            unsure |= is_step & (np.abs(values - cut) <= NEAR_CUT * np.maximum(np.abs(cut), 1))
        effects: Floats = self._offset[columns] + self.slope[columns] * factors
        if unsure.any():
            effects[unsure] = self._remembered(columns[unsure], values[unsure])
        return effects

    def terms(self, columns: Ints, values: Floats) -> Floats:
        """The effects as a row of terms, one for each of the column's features, filled with 0."""
        weights = self._weights.tocsc()
        counts = np.diff(weights.indptr)[columns]
        query, place = spread(counts)
        at = weights.indptr[columns[query]] + place
        terms = np.zeros((len(columns), counts.max(initial=0)))
        features = self._probe.features(weights.indices[at], columns[query], values[query])
        terms[query, place] = weights.data[at] * features
        if not np.isfinite(terms).all():
            raise ProbeRefusedError
        return terms

    def margins(self, values: Any) -> tuple[Floats, Floats]:
        """The margin of each row of a sparse matrix, and the magnitude of the terms in it."""
        # Some columns cannot hold 0 at all, so ask about it only where a row has it.
        zeros, at_zero = columns_with_zeros(values), np.zeros(values.shape[1])
        at_zero[zeros] = self.effect(zeros, np.zeros(len(zeros)))
        constant = abs(self.bias) + np.abs(at_zero).sum() + np.abs(self._offset).sum()
        if (self.dependence <= Dependence.AFFINE).all() and not np.isnan(values.data).any():
            magnitudes = values if values.data.min(initial=0) >= 0 else abs(values)
            margins = self.bias + self._offset.sum() + values @ self.slope
            return margins, constant + magnitudes @ np.abs(self.slope)
        cells = values.tocoo()
        effects = self.effect(cells.col, cells.data)
        margins = np.bincount(cells.row, effects - at_zero[cells.col], values.shape[0])
        sizes = np.bincount(cells.row, np.abs(effects), values.shape[0])
        return self.bias + at_zero.sum() + margins, constant + sizes

    def _remembered(self, columns: Ints, values: Floats) -> Floats:
        """As `_measured`. A few values take the steps as long as thousands, and tend to recur."""
        if len(columns) > _FEW_VALUES:
            return self._measured(columns, values)
        keys = list(
            zip(columns.tolist(), values.astype(float).view(np.int64).tolist(), strict=True)
        )
        if new := [at for at, key in enumerate(keys) if key not in self._effects]:
            found = self._measured(columns[new], values[new])
            self._effects.update(zip((keys[at] for at in new), found, strict=True))
        return np.array([self._effects[key] for key in keys])

    def _measured(self, columns: Ints, values: Floats) -> Floats:
        effects = np.empty(len(columns))
        for queries, rows, features in self._probe(columns, values):
            by_column = sparse.csr_array(features, dtype=float) @ self._weights
            by_column.sort_indices()  # Or each look-up would scan its whole row.
            effects[queries] = by_column[rows, columns[queries]]
        if not np.isfinite(effects).all():
            raise ProbeRefusedError
        return effects
