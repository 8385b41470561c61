"""Evasion of trees behind a projection, with a proof for the changes of one or two columns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.projected_trees.segments import (
    ComponentMoves,
    listed_columns,
    segments_of,
)
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.projected_trees import ProjectedTrees
from stockade.threat.edits import Change, Edits
from stockade.threat.limits import exceeds
from stockade.threat.space import EditedSamples

if TYPE_CHECKING:
    from stockade.attacks.solvers.projected_trees.search import SegmentSearch, Taken

# What each sample may take, in nodes visited.
_WORK = 200_000_000


class ProjectedTreeSolver(Solver):
    """Changing a column moves the components along a segment, and changing two across a plane."""

    name = "trees"
    covers = frozenset({"set"})

    def __init__(self, problem: Problem, view: ProjectedTrees, listed: Ints) -> None:
        from stockade.attacks.solvers.projected_trees.cells import Nodes

        self._problem, self._view, self._listed = problem, view, listed
        tree, roots = view.nodes, view.forest.nodes[1]
        links = (it.astype(np.int64) for it in (roots, tree.left, tree.right, tree.feature))
        self._nodes = Nodes._make([*links, tree.threshold.astype(float), tree.value.astype(float)])
        self.is_log_odds = view.forest.is_log_odds

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        space = problem.space
        if space.limits.norm != "l0" or not (view := ProjectedTrees.of(problem.detector, space)):
            return None
        listed = listed_columns(view, space)
        return None if listed is None else cls(problem, view, listed)

    def margins(self, samples: EditedSamples) -> Margins:
        """A split may lie right on a sample, so the leaves go by the pipeline's own rounding.

        The margin is NaN where the view's components are further from those than proofs allow.
        """
        from stockade.attacks.solvers.projected_trees.cells import leaf_sums, slack_for

        space, view, rows = self._problem.space, self._view, samples.rows
        cells = space.values(rows).toarray(), samples.values.toarray()
        seen = view.as_seen(space.samples(space.edits_to(rows, np.arange(space.width), *cells)))
        features, sizes = view.features(samples.values)
        # Single precision may overflow, on the right side of every split.
        is_close = (np.abs(seen - features) <= slack_for(sizes)) | np.isinf(seen)
        leaves = np.where(
            is_close.all(axis=1), leaf_sums(self._nodes, np.ascontiguousarray(seen)), np.nan
        )
        return view.forest.bias + leaves, np.full(len(leaves), view.forest.size)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        problem, bounds, found = self._problem, [], []
        aims = np.column_stack([batch.may_pass, batch.passes]) - self._view.forest.bias
        for (moves, search), its in zip(self._searches(batch.rows), aims, strict=True):
            bound, best = search.cheapest(its, problem.budget, int(_WORK * problem.effort))
            bounds.append(bound)
            found.append(self._changes(moves, best))
        yield batch.rows, np.array(bounds)
        verifier.submit(Edits.of(batch.rows, found).changing(), self.name)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        paths = [
            [(it.cost, self._changes(moves, it)) for it, *_ in search.beams(budgets[-1])]
            for moves, search in self._searches(rows)
        ]
        active = np.arange(len(rows))
        for budget in budgets:
            within = ([it for cost, it in paths[at] if not exceeds(cost, budget)] for at in active)
            edits = Edits.of(rows[active], [it[-1] if it else [] for it in within])
            if not len(active := active[~judge(edits, budget)]):
                break

    def shortfall(self) -> str:
        return (
            "trees behind a projection such as PCA are proven for up to two changed columns, so "
            "leave it out, or put a linear classifier behind it"
        )

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        return ~verifier.is_settled(rows)

    def _searches(self, rows: Ints) -> "Iterator[tuple[ComponentMoves, SegmentSearch]]":
        from stockade.attacks.solvers.projected_trees.search import SegmentSearch

        space = self._problem.space
        for row, *start in zip(
            rows.tolist(), *self._view.features(space.values(rows)), strict=True
        ):
            moves = segments_of(self._view, space, self._listed, row)
            yield moves, SegmentSearch(self._nodes, moves, *start)

    def _changes(self, moves: ComponentMoves, taken: "Taken | None") -> list[Change]:
        limits, changes = self._problem.space.limits, []
        for at, amount in taken.amounts.items() if taken else ():
            column, value = int(moves.column[at]), moves.value[at]
            if stride := moves.stride[at]:
                value = np.clip(value + amount * stride, limits.low[column], limits.high[column])
            changes.append(Change(column, value))
        return changes
