"""Exact evasion of trees of many classes."""

from typing import Self

import numpy as np

from stockade._util.arrays import Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import Margins
from stockade.attacks.solvers.classes.solver import ClassSolver, Goal, SampleSearch
from stockade.attacks.solvers.trees.solver import WORK, TreeSolver
from stockade.detectors.class_forest import ClassForest
from stockade.threat.edits import Change
from stockade.threat.space import EditedSamples

# Shares of the forest's size. The first lets a box of lost ties be dropped in spite of the rounding
# of its floor. The second is more than that and the widest gap that counts as sharp together.
_PAST_TIES, _FAVOUR = 1e-10, 2e-9


class TreeClassSolver(ClassSolver):
    """Searches the states of all the trees, and drops a box in which some rival must win."""

    name = TreeSolver.name

    def __init__(self, problem: Problem, forest: ClassForest, whole: TreeSolver) -> None:
        from stockade.attacks.solvers.classes.tree_scores import TreeScores

        super().__init__(problem, forest.is_log_odds)
        self._knows_ties, self.rows_at_once = forest.rounds is not None, whole.rows_at_once
        by_class = np.maximum.reduceat(np.abs(forest.values), whole.layout.trees.roots).sum(axis=0)
        layout = whole.layout._replace(size=2 * float((by_class + np.abs(forest.biases)).max()))
        # A tie that rests on a leaf that rounds may go either way. One more score counts such
        # leaves, and tips each contest to the benign class.
        rounds = np.zeros(len(forest.values)) + (0 if forest.rounds is None else forest.rounds)
        values, biases = np.column_stack([forest.values, rounds]), np.append(forest.biases, 0)
        self._scores = TreeScores(layout, values, biases)
        self._tipped = np.insert(self.contests, len(forest.biases), -_FAVOUR * layout.size, axis=2)

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        forest = problem.detector.class_forest
        whole = TreeSolver.of(problem, rows) if forest else None
        return cls(problem, forest, whole) if forest and whole else None

    def class_scores(self, samples: EditedSamples) -> Margins:
        layout = self._scores.layout
        scores = self._scores.of_samples(samples.values[:, layout.columns].toarray())
        return scores[:, :-1], np.full(len(scores), layout.size)

    def search_in(self, samples: EditedSamples) -> SampleSearch:
        from stockade.attacks.solvers.classes.tree_search import ContestSearch

        layout, space = self._scores.layout, self.problem.space
        values = samples.values[:, layout.columns].toarray()

        def search(at: int, goal: Goal) -> tuple[float, list[Change] | None]:
            is_lost = (goal.aims_without_ties < goal.aims) & self._knows_ties
            aims = np.where(is_lost, goal.aims_without_ties - _PAST_TIES * layout.size, goal.aims)
            its = ContestSearch(self._scores, self._tipped, aims, values[at], goal.ceiling, space)
            bound = its.bound(WORK * self.problem.effort)
            if its.best is None:
                return bound, None
            edits = space.edits_to(samples.rows[[at]], layout.columns, values[[at]], its.best[None])
            return bound, edits.changes(0)

        return search
