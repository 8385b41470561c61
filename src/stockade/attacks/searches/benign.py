"""What benign samples hold, as a hint to the searches."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.samples.containers import take_rows

_MOST_SAMPLES = 1000
_MANY = 30


class Hints:
    """Some samples that the model passes, as `Space.values`, and what sets them apart.

    `strength` is positive for the columns that they have more often than the flagged `rows` do.
    It can be relied on where they `are_many`.
    """

    def __init__(self, problem: Problem, rows: Ints) -> None:
        space, random = problem.space, np.random.default_rng(problem.seed)
        self.benign = space.values(_some(np.flatnonzero(~problem.flagged), random))
        passing = sparse.vstack([self.benign, reference_words(problem)], format="csr")
        self.are_many: bool = passing.shape[0] >= _MANY
        good = _share_having(passing)
        bad = _share_having(space.values(_some(rows, random)))
        self.strength: Floats = (good - bad) * np.abs(good - bad) / (good + bad + 0.01)


def reference_words(problem: Problem) -> Any:
    """The word counts of some reference samples that the model passes, in the space's columns."""
    space, reference = problem.space, problem.reference
    if reference is None:
        return sparse.csr_array((0, space.width))
    rows = _some(np.arange(len(reference)), np.random.default_rng(problem.seed))
    passing = rows[~problem.detector.verdicts(take_rows(reference.raw, rows))]
    counts = [
        lexicon.counts([reference.texts[column][row] for row in passing])
        for column, lexicon in space.lexicons.items()
    ]
    return sparse.hstack([sparse.csr_array((len(passing), space.table.width)), *counts], "csr")


def _some(rows: Ints, random: np.random.Generator) -> Ints:
    return random.permutation(rows)[:_MOST_SAMPLES]


def _share_having(values: Any) -> Floats:
    return np.bincount(values.indices, minlength=values.shape[1]) / max(values.shape[0], 1)
