"""The samples at which a view of a model's inside is held against the model."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.checks import edges
from stockade.attacks.problem import Problem
from stockade.attacks.queries import answers
from stockade.threat.edits import Edits

MISMATCH = "what Stockade read from the model's inside does not match the model's own answers"
_PASSING_ROWS = 100
_CELLS, _FEWEST, _MOST = 8000, 16, 256


@dataclass(frozen=True)
class Witnesses:
    """Samples that the model passes and edits of those that it flags, with its answers."""

    edits: Edits
    scores: Floats
    flagged: Bools


def allowance(problem: Problem) -> int:
    """How many candidates a check may score. Wide samples are slow, and large runs afford more."""
    fitting = np.clip(_CELLS // problem.space.width, _FEWEST, _MOST) * problem.share
    return int(max(fitting, _FEWEST, min(len(problem.targets) // 20, 4 * _MOST)))


def passing_rows(problem: Problem) -> Ints:
    """The rows that the model passes, and at which a view is checked."""
    passing = np.flatnonzero(~problem.flagged)
    count = min(len(passing), _PASSING_ROWS, allowance(problem))
    return np.random.default_rng(problem.seed).choice(passing, count, replace=False)


def witnesses(problem: Problem, rows: Ints) -> Witnesses:
    """Ask the model about edits of these rows, spread over all that the attacker can reach."""
    space, random = problem.space, np.random.default_rng([problem.seed, rows[0]])
    starts = random.choice(rows, allowance(problem))
    edits = Edits.joined(
        [edges.sweeps(space, rows, random), edges.scattered(space, starts, random)]
    )
    edits = edits.changing()
    scores, passes = answers(problem, edits)
    scored, passing = np.flatnonzero(np.isfinite(scores)), passing_rows(problem)
    return Witnesses(
        Edits.joined([Edits.none(passing), edits.take(scored)]),
        np.append(problem.scores[passing], scores[scored]),
        np.append(problem.flagged[passing], ~passes[scored]),
    )
