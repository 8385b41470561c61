"""Runs the solvers: checks their views, cuts their batches and accepts their proofs."""

from contextlib import suppress

import numpy as np
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats, Ints
from stockade._util.progress import Advance
from stockade.attacks.checks.witnesses import MISMATCH, passing_rows, witnesses
from stockade.attacks.problem import Problem
from stockade.attacks.searches.ruled import submit_as_starts
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Solver
from stockade.attacks.solvers.classes.families import CLASS_SOLVERS
from stockade.attacks.solvers.families import SOLVERS
from stockade.attacks.verifier import Verifier
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.views.threshold_gap import ThresholdGap, threshold_gap

_WITHOUT_RELATIONS = "only the proofs for linear models and trees make use of relations"


def run_solvers(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    """Give each solver of the model's family its turn. Returns the rows left to a search."""
    parts = problem.by_stuck_columns(rows)
    left = [_run_families(posed, verifier, its_rows, advance) for posed, its_rows in parts]
    return rows[np.isin(rows, np.concatenate(left))]


def _run_families(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    # Where rules add moves, a solver that is blind to them proves nothing, so it comes last.
    adds_moves = _adds_moves(problem)
    for family in sorted(_families(problem), key=lambda it: adds_moves and not it.obeys_rules):
        is_blind = problem.space.rules is not None and not family.obeys_rules
        posed = problem.unruled if is_blind else problem
        with suppress(ProbeRefusedError):
            if len(rows) and (solver := family.of(posed, np.append(rows, passing_rows(problem)))):
                rows = (_run_unruled if is_blind else _run)(
                    solver, problem, verifier, rows, advance
                )
    return rows


def lower_scores(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    """For each budget in turn, show `judge` the edits that make the model's score lowest.

    A row that gets through drops out. False if no solver can see into the model.
    """
    if not len(budgets):
        return True
    with suppress(ProbeRefusedError):
        for family in _families(problem):
            if solver := family.of(problem if family.obeys_rules else problem.unruled, rows):
                for part in gen_batches(len(rows), solver.rows_at_once):
                    solver.descend(rows[part], budgets, judge)
                return True
    return False


def _families(problem: Problem) -> list[type[Solver]]:
    return CLASS_SOLVERS if problem.detector.classes else SOLVERS


def _adds_moves(problem: Problem) -> bool:
    return problem.space.rules is not None and len(problem.space.rules.driven) > 0


def _run_unruled(
    solver: Solver, problem: Problem, verifier: Verifier, rows: Ints, advance: Advance
) -> Ints:
    """Solve without the rules. Relations only take moves away, so under them the bounds hold."""
    own = Verifier(problem.unruled)
    left = _run(solver, problem.unruled, own, rows, lambda _: None)
    verifier.void(own.doubt)
    if has_no_more_moves := not _adds_moves(problem):
        verifier.prove(rows, own.lower_bound(rows))
        verifier.shortfall = own.shortfall and _WITHOUT_RELATIONS
    submit_as_starts(problem.space, verifier, own.best(rows).changing(), solver.name)
    is_done = ~np.isin(rows, left) & (verifier.cost[rows] <= own.cost[rows]) & has_no_more_moves
    advance(int(is_done.sum()))
    return rows[~is_done]


def _run(
    solver: Solver, problem: Problem, verifier: Verifier, rows: Ints, advance: Advance
) -> Ints:
    space, parts = problem.space, list(gen_batches(len(rows), solver.rows_at_once))
    samples = [problem.pipeline.unedited(space, rows[part]) for part in parts]
    margins, sizes = np.hstack([solver.margins(it) for it in samples])
    if (gap := _checked_gap(solver, problem.loosened, rows, (margins, sizes))) is None:
        verifier.void(MISMATCH)
        return rows
    if not np.isfinite(gap.enough).all():
        return rows

    is_covered, left = space.kinds_of_move <= solver.covers, []
    if is_covered:
        verifier.shortfall = solver.shortfall()
    if is_covered and space.rules and solver.obeys_rules and np.isfinite(space.cheapest):
        # A program that runs out of work may not even show that something has to change.
        verifier.prove(rows, np.full(len(rows), space.cheapest))
    for part, its_samples in zip(parts, samples, strict=True):
        batch = CheckedBatch(its_samples, margins[part], gap.take(part))
        for proof in solver.solve(batch, verifier):
            if is_covered:
                verifier.prove(*proof)
        # A search also tries the moves that the solver does not know.
        left.append(batch.rows[solver.hands_on(batch.rows, verifier) | (not is_covered)])
        advance(len(batch.rows) - len(left[-1]))
    return np.concatenate(left)


def _checked_gap(
    solver: Solver, problem: Problem, rows: Ints, known: Margins
) -> ThresholdGap | None:
    """How far the margins of these rows must fall; None if the view does not match the model."""
    seen, space = witnesses(problem, rows), problem.space
    count = len(seen.edits)
    parts = np.split(np.arange(count), range(solver.rows_at_once, count, solver.rows_at_once))
    with np.errstate(all="ignore"):
        further = [solver.margins(space.contents(seen.edits.take(it))) for it in parts if len(it)]
        margins, sizes = np.hstack([known, *further])
        gap = threshold_gap(
            problem.detector,
            margins,
            sizes,
            np.append(problem.scores[rows], seen.scores),
            np.append(problem.flagged[rows], seen.flagged),
            usual_size=known[1].max(),
            is_log_odds=solver.is_log_odds,
            is_single=space.table.has_single_precision,
        )
    return gap and gap.take(slice(len(rows)))
