"""A forest's distinct splits, and which way each sends a raw value."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade.arrays import Bools, Floats, Ints
from stockade.detectors.anatomy import transformed
from stockade.detectors.forests import Reading, Tree
from stockade.detectors.probes import Prober
from stockade.detectors.wiring import Shape, Wiring
from stockade.threat.edits import Edits


class Splits:
    """`of_node` is the split of each node that has one. The other arrays are by split."""

    def __init__(self, nodes: Tree, reading: Reading, wiring: Wiring, probe: Prober) -> None:
        self._reading, self._wiring, self._probe = reading, wiring, probe
        inner = np.flatnonzero(nodes.left >= 0)
        own = np.where(np.isin(inner, list(nodes.categories)), inner, -1)
        keys = (own, nodes.missing_left[inner], nodes.threshold[inner], nodes.feature[inner])
        order = np.lexsort(keys)
        is_new = np.ones(len(inner), bool)
        is_new[1:] = np.logical_or.reduce([key[order[1:]] != key[order[:-1]] for key in keys])
        self.of_node = np.zeros(len(nodes.left), np.int64)
        self.of_node[inner[order]] = np.cumsum(is_new) - 1

        chosen = inner[order[is_new]]
        self.feature, self.threshold = nodes.feature[chosen], nodes.threshold[chosen]
        self.column = wiring.source[self.feature]
        self.is_categorical = own[order[is_new]] >= 0
        self._missing_left = nodes.missing_left[chosen]
        self._members = {self.of_node[node]: members for node, members in nodes.categories.items()}

        first = probe.space.samples(Edits.none(np.zeros(1, np.int64)))
        drops_zeros = reading.absent_is_missing and sparse.issparse(transformed(probe.steps, first))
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
        missing = np.isnan(seen) | np.isin(seen, self.blanks)
        return np.where(missing, self._missing_left[splits], left)

    def first_above(
        self, features: Ints, thresholds: Floats, low: Floats, high: Floats, whole: Bools
    ) -> Floats:
        """The least raw value in range whose rising feature exceeds the threshold.

        It is infinite if none does, and minus infinity if all do. The transformers' and the
        library's rounding both matter, so this bisects down to neighbouring numbers.
        """
        wire = self._wiring.take(features)
        with np.errstate(divide="ignore", invalid="ignore"):
            guess = np.where(
                wire.shape == Shape.STEP, wire.cut, (thresholds - wire.offset) / wire.scale
            )
            doubt = (
                3e-7 * (np.abs(guess) + np.abs(wire.offset / wire.scale)) + 2 * self._reading.tiny
            )
        guess, doubt = np.nan_to_num(guess), np.nan_to_num(doubt, posinf=0)
        first, last = _keys(np.floor, low, whole), _keys(np.ceil, high, whole)
        hints = [
            _keys(rounding, np.clip(guess + sign * doubt, low, high), whole)
            for rounding, sign in ((np.floor, -1), (np.ceil, 1))
        ]
        constant = (wire.shape <= Shape.STEP) & (wire.scale == 0)
        below = np.where(constant & (wire.offset <= thresholds), last, first - 1)
        above = np.where(constant & (wire.offset > thresholds), first, last + 1)
        while len(unsettled := np.flatnonzero(below + 1 < above)):
            middle = hints.pop() if hints else (below >> 1) + (above >> 1) + (below & above & 1)
            middle = np.clip(middle, below + 1, above - 1)[unsettled]
            seen = self._seen(features[unsettled], _values(middle, whole[unsettled]))
            exceeds = seen > thresholds[unsettled]
            above[unsettled[exceeds]], below[unsettled[~exceeds]] = (
                middle[exceeds],
                middle[~exceeds],
            )
        return np.select([above > last, below < first], [np.inf, -np.inf], _values(above, whole))

    def _seen(self, features: Ints, values: Floats) -> Floats:
        """What the trees see of these features when their columns hold these values."""
        columns, table = self._wiring.source[features], self._probe.space.table
        if not (self._probe.steps or table.labels or self._reading.codes):
            return self._reading.rounded(table.stored(columns, values))
        seen = np.empty(len(features))
        for queries, rows, output in self._probe(columns, values):
            seen[queries] = self._reading.numbers(output)[rows, features[queries]]
        return self._reading.rounded(seen)


def _keys(rounding: Any, values: Floats, whole: Bools) -> Ints:
    """Integers in the order of the values, which are consecutive for neighbouring values."""
    magnitude = np.abs(values).view(np.int64)
    counted = rounding(np.clip(values, -(2**52), 2**52)).astype(np.int64)
    return np.where(whole, counted, np.where(values < 0, -magnitude, magnitude))


def _values(keys: Ints, whole: Bools) -> Floats:
    return np.where(whole, keys, np.copysign(np.abs(keys).view(float), keys))
