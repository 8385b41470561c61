"""An attacker who cannot see the model, and attacks a surrogate trained on its verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade._util.options import check_options
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.attacks.verifier import Findings, Verifier
from stockade.evaluation.limited.judging import METHOD, BudgetJudge
from stockade.evaluation.limited.surrogates import surrogates
from stockade.evaluation.limited.under_rules import lower_scores_under_rules
from stockade.samples.splits import copy_groups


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
    plans = [
        list(_halves(problem, groups, attacker.samples, random)) for _ in range(attacker.draws)
    ]
    draws, families = [], set()
    with (
        progress.task("Attacking through surrogates", attacker.draws) as advance,
        parallel.workers(None if problem.detector.can_be_sent else 1),
    ):
        for findings, costs, used, queries in parallel.each(_run_draw, problem, plans):
            (verifier := Verifier(problem)).adopt(findings)
            problem.detector.queries += queries
            perfect.submit(findings.edits, METHOD)
            draws.append((verifier, costs))
            families.update(used)
            advance(1)
    found = [replace(Evasions.of(problem, it), cost=costs, obstacle=None) for it, costs in draws]
    found.sort(key=lambda it: np.minimum(it.cost, it.budget).sum())
    fewest = min((len(half.own) for plan in plans for half in plan), default=attacker.samples)
    return LimitedKnowledge(tuple(found), " or ".join(sorted(families)), fewest, attacker.samples)


class _Half(NamedTuple):
    """Half of the `rows` to attack, and the attacker's `own` rows, which hold no copy of them."""

    rows: Ints
    own: Ints
    seed: int


def _run_draw(whole: Problem, plan: list[_Half]) -> tuple[Findings, Floats, list[str], int]:
    """A draw's evasions, the first budget at which each got through, its surrogates and queries."""
    verifier = Verifier(problem := whole.counting_afresh())
    judge = BudgetJudge(verifier)

    def attack(half: _Half) -> str:
        decoded = problem.opened.decoded()
        lower = lower_scores_under_rules if problem.space.rules else lower_scores
        for family, surrogate in surrogates(decoded, half.own, half.seed):
            if lower(decoded.against(surrogate), half.rows, decoded.budgets[1:], judge):
                judge.flush()
                return family
        raise InputError("no surrogate can be attacked under this threat model")

    families = list(map(attack, plan))
    findings = verifier.findings(problem.targets, with_refusals=True)
    return findings, judge.costs[problem.targets], families, problem.detector.queries


def _halves(
    problem: Problem, groups: Ints, samples: int, random: np.random.Generator
) -> Iterator[_Half]:
    attacked = problem.flagged_targets
    for half in np.array_split(random.permutation(np.unique(groups[attacked])), 2):
        if len(half):
            inside = np.isin(groups, half)
            own = _balanced_draw(np.flatnonzero(~inside), problem.flagged, samples, random)
            yield _Half(attacked[inside[attacked]], own, int(random.integers(2**31)))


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
