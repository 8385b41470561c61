"""Exact evasion of trees: greedy search, then branch and bound."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.partition import layout_of
from stockade.attacks.solvers.trees.unnamed import column_with_unnamed_categories
from stockade.attacks.verifier import Verifier
from stockade.detectors.forest import Forest
from stockade.threat.edits import Edits
from stockade.threat.space import EditedSamples

if TYPE_CHECKING:
    from stockade.attacks.solvers.trees.search import SearchState

# What each sample may take, whatever the others do. It is counted in nodes visited, or the like.
WORK = 150_000_000
_MOST_TIES = 3000
_CELLS_AT_ONCE = 20_000_000


class TreeSolver(Solver):
    """Cuts the columns into the states that the trees tell apart, and searches over those."""

    name = "trees"
    covers = frozenset({"set", "add", "disguise"})

    def __init__(self, problem: Problem, forest: Forest, layout: ForestLayout) -> None:
        from stockade.attacks.solvers.trees.search import ForestSearch

        self._problem, self._forest, self.layout = problem, forest, layout
        self.search = ForestSearch(layout, problem.budget, problem.space.grain, problem.seed)
        self.rows_at_once = _CELLS_AT_ONCE // max(len(layout.columns), 1)
        self.is_log_odds = forest.is_log_odds

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        forest, feature_map = problem.detector.forest, problem.feature_map
        if forest is None or feature_map is None:
            return None
        if column_with_unnamed_categories(problem) is not None:
            return None
        layout = layout_of(problem, forest, feature_map, problem.space.values(rows))
        return None if layout is None else cls(problem, forest, layout)

    def margins(self, samples: EditedSamples) -> Margins:
        leaves = self.search.margins(samples.values[:, self.layout.columns].toarray())
        return self.layout.bias + leaves, np.full(len(leaves), self.layout.size)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Aim at the threshold itself, where a tie may pass; then past it, if the model said no."""
        layout, space = self.layout, self._problem.space
        if not len(layout.columns):
            yield batch.rows, np.full(len(batch.rows), np.inf)
            return
        values, leaves = batch.samples.values[:, layout.columns], batch.margins - layout.bias
        pending, may_pass = np.arange(len(leaves)), leaves - batch.gap.least
        for aims, is_past_ties in ((may_pass, False), (leaves - batch.gap.enough, True)):
            rows, samples = batch.rows[pending], values[pending].toarray()
            states = self._searched(samples, aims[pending])
            bounds = np.array([state.bound for state in states]) ** (1 / space.power)
            proves = (batch.gap.sharp[pending] & self._forest.has_true_ties) | (not is_past_ties)
            for at in np.flatnonzero(~proves):
                if (ties := self._ties(states[at], rows[at], may_pass[pending[at]])) is not None:
                    verifier.submit(ties, self.name)
                    bounds[at], proves[at] = min(bounds[at], verifier.cost[rows[at]]), True
            yield rows[proves], bounds[proves]

            found = [at for at, state in enumerate(states) if state.evasion is not None]
            evasions = np.array([states[at].evasion for at in found]).reshape(samples[found].shape)
            edits = space.edits_to(rows[found], layout.columns, samples[found], evasions)
            if not len(pending := pending[found][~verifier.submit(edits, self.name)[1]]):
                break

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        from stockade.attacks.solvers.trees.descent import TreeDescent

        TreeDescent(self._problem.space, self.layout).descend(rows, budgets, judge)

    def _searched(self, samples: Floats, aims: Floats) -> "list[SearchState]":
        return self.search.searched(samples, aims, int(self._problem.effort * WORK))

    def _ties(self, state: "SearchState", row: int, aim: float) -> Edits | None:
        """All ties that are cheaper than the bound; None if there is too much to look through.

        Where the library's sums round, a tie that it turned down says nothing of these.
        """
        if (ties := self.search.points_under(state, aim, _MOST_TIES)) is None:
            return None
        rows, before = np.full(len(ties), row), np.tile(state.sample, (len(ties), 1))
        return self._problem.space.edits_to(rows, self.layout.columns, before, ties)
