"""Compiled steps on convex polygons in a plane of two amounts.

Each row is a corner, and then the line `a * x + b * y = c` of the edge that leaves it. New corners
come from those lines, so they are precise however far away the old ones lie.
"""

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.compiled import compiled, subroutine

_NEARLY_WHOLE, _LARGEST_ROUNDED = 1e-6, 1e9


@compiled
def rectangle(width: float, height: float) -> Floats:
    polygon = np.zeros((4, 5))
    polygon[1:3, 0], polygon[2:, 1] = width, height
    polygon[1::2, 2], polygon[::2, 3] = 1.0, 1.0
    polygon[1, 4], polygon[2, 4] = width, height
    return polygon


@compiled
def clipped(polygon: Floats, a: float, b: float, c: float) -> Floats:
    """The part in which `a * x + b * y <= c`."""
    part, count = np.empty((2 * len(polygon), 5)), 0
    for at in range(len(polygon)):
        here, after = polygon[at], polygon[(at + 1) % len(polygon)]
        is_inside = a * here[0] + b * here[1] <= c
        if is_inside:
            for field in range(5):
                part[count, field] = here[field]
            count += 1
        if is_inside != (a * after[0] + b * after[1] <= c):
            determinant, new = here[2] * b - here[3] * a, part[count]
            x, y = here[4] * b - here[3] * c, here[2] * c - here[4] * a
            for axis, value in enumerate((x, y)):
                low, high = min(here[axis], after[axis]), max(here[axis], after[axis])
                new[axis] = min(max(value / determinant, low), high) if determinant else here[axis]
            new[2], new[3], new[4] = (a, b, c) if is_inside else (here[2], here[3], here[4])
            count += 1
    return part[:count]


@compiled
def without_fractions(polygon: Floats, axis: int) -> Floats:
    """Without the ends, along this axis, that hold no whole number."""
    a, b = 1.0 - axis, float(axis)
    for sign in (1.0, -1.0):
        end = -np.inf
        for corner in polygon:
            end = max(end, sign * corner[axis])
        whole = np.floor(end + _NEARLY_WHOLE) + _NEARLY_WHOLE
        if whole < end and abs(end) < _LARGEST_ROUNDED:
            polygon = clipped(polygon, sign * a, sign * b, whole)
    return polygon


@subroutine
def inner_point(polygon: Floats) -> tuple[float, float]:
    """A point on the way from the corner nearest to 0 to the centre, and not far out."""
    x, y, mean_x, mean_y = np.inf, np.inf, 0.0, 0.0
    for corner in polygon:
        mean_x, mean_y = mean_x + corner[0] / len(polygon), mean_y + corner[1] / len(polygon)
        if corner[0] + corner[1] < x + y:
            x, y = corner[0], corner[1]
    share = min(1.0, (1 + x + y) / (abs(mean_x - x) + abs(mean_y - y)))
    return x + share * (mean_x - x), y + share * (mean_y - y)
