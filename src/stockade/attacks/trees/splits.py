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

_RUNGS = (1e100, 1e30, 1e12, 1e6, 1e3, 1.0)
# From here on every number is whole, and the next is more than 1 away.
_ALL_WHOLE = 2.0**53


class Splits:
    """`of_node` is the split of each node that has one. The other arrays are by split."""

    def __init__(self, nodes: Tree, reading: Reading, wiring: Wiring, probe: Prober) -> None:
        first = transformed(probe.steps, probe.space.samples(Edits.none(np.zeros(1, np.int64))))
        self._reading, self._wiring, self._probe = reading.suited_to(first), wiring, probe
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

        drops_zeros = reading.absent_is_missing and sparse.issparse(first)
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
        library's rounding both matter, so this bisects down to neighbouring numbers.
        """
        wire, table = self._wiring.take(features), self._probe.space.table
        columns = np.where(wire.source < table.width, wire.source, 0)
        with np.errstate(all="ignore"):
            guess = np.where(
                wire.shape == Shape.STEP, wire.cut, (thresholds - wire.offset) / wire.scale
            )
            doubt = (
                3e-7 * (np.abs(guess) + np.abs(wire.offset / wire.scale)) + 2 * self._reading.tiny
            )
            guess, doubt = np.nan_to_num(guess), np.nan_to_num(doubt, posinf=0)
            hints = [guess - doubt, guess + doubt]
        if (is_curved := wire.shape == Shape.MONOTONE).any():
            # A curve may overflow far beyond its last split, so feel the way outwards.
            hints = [np.where(is_curved, 0, it) for it in hints]
            hints[:0] = [np.where(is_curved, sign * it, guess) for it in _RUNGS for sign in (1, -1)]
            floor = table.beside(columns, wire.floor, 1)
            low = np.where(wire.floor >= low, np.where(whole, np.ceil(floor), floor), low)
        first, last = _keys(np.floor, low, whole), _keys(np.ceil, high, whole)
        keys = [
            _keys(np.ceil if at % 2 else np.floor, np.clip(hint, low, high), whole)
            for at, hint in enumerate(hints)
        ]
        constant = (wire.shape <= Shape.STEP) & (wire.scale == 0)
        never = (constant & (wire.offset <= thresholds)) | (thresholds == np.inf) | (low > high)
        below = np.where(never, last, first - 1)
        above = np.where(constant & (wire.offset > thresholds) & ~never, first, last + 1)
        while len(unsettled := np.flatnonzero(below + 1 < above)):
            middle = keys.pop() if keys else (below >> 1) + (above >> 1) + (below & above & 1)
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
    sizes = np.abs(np.where(whole, rounding(values), values))
    counted = np.minimum(sizes, _ALL_WHOLE).astype(np.int64)
    counted += np.maximum(sizes, _ALL_WHOLE).view(np.int64) - _bits(_ALL_WHOLE)
    return np.where(values < 0, -1, 1) * np.where(whole, counted, sizes.view(np.int64))


def _values(keys: Ints, whole: Bools) -> Floats:
    sizes = np.abs(keys)
    beyond = np.where(whole, np.maximum(sizes - int(_ALL_WHOLE), 0), 0)
    counted = np.where(beyond > 0, (beyond + _bits(_ALL_WHOLE)).view(float), sizes)
    return np.asarray(np.copysign(np.where(whole, counted, sizes.view(float)), keys))


def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))
