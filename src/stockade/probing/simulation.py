"""Simulates each attacker on one model: the attack, the alarm and the recovery."""

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from stockade._util import parallel
from stockade._util.arrays import Bools
from stockade._util.errors import InputError
from stockade._util.formatting import joined
from stockade.monitoring.monitor import Monitor
from stockade.monitoring.recovery import recover, worth_labelling
from stockade.probing.attackers import ATTACKERS, Exploration, ProbingAttacker
from stockade.probing.environment import Environment, LabelledRows
from stockade.probing.measures import ATTACKS, AttackMeter
from stockade.probing.result import AttackerOutcome, Dots, ProbedModel, Run
from stockade.probing.targets import ProbeTarget

# The samples that the monitor sees in one run, and the most of them that get a label.
STREAM, LABELS = 5000, 300


class ProbingSimulation:
    """Attacks one model, under a monitor where it can have one."""

    def __init__(
        self, target: ProbeTarget, environment: Environment, meter: AttackMeter, seed: int
    ) -> None:
        self._target, self._environment, self._meter, self._seed = target, environment, meter, seed
        self._flagged = target.detector.verdicts(environment.traffic.X)
        self._is_random = (self._flagged != target.detector.verdicts(environment.traffic.X)).any()
        self._not_retrained = target.why_not_trainable
        self._monitor, self._not_watched = None, None
        try:
            self._monitor = Monitor(
                target.model,
                environment.reference,
                malicious=target.malicious,
                threshold=target.threshold,
                random_state=seed,
            )
        except InputError as error:
            self._not_watched = str(error)

    def against(self, attackers: Sequence[str], repeats: int) -> ProbedModel:
        """Run each attacker `repeats` times."""
        clean, _ = self._environment.mixed_stream(None, STREAM, np.random.default_rng(self._seed))
        false_alarm_after, truth = self._alarm_after(clean), self._environment.traffic.y
        tasks = product(attackers, range(repeats))
        with parallel.workers(None if self._target.detector.can_be_sent else 1):
            done = list(parallel.each(ProbingSimulation._run_afresh, self, tasks))
        outcomes = []
        for at, name in enumerate(attackers):
            runs, dots, failures = zip(*done[at * repeats : (at + 1) * repeats], strict=True)
            outcomes.append(AttackerOutcome(name, runs, *next(filter(None, dots), [])))
            self._not_retrained = next(filter(None, failures), self._not_retrained)
        return ProbedModel(
            self._target.name,
            clean_accuracy=self._accuracy(self._flagged),
            clean_detection=float(self._flagged[truth].mean()),
            false_positive_rate=float(self._flagged[~truth].mean()),
            signal=joined(self._monitor.signals) if self._monitor else None,
            false_alarm_after=false_alarm_after,
            not_watched=self._not_watched,
            not_retrained=self._not_retrained,
            outcomes=tuple(outcomes),
        )

    def _run_afresh(self, task: tuple[str, int]) -> tuple[Run, list[Dots], str | None]:
        fresh = copy(self)
        # Each repeat finds the model's coin as it was, whichever worker ran the others.
        if self._is_random and self._target.detector.can_be_sent:
            fresh._target, fresh._monitor = deepcopy((self._target, self._monitor))
        return *fresh._run(*task), fresh._not_retrained

    def _run(self, name: str, repeat: int) -> tuple[Run, list[Dots]]:
        target, attacker = self._target, ATTACKERS[name]
        random = np.random.default_rng([self._seed, list(ATTACKERS).index(name), repeat])
        exploration = self._environment.explore(target.detector, attacker, random)
        verdicts = target.detector.verdicts
        run, dots = self._meter.measure(exploration, verdicts, random, target.hidden_verdicts)
        if not run.found_seed:
            return run, dots
        stream, _ = self._environment.mixed_stream(exploration, STREAM, random)
        run = replace(run, alarm_after=self._alarm_after(stream))
        return self._with_recovery(run, stream, exploration, attacker, random), dots

    def _alarm_after(self, stream: LabelledRows) -> int | None:
        if self._monitor is None:
            return None
        monitor = copy(self._monitor)
        monitor.update(stream.X)
        return None if monitor.state.alarm_at is None else monitor.state.alarm_at + 1

    def _with_recovery(
        self,
        run: Run,
        stream: LabelledRows,
        exploration: Exploration,
        attacker: ProbingAttacker,
        random: np.random.Generator,
    ) -> Run:
        """The run with its recovery. The defender labels samples whether or not the alarm rose."""
        if self._not_retrained:
            return run
        old, training = self._target, self._environment.training
        rows = worth_labelling(old.model, stream.X, LABELS, malicious=old.malicious)
        if not len(rows):
            return replace(run, labels=0, confirmed=False)
        labels = dict(zip(rows.tolist(), self._labels(stream.y[rows]).tolist(), strict=True))
        y = self._labels(training.y)
        try:
            recovery = recover(old.model, training.X, y, stream.X, labels, malicious=old.malicious)
        except (ValueError, TypeError) as error:
            self._not_retrained = f"training a copy failed: {str(error).strip().splitlines()[0]}"
            return run
        run = replace(run, labels=len(rows), confirmed=recovery.confirmed)
        if not recovery.confirmed:
            return run
        detector = replace(old, model=recovery.model).detector
        verdicts, fresh = detector.verdicts, self._environment.explore(detector, attacker, random)
        accuracy = self._accuracy(verdicts(self._environment.traffic.X))
        return replace(
            run,
            rejected=float(verdicts(exploration.exploit(ATTACKS, random)).mean()),
            accuracy_change=accuracy - self._accuracy(self._flagged),
            fresh_queries=fresh.queries,
            fresh_attack_rate=float(1 - verdicts(fresh.exploit(ATTACKS, random)).mean())
            if fresh.found_seed
            else None,
        )

    def _labels(self, is_malicious: Bools) -> Any:
        return np.where(is_malicious, self._target.malicious, self._target.benign)

    def _accuracy(self, flagged: Bools) -> float:
        return float((flagged == self._environment.traffic.y).mean())
