"""The statistics of comparing two models on the same samples: what is real, and what chance."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.samples.splits import is_common
from stockade.samples.weights import checked_weights, first_beyond

# Standard errors on each side of a 95% interval.
_BEYOND_CHANCE = 1.96
# The best of some twenty candidates must clear more than a single one would.
BEYOND_LUCK = 3
# A candidate that trails by this much seldom catches up, and then gains little.
_BEHIND = 1
# A smaller gain in hardness is not worth a change of model.
_LEAST_GAIN = 1.05
_DRAWS, _CELLS_AT_ONCE = 200, 250_000
# Keeps a draw that misses a whole class from dividing by zero.
_LEAST_WEIGHT = 1e-12
# Those least weights must not move a threshold.
_ROUNDING = 1e-10

# A share of the samples, for each row of weights that it is given.
Rate = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Predictions:
    """A model's score for each sample, and whether it flags it."""

    scores: Floats
    flagged: Bools

    def of(self, rows: Bools | Ints) -> "Predictions":
        return Predictions(self.scores[rows], self.flagged[rows])

    def at(self, threshold: float | None) -> "Predictions":
        """Flagging the scores above `threshold`; for None, as they are."""
        return self if threshold is None else replace(self, flagged=self.scores > threshold)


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
        return self.value + BEYOND_LUCK * self.error < 0


@dataclass(frozen=True)
class Bootstrap:
    """Measures losses by resampling. The samples of a group are drawn together."""

    is_malicious: Bools
    groups: Ints
    seed: int
    weights: Floats | None = None

    def as_run(self, before: Predictions, after: Predictions) -> DetectionLoss:
        """The loss with each model at its own threshold."""
        return self._loss(self._flagging(before), self._flagging(after), self.weights)

    def matched(
        self,
        before: Predictions,
        after: Predictions,
        fpr: float | None,
        weights: Floats | None = None,
    ) -> DetectionLoss:
        """The loss with both models set to `fpr`; for None, at the first one's own rate.

        `weights` take the place of the usual ones.
        """
        weights = self.weights if weights is None else weights
        if fpr is None:
            rate = self._flagging(before, of_malicious=False)
            return self._loss(self._flagging(before), self._set_to(after, rate), weights)
        old, new = (self._set_to(it, lambda w: np.full(len(w), fpr)) for it in (before, after))
        return self._loss(old, new, weights)

    def _flagging(self, predictions: Predictions, of_malicious: bool = True) -> Rate:
        rows = np.flatnonzero(self.is_malicious == of_malicious)
        return lambda weights: _share(predictions.flagged[rows], weights[:, rows])

    def _set_to(self, predictions: Predictions, rate: Rate) -> Rate:
        bad, good = np.flatnonzero(self.is_malicious), np.flatnonzero(~self.is_malicious)
        falling, scores = good[np.argsort(-predictions.scores[good])], predictions.scores[bad]

        def detection(weights: Floats) -> Floats:
            allowed = list(map(first_beyond, weights[:, falling], rate(weights) + _ROUNDING))
            thresholds = predictions.scores[falling[allowed]]
            return _share(scores > thresholds[:, None], weights[:, bad])

        return detection

    def _loss(self, before: Rate, after: Rate, weights: Floats | None) -> DetectionLoss:
        once = checked_weights(weights, len(self.groups))[None]
        error = np.concatenate([before(it) - after(it) for it in self._resampled(once)]).std()
        return DetectionLoss(float((before(once) - after(once))[0]), float(error))

    def _resampled(self, weights: Floats) -> Iterator[Floats]:
        """The weights in each draw, a few rows at a time."""
        for draws in gen_batches(_DRAWS, max(_CELLS_AT_ONCE // len(self.groups), 1)):
            yield weights * (self._times_drawn[draws][:, self.groups] + _LEAST_WEIGHT)

    @cached_property
    def _times_drawn(self) -> Any:
        """For each draw and group. Every comparison uses the same."""
        random, count = np.random.default_rng(self.seed), self.groups.max() + 1
        return np.array([random.poisson(1, count).astype(np.uint8) for _ in range(_DRAWS)])


def _share(flagged: Bools, weights: Floats) -> Floats:
    return np.asarray((weights * flagged).sum(axis=1) / weights.sum(axis=1))


def occurrences(groups: Ints) -> Ints:
    """The groups, with each copy of a common sample on its own: it did occur that often."""
    return np.where(is_common(groups), len(groups) + np.arange(len(groups)), groups)


def is_above_zero(values: Floats, groups: Ints, errors: float = _BEYOND_CHANCE) -> bool:
    """Whether the mean is positive by more than chance. A group counts as one observation."""
    deviations = np.bincount(groups, values - values.mean())
    return bool(values.sum() > errors * np.linalg.norm(deviations))


def is_behind(leads: Floats, groups: Ints) -> bool:
    """Whether a candidate with these leads over another, sample by sample, should leave a race."""
    return is_above_zero(-leads, groups, _BEHIND)


def is_clearly_harder(
    bounds: Floats, costs: Floats, loss: DetectionLoss, groups: Ints, errors: float = _BEYOND_CHANCE
) -> bool:
    """Whether a candidate's certified `bounds` clearly beat the `costs` found for the baseline."""
    if not loss.is_clear_gain:
        # A lucky threshold flags a few more samples, and that is no defence.
        bounds = np.where(costs > 0, bounds, 0)
    is_worth_it = bounds.mean() > _LEAST_GAIN * costs.mean()
    return bool(is_worth_it) and is_above_zero(bounds - costs, groups, errors)


def tricks_lost(
    before: Mapping[str, TrickOutcome], after: Mapping[str, TrickOutcome], max_loss: float
) -> tuple[str, ...]:
    """The tricks under which detection fell by more than `max_loss`, and by more than chance."""

    def loss(old: TrickOutcome, new: TrickOutcome) -> DetectionLoss:
        error = math.hypot(_error_of(old), _error_of(new))
        return DetectionLoss(old.detection_rate - new.detection_rate, error)

    return tuple(
        it for it in before if it in after and loss(before[it], after[it]).least > max_loss
    )


def tricks_at_stake(before: Mapping[str, TrickOutcome], max_loss: float) -> set[str]:
    """The tricks under which enough is detected for any model to be among `tricks_lost`."""
    losses = {name: DetectionLoss(it.detection_rate, _error_of(it)) for name, it in before.items()}
    return {name for name, loss in losses.items() if loss.least > max_loss}


def _error_of(outcome: TrickOutcome) -> float:
    count = outcome.tried if outcome.is_estimate else len(outcome.flagged)
    return math.sqrt(outcome.detection_rate * (1 - outcome.detection_rate) / count)


def margin_for_luck(loss: DetectionLoss, max_loss: float) -> float:
    """What to add to a loss, since the hardest candidate under a limit is often there by luck."""
    # The cap lets small data, whose errors exceed any limit, still gain.
    return min(loss.error, max_loss / 2)


def least_in_all(loss: DetectionLoss, share: float, max_loss: float) -> float:
    """How low a `loss` on this share of the samples may end on all, with its margin for luck."""
    in_all = replace(loss, error=loss.error * math.sqrt(share))
    # One unlucky fold is unlucky for many candidates, and none that is dropped for it returns.
    from_the_rest = BEYOND_LUCK * loss.error * math.sqrt(1 - share)
    return loss.value - from_the_rest + margin_for_luck(in_all, max_loss)


def gain_from_more_data(detection_on_half: float, detection: float, times: float) -> float:
    """The detection that a model should gain from so many `times` its training samples.

    Misses fall as a power of the number of samples. Training on half of them shows which.
    """
    missed, missed_on_half = 1 - detection, 1 - detection_on_half
    if missed >= missed_on_half:
        return 0.0
    return float(missed * (1 - (missed / missed_on_half) ** math.log2(times)))
