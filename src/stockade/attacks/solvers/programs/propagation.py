"""Narrows the ranges of a program's variables by its rows, far quicker than solving it."""

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.compiled import compiled

_ROUNDS = 4
_SLACK = 1e-8


@compiled
def narrow(weights: Floats, most: Floats, low: Floats, high: Floats) -> bool:
    """Narrow `low` and `high` to where `weights @ x <= most` can hold. False if it cannot."""
    for _ in range(_ROUNDS):
        has_changed = False
        for row in range(len(most)):
            if most[row] == np.inf:
                continue
            least, unbounded, size = least_of(weights[row], low, high)
            room = most[row] - least + _SLACK * (size + abs(most[row]))
            if not unbounded and room < 0:
                return False
            for at in range(len(low)):
                weight = weights[row, at]
                end = low[at] if weight > 0 else high[at]
                if weight == 0 or unbounded > np.isinf(end):
                    continue
                other = (0.0 if np.isinf(end) else end) + room / weight
                if weight > 0 and other < high[at]:
                    high[at], has_changed = other, True
                elif weight < 0 and other > low[at]:
                    low[at], has_changed = other, True
        if not has_changed:
            break
    return True


@compiled
def lowest(weights: Floats, low: Floats, high: Floats) -> Floats:
    """For each row of weights, a value that its sum cannot fall under."""
    found = np.empty(len(weights))
    for row in range(len(weights)):
        least, unbounded, size = least_of(weights[row], low, high)
        found[row] = -np.inf if unbounded else least - _SLACK * size
    return found


@compiled
def least_of(weights: Floats, low: Floats, high: Floats) -> tuple[float, int, float]:
    """The least sum of the terms that have a least, how many have none, and their magnitude."""
    least, unbounded, size = 0.0, 0, 0.0
    for at in range(len(weights)):
        if weights[at]:
            term = weights[at] * (low[at] if weights[at] > 0 else high[at])
            if np.isinf(term):
                unbounded += 1
            else:
                least, size = least + term, size + abs(term)
    return least, unbounded, size
