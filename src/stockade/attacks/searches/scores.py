"""What the searches share: how they read scores, and where they ask for them."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits

# How far each candidate's score lies below that of its unchanged sample.
Falls = Callable[[Edits], Floats]

# Far from overflow, so that differences and their sums stay finite.
_LARGEST = 1e300


class OutOfQueriesError(Exception):
    """A sample's search has spent its allowance."""


def spaced(problem: Problem, scores: Floats) -> Floats:
    """Probabilities as log-odds, which still tell gains apart near 0 and 1."""
    if problem.detector.gives_probabilities:
        scores = logit(scores.clip(0, 1))
    return np.clip(scores, -_LARGEST, _LARGEST)


def falls_by(problem: Problem, verifier: Verifier, method: str) -> Falls:
    """Measures falls through the verifier, which keeps any evasion among the candidates."""

    def falls(edits: Edits) -> Floats:
        after, _ = verifier.submit(edits, method)
        return spaced(problem, problem.scores[edits.rows]) - spaced(problem, after)

    return falls


def gives_only_verdicts(problem: Problem) -> bool:
    return bool(np.isin(problem.scores, (0, 1)).all())


def text_lengths(problem: Problem, rows: Ints) -> Ints:
    texts = problem.space.table.texts.values()
    return np.array([sum(len(its[row]) for its in texts) for row in rows.tolist()])


def quick_and_near(problem: Problem, rows: Ints) -> int:
    """A row to try many changes on: of those with short texts, the nearest to the threshold."""
    lengths = text_lengths(problem, rows)
    quick = rows[lengths <= np.median(lengths)]
    return int(quick[problem.scores[quick].argmin()])
