"""Simulates rounds of attack, alarm and recovery."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.monitoring.monitor import Monitor
from stockade.monitoring.recovery import recover, worth_labelling
from stockade.probing.attackers import Exploration, ProbingAttacker
from stockade.probing.environment import Environment, LabelledRows

_BATCH = 250
# An attack counts as stopped once at most this share of it is accepted.
_STOPPED = 0.1


@dataclass
class Timeline:
    """One defender's course. Positions count samples from the start.

    Attributes
    ----------
    ends, attack_rate, clean_accuracy
        For each batch: where it ends, the share of its attacks accepted (NaN if it has none), and
        the accuracy on the rest.
    starts, recovery_times
        For each round: where its attack starts, and after how many samples nine tenths of that is
        rejected. None if that never happens, or if the attacker found no way in.
    """

    defender: str
    ends: list[int] = field(default_factory=list)
    attack_rate: list[float] = field(default_factory=list)
    clean_accuracy: list[float] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    recovery_times: list[int | None] = field(default_factory=list)
    alarms: list[int] = field(default_factory=list)
    retrainings: list[int] = field(default_factory=list)
    labels: int = 0


def simulate_rounds(
    model: Any,
    environment: Environment,
    attacker: ProbingAttacker,
    rounds: int = 3,
    length: int = 5000,
    seed: int = 0,
) -> Iterator[Timeline]:
    """A timeline for each defender. In every round the attacker probes the model then in use.

    `model` has been fitted on the training samples.
    """
    for kind in (_StaticDefender, _WatchedDefender, _FullyLabelledDefender):
        random, defender = np.random.default_rng(seed), kind(model, environment)
        timeline = defender.timeline
        defender.face(None, length // 5, random)
        for _ in range(rounds):
            timeline.starts.append(timeline.ends[-1])
            exploration = environment.explore(defender.model, attacker, random)
            stopped = np.flatnonzero(defender.face(exploration, length, random) <= _STOPPED)
            timeline.recovery_times.append(_BATCH * int(stopped[0]) if len(stopped) else None)
        yield timeline


class _StaticDefender:
    """Keeps its first model."""

    name = "static"

    def __init__(self, model: Any, environment: Environment) -> None:
        self.model, self.environment, self.timeline = model, environment, Timeline(self.name)
        self._training = environment.training

    def face(self, attack: Exploration | None, length: int, random: np.random.Generator) -> Floats:
        """Take `length` samples of traffic, with any attack. Returns each batch's attack rate."""
        timeline, batches = self.timeline, max(length // _BATCH, 1)
        for _ in range(batches):
            batch, is_attack = self.environment.mixed_stream(attack, _BATCH, random)
            right = Detector(self.model).verdicts(batch.X) == batch.y
            attack_rate = 1 - right[is_attack].mean() if is_attack.any() else np.nan
            timeline.ends.append(_BATCH * (len(timeline.ends) + 1))
            timeline.attack_rate.append(float(attack_rate))
            timeline.clean_accuracy.append(float(right[~is_attack].mean()))
            self.see(batch, right)
        return np.array(timeline.attack_rate[-batches:])

    def see(self, batch: LabelledRows, right: Bools) -> None:
        """React to a batch, of which the model got some `right`."""


class _WatchedDefender(_StaticDefender):
    """Runs a monitor, and after an alarm labels a few samples to recover with."""

    name = "watched"
    # After an alarm it gathers this much traffic to choose its labels from.
    _GATHERED = 1000
    _recent: LabelledRows | None
    _monitor: Monitor | None

    def __init__(self, model: Any, environment: Environment) -> None:
        super().__init__(model, environment)
        self._watch()

    def see(self, batch: LabelledRows, right: Bools) -> None:
        now = self.timeline.ends[-1]
        if self._recent is not None:
            self._recent = self._recent.plus(batch)
        elif self._monitor and self._monitor.update(batch.X):
            self.timeline.alarms.append(now)
            self._recent = batch
        if self._recent is not None and len(self._recent.y) >= self._GATHERED:
            self._respond(self._recent, now)

    def _respond(self, recent: LabelledRows, now: int) -> None:
        rows = worth_labelling(self.model, recent.X)
        labels = dict(zip(rows.tolist(), recent.y[rows].tolist(), strict=True))
        recovery = recover(self.model, self._training.X, self._training.y, recent.X, labels)
        self.timeline.labels += len(rows)
        if recovery.confirmed:
            self.model, self._training = recovery.model, self._training.plus(recent.take(rows))
            self.timeline.retrainings.append(now)
        self._watch()

    def _watch(self) -> None:
        self._recent = None
        try:
            self._monitor = Monitor(self.model, self.environment.reference)
        except InputError:  # Its signal is always on, so it can raise no alarm.
            self._monitor = None


class _FullyLabelledDefender(_StaticDefender):
    """Knows every label, and learns from its mistakes after each batch."""

    name = "fully labelled"

    def see(self, batch: LabelledRows, right: Bools) -> None:
        self.timeline.labels += len(right)
        if not right.all():
            self._training = self._training.plus(batch.take(np.flatnonzero(~right)))
            self.model = clone(self.model).fit(self._training.X, self._training.y)
            self.timeline.retrainings.append(self.timeline.ends[-1])
