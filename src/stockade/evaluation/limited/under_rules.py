"""Lowers a surrogate's score under rules between columns, which the solvers' descent ignores."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.attacks.searches.black_box import attack as black_box
from stockade.attacks.searches.ruled import WAYS, scaled
from stockade.attacks.solver import Judge
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds
from stockade.threat.repair import repairs

# The search only has to find the directions that help: each budget then scales them.
_EFFORT = 0.1


def lower_scores_under_rules(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    """As `lower_scores`, but every edit that `judge` is shown keeps the rules."""
    attack, unseen = _Attack(problem, rows, judge), np.ones(len(problem.scores), bool)

    def improving(edits: Edits, budget: float) -> Bools:
        unseen[edits.rows] = False
        return attack.spend(edits, budget)

    if not lower_scores(problem, rows, budgets, improving):
        return False
    # A solver proposes nothing where only actions are allowed.
    active = rows[unseen[rows]]
    for budget in budgets:
        if len(active):
            active = active[~attack.spend(Edits.none(active), budget)]
    return True


class _Front(Verifier):
    """Keeps the `edits` that lower a score further than any cheaper one, by row and then cost.

    It lets nothing pass, so a search goes on beyond the surrogate's threshold.
    """

    def __init__(self, problem: Problem, rows: Ints) -> None:
        super().__init__(problem)
        self.edits, self.costs = Edits.none(rows), np.zeros(len(rows))
        self._scores = problem.scores[rows]

    def submit(self, edits: Edits, method: str, is_check: bool = False) -> tuple[Floats, Bools]:
        new = super().submit(edits, method, is_check)[0]
        costs = np.append(self.costs, self._problem.space.costs(edits))
        scores, both = np.append(self._scores, new), Edits.joined([self.edits, edits])
        order = np.lexsort((scores, costs, both.rows))
        lowest = pd.Series(scores[order]).groupby(both.rows[order]).cummin()
        kept = order[(lowest.groupby(both.rows[order]).diff() != 0) & np.isfinite(lowest)]
        self.edits, self.costs, self._scores = both.take(kept), costs[kept], scores[kept]
        return new, np.zeros(len(edits), bool)

    def last_within(self, rows: Ints, budget: float) -> Ints:
        """For each row, the position of the best edit that the budget buys."""
        affordable = np.flatnonzero(~exceeds(self.costs, budget))
        return affordable[np.searchsorted(self.edits.rows[affordable], rows, side="right") - 1]


class _Attack:
    def __init__(self, problem: Problem, rows: Ints, judge: Judge) -> None:
        self._problem, self._rows, self._judge = problem, np.sort(rows), judge

    def spend(self, proposed: Edits, budget: float) -> Bools:
        """Show the judge the best of a solver's proposals and of the search's, for one budget."""
        front, space = self._front, self._problem.space
        best = front.last_within(proposed.rows, budget)
        # The best edit is lengthened to fit the budget, and the next dearer one shortened.
        near = np.append(best, np.minimum(best + 1, len(front.costs) - 1))
        near = near[(front.costs[near] > 0) & np.isin(front.edits.rows[near], proposed.rows)]
        fitted = scaled(space, front.edits.take(near), budget / front.costs[near])
        front.submit(repairs(space, Edits.joined([proposed.changing(), fitted]), WAYS)[0], "")
        return self._judge(front.edits.take(front.last_within(proposed.rows, budget)), budget)

    @cached_property
    def _front(self) -> _Front:
        problem = self._problem.against(self._problem.detector, self._rows)
        problem = replace(problem, effort=problem.effort * _EFFORT)
        black_box.attack(problem, front := _Front(problem, self._rows), self._rows, lambda _: None)
        return front
