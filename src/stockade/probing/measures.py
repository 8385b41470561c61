"""What a probing attack achieved, and how much it gave away."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.models.designs import OneClassDetector
from stockade.models.subspaces import SubspaceEnsemble, in_margin
from stockade.probing.attackers import Exploration, Verdicts
from stockade.probing.search_space import Cube


@dataclass(frozen=True)
class AttackMeasures:
    """The figures of one attack. One that is undefined is None: all, if no seed was found.

    Attributes
    ----------
    attack_rate
        The effective attack rate: the share of attack samples that are accepted. An accepted probe
        need not still be harmful.
    margin_density
        Among those accepted, the share on which an ensemble on all columns is split.
    data_leak
        The share of attack samples that a one-class model of the benign data takes for benign.
    hidden_attack_rate
        The share that the hidden model accepts, if there is one.
    points, accepted
        The attack samples.
    """

    queries: int
    attack_rate: float | None
    margin_density: float | None
    data_leak: float | None
    hidden_attack_rate: float | None
    points: Floats
    accepted: Bools


class AttackMeter:
    """Measures attacks, with an ensemble and a one-class model trained on the defender's data."""

    def __init__(self, cube: Cube, X: Any, is_malicious: Bools, seed: int) -> None:
        self._cube, points = cube, cube.points(X)
        self._ensemble = SubspaceEnsemble(random_state=seed).fit(points, is_malicious)
        self._around_benign = OneClassDetector().fit(points, is_malicious)

    def measure(
        self,
        exploration: Exploration,
        verdicts: Verdicts,
        random: np.random.Generator,
        hidden_verdicts: Verdicts | None = None,
        count: int = 2000,
    ) -> AttackMeasures:
        """Make `count` attack samples from what was explored, and judge them."""
        if not exploration.found_seed:
            nothing = exploration.anchors, np.empty(0, bool)
            return AttackMeasures(exploration.queries, None, None, None, None, *nothing)
        samples = exploration.exploit(count, random)
        points, accepted = self._cube.points(samples), ~verdicts(samples)
        is_split = in_margin(self._ensemble.malicious_votes(points))
        return AttackMeasures(
            exploration.queries,
            float(accepted.mean()),
            float(is_split[accepted].mean()) if accepted.any() else None,
            float(1 - self._around_benign.predict(points).mean()),
            float(1 - hidden_verdicts(samples).mean()) if hidden_verdicts else None,
            points,
            accepted,
        )
