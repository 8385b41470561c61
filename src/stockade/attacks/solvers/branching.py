"""One branch and bound for the cheapest evasion of a sample, over a relaxation for each family."""

import heapq
from collections.abc import Iterable
from itertools import count
from typing import Protocol, TypeVar

from stockade.threat.limits import NEARLY

Node = TypeVar("Node")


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
