"""Cheap searches, one change at a time. Prices are raised to the norm's power."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.layout import Trees
from stockade.attacks.solvers.trees.walking import margin_at, single_changes

_MOST_CHANGES = 400
_NOISE = 1e-12


@compiled
def descend(
    trees: Trees, first: Ints, price: Floats, point: Ints, aim: float, limit: float, thrift: float
) -> tuple[float, int]:
    """Move `point` until its margin is under `aim`, or no change within `limit` lowers it.

    Changes are ranked by gain over extra price to the power `thrift`; once the aim is met, by what
    they save. Returns the cost, infinite if the aim was not met, and the work done.
    """
    work = 0
    for _ in range(_MOST_CHANGES):
        margin, cost = margin_at(trees, point), price[point].sum()
        changes, spent = single_changes(trees, first, point)
        work += spent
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
                    merit = -changes[state] / max(extra, 1e-3 * cost, 1e-100) ** thrift
                    if merit > best:
                        best, chosen, column = merit, state, j
        if chosen < 0:
            break
        point[column] = chosen
    return (price[point].sum() if margin_at(trees, point) < aim else np.inf), work
