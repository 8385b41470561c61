"""One branch and bound for the cheapest evasion of a sample, over a relaxation for each family."""

import heapq
from collections.abc import Callable, Iterable
from itertools import count
from typing import Protocol, TypeVar

import numpy as np

from stockade.threat.limits import NEARLY
from stockade.threat.space import Space

Node = TypeVar("Node")
# Each aim is at most so many times the bound, and closes this share of the gap to the whole cost.
_GROWTH, _CLOSING = 3, 0.35
# An aim is at least the first of these shares of the cost, and past the second it is all of it.
_FIRST_SHARE, _LAST_SHARE = 0.01, 0.97


class Relaxation(Protocol[Node]):
    """Bounds the cost of the evasions in a node, which stands for a set of edits of one sample.

    Attributes
    ----------
    ceiling
        The cost of the cheapest evasion known, or else the most that is worth proving. It falls
        when `branch` comes upon an evasion, which the relaxation keeps.
    work
        What `branch` has spent so far, in a unit of its own that does not depend on the clock.
    """

    ceiling: float
    work: float

    def branch(self, node: Node, bound: float) -> Iterable[tuple[float, Node | None]]:
        """Parts of the node that hold all its evasions under the ceiling, each with a bound.

        None stands for a part that is not worth splitting, whose bound is then final.
        """


def least_cost(relaxation: Relaxation[Node], root: Node, known: float, work: float) -> float:
    """A cost under which `root` holds no evasion. It is at least the bound already `known`.

    The node with the lowest bound is split first, and of equal ones the latest.
    """
    lateness, final = count(-1, -1), float("inf")
    queue = [(known, 0, root)]
    while queue and relaxation.work < work:
        if queue[0][0] * (1 + NEARLY / 2) >= min(final, relaxation.ceiling):
            break
        bound, _, node = heapq.heappop(queue)
        for its_bound, part in relaxation.branch(node, bound):
            if part is None:
                final = min(final, max(its_bound, bound))
            elif its_bound < relaxation.ceiling:
                heapq.heappush(queue, (max(its_bound, bound), next(lateness), part))
    return max(known, min(final, relaxation.ceiling, *(it[0] for it in queue[:1])))


def by_rising_ceilings(
    relaxation: Relaxation[Node],
    root: Callable[[], Node],
    whole: Callable[[], float],
    known: float,
    work: float,
    space: Space,
    for_the_last: float = 1.0,
) -> float:
    """As `least_cost`, for a relaxation that is far tighter under a low ceiling.

    It proves rising shares of the `whole` cost, which may fall on the way, and stops at the first
    that fails. The last aim gets at most the share `for_the_last` of the work.
    """
    while known * (1 + NEARLY) < (cost := whole()):
        share = _next_share((known / cost) ** (1 / space.power))
        aim = min(float(space.rounded_up(np.array(share**space.power * cost))), cost)
        if share == 1:
            work = min(work, relaxation.work + for_the_last * work)
        relaxation.ceiling = aim
        known = float(space.rounded_up(np.array(least_cost(relaxation, root(), known, work))))
        if whole() == cost and known * (1 + NEARLY) < aim:
            break
    return known


def _next_share(proven: float) -> float:
    share = min(max(_GROWTH * proven, _FIRST_SHARE), proven + _CLOSING * (1 - proven))
    return share if share < _LAST_SHARE else 1.0
