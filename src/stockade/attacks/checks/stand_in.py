"""Holds the stand-in for a model that makes columns against the model itself."""

import numpy as np

from stockade._util.arrays import Ints
from stockade.attacks.checks.witnesses import witnesses
from stockade.attacks.problem import Problem
from stockade.attacks.queries import answers

OTHER_FORMULA = "the formulas under derived do not always give the columns that the pipeline makes"
_ROUNDING = 1e-5


def stands_in(problem: Problem, rows: Ints) -> bool:
    """Whether `problem.opened` gives the model's answers, at the edges of what is allowed."""
    seen = witnesses(problem, rows)
    legal = np.flatnonzero(np.isfinite(problem.space.costs(seen.edits)))
    scores, _ = answers(problem.opened, seen.edits.take(legal))
    return bool(np.allclose(scores, seen.scores[legal], _ROUNDING, _ROUNDING))
