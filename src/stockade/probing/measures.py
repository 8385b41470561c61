"""What a probing attack achieved, and how much it gave away."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.models.designs import OneClassDetector
from stockade.models.subspaces import SubspaceEnsemble, in_margin
from stockade.probing.attackers import Exploration, Verdicts
from stockade.probing.result import Dots, Run
from stockade.probing.search_space import Cube

# How many attack samples are made to measure a rate.
ATTACKS = 2000


class AttackMeter:
    """Measures attacks, with an ensemble and a one-class model trained on the defender's data.

    It draws them in a plane: the cube itself if that has two edges, or else the data's first two
    principal components. `background` is some of the data there.
    """

    def __init__(self, cube: Cube, X: Any, is_malicious: Bools, seed: int) -> None:
        self._cube, points = cube, cube.points(X)
        self._ensemble = SubspaceEnsemble(random_state=seed).fit(points, is_malicious)
        self._around_benign = OneClassDetector().fit(points, is_malicious)
        self._centre, self._axes = np.zeros(cube.dimensions), np.eye(cube.dimensions, 2)
        if cube.dimensions > 2:
            self._centre = points.mean(axis=0)
            centred = points - self._centre
            self._axes = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
        self.background = self._dots(points, ~is_malicious, most=400)

    def measure(
        self,
        exploration: Exploration,
        verdicts: Verdicts,
        random: np.random.Generator,
        hidden: Verdicts | None = None,
    ) -> tuple[Run, list[Dots]]:
        """Attack from what was explored. Returns the figures, and dots of probes and attacks."""
        if not exploration.found_seed:
            return Run(False, exploration.queries), []
        samples = exploration.exploit(ATTACKS, random)
        points, accepted = self._cube.points(samples), ~verdicts(samples)
        is_split = in_margin(self._ensemble.malicious_votes(points))
        run = Run(
            True,
            exploration.queries,
            attack_rate=float(accepted.mean()),
            margin_density=float(is_split[accepted].mean()) if accepted.any() else None,
            data_leak=float(1 - self._around_benign.predict(points).mean()),
            hidden_attack_rate=float(1 - hidden(samples).mean()) if hidden else None,
        )
        probes = self._dots(exploration.probes, exploration.accepted)
        return run, [probes, self._dots(points, accepted)]

    def _dots(self, points: Floats, is_benign: Bools, most: int = 200) -> Dots:
        spaced = slice(None, None, -(-len(points) // most))
        return Dots((points[spaced] - self._centre) @ self._axes, is_benign[spaced])
