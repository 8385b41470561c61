"""The choice of method."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from stockade import progress
from stockade.arrays import Floats, Ints
from stockade.attacks import committee
from stockade.attacks.additive import attack as additive
from stockade.attacks.bags import attack as bags
from stockade.attacks.evasions import Evasions
from stockade.attacks.filters import attack as filters
from stockade.attacks.general import attack as general
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.smooth import attack as smooth
from stockade.attacks.terms import attack as terms
from stockade.attacks.trees import attack as trees
from stockade.attacks.verifier import Verifier
from stockade.detectors.probes import ProbeRefusedError

# A method attacks the rows that it is given, and returns those that it leaves to the next.
Method = Callable[[Problem, Verifier, Ints, progress.Advance], Ints]

# Each has an `attack` and a `descend`, and passes on a model that is not of its family.
FAMILIES = (filters, additive, terms, bags, trees, smooth)


def cheapest_evasions(problem: Problem) -> Evasions:
    return Evasions.of(problem, solved(problem))


def solved(problem: Problem) -> Verifier:
    """The verifier, once every method has had its turn."""
    through_members = partial(committee.attack, _by_family, lower_scores)
    with progress.task("Finding evasions", int(problem.flagged[problem.targets].sum())) as advance:
        return _by_family(problem, through_members, general.attack, advance=advance)


def lower_scores(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    """For each budget in turn, show `judge` the edits that make the model's score lowest.

    A row that gets through drops out. False if no method can see into the model.
    """
    with suppress(ProbeRefusedError):
        return not len(budgets) or any(it.descend(problem, rows, budgets, judge) for it in FAMILIES)
    return False


def _by_family(
    problem: Problem, *then: Method, advance: progress.Advance = lambda _: None
) -> Verifier:
    verifier, rows = Verifier(problem), problem.targets[problem.flagged[problem.targets]]
    for method in (*(family.attack for family in FAMILIES), *then):
        if len(rows):
            with suppress(ProbeRefusedError):
                rows = method(problem, verifier, rows, advance)
    return verifier
