"""Bounds the cost of a message's evasions, by branching on how many changes of each kind."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.characters.polygons import Edges, Polygons, least_sum

# Clear of the rounding of longer texts, in single precision.
_ROUNDING = 1e-6
_MOST_COMBINATIONS = 300


class Counts(NamedTuple):
    """The edits that add from `fewest` to `most` words, and make at least so many `disguises`."""

    fewest: int
    most: int
    disguises: int


class CountRelaxation:
    """Asks whether so many changes could bring the sum of the branches' ratios down to `aim`."""

    def __init__(
        self, polygons: Sequence[Polygons], aim: float, add: float, disguise: float, ceiling: float
    ) -> None:
        self._polygons, self._aim, self._prices = polygons, aim, (add, disguise)
        self.ceiling, self.work = ceiling, 0.0
        self._edges: dict[int, list[Edges]] = {}
        words = np.any([it.leading_words() for it in polygons], axis=0)
        for it in polygons:
            it.follow(words)

    def branch(self, node: Counts, bound: float) -> Iterator[tuple[float, Counts | None]]:
        fewest, most, disguises = node
        if most not in self._edges:
            self.work += 1
            self._edges[most] = [it.edges(most) for it in self._polygons]
        edges, middle = self._edges[most], (fewest + most) // 2
        if not self._may_evade(edges, most, disguises):
            is_last = disguises == edges[0].disguises.shape[1]
            parts = [] if is_last else [node._replace(disguises=disguises + 1)]
        elif fewest < most:
            parts = [node._replace(most=middle), node._replace(fewest=middle + 1)]
        else:
            yield bound, None
            return
        for part in parts:
            pairs = zip((part.fewest, part.disguises), self._prices, strict=True)
            yield sum(count * price for count, price in pairs if count), part

    def _may_evade(self, edges: list[Edges], adds: int, disguises: int) -> bool:
        ratios = [it.ratios[:, disguises] for it in edges]
        lowest = np.array([it.min() for it in ratios])
        room = self._aim - lowest.sum() + _ROUNDING * abs(lowest).sum()
        near = [np.flatnonzero(it - it.min() <= room) for it in ratios]
        if room < 0 or len(edges) == 1 or math.prod(map(len, near)) > _MOST_COMBINATIONS:
            return bool(room >= 0)
        self.work += 1
        chosen = np.array(list(product(*near))).T
        excess = np.sum([it[at] - it.min() for it, at in zip(ratios, chosen, strict=True)], axis=0)
        chosen, excess = chosen[:, excess <= room], excess[excess <= room]
        each = [
            (it, at, it.rates[at, disguises, None]) for it, at in zip(edges, chosen, strict=True)
        ]
        excess += _compromise([rate * it.additions[at] for it, at, rate in each], adds)
        excess += _compromise([rate * it.disguises[at] for it, at, rate in each], disguises)
        return bool((excess <= room).any())


def _compromise(by_branch: list[Floats], count: int) -> Floats:
    """What is lost because all branches get the same edits, and not each the best for itself."""
    together = least_sum(np.sum(by_branch, axis=0), count)
    return np.asarray(together - sum(least_sum(it, count) for it in by_branch))
