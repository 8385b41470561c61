"""The choice of how to judge candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade.arrays import Floats
from stockade.defenses.selection.exhaustive import Exhaustive
from stockade.defenses.selection.setting import Judge, Setting, Step, merits
from stockade.errors import InputError

_SHORTLIST = 8


@dataclass(frozen=True)
class Jury:
    """`screen`, if there is one, picks a shortlist, among which `judge` decides."""

    judge: Judge
    screen: Judge | None = None
    shortlist: int = 0

    def pick(self, step: Step, security_weight: float) -> tuple[int, Floats]:
        """The best candidate, with its G and S. A tie goes to the lowest column."""
        weighs_security = security_weight > 0
        if self.screen and len(step.candidates) > self.shortlist:
            rough = merits(self.screen(step, weighs_security), security_weight)
            step = step.among(np.sort(_ranked(rough)[: self.shortlist]))
        measures = self.judge(step, weighs_security)
        best = _ranked(merits(measures, security_weight))[0]
        own = measures[:, best] if weighs_security else self.judge(step.among([best]), True)[:, 0]
        return int(step.candidates[best]), own


def jury_for(
    estimator: Any, setting: Setting, may_screen: bool, shortlist: int | None, jobs: int | None
) -> Jury:
    exhaustive = Exhaustive(estimator, setting, jobs)
    if not (may_screen and setting.is_plain):
        return Jury(exhaustive)
    from stockade.defenses.selection import kernel, linear, newton  # These load numba.

    if newton.is_linear(estimator):
        quick = linear.Linear(estimator, setting)
        judge = quick.refitted if newton.is_solved_exactly(estimator) else exhaustive
        return Jury(judge, quick.estimated, shortlist or _SHORTLIST)
    if kernel.is_gaussian(estimator) and len(setting.y) <= kernel.MOST_ROWS:
        trained = kernel.Gaussian(estimator, setting, jobs)
        return Jury(exhaustive, trained, shortlist) if shortlist else Jury(trained)
    return Jury(exhaustive)


def _ranked(values: Floats) -> Any:
    if np.isnan(values).all():
        raise InputError("the scorer gives NaN for every candidate")
    return np.argsort(-values, kind="stable")
