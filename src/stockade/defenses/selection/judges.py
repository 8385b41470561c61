"""The choice of how to judge candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.defenses.selection.exhaustive import Exhaustive
from stockade.defenses.selection.setting import Judge, Setting, Step, merits

# With fewer, selections were measurably less accurate than the exhaustive path's.
_SHORTLIST = 24
# While few columns are selected, estimates are at their worst and exact fits at their cheapest.
_EARLY_SHORTLIST = 400


@dataclass(frozen=True)
class Jury:
    """`screen`, if there is one, picks a shortlist, among which `judge` decides."""

    judge: Judge
    screen: Judge | None = None
    shortlist: int | None = None

    def pick(self, step: Step, security_weight: float) -> tuple[int, Floats]:
        """The best candidate, with its G and S. A tie goes to the lowest column."""
        weighs_security = security_weight > 0
        count = self.shortlist or max(_SHORTLIST, _EARLY_SHORTLIST // (1 + len(step.selected)))
        if self.screen and len(step.candidates) > count:
            rough = self.screen(step, weighs_security)
            best = _ranked(merits(rough, security_weight))[:count]
            # The most secure candidate sets the scale of S, whatever its accuracy.
            step = step.among(
                np.union1d(best, rough[1].argmax()) if weighs_security else np.sort(best)
            )
        measures = self.judge(step, weighs_security)
        winner = _ranked(merits(measures, security_weight))[0]
        own = (
            measures[:, winner] if weighs_security else self.judge(step.among([winner]), True)[:, 0]
        )
        return int(step.candidates[winner]), own


def jury_for(estimator: Any, setting: Setting, may_screen: bool, shortlist: int | None) -> Jury:
    exhaustive = Exhaustive(estimator, setting)
    if not (may_screen and setting.is_plain):
        return Jury(exhaustive)
    from stockade.defenses.selection import kernel, linear, newton  # These load numba.

    if newton.is_linear(estimator):
        quick = linear.Linear(estimator, setting)
        judge = quick.refitted if newton.is_solved_exactly(estimator) else exhaustive
        return Jury(judge, quick.estimated, shortlist)
    if kernel.is_gaussian(estimator) and len(setting.y) <= kernel.MOST_ROWS:
        trained = kernel.Gaussian(estimator, setting)
        return Jury(exhaustive, trained, shortlist) if shortlist else Jury(trained)
    return Jury(exhaustive)


def _ranked(values: Floats) -> Any:
    if np.isnan(values).all():
        raise InputError("the scorer gives NaN for every candidate")
    return np.argsort(-values, kind="stable")
