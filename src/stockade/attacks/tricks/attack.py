"""Tries each trick on the malicious samples, and proves what it can of padding."""

import math
from collections import Counter
from collections.abc import Collection

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.tricks.filler import filler_for
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.attacks.tricks.plans import Plan, plans
from stockade.attacks.tricks.questions import Questioner
from stockade.detectors.views.padding import survives_padding
from stockade.filters.base import MailFilter
from stockade.threat.tricks.padding import PADDING
from stockade.threat.tricks.rewrite import Rewrite

REFUTED = "the model passed a padded sample that was proven to stay flagged"
# How many samples are drawn. A function, a filter or a step that we do not know may be slow.
_DRAWN, _DRAWN_IF_SLOW, _FEWEST_DRAWN = 500, 200, 50
_CHALLENGED = 8
# Batches are measured in characters of padding.
_FIRST_BATCH, _LARGEST_BATCH = 100_000, 5_000_000
_FEWEST_ROWS, _MOST_ROWS = 4, 500


def try_tricks(
    problem: Problem, names: Collection[str] | None = None, most: int | None = None
) -> dict[str, TrickOutcome]:
    """Measure detection under each trick that applies, or under those with these `names`.

    Where more than `most` targets are flagged, the variants are tried on a seeded draw of them.
    Proofs cover every target. Padding comes from the samples that are not targets and that pass.
    """
    if not problem.space.table.texts:
        return {}
    head, questioner = problem.detector.parts.head, Questioner(problem)
    planned = _wanted(plans(questioner, filler_for(problem, questioner)), names)
    if isinstance(head, MailFilter):
        each = max(int(head.allowance.per_trick * problem.effort), 1)
        planned = {name: Plan(it.variants[:each], it.parts) for name, it in planned.items()}
    trial = _Trial(problem, questioner, most)
    if isinstance(head, MailFilter):
        variants = sum(len(plan.variants) for plan in planned.values())
        head.forecast("Trying the tricks", variants * min(trial.most, len(problem.flagged_targets)))
    with progress.task("Trying tricks", len(planned)) as advance:
        if PADDING.name in planned:
            trial.prove(planned[PADDING.name].variants)
        for name, plan in planned.items():
            trial.run(name, plan)
            advance(1)
    return {name: it for name, it in trial.outcomes.items() if names is None or name in names}


def _wanted(planned: dict[str, Plan], names: Collection[str] | None) -> dict[str, Plan]:
    """The plans with these names, and their parts."""
    if names is None:
        return planned
    needed = {it for name in planned.keys() & names for it in (name, *planned[name].parts)}
    return {name: plan for name, plan in planned.items() if name in needed}


class _Trial:
    """The tricks on one problem. Its arrays have an entry for each target."""

    def __init__(self, problem: Problem, questioner: Questioner, most: int | None) -> None:
        self._problem, self._questioner = problem, questioner
        pipeline = problem.pipeline
        is_quick = problem.detector.can_be_sent and (
            pipeline.obstacle is None or any(pipeline.vectorizers.values())
        )
        usual = _DRAWN if is_quick else _DRAWN_IF_SLOW
        self.most = max(int(usual * problem.effort), _FEWEST_DRAWN) if most is None else most
        self._flagged = problem.flagged[problem.targets]
        self._proven, self._unrefuted = np.zeros_like(self._flagged), self._flagged.copy()
        self._doubt: str | None = None
        self._weights = self._draw()
        self.outcomes: dict[str, TrickOutcome] = {}

    def prove(self, paddings: list[Rewrite]) -> None:
        """Take the proofs for padding, unless it refutes one of those nearest the threshold."""
        problem, rows = self._problem, self._problem.flagged_targets
        if not len(rows):
            return
        answers = problem.scores[rows], problem.flagged[rows]
        proven = survives_padding(problem.detector, problem.pipeline, problem.space, rows, answers)
        self._proven[self._flagged] = proven
        nearest = np.flatnonzero(self._proven)[np.argsort(problem.scores[rows[proven]])]
        self._try(paddings, nearest[:_CHALLENGED], self._unrefuted)
        if (self._unrefuted != self._flagged).any():
            self._proven[:], self._doubt = False, REFUTED
        self._weights = self._draw()

    def run(self, name: str, plan: Plan) -> None:
        """Try a trick on the samples that are neither lost to a part of it nor proven."""
        earlier, is_padding = self.outcomes.values(), name == PADDING.name
        parts = [self.outcomes[it].flagged for it in plan.parts]
        flagged = np.all([self._unrefuted if is_padding else self._flagged, *parts], axis=0)
        proven = self._proven & is_padding
        variants = self._try(plan.variants, np.flatnonzero(self._weights * ~proven), flagged)
        failed = self._questioner.failed_rows[sum(it.refused for it in earlier) :]
        unanswered = flagged & np.any(
            [
                np.isin(self._problem.targets, failed),
                *(self.outcomes[it].unanswered for it in plan.parts),
            ],
            axis=0,
        )
        # A system may deliver what it cannot score, so a failure is no detection.
        left = self._flagged.sum() - self._weights[~flagged | (unanswered & ~proven)].sum()
        self.outcomes[name] = TrickOutcome(
            name=name,
            detection_rate=max(int(proven.sum()), round(float(left), 6)) / len(flagged),
            certified_rate=float(proven.mean()),
            flagged=flagged,
            proven=proven,
            weights=self._weights,
            variants=dict(variants.most_common()),
            queries=self._questioner.queries - sum(it.queries for it in earlier),
            refused=len(failed),
            unanswered=unanswered & ~proven,
            doubt=self._doubt if is_padding else None,
        )

    def _draw(self) -> Floats:
        """How many flagged targets each stands for.

        The proven and the rest are drawn apart, so that no estimate falls under what is proven.
        """
        random, weights = np.random.default_rng(self._problem.seed), np.zeros(len(self._flagged))
        share = self.most / max(self._flagged.sum(), 1)
        for group in map(np.flatnonzero, (self._proven, self._flagged & ~self._proven)):
            drawn = random.permutation(group)[: math.ceil(len(group) * share - 1e-9)]
            weights[drawn] = len(group) / max(len(drawn), 1)
        return weights

    def _try(self, variants: list[Rewrite], places: Ints, flagged: Bools) -> Counter[str]:
        """Clear `flagged` at the places where a variant passes, and count who did it.

        Padding is dear to score. So a variant with some starts on the samples that came nearest to
        passing, and is given up after a batch of which none does.
        """
        targets, gains = self._problem.targets, Counter[str]()
        lowest = self._problem.scores[targets].astype(float)
        for variant in variants:
            waiting = places[flagged[places]]
            waiting = waiting[np.argsort(lowest[waiting], kind="stable")]
            length = _FIRST_BATCH
            while len(waiting):
                count = np.clip(length // (variant.added_length + 1), _FEWEST_ROWS, _MOST_ROWS)
                batch, waiting = waiting[:count], waiting[count:]
                scores, passes = self._questioner.ask(targets[batch], [variant] * len(batch))
                lowest[batch], flagged[batch] = np.minimum(lowest[batch], scores), ~passes
                if passes.any():
                    gains[variant.name] += int(passes.sum())
                elif variant.added_length:
                    break
                length = min(2 * length, _LARGEST_BATCH)
        return gains
