"""One model under each attacker: the attack, the watch for it, and the recovery."""

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from stockade._util import parallel
from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.monitoring.monitor import Monitor
from stockade.monitoring.recovery import recover, worth_labelling
from stockade.probing.attackers import ATTACKERS, Exploration, ProbingAttacker, explore
from stockade.probing.findings import AttackerOutcome, Dots, ProbedModel, Run
from stockade.probing.measures import Yardstick
from stockade.probing.plane import Plane
from stockade.probing.rounds import Arena, Samples
from stockade.probing.subjects import Subject
from stockade.samples.containers import take_rows

STREAM = 5000
LABELS = 300
_ATTACKS = 2000
_DOTS = 200


@dataclass(frozen=True)
class ProbingSetup:
    """What the drills of all models share."""

    arena: Arena
    yardstick: Yardstick
    plane: Plane
    seed: int


class ProbingRun:
    def __init__(self, subject: Subject, ground: ProbingSetup) -> None:
        self._subject, self._ground, self._arena = subject, ground, ground.arena
        self._flagged = subject.detector.verdicts(self._arena.traffic.X)
        self._is_random = (self._flagged != subject.detector.verdicts(self._arena.traffic.X)).any()
        self._not_retrained = subject.why_not_trainable
        self._monitor, self._not_watched = None, None
        try:
            self._monitor = Monitor(
                subject.model,
                self._arena.reference,
                malicious=subject.malicious,
                threshold=subject.threshold,
                random_state=ground.seed,
            )
        except InputError as error:
            self._not_watched = str(error)

    def against(self, attackers: Sequence[str], repeats: int) -> ProbedModel:
        clean, _ = self._arena.mixed(None, STREAM, np.random.default_rng(self._ground.seed))
        false_alarm_after, truth = self._alarm_after(clean), self._arena.traffic.y
        with parallel.workers(None if self._subject.detector.can_be_sent else 1):
            done = list(
                parallel.each(ProbingRun._repeated, self, product(attackers, range(repeats)))
            )
        outcomes = []
        for at, name in enumerate(attackers):
            runs, dots, failures = zip(*done[at * repeats : (at + 1) * repeats], strict=True)
            outcomes.append(AttackerOutcome(name, runs, *next(filter(None, dots), [])))
            self._not_retrained = next(filter(None, failures), self._not_retrained)
        return ProbedModel(
            self._subject.name,
            clean_accuracy=self._accuracy(self._flagged),
            clean_detection=float(self._flagged[truth].mean()),
            false_positive_rate=float(self._flagged[~truth].mean()),
            signal=self._monitor.state.signal if self._monitor else None,
            false_alarm_after=false_alarm_after,
            not_watched=self._not_watched,
            not_retrained=self._not_retrained,
            outcomes=tuple(outcomes),
        )

    def _repeated(self, task: tuple[str, int]) -> tuple[Run, list[Dots], str | None]:
        drill = copy(self)
        # Each repeat finds the model's coin as it was, whichever worker ran the others.
        if self._is_random and self._subject.detector.can_be_sent:
            drill._subject, drill._monitor = deepcopy((self._subject, self._monitor))
        return *drill._run(*task), drill._not_retrained

    def _run(self, name: str, repeat: int) -> tuple[Run, list[Dots]]:
        subject, attacker = self._subject, ATTACKERS[name]
        random = np.random.default_rng([self._ground.seed, list(ATTACKERS).index(name), repeat])
        found = self._explored(subject, attacker, random)
        if not found.found_seed:
            return Run(False, found.queries), []
        measures = self._ground.yardstick.measure(
            found, subject.detector.verdicts, random, subject.hidden_verdicts, _ATTACKS
        )
        stream, _ = self._arena.mixed(found, STREAM, random)
        run = Run(
            True,
            found.queries,
            measures.attack_rate,
            measures.margin_density,
            measures.data_leak,
            measures.hidden_attack_rate,
            self._alarm_after(stream),
        )
        dots = [
            dots_of(self._ground.plane, found.probes, found.accepted),
            dots_of(self._ground.plane, measures.points, measures.accepted),
        ]
        return self._with_recovery(run, stream, found, attacker, random), dots

    def _explored(
        self, subject: Subject, attacker: ProbingAttacker, random: np.random.Generator
    ) -> Exploration:
        traffic = self._arena.traffic
        benign = take_rows(traffic.X, np.flatnonzero(~traffic.y))
        return explore(subject.detector.verdicts, self._arena.cube, attacker, random, benign)

    def _alarm_after(self, stream: Samples) -> int | None:
        if self._monitor is None:
            return None
        monitor = copy(self._monitor)
        monitor.state = deepcopy(monitor.state)
        monitor.update(stream.X)
        return None if monitor.state.alarm_at is None else monitor.state.alarm_at + 1

    def _with_recovery(
        self,
        run: Run,
        stream: Samples,
        found: Exploration,
        attacker: ProbingAttacker,
        random: np.random.Generator,
    ) -> Run:
        """The defender labels samples whether or not the alarm rose."""
        if self._not_retrained:
            return run
        old, training = self._subject, self._arena.training
        rows = worth_labelling(old.model, stream.X, LABELS, malicious=old.malicious)
        if not len(rows):
            return replace(run, labels=0, confirmed=False)
        labels = dict(zip(rows.tolist(), self._labels(stream.y[rows]).tolist(), strict=True))
        y = self._labels(training.y)
        try:
            recovery = recover(old.model, training.X, y, stream.X, labels, malicious=old.malicious)
        except (InputError, ValueError, TypeError) as error:
            self._not_retrained = f"training a copy failed: {str(error).strip().splitlines()[0]}"
            return run
        run = replace(run, labels=len(rows), confirmed=recovery.confirmed)
        if not recovery.confirmed:
            return run
        new = replace(old, model=recovery.model)
        verdicts, fresh = new.detector.verdicts, self._explored(new, attacker, random)
        accuracy = self._accuracy(verdicts(self._arena.traffic.X))
        return replace(
            run,
            rejected=float(verdicts(found.exploit(_ATTACKS, random)).mean()),
            accuracy_change=accuracy - self._accuracy(self._flagged),
            fresh_queries=fresh.queries,
            fresh_attack_rate=float(1 - verdicts(fresh.exploit(_ATTACKS, random)).mean())
            if fresh.found_seed
            else None,
        )

    def _labels(self, is_malicious: Bools) -> Any:
        return np.where(is_malicious, self._subject.malicious, self._subject.benign)

    def _accuracy(self, flagged: Bools) -> float:
        return float((flagged == self._arena.traffic.y).mean())


def dots_of(plane: Plane, points: Floats, is_benign: Bools, most: int = _DOTS) -> Dots:
    spaced = slice(None, None, -(-len(points) // most))
    return Dots(plane.places(points[spaced]), is_benign[spaced])
