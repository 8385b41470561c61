"""How much of a difference between two models on the same samples may be chance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.samples.splits import is_common

# Standard errors on each side of a 95% interval.
_BEYOND_CHANCE = 1.96
# The best of some twenty candidates must clear more than a single one would.
_BEYOND_LUCK = 3
_DRAWS = 200
# Keeps a draw that misses a whole class from dividing by zero.
_TRACE = 1e-12

# The share of malicious samples detected, given a weight for each sample.
Detection = Callable[[Floats], float]


@dataclass(frozen=True)
class Answers:
    """A model's score for each sample, and whether it flags it."""

    scores: Floats
    flagged: Bools

    def of(self, rows: Bools) -> "Answers":
        return Answers(self.scores[rows], self.flagged[rows])


@dataclass(frozen=True)
class DetectionLoss:
    """A difference in detection, with its standard error."""

    value: float
    error: float

    @property
    def least(self) -> float:
        """What is left of it when all that chance can explain is taken off."""
        return self.value - _BEYOND_CHANCE * self.error

    @property
    def is_clear_gain(self) -> bool:
        return self.value + _BEYOND_LUCK * self.error < 0


@dataclass(frozen=True)
class Bootstrap:
    """Measures losses by resampling. Copies, which share a group, are drawn together."""

    is_malicious: Bools
    groups: Ints
    seed: int

    def as_run(self, before: Answers, after: Answers) -> DetectionLoss:
        """With each model at its own threshold."""
        return self._loss(self._flagging(before), self._flagging(after))

    def matched(self, before: Answers, after: Answers, fpr: float | None) -> DetectionLoss:
        """With both models set to `fpr`; for None, with the second set to the rate of the first."""
        if fpr is not None:
            return self._loss(*(self._set_to(it, lambda _: fpr) for it in (before, after)))
        rate = self._flagging(before, of_malicious=False)
        return self._loss(self._flagging(before), self._set_to(after, rate))

    def _flagging(self, answers: Answers, of_malicious: bool = True) -> Detection:
        rows = np.flatnonzero(self.is_malicious == of_malicious)
        flagged = answers.flagged[rows]
        return lambda weights: float(np.average(flagged, weights=weights[rows]))

    def _set_to(self, answers: Answers, rate: Callable[[Floats], float]) -> Detection:
        bad, good = np.flatnonzero(self.is_malicious), np.flatnonzero(~self.is_malicious)
        falling, scores = good[np.argsort(-answers.scores[good])], answers.scores[bad]

        def detection(weights: Floats) -> float:
            above = np.cumsum(weights[falling])
            allowed = np.searchsorted(above, rate(weights) * above[-1] + 1e-6)
            threshold = answers.scores[falling[min(int(allowed), len(falling) - 1)]]
            return float(np.average(scores > threshold, weights=weights[bad]))

        return detection

    def _loss(self, before: Detection, after: Detection) -> DetectionLoss:
        random, count = np.random.default_rng(self.seed), self.groups.max() + 1
        draws = (random.poisson(1, count)[self.groups] + _TRACE for _ in range(_DRAWS))
        error = np.std([before(weights) - after(weights) for weights in draws])
        once = np.ones(len(self.groups))
        return DetectionLoss(before(once) - after(once), float(error))


def occurrences(groups: Ints) -> Ints:
    """The groups, with each copy of a common sample on its own: it did occur that often."""
    return np.where(is_common(groups), len(groups) + np.arange(len(groups)), groups)


def is_above_zero(values: Floats, groups: Ints) -> bool:
    """Whether the mean is positive by more than chance. A group counts as one observation."""
    deviations = np.bincount(groups, values - values.mean())
    return bool(values.sum() > _BEYOND_CHANCE * np.linalg.norm(deviations))
