"""The data on which attacks are simulated, and streams that mix attacks into its traffic."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools
from stockade.detectors.detector import Detector
from stockade.probing.attackers import Exploration, ProbingAttacker, explore
from stockade.probing.search_space import Cube
from stockade.samples.containers import stacked, take_rows

_ATTACK_SHARE = 0.2


@dataclass(frozen=True)
class LabelledRows:
    """Samples and their labels, with True for malicious."""

    X: Any
    y: Bools

    def take(self, rows: Any) -> "LabelledRows":
        return LabelledRows(take_rows(self.X, rows), self.y[rows])

    def plus(self, other: "LabelledRows") -> "LabelledRows":
        return LabelledRows(stacked(self.X, other.X), np.append(self.y, other.y))


@dataclass(frozen=True)
class Environment:
    """Where an attack is simulated: the defender's data, and the cube that the attacker searches.

    `reference` and `traffic` are unattacked samples that the model has not seen.
    """

    training: LabelledRows
    reference: Any
    traffic: LabelledRows
    cube: Cube

    def mixed_stream(
        self, exploration: Exploration | None, count: int, random: np.random.Generator
    ) -> tuple[LabelledRows, Bools]:
        """A stream, and which of it is attack: a fifth, if the attacker has found a way in."""
        attacks = round(count * _ATTACK_SHARE) if exploration and exploration.found_seed else 0
        stream = self.traffic.take(random.integers(len(self.traffic.y), size=count - attacks))
        if exploration and attacks:
            samples = exploration.exploit(attacks, random)
            stream = stream.plus(LabelledRows(samples, np.ones(attacks, bool)))
        order = random.permutation(count)
        return stream.take(order), order >= count - attacks

    def explore(
        self, model: Any, attacker: ProbingAttacker, random: np.random.Generator
    ) -> Exploration:
        """Let the attacker probe a model, or a `Detector`."""
        detector = model if isinstance(model, Detector) else Detector(model)
        benign = take_rows(self.traffic.X, np.flatnonzero(~self.traffic.y))
        return explore(detector.verdicts, self.cube, attacker, random, benign)
