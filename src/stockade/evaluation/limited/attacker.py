"""An attacker who cannot see the model, and attacks a surrogate trained on its verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade._util.options import check_options
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.attacks.verifier import Findings, Verifier
from stockade.evaluation.limited.surrogates import surrogates
from stockade.samples.splits import copy_groups
from stockade.threat.edits import Edits

_METHOD = "surrogate"


@dataclass(frozen=True)
class LimitedAttacker:
    """How many samples the attacker trains on, and how often the experiment is repeated."""

    samples: int = 500
    draws: int = 5

    def __post_init__(self) -> None:
        check_options(surrogate_samples=self.samples, surrogate_draws=self.draws)


def attacker_with(knowledge: str, **sizes: int) -> LimitedAttacker | None:
    """The attacker for the `knowledge` option. None stands for perfect knowledge."""
    if knowledge not in ("perfect", "limited"):
        raise InputError(f"knowledge (--knowledge) must be perfect or limited, not {knowledge!r}")
    return LimitedAttacker(**sizes) if knowledge == "limited" else None


@dataclass(frozen=True)
class LimitedKnowledge:
    """One result for each draw, from the attacker's best to worst, and what it trained.

    `surrogate` is empty if nothing was left to attack. A cost is the first budget that evades.
    Lower bounds are those of perfect knowledge.
    """

    draws: tuple[Evasions, ...]
    surrogate: str
    samples: int
    wanted: int

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"The data left the attacker only {self.samples:,} samples to learn from, not "
            f"{self.wanted:,}, so this attacker is weaker than intended."
        )
        return (note,) if self.samples < self.wanted else ()

    def with_proofs_of(self, perfect: Evasions) -> "LimitedKnowledge":
        proofs = partial(replace, lower_bound=perfect.lower_bound, doubt=perfect.doubt)
        return replace(self, draws=tuple(map(proofs, self.draws)))

    @property
    def typical(self) -> Evasions:
        return self.draws[(len(self.draws) - 1) // 2]


def with_limited_knowledge(
    problem: Problem, perfect: Verifier, attacker: LimitedAttacker
) -> LimitedKnowledge:
    """Attack through surrogates. Perfect knowledge could find the same, so `perfect` is told."""
    groups, random = copy_groups(problem.space.table.raw), np.random.default_rng(problem.seed)
    attacked = problem.flagged_targets
    plans = [
        [
            (
                rows,
                _balanced_draw(pool, problem.flagged, attacker.samples, random),
                int(random.integers(2**31)),
            )
            for rows, pool in _halves(attacked, groups, random)
        ]
        for _ in range(attacker.draws)
    ]
    draws, families = [], set()
    with (
        progress.task("Attacking through surrogates", attacker.draws) as advance,
        parallel.workers(None if problem.detector.can_be_sent else 1),
    ):
        for findings, costs, used, queries in parallel.each(_run_draw, problem, plans):
            (verifier := Verifier(problem)).adopt(findings)
            problem.detector.queries += queries
            perfect.submit(findings.edits, _METHOD)
            draws.append((verifier, costs))
            families.update(used)
            advance(1)
    found = [replace(Evasions.of(problem, it), cost=costs) for it, costs in draws]
    found.sort(key=lambda it: np.minimum(it.cost, it.budget).sum())
    fewest = min((len(own) for plan in plans for _, own, _ in plan), default=attacker.samples)
    return LimitedKnowledge(tuple(found), " or ".join(sorted(families)), fewest, attacker.samples)


def _run_draw(
    whole: Problem, plan: list[tuple[Ints, Ints, int]]
) -> tuple[Findings, Floats, list[str], int]:
    """Run one draw. Each half in its `plan` has rows to attack, rows to train on and a seed."""
    draw = _Draw(problem := whole.counting_afresh())
    families = [draw.attack(*half) for half in plan]
    findings = draw.verifier.findings(problem.targets, with_refusals=True)
    return findings, draw.costs[problem.targets], families, problem.detector.queries


class _Draw:
    """The evasions of one draw, and the first budget at which each sample got through."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.verifier = problem, Verifier(problem)
        self.costs = self.verifier.cost.copy()

    def attack(self, rows: Ints, own: Ints, seed: int) -> str:
        """Attack `rows` through a surrogate trained on the `own` rows, and return its kind."""
        problem = self._problem.decoded()
        for family, surrogate in surrogates(problem, own, seed):
            if lower_scores(problem.against(surrogate), rows, problem.budgets[1:], self._judge):
                return family
        raise InputError("no surrogate can be attacked under this threat model")

    def _judge(self, edits: Edits, budget: float) -> Bools:
        self.verifier.submit(edits.changing(), _METHOD)
        passes = np.isfinite(self.verifier.cost[edits.rows])
        self.costs[edits.rows[passes]] = np.minimum(self.costs[edits.rows[passes]], budget)
        return passes


def _halves(
    attacked: Ints, groups: Ints, random: np.random.Generator
) -> Iterator[tuple[Ints, Ints]]:
    """Each half of the attacked rows, with the rows that hold no copy of them."""
    for half in np.array_split(random.permutation(np.unique(groups[attacked])), 2):
        inside = np.isin(groups, half)
        if len(half):
            yield attacked[inside[attacked]], np.flatnonzero(~inside)


def _balanced_draw(pool: Ints, flagged: Bools, size: int, random: np.random.Generator) -> Ints:
    """Draw rows, half of them flagged if there are enough: attackers have spam to spare."""
    bad, good = (random.permutation(pool[flagged[pool] == verdict]) for verdict in (True, False))
    if not (len(bad) and len(good)):
        raise InputError(
            "limited knowledge needs more samples: apart from those attacked, the model must flag "
            "some and pass some"
        )
    count = min(len(bad), max(size // 2, size - len(good)))
    return np.sort(np.concatenate([bad[:count], good[: size - count]]))
