"""Branch and bound over boxes of states. Prices are raised to the norm's power."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled_in_place, record, subroutine
from stockade.attacks.solvers.trees.bounding import Scratch, outlook, scratch_for
from stockade.attacks.solvers.trees.layout import Trees

# One sample's search for a margin under `aim`, within `limit` and with so much `work` left. It
# lowers the `cost` to that of each evasion found. None is cheaper than the `bound`.
TASK = record(aim=float, bound=float, limit=float, work=int, cost=float)
# A column's states from `low` up to `high`, at some `depth` of the search, after so many `moves`.
# In a box, `entry` is its least extra price above 0.
_RANGE = record(column=int, low=int, high=int, depth=int, moves=int, entry=float)
# After so many moves, the boxes share one set of weights.
_MOST_MOVES = 15


def just_under(cost: float, grain: float) -> float:
    """A limit that admits every cost below this one, and not the cost itself."""
    return (cost - grain) + 1e-10 * cost if grain else cost * (1 - 1e-10)


_just_under = subroutine(just_under)


class QuickSearch:
    """Depth-first search, with bounds that need no preparation."""

    def __init__(self, trees: Trees, first: Ints, grain: float, levels: int) -> None:
        self._roots, self._first, self._grain = trees.roots, first, float(grain)
        columns, states = len(first) - 1, int(first[-1])
        self._scratch = scratch_for(trees, columns, levels)
        self._ranges = np.zeros((3, states + 2), _RANGE)
        self._weights = np.ones((_MOST_MOVES + 1, columns))
        self._point, self._extra = np.zeros(columns, np.int64), np.zeros(states)

    def run(self, tasks: Any, prices: Floats, points: Ints) -> None:
        """For each `TASK`, put the cheapest evasion within its limit in its row of `points`.

        A search was complete if it has work left. Tasks without work are passed over.
        """
        arrays = self._scratch, self._ranges, self._weights, self._point, self._extra
        _branch_and_bound(self._roots, self._first, self._grain, tasks, prices, points, *arrays)


@compiled_in_place
def _branch_and_bound(
    roots: Ints,
    first: Ints,
    grain: float,
    tasks: Any,
    prices: Floats,
    points: Ints,
    scratch: Scratch,
    ranges: Any,
    weights: Floats,
    point: Ints,
    extra: Floats,
) -> None:
    # The present box; the ranges to try, each at its depth; and the range that each depth replaced.
    box, pending, replaced, columns = ranges[0], ranges[1], ranges[2], scratch.columns
    for row in range(len(tasks)):
        task, price = tasks[row], prices[row]
        if task.work <= 0:
            continue
        for j in range(len(point)):
            box[j].column, box[j].low, box[j].high = j, first[j], first[j + 1]
            weights[0, j] = 1.0
            _narrow(box[j], first, price, point, extra)
        pending[0], top = box[0], 1
        pending[0].depth = pending[0].moves = depth = 0
        while top and task.work > 0:
            # Undo one range, or else take up the next.
            is_next = depth == pending[top - 1].depth
            if is_next:
                top, j = top - 1, pending[top - 1].column
                replaced[depth] = box[j]
                box[j], depth = pending[top], depth + 1
            else:
                depth, j = depth - 1, replaced[depth - 1].column
                box[j] = replaced[depth]
            task.work -= _narrow(box[j], first, price, point, extra)
            if not is_next:
                continue

            cost, moves = 0.0, pending[top].moves
            for j in range(len(point)):
                cost += price[point[j]]
                columns[j].weight = weights[moves, j]
                if columns[j].closed >= depth:
                    columns[j].closed = 0
            if cost > task.limit:
                continue
            seen = outlook(roots, point, extra, task.limit - cost, task.aim, scratch)
            task.work -= seen.work
            if seen.margin < task.aim:
                for j in range(len(point)):
                    points[row, j] = point[j]
                task.cost, task.limit = cost, _just_under(cost, grain)
                top = 0 if task.limit < task.bound else top
            elif seen.floor < task.aim:
                # Close the columns where any spending would lift the floor to the aim.
                slack, further = task.aim - seen.floor, moves + (moves < _MOST_MOVES)
                for j in range(len(point)):
                    it = columns[j]
                    weights[moves, j] = weights[further, j] = it.weight
                    if it.profit < -slack and seen.rate * box[j].entry > slack and not it.closed:
                        it.closed = depth
                # States of one price stay together, so that it is paid for once.
                j, wanted = seen.column, seen.wanted
                inwards = -1 if wanted > point[j] else 1
                while 0 < extra[wanted] == extra[wanted + inwards]:
                    wanted += inwards
                pending[top] = pending[top + 1] = box[j]
                near, far = pending[top], pending[top + 1]
                if inwards > 0:
                    near.low = far.high = wanted + 1
                else:
                    near.high = far.low = wanted
                near.depth = far.depth = depth
                near.moves, far.moves = moves, further
                top += 2
        task.work = 0 if top else task.work if task.work > 0 else 1


@subroutine
def _narrow(span: Any, first: Ints, price: Floats, point: Ints, extra: Floats) -> int:
    """Confine a column to a range of states, and move it to the cheapest. Returns the work."""
    j, cheapest, span.entry = span.column, span.low, np.inf
    for state in range(first[j], first[j + 1]):
        extra[state] = np.inf
        if span.low <= state < span.high and price[state] < price[cheapest]:
            cheapest = state
    point[j], extra[cheapest] = cheapest, 0.0
    for state, inwards in ((span.low, 1), (span.high - 1, -1)):
        least = np.inf
        while state != cheapest:
            more = price[state] - price[cheapest]
            least = more if more < least else least
            if 0 < more < span.entry:
                span.entry = more
            extra[state], state = least, state + inwards
    work: int = (first[j + 1] - first[j]) // 4 + 1
    return work
