"""Picks the best candidate of a step, by the quickest evaluator that suits the estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.defenses.selection.exhaustive import ExhaustiveEvaluator
from stockade.defenses.selection.task import Evaluator, SelectionStep, SelectionTask, merits

# With fewer, selections were measurably less accurate than the exhaustive path's.
_SHORTLIST = 24
# While few columns are selected, estimates are at their worst and exact fits at their cheapest.
_EARLY_SHORTLIST = 400


@dataclass(frozen=True)
class CandidatePicker:
    """Picks a step's winner by `exact`, among a shortlist by `rough` if there is such."""

    exact: Evaluator
    rough: Evaluator | None = None
    shortlist: int | None = None

    def pick(self, step: SelectionStep, security_weight: float) -> tuple[int, Floats]:
        """The best candidate, with its G and S. A tie goes to the lowest column."""
        weighs_security = security_weight > 0
        count = self.shortlist or max(_SHORTLIST, _EARLY_SHORTLIST // (1 + len(step.selected)))
        if self.rough and len(step.candidates) > count:
            estimates = self.rough(step, weighs_security)
            best = _ranked(merits(estimates, security_weight))[:count]
            # The most secure candidate sets the scale of S, whatever its accuracy.
            most_secure = estimates[1].argmax()
            step = step.among(np.union1d(best, most_secure) if weighs_security else np.sort(best))
        measures = self.exact(step, weighs_security)
        winner = _ranked(merits(measures, security_weight))[0]
        if not weighs_security:
            measures[:, winner] = self.exact(step.among([winner]), True)[:, 0]
        return int(step.candidates[winner]), measures[:, winner]


def picker_for(
    estimator: Any, task: SelectionTask, may_screen: bool, shortlist: int | None
) -> CandidatePicker:
    """Unless it `may_screen` and the task is plain, every candidate gets the full attack."""
    exhaustive = ExhaustiveEvaluator(estimator, task)
    if not (may_screen and task.is_plain):
        return CandidatePicker(exhaustive)
    from stockade.defenses.selection import kernel, linear, newton  # These load numba.

    if newton.is_linear(estimator):
        quick = linear.LinearEvaluator(estimator, task)
        exact = quick.refitted if newton.is_solved_exactly(estimator) else exhaustive
        return CandidatePicker(exact, quick.estimated, shortlist)
    if kernel.is_rbf(estimator) and len(task.y) <= kernel.MOST_ROWS:
        trained = kernel.KernelEvaluator(estimator, task)
        if shortlist:
            return CandidatePicker(exhaustive, trained, shortlist)
        return CandidatePicker(trained)
    return CandidatePicker(exhaustive)


def _ranked(values: Floats) -> Any:
    if np.isnan(values).all():
        raise InputError("the scorer gives NaN for every candidate")
    return np.argsort(-values, kind="stable")
