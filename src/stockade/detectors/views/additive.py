"""A linear classifier behind column-wise transformers, as a sum of one effect for each column."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber, ProbeRefusedError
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
    and has the sign of `weight`. A column in `bin_cuts` changes its effect only just above those.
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
        self._place_cuts(space)
        self.bin_cuts = self._bin_cuts(feature_map, space)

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

    def _bin_cuts(self, feature_map: FeatureMap, space: Space) -> dict[int, Floats]:
        """The last value of each bin, as the transformers round, for the columns that have bins."""
        columns = space.plain_columns[self.dependence[space.plain_columns] > Dependence.STEP]
        bins = feature_map.bins(np.setdiff1d(columns, list(space.limits.choices)))
        bins = {column: it for column, it in bins.items() if len(it) and (np.diff(it) > 0).all()}
        if not bins:
            return {}
        columns = np.repeat(list(bins), [len(it) for it in bins.values()])
        edges = np.concatenate(list(bins.values()))
        # A third of the way to the nearest other edge lies inside the bin on either side.
        gaps = (np.diff(it, prepend=-np.inf, append=np.inf) for it in bins.values())
        reach = np.concatenate([np.minimum(it[:-1], it[1:]) for it in gaps]) / 3
        reach = np.minimum(reach, np.maximum(np.abs(edges), 1))
        before = self._measured(columns, edges - reach)

        def is_above(which: Ints, values: Floats) -> Bools:
            return np.asarray(self._measured(columns[which], values) != before[which])

        hints = [edges + sign * 4 * np.spacing(np.abs(edges)) for sign in (-1, 1)]
        is_whole = np.zeros(len(edges), bool)
        above = first_above(is_above, edges - reach, edges + reach, is_whole, hints)
        above = space.table.stored(columns, np.where(np.isfinite(above), above, edges))
        cuts = space.table.beside(columns, above, -1)
        return {column: cuts[columns == column] for column in bins}

    def effect(self, columns: Ints, values: Floats) -> Floats:
        """What each column adds to the margin when it holds the value."""
        dependence, cut = self.dependence[columns], self.cut[columns]
        is_step = dependence == Dependence.STEP
        effects = self._offset[columns] + self.slope[columns] * np.where(
            is_step, values > cut, values
        )
        near_cut = is_step & (np.abs(values - cut) <= NEAR_CUT * np.maximum(np.abs(cut), 1))
        unsure = (dependence > Dependence.STEP) | np.isnan(values) | near_cut
        if unsure.any():
            effects[unsure] = self._remembered(columns[unsure], values[unsure])
        return effects

    def margins(self, values: Any) -> tuple[Floats, Floats]:
        """The margin of each row of a sparse matrix, and the magnitude of the terms in it."""
        cells = values.tocoo()
        # Some columns cannot hold 0 at all, so ask about it only where a row has it.
        zeros = np.flatnonzero(np.bincount(cells.col, minlength=values.shape[1]) < values.shape[0])
        at_zero = np.zeros(values.shape[1])
        at_zero[zeros] = self.effect(zeros, np.zeros(len(zeros)))
        effects = self.effect(cells.col, cells.data)
        margins = np.bincount(cells.row, effects - at_zero[cells.col], values.shape[0])
        sizes = np.bincount(cells.row, np.abs(effects), values.shape[0])
        constant = abs(self.bias) + np.abs(at_zero).sum() + np.abs(self._offset).sum()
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
