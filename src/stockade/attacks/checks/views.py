"""Compares a view of a model's inside with the model, wherever the attacker can go."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.asking import answers
from stockade.attacks.checks import edges
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.threshold_gap import ThresholdGap, threshold_gap
from stockade.threat.edits import Edits
from stockade.threat.space import EditedSamples

MISMATCH = "what Stockade read from the model's inside does not match the model's own answers"
_PASSING_ROWS = 100
_CELLS, _FEWEST, _MOST = 8000, 16, 256

# A view's margins for some samples, and the magnitude of the terms in each.
Margins = tuple[Floats, Floats]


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


def checked_boundary(
    problem: Problem,
    verifier: Verifier,
    rows: Ints,
    known: Margins,
    margins_of: Callable[[EditedSamples], Margins],
    is_log_odds: bool = True,
) -> ThresholdGap | None:
    """The boundary for `rows`, whose margins are `known`; None if the view cannot be trusted."""
    seen = witnesses(problem, rows)
    with np.errstate(all="ignore"):
        further = [margins_of(problem.space.contents(seen.edits))] if len(seen.edits) else []
        margins, sizes = np.hstack([known, *further])
        scores = np.append(problem.scores[rows], seen.scores)
        flagged = np.append(problem.flagged[rows], seen.flagged)
        usual_size, is_single = known[1].max(), problem.space.table.has_single_precision
        boundary = threshold_gap(
            problem.detector, margins, sizes, scores, flagged, usual_size, is_log_odds, is_single
        )
    if boundary is None:
        verifier.void(MISMATCH)
        return None
    boundary = boundary.take(slice(len(rows)))
    return boundary if np.isfinite(boundary.enough).all() else None
