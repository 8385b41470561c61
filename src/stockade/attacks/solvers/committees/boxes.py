"""Proves that no few changes evade, by branching on the columns as the solver for trees does.

Within a box of states each member has a floor, and a most that it gains from each column. A column
is closed if its gains, with each member's best from the other changes, leave the score too high.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.committees.forests import joined
from stockade.attacks.solvers.committees.options import ColumnStates
from stockade.attacks.solvers.committees.stairs import Stairs
from stockade.attacks.solvers.trees.bounding import Scratch, outlook, scratch_for
from stockade.attacks.solvers.trees.layout import Trees

_OVERHEAD = 10_000


class MemberArrays(NamedTuple):
    """The trees and stairs of all members, each one's from its `first_tree` and `first_step`."""

    trees: Trees
    first_tree: Ints
    bias: Floats
    edges: Floats
    heights: Floats
    first_step: Ints


class Boxes:
    """A relaxation whose nodes are the prices of the states, infinite outside the box.

    `stuck` is a point within the `ceiling` whose floors pass.
    """

    def __init__(
        self, options: ColumnStates, stairs: list[Stairs], aim: float, limit: float
    ) -> None:
        self._first, self._aim, self.ceiling, self.work = options.first, aim, limit, 0.0
        self._committee = MemberArrays(
            joined(options.as_trees),
            np.cumsum([0, *(len(it.roots) for it in options.as_trees)]),
            options.bias - options.slack,
            np.concatenate([it.edges for it in stairs]),
            np.concatenate([it.heights for it in stairs]),
            np.cumsum([0, *(len(it.edges) for it in stairs)]),
        )
        self._scratch = scratch_for(self._committee.trees, len(options.home), 1)
        self.stuck: Ints | None = None

    def branch(self, price: Floats, bound: float) -> list[tuple[float, Floats | None]]:
        point = np.empty(len(self._first) - 1, np.int64)
        passes, column, cut, work = _examine(
            self._committee, self._first, price, self.ceiling, self._aim, self._scratch, point
        )
        self.work += work + _OVERHEAD
        if passes:
            self.stuck = point
            return [(bound, None)]
        if column < 0:
            return []
        lower, upper = price, price.copy()
        lower[cut : self._first[column + 1]] = upper[self._first[column] : cut] = np.inf
        return [(bound, it) for it in ((lower, upper) if point[column] < cut else (upper, lower))]


@compiled
def _examine(
    committee: MemberArrays,
    first: Ints,
    price: Floats,
    limit: float,
    aim: float,
    scratch: Scratch,
    point: Ints,
) -> tuple[bool, int, int, int]:
    """Put the box's cheapest point in `point`, and close the columns that cannot help.

    Returns whether the point passes, a column to cut (or -1) and its cut, and the work done.
    """
    extra, entry = _extra_prices(first, price, point)
    room, count, width = limit, len(committee.bias), len(point)
    for state in point:
        room -= price[state]
    if not room >= 0:
        return False, -1, 0, len(price)
    changes = 0
    for spent in np.cumsum(np.sort(entry)):
        changes += spent <= room

    now, free, floor, work = 0.0, 0.0, 0.0, len(price)
    by_column, merit, wanted = np.zeros(width), np.zeros((2, width)), np.zeros((2, width), np.int64)
    for k in range(count):
        roots = committee.trees.roots[committee.first_tree[k] : committee.first_tree[k + 1]]
        unpaid = outlook(roots, point, extra, 0.0, aim, scratch)
        paid = outlook(roots, point, extra, room, aim, scratch)
        here, without = _height(committee, k, paid.margin), _height(committee, k, unpaid.floor)
        least = _height(committee, k, paid.floor)
        now, free, floor, work = (
            now + here,
            free + without,
            floor + least,
            work + unpaid.work + paid.work,
        )
        gains = scratch.gain[:, 0]
        others = np.sort(gains)[width - max(changes - 1, 0) :].sum()
        for j in range(width):
            by_column[j] += _height(committee, k, max(unpaid.floor - gains[j] - others, paid.floor))
            if scratch.free_gain[j] > 0:
                share = (
                    (here - without + 1e-9)
                    * scratch.free_gain[j]
                    / (paid.margin - unpaid.floor + 1e-30)
                )
                if share > merit[0, j]:
                    merit[0, j], wanted[0, j] = share, scratch.wanted[j, 0]
            if gains[j] > 0:
                merit[1, j] += (
                    (without - least + 1e-9) * gains[j] / (unpaid.floor - paid.floor + 1e-30)
                )
                wanted[1, j] = scratch.wanted[j, 1]
    if now <= aim or floor > aim:
        return now <= aim, -1, 0, work

    for j in range(width):
        if by_column[j] > aim:
            merit[1, j] = 0
            for state in range(first[j], first[j + 1]):
                if extra[state] > 0:
                    price[state] = np.inf
    is_priced = merit[1].max() > 0 and (
        merit[0].max() == 0 or (free > aim and free - floor > now - free)
    )
    if not is_priced and free > aim and merit[1].max() == 0:
        return False, -1, 0, work
    j = int(np.argmax(merit[int(is_priced)]))
    state = wanted[int(is_priced), j]
    # States of one price stay together, so that it is paid for once.
    inwards = -1 if state > point[j] else 1
    while 0 < extra[state] == extra[state + inwards]:
        state += inwards
    return False, j, state + (inwards > 0), work


@compiled
def _extra_prices(first: Ints, price: Floats, point: Ints) -> tuple[Floats, Floats]:
    """The least extra price of each state or one beyond it, and each column's least above 0."""
    extra, entry = np.empty(len(price)), np.full(len(point), np.inf)
    for j in range(len(point)):
        point[j] = first[j] + np.argmin(price[first[j] : first[j + 1]])
        for end, inwards in ((first[j], 1), (first[j + 1] - 1, -1)):
            least = np.inf
            for state in range(end, point[j] + inwards, inwards):
                least = extra[state] = min(least, price[state] - price[point[j]])
                if least > 0:
                    entry[j] = min(entry[j], least)
    return extra, entry


@compiled
def _height(committee: MemberArrays, member: int, leaves: float) -> float:
    low, high = committee.first_step[member], committee.first_step[member + 1] - 1
    return float(
        committee.heights[
            low + np.searchsorted(committee.edges[low:high], committee.bias[member] + leaves)
        ]
    )
