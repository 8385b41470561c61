"""Bounds the cost of a message's evasions, by branching on how many words they add."""

from collections.abc import Iterator, Sequence

import numpy as np

from stockade.attacks.solvers.characters.ratios import LeastRatio

# The fewest and the most words that are added.
Adds = tuple[int, int]
# Clear of the rounding of longer texts, in single precision.
_ROUNDING = 1e-6


class AddsRelaxation:
    """Finds the fewest disguises with which the branches' ratios may sum to `aim` or less."""

    def __init__(
        self, ratios: Sequence[LeastRatio], aim: float, add: float, disguise: float, ceiling: float
    ) -> None:
        self._ratios, self._aim, self._add, self._disguise = ratios, aim, add, disguise
        self.ceiling, self.work = ceiling, 0.0
        self._price_of_disguises: dict[int, float] = {}

    def branch(self, node: Adds, bound: float) -> Iterator[tuple[float, Adds | None]]:
        fewest, most = node
        middle = (fewest + most) // 2
        for low, high in ((fewest, middle), (middle + 1, most)):
            if low <= high:
                cost = (low and low * self._add) + self._disguises_with(high)
                yield cost, (low, high) if low < high else None

    def _disguises_with(self, adds: int) -> float:
        """What must be spent on disguises beside at most so many added words."""
        if adds not in self._price_of_disguises:
            self.work += 1
            ratios = np.array([it.of(adds) for it in self._ratios])
            is_flagged = ratios.sum(axis=0) - _ROUNDING * abs(ratios).sum(axis=0) > self._aim
            needed = int(is_flagged.argmin())
            price = np.inf if is_flagged.all() else needed and needed * self._disguise
            self._price_of_disguises[adds] = price
        return self._price_of_disguises[adds]
