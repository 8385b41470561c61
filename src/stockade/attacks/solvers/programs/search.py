"""Finds a program's cheapest solution, by branch and bound over linear programs.

It needs no bound on any variable, as an integer program with large constants would.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from stockade.attacks.solvers.programs.constraints import CURVED, Constraint, Point, Whole
from stockade.attacks.solvers.programs.curves import Lookup
from stockade.attacks.solvers.programs.highs import UnsolvedError
from stockade.attacks.solvers.programs.program import Program, ProgramNode

# A bound is lowered by this share, for the linear solver's tolerance.
SLACK = 1e-6
# A solution that rounding spoils is sought again, with the rows drawn in by these in turn.
_CLEARANCES = (0.0, 1e-11, 1e-8, 1e-6, 1e-4, 1e-2)
_ROUGHLY, _EARLY_TRIES = 1e-3, 3
_rank = attrgetter("rank")

Found = TypeVar("Found")
# Makes something of the variables' values, or gives None if they are no true solution.
Accept = Callable[[Sequence[float]], Found | None]


def cheapest(
    program: Program, also: Constraint, limit: float, work: int, accept: Accept[Found]
) -> tuple[float, Found | None]:
    """A bound on the solutions that `also` meet this, and the cheapest accepted within `limit`.

    A search may take `work` nodes for its bound, and then as many for any solution.
    """
    root, bounds = program.root.with_also(also), []
    for clearance in _CLEARANCES:
        search = _Search(program, root, clearance, limit, accept)
        bounds.append(search.cheapest_first(work))
        if search.queue and search.found is None and not search.was_refused:
            search.deepest_first(work)
        if search.found is not None or not search.was_refused:
            break
    return bounds[0] * (1 - SLACK), search.found


class _Entry(NamedTuple):
    """A node in which no solution is under `cost`. The `key` is that without its rounding."""

    key: float
    lateness: int
    cost: float
    node: ProgramNode


@dataclass
class _Search(Generic[Found]):
    """It ends at the first solution, which it has `found`, or else `was_refused`."""

    program: Program
    root: ProgramNode
    clearance: float
    limit: float
    accept: Accept[Found]
    queue: list[_Entry] = field(default_factory=list)
    found: Found | None = None
    was_refused: bool = False
    _tries: int = 0

    def cheapest_first(self, work: int) -> float:
        """Returns a bound. Of nodes that cost the same, the latest comes first."""
        self.queue, bound, made = [_Entry(0.0, 0, 0.0, self.root)], math.inf, 0
        for _ in range(work):
            if not self.queue or self.found is not None or self.was_refused:
                break
            entry = heapq.heappop(self.queue)
            try:
                cost, point = self._solved(entry.node, is_seeking=False)
            except UnsolvedError:
                bound = min(bound, entry.cost)
                continue
            if point is None:
                continue
            key, broken = float(f"{cost:.8g}"), _broken(entry.node, point)
            is_cheapest = not self.queue or key <= self.queue[0].key
            if is_cheapest and self._ends_at(point, broken):
                bound = min(bound, cost)
                continue
            for node in _children(entry.node, broken, point)[::-1] if broken else [entry.node]:
                heapq.heappush(self.queue, _Entry(key, made := made - 1, cost, node))
        return min([bound, *(it.cost for it in self.queue)])

    def deepest_first(self, work: int) -> None:
        """Seek any solution, taking each choice's last branch first: there a column may move."""
        nodes = [self.root]
        for _ in range(work):
            if not nodes or self.found is not None or self.was_refused:
                break
            try:
                _, point = self._solved(node := nodes.pop(), is_seeking=True)
            except UnsolvedError:
                continue
            if point and not self._ends_at(point, broken := _broken(node, point)) and broken:
                nodes += _children(node, broken, point)

    def _solved(self, node: ProgramNode, is_seeking: bool) -> tuple[float, Point | None]:
        """Squares are met closely only where nothing else is left to branch on."""
        for tolerance in (_ROUGHLY, SLACK / 20):
            cost, values = self.program.relaxed(node, self.clearance, tolerance)
            if values is None or cost * (1 - SLACK) > self.limit:
                return cost, None
            point = Point(values, self.clearance, is_seeking)
            if not self.program.has_squares:
                break
            if (broken := _broken(node, point)) and not self._is_worth_a_try(broken):
                break
        return cost, point

    def _ends_at(self, point: Point, broken: Constraint | None) -> bool:
        if broken is None:
            self.found = self.accept(point.values)
            self.was_refused = self.found is None
            return True
        if self._is_worth_a_try(broken):
            self.found, self._tries = self.accept(point.values), self._tries + 1
        return self.found is not None

    def _is_worth_a_try(self, broken: Constraint) -> bool:
        """What is not linear may be out only in a helper's value, which no edit holds."""
        return broken.rank == CURVED and self._tries < _EARLY_TRIES


def _broken(node: ProgramNode, point: Point) -> Constraint | None:
    for _, alike in groupby(sorted(node.waiting, key=_rank), key=_rank):
        if broken := [it for it in alike if not it.holds(point)]:
            return max(broken, key=lambda it: it.error(point))
    return None


def _to_branch_on(node: ProgramNode, broken: Constraint, point: Point) -> Constraint:
    """A curve comes before whole steps: rounding a point that is far off one gains nothing."""
    if not isinstance(broken, Whole):
        return broken
    curves = [it for it in node.waiting if isinstance(it, Lookup) and it.is_far_from(point)]
    return max(curves, key=lambda it: it.error(point), default=broken)


def _children(node: ProgramNode, broken: Constraint, point: Point) -> list[ProgramNode]:
    broken = _to_branch_on(node, broken, point)
    return [node.with_also(it, without=broken) for it in broken.branches(point)]
