"""A forest's distinct splits, and which way each sends a raw value."""

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.forest import InputConversion, Tree
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.detectors.pipeline.parts import transformed
from stockade.detectors.rounding import OUTWARDS, first_above
from stockade.threat.edits import Edits

# Stands for a 0 that a sparse matrix stores, which XGBoost does not take for missing.
_NOT_QUITE_ZERO = 1e-300


class Splits:
    """Arrays with one entry for each distinct split. `of_node` is the split of each inner node."""

    def __init__(
        self, nodes: Tree, reading: InputConversion, feature_map: FeatureMap, probe: FeatureProber
    ) -> None:
        first = transformed(probe.steps, probe.space.samples(Edits.none(np.zeros(1, np.int64))))
        self._reading, self._feature_map, self._probe = reading.suited_to(first), feature_map, probe
        inner = np.flatnonzero(nodes.left >= 0)
        # Nodes that share their very list of categories are one split.
        lists = np.full(len(nodes.left), -1)
        lists[list(nodes.categories)] = pd.factorize(
            np.array([*map(id, nodes.categories.values())])
        )[0]
        own = lists[inner]
        keys = (own, nodes.missing_left[inner], nodes.threshold[inner], nodes.feature[inner])
        order = np.lexsort(keys)
        is_new = np.ones(len(inner), bool)
        is_new[1:] = np.logical_or.reduce([key[order[1:]] != key[order[:-1]] for key in keys])
        self.of_node = np.zeros(len(nodes.left), np.int64)
        self.of_node[inner[order]] = np.cumsum(is_new) - 1

        chosen = inner[order[is_new]]
        self.feature, self.threshold = nodes.feature[chosen], nodes.threshold[chosen]
        self.column = feature_map.source[self.feature]
        self.is_categorical = own[order[is_new]] >= 0
        overlooks_gaps = reading.sparse_gaps_go_right and sparse.issparse(first)
        self._missing_left = nodes.missing_left[chosen] & (not overlooks_gaps)
        self._members = {self.of_node[node]: members for node, members in nodes.categories.items()}

        drops_zeros = reading.absent_is_missing and sparse.issparse(first)
        self._keeps_stored_zeros = drops_zeros and reading.blank != 0
        self.blanks = [it for it in (reading.blank, 0.0 if drops_zeros else None) if it is not None]

    def __len__(self) -> int:
        return len(self.feature)

    def go_left(self, splits: Ints, values: Floats) -> Bools:
        seen = self._seen(self.feature[splits], values)
        left = seen <= self.threshold[splits]
        categorical = np.flatnonzero(self.is_categorical[splits])
        order = categorical[np.argsort(splits[categorical], kind="stable")]
        for mine in np.split(order, np.flatnonzero(np.diff(splits[order])) + 1):
            if len(mine):
                left[mine] = np.isin(np.trunc(seen[mine]), self._members[splits[mine[0]]])
        may_be_blank = self._reading.blanks_categories | ~self.is_categorical[splits]
        missing = np.isnan(seen) | (np.isin(seen, self.blanks) & may_be_blank)
        return np.where(missing, self._missing_left[splits], left)

    def first_above(
        self, features: Ints, thresholds: Floats, low: Floats, high: Floats, whole: Bools
    ) -> Floats:
        """The least raw value in range whose rising feature exceeds the threshold.

        It is infinite if none does, and minus infinity if all do. The transformers' and the
        library's rounding both matter, so this narrows down to neighbouring numbers.
        """
        wire, table = self._feature_map.take(features), self._probe.space.table
        floor = table.beside(np.where(wire.source < table.width, wire.source, 0), wire.floor, 1)
        low = np.where(wire.floor >= low, np.where(whole, np.ceil(floor), floor), low)
        is_constant = ~wire.varies
        cuts = np.where(is_constant & (wire.offset > thresholds), -np.inf, np.inf)
        sought = np.flatnonzero(~is_constant & (thresholds < np.inf) & (low <= high))
        features, thresholds = features[sought], thresholds[sought]

        def is_above(which: Ints, values: Floats) -> Bools:
            return self._seen(features[which], values) > thresholds[which]

        hints = self._hints(wire.take(sought), thresholds)
        cuts[sought] = first_above(is_above, low[sought], high[sought], whole[sought], hints)
        return cuts

    def _hints(self, wire: FeatureMap, thresholds: Floats) -> list[Floats]:
        with np.errstate(all="ignore"):
            is_step, shift = wire.dependence == Dependence.STEP, wire.offset / wire.scale
            guess = np.nan_to_num(np.where(is_step, wire.cut, thresholds / wire.scale - shift))
            doubt = np.nan_to_num(3e-7 * (np.abs(guess) + np.abs(shift)), posinf=0)
            hints = [guess + sign * (doubt + 2 * self._reading.tiny) for sign in (-1, 1)]
        if not self._probe.steps:
            edge = self._reading.edge(thresholds)
            return [np.nextafter(edge, -np.inf), np.nextafter(edge, np.inf), edge, edge, *hints]
        if not (is_curved := wire.dependence == Dependence.MONOTONE).any():
            return hints
        return [np.where(is_curved, 0, it) for it in hints] + [
            np.where(is_curved, rung, guess) for rung in OUTWARDS
        ]

    def _seen(self, features: Ints, values: Floats) -> Floats:
        """What the trees see of these features when their columns hold these values."""
        columns, table = self._feature_map.source[features], self._probe.space.table
        coded = [*table.labels, *self._reading.codes, *self._reading.hashed]
        is_raw = (self._feature_map.dependence[features] == Dependence.RAW) & (columns == features)
        if not self._probe.steps and is_raw.all() and not np.isin(columns, coded).any():
            return self._reading.rounded(table.stored(columns, values))
        seen = np.empty(len(features))
        for queries, rows, output in self._probe(columns, values):
            numbers = self._reading.numbers(output)
            seen[queries] = self._reading.rounded(numbers[rows, features[queries]])
            if self._keeps_stored_zeros and sparse.issparse(numbers):
                numbers.data = np.ones(len(numbers.data))
                is_stored_zero = (numbers[rows, features[queries]] > 0) & (seen[queries] == 0)
                seen[queries[is_stored_zero]] = _NOT_QUITE_ZERO
        return seen
