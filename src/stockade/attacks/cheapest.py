"""Finds the cheapest evasions, by the strongest methods that apply to the model."""

import math
from functools import partial

from stockade._util import progress
from stockade._util.arrays import Ints
from stockade.attacks import committee, enumeration, mixtures
from stockade.attacks.checks.challenge import challenge
from stockade.attacks.checks.stand_in import doubt_on_stand_in
from stockade.attacks.chunks import Chunking, Method, in_chunks
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.attacks.runner import run_solvers
from stockade.attacks.searches.black_box import attack as black_box
from stockade.attacks.searches.black_box.options import NEW_COLUMNS
from stockade.attacks.searches.mail_filters import attack as mail_filters
from stockade.attacks.verifier import Verifier
from stockade.detectors.detector import Detector
from stockade.detectors.views.committees import committee_of
from stockade.detectors.views.linear import linear_head
from stockade.models.any_of import AnyOf
from stockade.models.passage.estimator import PassageClassifier

# Each skips a model that it is not made for. The black-box search takes what they leave.
_METHODS: list[Method] = [mail_filters.attack, run_solvers, mixtures.attack, committee.attack]
_LONG_CHUNKS = Chunking(fewest=5000, usual=8, longest=50_000)
_MIDDLING_CHUNKS = Chunking(fewest=500, usual=4, longest=5000)
_SHORT_CHUNKS = Chunking(fewest=25, usual=4, longest=250)
_FEW_NODES = 10_000


def cheapest_evasions(problem: Problem) -> Evasions:
    return Evasions.of(problem, solved(problem))


def solved(problem: Problem, enough: int | None = None) -> Verifier:
    """Run every method and challenge the proofs. Returns the verifier with what they found.

    The black-box search is spared samples once there could be `enough` evasions.
    """
    detector, verifier, rows = problem.detector, Verifier(problem), problem.flagged_targets
    methods: Method = _in_turn
    if detector.can_be_sent:
        methods = partial(in_chunks, methods, _chunking(problem))
    with progress.task("Finding evasions", len(rows)) as advance:
        left = methods(problem, verifier, rows, advance)
        if enough is not None:
            left = left[: max(enough - int((verifier.cost[rows] < math.inf).sum()), 0)]
        _search(problem, verifier, left, advance)
        verifier.saw_inside = bool(verifier.lower_bound(rows).any())
        if problem.needs_bounds:
            bound_any_model(problem, verifier, rows)
        challenge(problem, verifier)
    search_if_refuted(problem, verifier)
    return verifier


def search_if_refuted(problem: Problem, verifier: Verifier) -> None:
    """Run the black-box search on the samples that void proofs had settled."""
    if verifier.doubt is not None:
        rows = problem.flagged_targets[~verifier.was_searched[problem.flagged_targets]]
        with progress.task("Searching without proofs", len(rows)) as advance:
            _search(problem, verifier, rows, advance)


def bound_any_model(problem: Problem, verifier: Verifier, rows: Ints) -> None:
    """Raise the bounds by what needs no view: one change at least, and all of the fewest."""
    verifier.prove_one_change(rows, enumeration.least_price(problem.space))
    rows = rows[enumeration.is_worth_trying(problem, verifier, rows)]
    method: Method = enumeration.attack
    if problem.detector.can_be_sent:
        method = partial(in_chunks, method, _SHORT_CHUNKS)
    if len(rows) and verifier.doubt is None:
        method(problem, verifier, rows, lambda _: None)


def _chunking(problem: Problem) -> Chunking:
    """The quicker each sample is attacked, the longer the chunks."""
    space, forest = problem.space, problem.detector.forest
    if _is_quick(problem.detector):
        # Looking into the model takes about as long for each column as attacking a sample.
        return _LONG_CHUNKS.of_at_least(space.width)
    is_small = forest is not None and sum(len(it.left) for it in forest.trees) <= _FEW_NODES
    only_counts_columns = space.limits.norm == "l0" and not (space.lexicons or space.rules)
    is_direct = problem.pipeline.feature_map is not None
    return _MIDDLING_CHUNKS if is_small and only_counts_columns and is_direct else _SHORT_CHUNKS


def _is_quick(detector: Detector) -> bool:
    """Whether looking into the model takes longer than attacking a few hundred samples."""
    head = detector.parts.head
    if isinstance(head, AnyOf) and (members := committee_of(detector)):
        return all(map(_is_quick, members.members))
    is_linear = hasattr(head, "coef_") or linear_head(detector) is not None
    return is_linear or isinstance(head, PassageClassifier)


def _in_turn(problem: Problem, verifier: Verifier, rows: Ints, advance: progress.Advance) -> Ints:
    if len(rows) and problem.opened is not problem:
        verifier.void(doubt_on_stand_in(problem, rows))
    for method in _METHODS:
        if len(rows):
            rows = method(problem.opened, verifier, rows, advance)
    return rows


def _search(problem: Problem, verifier: Verifier, rows: Ints, advance: progress.Advance) -> None:
    search: Method = black_box.attack
    # Wide data is screened once for all samples.
    if problem.detector.can_be_sent and problem.space.width <= NEW_COLUMNS:
        search = partial(in_chunks, search, _SHORT_CHUNKS)
    if len(rows):
        search(problem, verifier, rows, advance)
    verifier.was_searched[rows] = True
