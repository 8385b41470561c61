"""The choice of method."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from stockade._util import progress
from stockade._util.arrays import Floats, Ints
from stockade.attacks.checks.challenge import challenge
from stockade.attacks.chunks import Chunking, Method, in_chunks
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers import committee
from stockade.attacks.solvers.additive import attack as additive
from stockade.attacks.solvers.bags import attack as bags
from stockade.attacks.solvers.black_box import attack as general
from stockade.attacks.solvers.black_box.options import NEW_COLUMNS
from stockade.attacks.solvers.filters import attack as filters
from stockade.attacks.solvers.smooth import attack as smooth
from stockade.attacks.solvers.terms import attack as terms
from stockade.attacks.solvers.trees import attack as trees
from stockade.attacks.verifier import Verifier
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.views.linear import linear_head

# Each has an `attack` and a `descend`, and passes on a model that is not of its family.
FAMILIES = (filters, additive, terms, bags, trees, smooth)
_BY_FAMILY = tuple(family.attack for family in FAMILIES)
_LONG_CHUNKS = Chunking(fewest=5000, usual=8, longest=50_000)
_SHORT_CHUNKS = Chunking(fewest=25, usual=4, longest=250)


def cheapest_evasions(problem: Problem) -> Evasions:
    return Evasions.of(problem, solved(problem))


def solved(problem: Problem) -> Verifier:
    """The verifier, once every method has had its turn and the proofs have been challenged."""
    detector, verifier, rows = problem.detector, Verifier(problem), problem.flagged_targets
    inside: Method = partial(
        _in_turn, (*_BY_FAMILY, partial(committee.attack, _by_family, lower_scores))
    )
    if detector.can_be_sent:
        is_quick = hasattr(detector.parts.head, "coef_") or linear_head(detector) is not None
        inside = partial(in_chunks, inside, _LONG_CHUNKS if is_quick else _SHORT_CHUNKS)
    with progress.task("Finding evasions", len(rows)) as advance:
        left = _in_turn([inside], problem, verifier, rows, advance)
        _search(problem, verifier, left, advance)
        challenge(problem, verifier)
    search_if_refuted(problem, verifier)
    return verifier


def search_if_refuted(problem: Problem, verifier: Verifier) -> None:
    """Once the proofs are void, the search takes over the samples that they had settled."""
    if verifier.doubt is not None:
        rows = problem.flagged_targets[~verifier.was_searched[problem.flagged_targets]]
        with progress.task("Searching without proofs", len(rows)) as advance:
            _search(problem, verifier, rows, advance)


def lower_scores(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    """For each budget in turn, show `judge` the edits that make the model's score lowest.

    A row that gets through drops out. False if no method can see into the model.
    """
    with suppress(ProbeRefusedError):
        return not len(budgets) or any(it.descend(problem, rows, budgets, judge) for it in FAMILIES)
    return False


def _search(problem: Problem, verifier: Verifier, rows: Ints, advance: progress.Advance) -> None:
    search: Method = general.attack
    # Wide data is screened once for all samples.
    if problem.detector.can_be_sent and problem.space.width <= NEW_COLUMNS:
        search = partial(in_chunks, search, _SHORT_CHUNKS)
    _in_turn([search], problem, verifier, rows, advance)
    verifier.was_searched[rows] = True


def _by_family(problem: Problem) -> Verifier:
    verifier = Verifier(problem)
    _in_turn(_BY_FAMILY, problem, verifier, problem.flagged_targets, lambda _: None)
    return verifier


def _in_turn(
    methods: Sequence[Method],
    problem: Problem,
    verifier: Verifier,
    rows: Ints,
    advance: progress.Advance,
) -> Ints:
    for method in methods:
        if len(rows):
            with suppress(ProbeRefusedError):
                rows = method(problem, verifier, rows, advance)
    return rows
