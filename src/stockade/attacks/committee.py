"""Evasion of `AnyOf`, and of committees that `CommitteeSolver` cannot read, member by member."""

from dataclasses import replace

import numpy as np

from stockade._util.arrays import Bools, Ints
from stockade._util.progress import Advance
from stockade.attacks.checks.witnesses import MISMATCH, witnesses
from stockade.attacks.problem import Problem
from stockade.attacks.queries import answers
from stockade.attacks.runner import lower_scores, run_solvers
from stockade.attacks.searches.scores import text_lengths
from stockade.attacks.solvers.passages.solver import PassageSolver
from stockade.attacks.solvers.passages.together import JointSearch, search_of_all
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.committees import Committee, committee_of
from stockade.detectors.views.score_sums import by_votes, has_verdicts_apart
from stockade.models.passage.estimator import PassageClassifier
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds
from stockade.threat.repair import repaired

NAME = "members"
_MOST_BOUNDED = 25
_MOST_FOLLOWED = 3
_SHORT_TEXT = 200


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    """Solve each member for a bound on the whole, and follow some members' scores downhill."""
    committee = committee_of(problem.detector)
    if committee is None or not problem.effort:
        return rows
    if has_verdicts_apart(problem.detector):
        # No view could match both its scores and its verdicts, so the solvers get its twin.
        rows = run_solvers(
            problem.against(by_votes(problem.detector), rows), verifier, rows, advance
        )
        if not len(rows):
            return rows
    is_bounded = committee.needed is not None and len(committee.members) <= _MOST_BOUNDED
    members = committee.members if is_bounded else committee.members[:_MOST_FOLLOWED]
    problems = [problem.against(member, rows) for member in members]
    is_covered = problem.space.kinds_of_move <= PassageSolver.covers
    if is_bounded:
        together = search_of_all(problems, rows) if committee.needed == 1 else None
        solved = [_solved(_for_its_bounds(it) if together else it) for it in problems]
        bounds = committee.bound(np.column_stack([each.lower_bound(rows) for each in solved]))
        for member in solved:
            verifier.void(member.doubt)
        if not _follows_its_members(problem.loosened, committee, rows):
            verifier.void(MISMATCH)
        verifier.prove(rows, bounds)
        left = together and _attack_all_at_once(together, verifier, rows)
        # An evasion of one member is worth a try only if it costs enough to pass the others.
        for member in solved:
            costs = member.cost[rows]
            is_likely = (costs < verifier.cost[rows]) & ~exceeds(verifier.lower_bound(rows), costs)
            verifier.submit(member.best(rows[is_likely]).changing(), NAME)
        if left is not None and is_covered:
            advance(len(rows) - len(left))
            rows = left

    def judge(edits: Edits, budget: float) -> Bools:
        worthwhile = np.flatnonzero(verifier.cost[edits.rows] > budget)
        verifier.submit(repaired(problem.space, edits.take(worthwhile)), NAME)
        return np.asarray(verifier.cost[edits.rows] <= budget)

    for each in problems[:_MOST_FOLLOWED]:
        if len(unsettled := rows[~verifier.is_settled(rows)]):
            lower_scores(each, unsettled, problem.budgets[1:], judge)

    # Long texts are slow to score, so the black-box search gets only those that have no evasion
    # yet, unless it has moves that the solvers do not know.
    spares_search = is_covered and text_lengths(problem, rows) > _SHORT_TEXT
    done = verifier.is_settled(rows) | (np.isfinite(verifier.cost[rows]) & spares_search)
    advance(int(done.sum()))
    return rows[~done]


def _attack_all_at_once(search: JointSearch, verifier: Verifier, rows: Ints) -> Ints:
    """Search against all members together. Returns the rows whose evasion was turned down."""
    rows = rows[~verifier.is_settled(rows)]
    edits = search(rows, verifier.lower_bound(rows))
    return edits.rows[~verifier.submit(edits, NAME)[1]]


def _for_its_bounds(member: Problem) -> Problem:
    """Without the search of a passage model alone, which that of all members replaces."""
    is_passages = isinstance(member.detector.parts.head, PassageClassifier)
    return replace(member, effort=0) if is_passages else member


def _solved(member: Problem) -> Verifier:
    verifier = Verifier(member)
    run_solvers(member, verifier, member.flagged_targets, lambda _: None)
    return verifier


def _follows_its_members(problem: Problem, committee: Committee, rows: Ints) -> bool:
    """Whether enough members pass whatever the committee passes, as far as we can find."""
    seen = witnesses(problem, rows)
    passed = seen.edits.take(np.flatnonzero(~seen.flagged))
    votes = [answers(replace(problem, detector=it), passed)[1] for it in committee.members]
    weights = committee.weights @ np.array(votes)
    return bool((weights >= max((committee.needed or 0.0) - 1e-9, 1e-300)).all())
