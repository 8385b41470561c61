"""The points of the unit box at which a separable, convex cost stays under a limit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled

# What sums in double precision may lose, relative to their terms.
ROUNDING = 1e-13
_BISECTIONS = 8
_WIDEST_RATE = 1e3


@dataclass(frozen=True)
class Ball:
    """Where `base + square @ x**2 + linear @ x <= limit`.

    A variable with `steps` only takes the values that cut its range into so many equal parts.
    """

    base: float
    square: Floats
    linear: Floats
    steps: Floats
    limit: float

    @cached_property
    def centre(self) -> Floats:
        """The cheapest point, if steps are ignored."""
        return (-self.linear / np.maximum(2 * self.square, 1e-200)).clip(0, 1)

    @cached_property
    def least_terms(self) -> Floats:
        parts = np.maximum(self.steps, 1)
        return self._terms(
            np.where(self.steps > 0, np.rint(self.centre * parts) / parts, self.centre)
        )

    @cached_property
    def least(self) -> float:
        """The least cost. Above the limit, the ball is empty."""
        return self.base + float(self.least_terms.sum())

    def take(self, variables: Ints) -> "Ball":
        """With only these variables. The others must cost nothing."""
        square, linear, steps = (it[variables] for it in (self.square, self.linear, self.steps))
        return Ball(self.base, square, linear, steps, self.limit)

    def ranges(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each variable."""
        centre = self.centre
        spare = self.limit - self.least + np.maximum(self.least_terms - self._terms(centre), 0)
        slope = abs(2 * self.square * centre + self.linear)
        reach = 2 * spare / (slope + np.sqrt(slope**2 + 4 * self.square * spare) + 1e-200)
        return np.maximum(centre - reach - ROUNDING, 0), np.minimum(centre + reach + ROUNDING, 1)

    def extremes(self, weights: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """Bounds on each of `offsets + x @ weights`."""
        both = np.concatenate([-weights, weights], axis=1)
        down, up = _greatest(both, self.square, self.linear, self.limit - self.base).reshape(2, -1)
        rounding = ROUNDING * abs(offsets)
        return offsets - down - rounding, offsets + up + rounding

    def _terms(self, x: Floats) -> Floats:
        return (self.square * x + self.linear) * x


@compiled
def _greatest(weights: Floats, square: Floats, linear: Floats, limit: float) -> Floats:
    """A knapsack for each column of weights, bounded at the best rate of cost for gain."""
    size, count = weights.shape
    best, total, rates = np.zeros(count), np.zeros(count), np.empty(count)
    spare, scale = limit, abs(limit)
    for at in range(size):
        x = min(max(-linear[at] / max(2 * square[at], 1e-200), 0.0), 1.0)
        spare -= (square[at] * x + linear[at]) * x
        scale += square[at] + abs(linear[at])
        for it in range(count):
            best[it] += max(weights[at, it], 0.0)
            total[it] += abs(weights[at, it])
    # At any rate under spare / total, the box alone gives a better bound.
    stride = np.sqrt(_WIDEST_RATE)
    for it in range(count):
        rates[it] = max(spare, 1e-9 * scale, 1e-100) / (total[it] + 1e-100) * stride

    for _ in range(_BISECTIONS):
        gains, costs, stride = np.zeros(count), np.zeros(count), np.sqrt(stride)
        for at in range(size):
            a, b, row = square[at], linear[at], weights[at]
            width = 1 / max(2 * a, 1e-200)
            for it in range(count):
                x = min(max((row[it] * rates[it] - b) * width, 0.0), 1.0)
                gains[it] += row[it] * x
                costs[it] += (a * x + b) * x
        for it in range(count):
            best[it] = min(best[it], gains[it] + (limit - costs[it] + ROUNDING * scale) / rates[it])
            rates[it] *= stride if costs[it] < limit else 1 / stride
    for it in range(count):
        best[it] += ROUNDING * total[it]
    return best
