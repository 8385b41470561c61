"""Exact evasion of trees of many classes."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from stockade._util.arrays import Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import Margins
from stockade.attacks.solvers.classes.solver import ClassSolver, Goal, SampleSearch
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.solver import WORK, TreeSolver
from stockade.detectors.class_forest import ClassForest
from stockade.threat.edits import Change
from stockade.threat.space import EditedSamples

if TYPE_CHECKING:
    from stockade.attacks.solvers.classes.duels import Duel

# More than the widest gap that counts as sharp.
_FAVOUR = 2e-9


class TreeClassSolver(ClassSolver):
    """Searches the states of all the trees, and drops a box in which any one rival must win."""

    name = TreeSolver.name

    def __init__(self, problem: Problem, forest: ClassForest, whole: TreeSolver) -> None:
        super().__init__(problem, forest.is_log_odds)
        self._forest, self.rows_at_once = forest, whole.rows_at_once
        by_class = np.maximum.reduceat(np.abs(forest.values), whole.layout.trees.roots).sum(axis=0)
        size = 2 * float((by_class + np.abs(forest.biases)).max())
        self._layout: ForestLayout = whole.layout._replace(size=size)

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        forest = problem.detector.class_forest
        whole = TreeSolver.of(problem, rows) if forest else None
        return cls(problem, forest, whole) if forest and whole else None

    def class_scores(self, samples: EditedSamples) -> Margins:
        from stockade.attacks.solvers.trees.pricing import margins_of

        layout, forest = self._layout, self._forest
        values = samples.values[:, layout.columns].toarray()
        scores = [
            margins_of(
                layout.trees._replace(roots=roots, lowest=leaves.copy()), layout.states, values
            )
            for leaves, roots in zip(forest.values.T, self._roots_by_class, strict=True)
        ]
        return np.column_stack(scores) + forest.biases, np.full(len(values), layout.size)

    def search_in(self, samples: EditedSamples) -> SampleSearch:
        from stockade.attacks.solvers.classes.tree_search import ContestSearch

        layout, space = self._layout, self.problem.space
        values = samples.values[:, layout.columns].toarray()

        def search(at: int, goal: Goal) -> tuple[float, list[Change] | None]:
            aims = goal.aims if self._forest.rounds is None else goal.aims_without_ties
            its = ContestSearch(layout, self._duels, aims, values[at], goal.ceiling, space)
            bound = its.bound(WORK * self.problem.effort)
            if its.best is None:
                return bound, None
            edits = space.edits_to(samples.rows[[at]], layout.columns, values[[at]], its.best[None])
            return bound, edits.changes(0)

        return search

    @cached_property
    def _roots_by_class(self) -> list[Ints]:
        roots = self._layout.trees.roots
        return [roots[it] for it in np.logical_or.reduceat(self._forest.values != 0, roots).T]

    @cached_property
    def _duels(self) -> "list[list[Duel]]":
        from stockade.attacks.solvers.classes.duels import Duel

        trees, first, forest = self._layout.trees, self._layout.states.first, self._forest
        # Ties that rest on a leaf that rounds may go either way, so such a leaf breaks them.
        favour = 0 if forest.rounds is None else forest.rounds * _FAVOUR * self._layout.size
        return [
            [
                Duel(trees, first, forest.values @ it - favour, float(forest.biases @ it))
                for it in contests
            ]
            for contests in self.contests
        ]
