"""Holds the stand-in for a model that makes columns against the model itself."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.checks.witnesses import allowance, passing_rows, witnesses
from stockade.attacks.problem import Problem
from stockade.attacks.queries import answers
from stockade.threat.edits import Edits
from stockade.threat.expressions import Expression
from stockade.threat.space import Space

OTHER_FORMULA = "the formulas under derived do not always give the columns that the pipeline makes"
GUARDED_ZERO = (
    "the pipeline guards against a division by zero, or log(0), that the attacker can bring about "
    "and the formula under derived does not; write the guard into the formula, or rule out the "
    "zero with a low"
)
_ROUNDING = 1e-5


def doubt_on_stand_in(problem: Problem, rows: Ints) -> str | None:
    """Why `problem.opened` does not give the model's answers at the edges, if it does not."""
    seen = witnesses(problem, rows)
    legal = np.flatnonzero(np.isfinite(problem.space.costs(seen.edits)))
    if not _agrees(problem, seen.edits.take(legal), seen.scores[legal]):
        return OTHER_FORMULA
    # A formula forbids the edits that make it infinite. Behind a guard they are ordinary moves.
    starts = np.append(rows[: allowance(problem)], passing_rows(problem))
    zeros = _to_zero_divisors(problem.space, starts)
    scores, _ = answers(problem, zeros)
    scored = np.flatnonzero(np.isfinite(scores))
    return None if _agrees(problem, zeros.take(scored), scores[scored]) else GUARDED_ZERO


def _agrees(problem: Problem, edits: Edits, scores: Floats) -> bool:
    return bool(np.allclose(answers(problem.opened, edits)[0], scores, _ROUNDING, _ROUNDING))


def _to_zero_divisors(space: Space, rows: Ints) -> Edits:
    """Edits within the limits and relations that zero a divisor or the argument of a logarithm."""
    assert space.rules is not None
    rules, found = space.rules, [Edits.none(rows[:0])]
    nodes = (it for formula in rules.derived.values() for it in formula.walk())
    numbers = np.setdiff1d(space.plain_columns, list(space.table.labels))
    for divisor in (it.parts[-1] for it in nodes if it.operation in ("/", "log")):
        columns = np.intersect1d([it.value for it in divisor.inputs()], numbers).astype(np.int64)
        found += [_to_root(space, rows, divisor, column) for column in columns.tolist()]
        found.append(_set(space, rows, columns, np.zeros((len(rows), len(columns)))))
    edits = Edits.joined(found).changing()
    breaks = rules.broken(space.ruled_cells(edits)) & ~rules.waived[edits.rows]
    # Where rounding leaves the formula finite, the edit is an ordinary one.
    is_forbidden = np.isinf(space.costs(edits)) & np.isfinite(space.unruled.costs(edits))
    return edits.take(np.flatnonzero(is_forbidden & ~breaks.any(axis=1)))


def _to_root(space: Space, rows: Ints, divisor: Expression, column: int) -> Edits:
    """Moves of one column to where the divisor is zero, if it is linear in that column."""
    assert space.rules is not None
    columns = np.array([column])
    at_zero, at_one = (
        space.rules.value(divisor, space.ruled_cells(_set(space, rows, columns, it)))
        for it in (np.zeros((len(rows), 1)), np.ones((len(rows), 1)))
    )
    with np.errstate(all="ignore"):
        roots = at_zero / (at_zero - at_one) + 0.0
    return _set(space, rows, columns, np.where(np.isfinite(roots), roots, 0.0)[:, None])


def _set(space: Space, rows: Ints, columns: Ints, values: Floats) -> Edits:
    """A candidate for each row, which gives the columns that row of `values`."""
    return space.edits_to(rows, columns, space.table.numbers[rows][:, columns].toarray(), values)
