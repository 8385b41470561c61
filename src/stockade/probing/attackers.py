"""Anchor Points, and the attackers built on it (Sethi and Kantardzic)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from stockade._util.arrays import Bools, Floats, Ints
from stockade.models.subspaces import SubspaceEnsemble
from stockade.probing.search_space import Cube

# Samples in, and out whether each is flagged.
Verdicts = Callable[[Any], Bools]

_LEAST_RADIUS, _MOST_RADIUS = 0.1, 0.5
_NOISE = 0.1
# Probes go in batches, since a model answers ten about as fast as one.
_PROBES_AT_ONCE = 10
_SEEDS_AT_ONCE = 100
_CONFIDENT_VOTES = 0.9


@dataclass(frozen=True)
class ProbingAttacker:
    """How one attacker explores.

    Attributes
    ----------
    retries
        It trusts a probe only if that is accepted so many times running.
    is_confident
        It keeps only the anchors on which an ensemble of its own agrees (AP-HC).
    benign_seeds
        It starts from so many real benign samples, in place of random points.
    """

    name: str
    retries: int = 1
    is_confident: bool = False
    benign_seeds: int = 0
    explorations: int = 1000
    seed_tries: int = 20_000


ATTACKERS = {
    "anchor": ProbingAttacker("Anchor Points"),
    "confident": ProbingAttacker("AP-HC", is_confident=True),
    "retrying": ProbingAttacker("Retrying", retries=5),
    "benign": ProbingAttacker("From benign samples", benign_seeds=10, explorations=0),
}


@dataclass(frozen=True)
class Exploration:
    """What an attacker learnt. If it found no accepted seed, it has no `anchors`.

    `probes` are points of the cube. Failed tries at a seed are not kept, but are counted in
    `queries`.
    """

    cube: Cube
    probes: Floats
    accepted: Bools
    anchors: Floats
    bases: Ints
    queries: int

    @property
    def found_seed(self) -> bool:
        return len(self.anchors) > 0

    def exploit(self, count: int, random: np.random.Generator) -> Any:
        """Attack samples, at no query: each a random mix of two anchors with noise."""
        pairs = random.integers(len(self.anchors), size=(2, count))
        noise = random.normal(0, _NOISE, (2, count, self.cube.dimensions))
        first, second = self.anchors[pairs] + noise
        share = random.random((count, 1))
        points = share * first + (1 - share) * second
        return self.cube.samples(points.clip(0, 1), self.bases[pairs[0]])


def explore(
    verdicts: Verdicts,
    cube: Cube,
    attacker: ProbingAttacker,
    random: np.random.Generator,
    benign: Any = None,
) -> Exploration:
    """Find an accepted seed and probe around it. Some attackers start from `benign` samples."""
    oracle = _Oracle(verdicts, cube, attacker.retries)
    if attacker.benign_seeds:
        probes = random.permutation(cube.points(benign))[: attacker.benign_seeds]
        bases = random.choice(cube.bases, len(probes))
        accepted = oracle.accepts(probes, bases)
    else:
        probes, bases, accepted = _find_seed(oracle, attacker.seed_tries, random)

    seeds = len(probes)
    while accepted.any() and (tried := len(probes) - seeds) < attacker.explorations:
        widening = (_MOST_RADIUS - _LEAST_RADIUS) * accepted[seeds:].sum() / max(tried, 1)
        radius, count = (
            _LEAST_RADIUS + widening,
            min(_PROBES_AT_ONCE, attacker.explorations - tried),
        )
        near = random.choice(np.flatnonzero(accepted), count)
        new = (probes[near] + random.normal(0, radius, probes[near].shape)).clip(0, 1)
        accepted = np.append(accepted, oracle.accepts(new, bases[near]))
        probes, bases = np.vstack([probes, new]), np.append(bases, bases[near])
    kept = _confident(probes, accepted, random) if attacker.is_confident else accepted
    return Exploration(cube, probes, accepted, probes[kept], bases[kept], oracle.queries)


class _Oracle:
    """The model as the attacker sees it. It counts the queries."""

    def __init__(self, verdicts: Verdicts, cube: Cube, retries: int) -> None:
        self._verdicts, self.cube, self._retries, self.queries = verdicts, cube, retries, 0

    def accepts(self, points: Floats, bases: Ints) -> Bools:
        accepted = np.ones(len(points), bool)
        for _ in range(self._retries):
            if len(asked := np.flatnonzero(accepted)):
                accepted[asked] = ~self._verdicts(self.cube.samples(points[asked], bases[asked]))
                self.queries += len(asked)
        return accepted


def _find_seed(
    oracle: _Oracle, tries: int, random: np.random.Generator
) -> tuple[Floats, Ints, Bools]:
    """The first uniform point that is accepted, or nothing."""
    cube, size = oracle.cube, _PROBES_AT_ONCE
    while tries > 0:
        points = random.random((min(size, tries), cube.dimensions))
        bases = random.choice(cube.bases, len(points))
        if len(first := np.flatnonzero(oracle.accepts(points, bases))[:1]):
            return points[first], bases[first], np.ones(1, bool)
        tries, size = tries - len(points), min(2 * size, _SEEDS_AT_ONCE)
    return np.empty((0, cube.dimensions)), np.empty(0, np.int64), np.empty(0, bool)


def _confident(probes: Floats, accepted: Bools, random: np.random.Generator) -> Bools:
    """The accepted probes that an ensemble is sure of; if none, those that it is surest of."""
    if accepted.all() or not accepted.any():
        return accepted
    member = LinearSVC(C=10, class_weight="balanced")
    ensemble = SubspaceEnsemble(random_state=int(random.integers(2**31)), estimator=member)
    benign_votes = 1 - ensemble.fit(probes, ~accepted).malicious_votes(probes)
    enough = min(_CONFIDENT_VOTES, benign_votes[accepted].max())
    return np.asarray(accepted & (benign_votes >= enough - 1e-9))
