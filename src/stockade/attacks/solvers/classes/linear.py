"""Exact evasion of a linear model of many classes, on columns or on counts of words."""

from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.problem import Problem
from stockade.attacks.solver import Margins
from stockade.attacks.solvers.additive.solver import AdditiveSolver
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.classes.pieces import PieceFinder, Pieces
from stockade.attacks.solvers.classes.solver import ClassSolver, Goal, SampleSearch
from stockade.detectors.rounding import sums_exactly
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import class_heads, feature_steps
from stockade.threat.edits import Change
from stockade.threat.space import EditedSamples

# What each sample may take, counted in small linear programs.
_WORK = 1500


class LinearClassSolver(ClassSolver):
    """Lists each column's pieces, and picks the cheapest that put all rivals behind."""

    name = AdditiveSolver.name
    rows_at_once = 50

    def __init__(self, problem: Problem, views: list[AdditiveView], find: PieceFinder) -> None:
        super().__init__(problem, is_log_odds=True)
        self._views, self._find = views, find

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        heads, feature_map = class_heads(problem.detector), problem.feature_map
        if not heads or feature_map is None or len(feature_map) != len(heads[0].weights):
            return None
        steps = feature_steps(problem.detector)
        views = [AdditiveView(it, feature_map, steps, problem.space) for it in heads]
        find = PieceFinder(views, feature_map, problem.space, problem.budget)
        return cls(problem, views, find) if find.can_list else None

    def class_scores(self, samples: EditedSamples) -> Margins:
        scores, sizes = np.array([it.margins(samples.values) for it in self._views]).T.swapaxes(
            0, 1
        )
        return scores, 2 * sizes.max(axis=1)

    def search_in(self, samples: EditedSamples) -> SampleSearch:
        """A column's pieces from 0 are the same in every row, so they are listed once."""
        space, scores = self.problem.space, self.class_scores(samples)[0]
        movable = np.flatnonzero(space.movable)
        held = samples.values[:, movable].tocsr()
        zeros = np.flatnonzero(np.bincount(held.indices, minlength=len(movable)) < held.shape[0])
        columns = movable[np.append(held.indices, zeros)]
        values = np.append(held.data, np.zeros(len(zeros)))
        pieces = self._find(columns, values)
        starts = np.searchsorted(pieces.cell, np.arange(len(columns) + 1))

        def search(at: int, goal: Goal) -> tuple[float, list[Change] | None]:
            own = np.arange(*held.indptr[at : at + 2])
            cells = np.append(own, held.nnz + np.flatnonzero(~np.isin(zeros, held.indices[own])))
            owner, further = spread(np.diff(starts)[cells])
            its = pieces.take(starts[cells][owner] + further)
            bound, best = self._cheapest(its, scores[at], goal)
            if best is None:
                return bound, None
            taken = its.take(best[0])
            changed, old = columns[taken.cell], values[taken.cell]
            new = self._find.values_at(taken, best[1], changed, old)
            return bound, space.edits_to(samples.rows[[at]], changed, old[None], new[None]).changes(
                0
            )

        return search

    def _cheapest(
        self, pieces: Pieces, scores: Floats, goal: Goal
    ) -> tuple[float, tuple[Ints, Floats] | None]:
        from stockade.attacks.solvers.classes.knapsack import KnapsackRelaxation

        space, terms = self.problem.space, (scores, pieces.effect, pieces.slope)
        has_true_ties = pieces.whole.all() and all(map(sums_exactly, terms))
        needs = (goal.aims_without_ties if has_true_ties else goal.aims) - self.contests @ scores
        relaxation = KnapsackRelaxation(pieces, self.contests, needs, space, goal.ceiling)
        bound = least_cost(relaxation, None, 0.0, _WORK * self.problem.effort)
        return min(bound, self._find.ceiling**space.power), relaxation.best
