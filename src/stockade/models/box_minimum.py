"""Minimises a smooth convex function within bounds, by projected L-BFGS.

SciPy's L-BFGS-B goes through the bounds one by one in Python, and then keeps them in a way that,
on a vocabulary, takes several times as long as the function itself.
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from stockade._util.arrays import Floats

_REMEMBERED = 8
# Armijo's rule: a step must gain this share of what its slope promises, or it is shortened.
_ENOUGH, _MOST_TRIES = 1e-4, 40
# One small gain may come from a step that a bound cut short.
_SMALL_GAINS = 2

# A step, the change in the gradient over it, and their product.
_Step = tuple[Floats, Floats, float]


def box_minimum(
    function: Callable[[Floats], tuple[float, Floats]],
    low: Floats,
    high: Floats,
    tol: float,
    most_steps: int,
) -> tuple[Floats, int]:
    """The lowest point between bounds that enclose 0, and the steps that it took.

    `function` gives its value and gradient. The search ends once steps gain under a share `tol`.
    """
    point, steps, small_gains = np.zeros(len(low)), deque[_Step](maxlen=_REMEMBERED), 0
    value, gradient = function(point)
    for count in range(1, most_steps + 1):
        is_free = np.where(gradient > 0, point > low, point < high)
        direction = _against_curvature(gradient * is_free, steps) * is_free
        for _ in range(_MOST_TRIES):
            new = np.clip(point - direction, low, high)
            (new_value, new_gradient), step = function(new), new - point
            if value - new_value >= _ENOUGH * abs(gradient @ step):
                break
            direction /= 4
        else:
            return point, count
        is_small = value - new_value <= tol * max(abs(value), 1)
        if (small_gains := (small_gains + 1) * is_small) == _SMALL_GAINS:
            return new, count
        change = (new_gradient - gradient) * (step != 0)
        if (curvature := float(step @ change)) > 0:
            steps.append((step, change, curvature))
        point, value, gradient = new, new_value, new_gradient
    return point, most_steps


def _against_curvature(gradient: Floats, steps: Sequence[_Step]) -> Floats:
    """The gradient times the inverse Hessian that these steps suggest, computed in place."""
    shares = []
    for step, change, curvature in reversed(steps):
        shares.append(step @ gradient / curvature)
        gradient -= shares[-1] * change
    if steps:
        _, change, curvature = steps[-1]
        gradient *= curvature / (change @ change)
    for (step, change, curvature), share in zip(steps, reversed(shares), strict=True):
        gradient += (share - change @ gradient / curvature) * step
    return gradient
