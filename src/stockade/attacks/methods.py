"""The choice of method."""

from collections.abc import Callable

from stockade import progress
from stockade.arrays import Ints
from stockade.attacks.additive import attack as additive
from stockade.attacks.evasions import Evasions
from stockade.attacks.general import attack as general
from stockade.attacks.problem import Problem
from stockade.attacks.terms import attack as terms
from stockade.attacks.trees import attack as trees
from stockade.attacks.verifier import Verifier

# A method attacks the rows that it is given, and returns those that it leaves to the next.
Method = Callable[[Problem, Verifier, Ints, progress.Advance], Ints]

METHODS: tuple[Method, ...] = (additive.attack, terms.attack, trees.attack, general.attack)


def cheapest_evasions(problem: Problem) -> Evasions:
    verifier, targets = Verifier(problem), problem.targets
    rows = targets[problem.flagged[targets]]
    with progress.task("Finding evasions", len(rows)) as advance:
        for method in METHODS:
            if len(rows):
                rows = method(problem, verifier, rows, advance)
    return Evasions(
        cost=verifier.cost[targets],
        lower_bound=verifier.lower_bound(targets),
        budget=problem.budget,
        method=verifier.method[targets],
        queries=problem.detector.queries,
        space=problem.space,
        edits=verifier.best(),
    )
