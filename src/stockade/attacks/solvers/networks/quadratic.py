"""Goldfarb and Idnani's dual method for small, dense quadratic programs over the unit box.

Nothing rests on its accuracy: it only suggests multipliers, and any multipliers give a bound.
"""

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade._util.compiled import compiled

# Linear costs get this much curvature, which also keeps the method from cycling.
_LEAST_CURVATURE = 1e-8
_FEASIBLE = 1e-10
_DEPENDENT = 1e-20
_STEPS_PER_VARIABLE = 12


@compiled
def minimise(
    square: Floats, linear: Floats, rows: Floats, limits: Floats, cutoff: float
) -> tuple[Floats, Floats, int]:
    """Minimise `square @ x**2 + linear @ x` where `rows @ x >= limits`, for costs that rise.

    Returns x, each row's multiplier and the steps taken. It stops once the cost must exceed
    `cutoff`. Rows should have about unit length.
    """
    count, size = rows.shape
    # In these units the cost is a squared distance. Each direction either loosens one of the
    # active constraints, or is one of an orthonormal basis of the moves that change none of them.
    unit, directions = np.empty(size), np.zeros((size, size))
    is_active, constraints, forces = np.ones(size, np.bool_), np.full(size, -1), np.empty(size)
    for at in range(size):
        unit[at] = 1 / np.sqrt(max(2 * square[at], _LEAST_CURVATURE))
        directions[at, at], forces[at] = 1 / unit[at], max(linear[at], 0.0)
    x, normal, multipliers = np.zeros(size), np.empty(size), np.zeros(count)
    cost, steps, shortfall, force, row = 0.0, 0, 0.0, 0.0, -1

    while cost < cutoff and steps < _STEPS_PER_VARIABLE * (size + 1):
        if shortfall <= 0:
            row, shortfall = _most_broken(rows, limits, x, unit, normal)
            if shortfall <= _FEASIBLE:
                break
        steps += 1
        effects, heading = directions @ normal, np.zeros(size)
        length, blocking, speed = 2 * cutoff / shortfall, -1, 0.0
        for at in range(size):
            if not is_active[at]:
                speed += effects[at] ** 2
                _add(heading, effects[at], directions[at])
            elif effects[at] > 0 and forces[at] < length * effects[at]:
                length, blocking = forces[at] / effects[at], at
        if speed < _DEPENDENT * (normal @ normal):
            speed, heading = 0.0, np.zeros(size)
        arrives = shortfall <= length * speed
        length = shortfall / speed if arrives else length
        for at in range(size):
            x[at] += length * heading[at] * unit[at]
            forces[at] = max(forces[at] - length * effects[at], 0.0) * is_active[at]
        cost += length * (shortfall - length * speed / 2)
        shortfall, force = shortfall - length * speed, force + length
        if arrives:
            at = _activate(directions, is_active, effects, heading, speed)
            constraints[at], forces[at], shortfall, force = row, force, 0.0, 0.0
        elif blocking >= 0:
            _release(directions, is_active, blocking)

    for at in range(size):
        if is_active[at] and constraints[at] >= 0:
            multipliers[constraints[at]] += forces[at]
    if row >= 0:
        multipliers[row] += force
    return x, multipliers, steps


@compiled
def _most_broken(
    rows: Floats, limits: Floats, x: Floats, unit: Floats, normal: Floats
) -> tuple[int, float]:
    """That row, or -1 for a side of the box, and by how much. It fills in the `normal`."""
    row, side, worst, values = -1, -1, 0.0, rows @ x
    for at in range(len(limits)):
        if limits[at] - values[at] > worst:
            row, worst = at, limits[at] - values[at]
    for at in range(len(x)):
        if max(-x[at], x[at] - 1) > worst:
            row, side, worst = -1, at, max(-x[at], x[at] - 1)
    for at in range(len(x)):
        weight = rows[row, at] if row >= 0 else (at == side) * np.sign(0.5 - x[at])
        normal[at] = weight * unit[at]
    return row, worst


@compiled
def _activate(
    directions: Floats, is_active: Bools, effects: Floats, heading: Floats, speed: float
) -> int:
    """Turn a free direction into the one that loosens a new constraint, by a reflection."""
    chosen, largest = 0, -1.0
    for at in range(len(effects)):
        if not is_active[at] and abs(effects[at]) > largest:
            chosen, largest = at, abs(effects[at])
    length, mirror = np.sqrt(speed), heading.copy()
    _add(mirror, length * np.sign(effects[chosen]), directions[chosen])
    for at in range(len(effects)):
        if is_active[at]:
            _add(directions[at], -effects[at] / speed, heading)
        else:
            _add(directions[at], -effects[at] / (speed + length * largest), mirror)
    for at in range(len(effects)):
        directions[chosen, at] = heading[at] / speed
    is_active[chosen] = True
    return chosen


@compiled
def _release(directions: Floats, is_active: Bools, chosen: int) -> None:
    """Drop a constraint, whose direction joins the free ones."""
    freed, is_active[chosen] = directions[chosen], False
    length = np.sqrt(freed @ freed)
    for at in range(len(freed)):
        freed[at] /= length
    overlaps = directions @ freed
    for at in range(len(freed)):
        if is_active[at]:
            _add(directions[at], -overlaps[at], freed)


@compiled
def _add(total: Floats, factor: float, term: Floats) -> None:
    if factor != 0:
        for at in range(len(total)):
            total[at] += factor * term[at]
