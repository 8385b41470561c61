"""One value as a function of another, given point by point."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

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

_MOST_POINTS = 1000
_NEAR = np.geomspace(1e-6, 2, 1000)
_FAR = np.append(_NEAR, np.geomspace(2.1, 1e6, 60))
# A line under or over the points is worth adding if it mends this share of a solution's error.
_WORTHWHILE = 0.3
# So many knots are put between two, until those are this near.
_FINER, _FINEST = 100, 1e-7


@dataclass(frozen=True)
class Lookup(Constraint):
    """`x` is one of the sorted `knots`, and `y` is the height there."""

    x: Linear
    y: Linear
    knots: Floats
    heights: Floats
    rank = CURVED

    def parts(self) -> Iterator[Constraint]:
        if not len(self.knots):
            yield FALSE
            return
        ends = self.heights.min(), self.heights.max()
        yield from all_of(between(self.x, *self.knots[[0, -1]]), between(self.y, *ends)).parts()
        yield self

    def holds(self, point: Point) -> bool:
        return len(self.knots) > 0 and self._at(self._nearest(point), point).holds(point)

    def is_far_from(self, point: Point) -> bool:
        """Whether `y` is outside the heights of the knots around `x`."""
        if len(self.knots) <= 3 or self.holds(point):
            return False
        at = self._nearest(point)
        around = self.heights[max(at - 1, 0) : at + 2]
        return not around.min() <= self.y.at(point.values) <= around.max()

    def error(self, point: Point) -> float:
        return float(abs(self.y.at(point.values) - self.heights[self._nearest(point)]))

    def branches(self, point: Point) -> Sequence[Constraint]:
        if line := self._line(point):
            return [all_of(line, self)]
        at = self._nearest(point)
        if len(self.knots) <= 2 + self._overlap:
            return [all_of(self._at(it, point), self._part(it, it + 1)) for it in self._places]
        cut = min(max(at + (self.x.at(point.values) > self.knots[at]), 1), self._places[-1])
        return [self._part(0, cut), self._part(cut, len(self._places))]

    @property
    def _overlap(self) -> int:
        return 0

    @property
    def _places(self) -> range:
        return range(len(self.knots) - self._overlap)

    def _part(self, start: int, end: int) -> "Lookup":
        its = slice(start, end + self._overlap)
        return replace(self, knots=self.knots[its], heights=self.heights[its])

    def _nearest(self, point: Point) -> int:
        return int(np.abs(self.knots - self.x.at(point.values)).argmin())

    def _at(self, place: int, point: Point) -> Constraint:
        return all_of(equal(self.x, self.knots[place]), equal(self.y, self.heights[place]))

    def _lowest(self, heights: Floats) -> Floats:
        return heights

    def _line(self, point: Point) -> Constraint | None:
        """A line that parts the solution from all the points, if there is a useful one."""
        if len(self.knots) < 2 or not np.isfinite([self.knots, self.heights]).all():
            return None
        x, y = self.x.at(point.values), self.y.at(point.values)
        sign = 1.0 if y < self.heights[self._nearest(point)] else -1.0
        lows, widths = self._lowest(sign * self.heights), np.diff(self.knots)
        # The slopes of the largest convex function under some points are their own, made to rise.
        slopes = isotonic_regression(np.diff(lows) / widths, weights=widths).x
        slope = slopes[min(max(int(self.knots.searchsorted(x)) - 1, 0), len(slopes) - 1)]
        start = (lows - slope * (self.knots - x)).min()
        line = at_most((self.x - x) * slope - self.y * sign, -start)
        is_useful = start - sign * y > _WORTHWHILE * self.error(point) and not line.holds(point)
        return line if is_useful else None


@dataclass(frozen=True)
class Curve(Lookup):
    """As a `Lookup`, but `x` may lie between two knots, where `y` only rises or only falls.

    For a bound, `y` may there be anything between the two heights. An evasion takes the line.
    Where `x` takes steps and a solution gains by that leeway, the `curve` gives further knots.
    """

    curve: Callable[[Floats], Floats]

    def holds(self, point: Point) -> bool:
        return super().holds(point) and not self._is_too_coarse(point)

    def branches(self, point: Point) -> Sequence[Constraint]:
        if not super().holds(point):
            return super().branches(point)
        at = self._nearest(point)
        knots = np.union1d(self.knots, np.linspace(self.knots[at], self.knots[at + 1], _FINER))
        return [replace(self, knots=knots, heights=self.curve(knots))]

    def _is_too_coarse(self, point: Point) -> bool:
        if point.clearance or point.is_seeking or not self.x.grain:
            return False
        at = self._nearest(point)
        (start, end), heights = self.knots[at : at + 2], self.heights[at : at + 2]
        has_room = _FINEST * max(abs(start), abs(end)) < end - start < math.inf
        return bool(has_room and np.ptp(heights) > _FINEST * (1 + abs(heights).max()))

    @property
    def _overlap(self) -> int:
        return 1

    def _nearest(self, point: Point) -> int:
        at = int(self.knots.searchsorted(self.x.at(point.values))) - 1
        return min(max(at, 0), len(self.knots) - 2)

    def _at(self, place: int, point: Point) -> Constraint:
        (start, end), (first, last) = self.knots[place : place + 2], self.heights[place : place + 2]
        if point.clearance and math.isfinite(end - start + last - first):
            line = (self.x - start) * ((last - first) / (end - start)) + first
            return all_of(between(self.x, start, end), equal(self.y - line))
        return all_of(between(self.x, start, end), between(self.y, *sorted((first, last))))

    def _lowest(self, heights: Floats) -> Floats:
        before, after = np.append(heights[0], heights[:-1]), np.append(heights[1:], heights[-1])
        return np.asarray(np.minimum.reduce([before, heights, after]))


def among(x: Linear, knots: Floats) -> Constraint:
    return Lookup(x, Linear(), knots, np.zeros(len(knots)))


def following(
    x: Linear, y: Linear, curve: Callable[[Floats], Floats], start: float, largest: float
) -> Constraint:
    """`y == curve(x)` for `x` from `start`, where the curve only rises or only falls."""
    low, high = max(x.ends[0], start), x.ends[1]
    if (points := steps_of(x)) is not None:
        points = points[points >= start]
        return Lookup(x, y, points, curve(points) if len(points) else points)
    if low >= high:
        return FALSE
    # Knots lie closest near the sample's value, 0 and the start, where curves bend most.
    size = max(abs(it) for it in (x.constant, low, high, 1.0) if math.isfinite(it))
    offsets = size * (_FAR if math.isinf(high - low) else _NEAR)
    anchors = [it for it in (x.constant, 0.0, low) if math.isfinite(it)]
    around = [anchor + sign * offsets for anchor in anchors for sign in (1, -1)]
    knots = np.unique(np.clip(np.concatenate([[low, high], anchors, *around]), low, high))

    def within_range(values: Floats) -> Floats:
        return curve(np.clip(values, -largest, largest))

    return Curve(x, y, knots, within_range(knots), within_range)


def steps_of(x: Linear) -> Floats | None:
    """Every value that `x` can take; None if they are too many."""
    (low, high), grain = x.ends, x.grain
    if low == high:
        return np.array([low])
    if not high - low <= _MOST_POINTS * grain:
        return None
    first, last = ((it - x.constant) / grain for it in (low, high))
    return x.constant + grain * np.arange(math.ceil(first - 1e-9), math.floor(last + 1e-9) + 1)
