"""Trains RBF SVMs that differ from one another by a few columns, each from a solution nearby.

This is LIBSVM's method (Fan, Chen and Lin, 2005), which scikit-learn cannot start from a solution.
"""

import math
from typing import NamedTuple

from stockade._util.arrays import Bools, Floats
from stockade._util.compiled import compiled_in_place, subroutine

# Stands in for the curvature between two samples that the kernel cannot tell apart.
_FLAT = 1e-12
_ROUNDING = 1e-13


class Kernel(NamedTuple):
    """The kernel between each training sample and all samples, of which those come first.

    Its squared distances are the shared `distances`, plus `way` times those in the `changed`
    columns. Few samples ever support the model, so one of the `rows` is only worked out on demand.
    Where the distance is the shared one, `known` has the value if `gamma` is `known_gamma`.
    """

    distances: Floats
    known: Floats
    known_gamma: float
    changed: Floats
    way: float
    gamma: float
    rows: Floats
    has_row: Bools


class Dual(NamedTuple):
    """A dual problem: each coefficient lies from `low` to `high`, and they sum to 0."""

    signs: Floats
    low: Floats
    high: Floats
    tolerance: float
    most_steps: int


@compiled_in_place
def train(dual: Dual, kernel: Kernel, coefficients: Floats, sums: Floats) -> float:
    """Improve these feasible `coefficients` until they are the best, and return the intercept.

    `sums` starts at 0, and ends as every sample's margin without the intercept.
    """
    signs, low, high, tolerance, most_steps = dual
    for i in range(len(signs)):
        if coefficients[i]:
            _add(sums, coefficients[i], kernel, i)
    for _ in range(most_steps):
        riser, top = _riser(dual, coefficients, sums)
        _work_out(kernel, riser)
        row = kernel.rows[riser]
        faller, bottom = _faller(dual, coefficients, sums, top, row)
        if top - bottom < tolerance:
            break
        rise, fall = high[riser] - coefficients[riser], coefficients[faller] - low[faller]
        wanted = (top - signs[faller] + sums[faller]) / max(2 - 2 * row[faller], _FLAT)
        step = min(wanted, rise, fall)
        coefficients[riser] = high[riser] if step == rise else coefficients[riser] + step
        coefficients[faller] = low[faller] if step == fall else coefficients[faller] - step
        _add(sums, step, kernel, riser)
        _add(sums, -step, kernel, faller)
    return _intercept(dual, coefficients, sums)


@subroutine
def _riser(dual: Dual, coefficients: Floats, sums: Floats) -> tuple[int, float]:
    """Of the samples whose coefficient can rise, the one that asks most, and what it asks.

    A sample asks for the intercept that would put it on the margin.
    """
    riser, top = 0, -math.inf
    for i in range(len(coefficients)):
        asked = dual.signs[i] - sums[i]
        if asked > top and coefficients[i] < dual.high[i]:
            riser, top = i, asked
    return riser, top


@subroutine
def _faller(
    dual: Dual, coefficients: Floats, sums: Floats, top: float, row: Floats
) -> tuple[int, float]:
    """Of those whose coefficient can fall, the riser's best partner, and the least asked."""
    faller, bottom, best = 0, math.inf, 0.0
    for i in range(len(coefficients)):
        asked = dual.signs[i] - sums[i]
        if coefficients[i] > dual.low[i] and asked < top:
            bottom, gain = min(bottom, asked), (top - asked) ** 2 / max(2 - 2 * row[i], _FLAT)
            if gain > best:
                faller, best = i, gain
    return faller, bottom


@subroutine
def _intercept(dual: Dual, coefficients: Floats, sums: Floats) -> float:
    """The mean of what the free samples ask for; with none, the middle of what the rest allow."""
    total, free, least, most, hair = 0.0, 0, -math.inf, math.inf, 0.0
    # Sums of weights round, which may leave a coefficient just short of its end.
    for coefficient in coefficients:
        hair += _ROUNDING * abs(coefficient)
    for i in range(len(coefficients)):
        asked = dual.signs[i] - sums[i]
        can_rise = dual.high[i] - coefficients[i] > hair
        can_fall = coefficients[i] - dual.low[i] > hair
        if can_rise and can_fall:
            total, free = total + asked, free + 1
        elif can_rise:
            least = max(least, asked)
        elif can_fall:
            most = min(most, asked)
    return total / free if free else (least + most) / 2


@subroutine
def _work_out(kernel: Kernel, i: int) -> None:
    if kernel.has_row[i]:
        return
    kernel.has_row[i], row, changed = True, kernel.rows[i], kernel.changed
    for k in range(len(row)):
        apart = 0.0
        for j in range(changed.shape[1]):
            apart += (changed[i, j] - changed[k, j]) ** 2
        if apart or kernel.gamma != kernel.known_gamma:
            row[k] = math.exp(-kernel.gamma * max(kernel.distances[i, k] + kernel.way * apart, 0.0))
        else:
            row[k] = kernel.known[i, k]


@subroutine
def _add(sums: Floats, factor: float, kernel: Kernel, i: int) -> None:
    _work_out(kernel, i)
    row = kernel.rows[i]
    for k in range(len(sums)):
        sums[k] += factor * row[k]
