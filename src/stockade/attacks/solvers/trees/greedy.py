"""Cheap searches, one change at a time. Prices are raised to the norm's power."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled_in_place
from stockade.attacks.solvers.trees.layout import Trees
from stockade.attacks.solvers.trees.walking import find_changes, room_for_changes

_MOST_CHANGES = 400
_NOISE = 1e-12


def descend(
    trees: Trees, first: Ints, price: Floats, point: Ints, aim: float, limit: float, thrift: float
) -> tuple[float, int]:
    """Move `point` until its margin is under `aim`, or no change within `limit` lowers it.

    Changes are ranked by gain over extra price to the power `thrift`; once the aim is met, by what
    they save. Returns the cost, infinite if the aim was not met, and the work done.
    """
    arrays = room_for_changes(first)
    return _descend(trees, first, price, point, float(aim), float(limit), float(thrift), *arrays)


@compiled_in_place
def _descend(
    trees: Trees,
    first: Ints,
    price: Floats,
    point: Ints,
    aim: float,
    limit: float,
    thrift: float,
    changes: Floats,
    runs: Any,
    seen_in: Ints,
) -> tuple[float, int]:
    work, made = 0, 0
    while True:
        margin, spent = find_changes(trees, first, point, changes, runs, seen_in)
        cost, work = 0.0, work + spent
        for state in point:
            cost += price[state]
        best, chosen, column, ends = 0.0, -1, -1, margin < aim
        for j in range(len(point)):
            for state in range(first[j], first[j + 1]):
                extra = price[state] - price[point[j]]
                if not cost + extra <= limit:
                    continue
                if margin + changes[state] < aim:
                    # The cheapest way to end, and of those the surest.
                    merit = -extra - _NOISE * cost * changes[state]
                    if not ends or (merit > best and (margin >= aim or extra < 0)):
                        best, chosen, column, ends = merit, state, j, True
                elif not ends and changes[state] < -_NOISE:
                    merit = -changes[state] / max(extra, 1e-3 * cost + 1e-100) ** thrift
                    if merit > best:
                        best, chosen, column = merit, state, j
        if chosen < 0 or made == _MOST_CHANGES:
            return (cost if margin < aim else np.inf), work
        point[column], made = chosen, made + 1
