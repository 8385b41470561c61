"""A product of two sums, which is met by narrowing their intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stockade._util.arrays import Floats
from stockade.attacks.solvers.programs.constraints import (
    CURVED,
    FALSE,
    Constraint,
    Point,
    all_of,
    at_most,
    between,
    equal,
)
from stockade.attacks.solvers.programs.linear import Linear

_NEARLY = 1e-8
# A split keeps this share of an interval on either side.
_LEAST_SHARE = 0.1
_FEW_STEPS = 30

Interval = tuple[float, float]


@dataclass(frozen=True)
class Product(Constraint):
    """`whole` is the product of two `factors`, which lie in their `intervals`."""

    whole: Linear
    factors: tuple[Linear, Linear]
    intervals: tuple[Interval, Interval]
    rank = CURVED

    def parts(self) -> Iterator[Constraint]:
        """McCormick's rows: the distances of two factors from their ends have a known sign."""
        (a, b), (of_a, of_b) = self.factors, self.intervals
        rows = [between(a, *of_a), between(b, *of_b)]
        for sign_a, end_a in zip((1, -1), of_a, strict=True):
            for sign_b, end_b in zip((1, -1), of_b, strict=True):
                if math.isfinite(end_a) and math.isfinite(end_b):
                    distances = self.whole - a * end_b - b * end_a + end_a * end_b
                    rows.append(at_most(distances * (-sign_a * sign_b)))
        yield from all_of(*rows).parts()
        yield self

    def holds(self, point: Point) -> bool:
        whole, a, b = (it.at(point.values) for it in (self.whole, *self.factors))
        return abs(whole - a * b) <= _NEARLY * (abs(whole) + abs(a * b) + self.whole.size)

    def branches(self, point: Point) -> Sequence[Constraint]:
        values = [it.at(point.values) for it in self.factors]
        which = max((0, 1), key=lambda at: self._promise(at, values[at]))
        (low, high), value, grain = self.intervals[which], values[which], self.factors[which].grain

        def within(start: float, end: float) -> Constraint:
            # The ends of a single step may be a rounding error the wrong way round.
            if start > end + grain / 2:
                return FALSE
            pair = (min(start, end), max(start, end)), self.intervals[1 - which]
            return replace(self, intervals=(pair[which], pair[1 - which]))

        margin = _LEAST_SHARE * (high - low if math.isfinite(high - low) else 1 + abs(value))
        inner = min(max(value, low + margin), high - margin)
        if grain:
            origin = self.factors[which].constant
            is_tried = point.is_seeking or abs(value - origin) < grain / 2
            cut = origin + round(((value if is_tried else inner) - origin) / grain) * grain
            return [self._pinned(which, cut), within(low, cut - grain), within(cut + grain, high)]
        cut = value if low + margin / 100 < value < high - margin / 100 else inner
        # The halves hold all solutions. With a factor pinned, rows alone find some of them.
        pinned = [self._pinned(*it) for it in enumerate(values)] if point.is_seeking else []
        return [within(low, cut), within(cut, high), *pinned]

    def within(self, low: Floats, high: Floats) -> "Product":
        """With narrower intervals, for when the variables lie in these ranges."""
        a, b = (it if it.grain else it.within(low, high) for it in self.factors)
        return replace(self, intervals=(a.ends, b.ends))

    def _pinned(self, which: int, value: float) -> Constraint:
        factor, other = self.factors[which], self.factors[1 - which]
        return all_of(equal(factor, value), equal(self.whole - other * value))

    def _promise(self, which: int, value: float) -> tuple[bool, bool, bool, float]:
        """Few steps run out, and a split at a value inside its interval makes rows exact there."""
        (low, high), factor = self.intervals[which], self.factors[which]
        near = _NEARLY * abs(value)
        is_inside = low + near < value < high - near
        is_unmoved = is_inside and abs(value - factor.constant) <= near
        runs_out = factor.grain > 0 and (is_unmoved or high - low < _FEW_STEPS * factor.grain)
        return runs_out, is_unmoved, is_inside, (high - low) / (abs(value) + _NEARLY)
