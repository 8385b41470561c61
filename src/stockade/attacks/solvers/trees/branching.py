"""Branch and bound over boxes of states. Prices are raised to the norm's power."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.bounding import Scratch, outlook
from stockade.attacks.solvers.trees.layout import Trees


@compiled
def just_under(cost: float, grain: float) -> float:
    """A limit that admits every cost below this one, and not the cost itself."""
    return (cost - grain) + 1e-10 * cost if grain else cost * (1 - 1e-10)


@compiled
def branch_and_bound(
    trees: Trees,
    first: Ints,
    home: Ints,
    price: Floats,
    aim: float,
    limit: float,
    grain: float,
    work: int,
    scratch: Scratch,
    best: Ints,
) -> tuple[float, int]:
    """Look for the cheapest point within `limit` whose margin is under `aim`, and put it in `best`.

    Returns its cost, or infinity, and the work left. The search was complete if that is positive.
    """
    point, extra = home.copy(), np.empty(len(price))
    low, high = first[:-1].copy(), first[1:].copy()
    for j in range(len(point)):
        _narrow(j, low[j], high[j], first, price, point, extra)

    # Boxes to visit, as a depth and a column's new range; and the range that each depth replaced.
    pending = np.empty((len(price) + 2, 4), np.int64)
    replaced = np.empty((len(price) + 2, 3), np.int64)
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, low[0], high[0]
    top, depth, found = 1, 0, np.inf
    while top and work > 0:
        top -= 1
        while depth > pending[top, 0]:
            depth -= 1
            j = replaced[depth, 0]
            low[j], high[j] = replaced[depth, 1], replaced[depth, 2]
            work -= _narrow(j, low[j], high[j], first, price, point, extra)
        j = pending[top, 1]
        replaced[depth, 0], replaced[depth, 1], replaced[depth, 2] = j, low[j], high[j]
        low[j], high[j], depth = pending[top, 2], pending[top, 3], depth + 1
        work -= _narrow(j, low[j], high[j], first, price, point, extra)

        cost = 0.0
        for state in point:
            cost += price[state]
        if cost > limit:
            continue
        margin, floor, j, wanted, spent = outlook(trees, point, extra, limit - cost, aim, scratch)
        work -= spent
        if margin < aim:
            best[:] = point
            found, limit = cost, just_under(cost, grain)
        elif floor < aim:
            # States of one price stay together, so that it is paid for once.
            inwards = -1 if wanted > point[j] else 1
            while 0 < extra[wanted] == extra[wanted + inwards]:
                wanted += inwards
            cut = wanted + (inwards > 0)
            for near in (True, False):
                lower = near == (point[j] < cut)
                pending[top, 0], pending[top, 1] = depth, j
                pending[top, 2], pending[top, 3] = (low[j], cut) if lower else (cut, high[j])
                top += 1
    return found, max(work, 1) if top == 0 else 0


@compiled
def _narrow(
    j: int, low: int, high: int, first: Ints, price: Floats, point: Ints, extra: Floats
) -> int:
    """Confine column j to the states from `low` up to `high`, and move it to the cheapest."""
    point[j] = low + np.argmin(price[low:high])
    extra[first[j] : first[j + 1]] = np.inf
    base, least = price[point[j]], np.inf
    for state in range(low, point[j] + 1):
        least = min(least, price[state] - base)
        extra[state] = least
    least = np.inf
    for state in range(high - 1, point[j], -1):
        least = min(least, price[state] - base)
        extra[state] = least
    return int(first[j + 1] - first[j]) // 4 + 1
