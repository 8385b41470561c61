"""Checks a view of a model's inside against its answers, and finds the threshold in its terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from stockade._util.arrays import Bools, Floats, ParallelArrays
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import library_of

_EPSILON = float(np.finfo(float).eps)
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
# A view may be off by what single precision loses, relative to the size of the terms summed.
_FAITHFUL = 1e-5
_FAITHFUL_PROBABILITY = 1e-4
_SHARP = 1e-9
_FARTHEST = 1e6
_USUAL = 100
# The one loss of SGDClassifier whose probability is not logistic.
_HUBER = "modified_huber"

Link = Callable[[Floats], Floats]


@dataclass(frozen=True)
class ThresholdGap(ParallelArrays):
    """How far each sample's margin must fall to pass the threshold, allowing for rounding.

    A fall of less than `least` cannot evade, and one of `enough` should. `size` is the magnitude
    of the terms that make up the margin.
    """

    least: Floats
    enough: Floats
    size: Floats

    @property
    def sharp(self) -> Bools:
        """Where nothing but a tie lies between the two."""
        return self.enough - self.least <= _SHARP * self.size


def threshold_gap(
    detector: Detector,
    margins: Floats,
    sizes: Floats,
    scores: Floats,
    flagged: Bools,
    usual_size: float,
    is_log_odds: bool = True,
    is_single: bool = False,
) -> ThresholdGap | None:
    """Each sample's gap. None unless the margins reproduce both the scores and the verdicts.

    Samples with terms far above the `usual_size` must agree too, but do not set the rounding.
    `is_single` says that the samples have single precision.
    """
    threshold, link = detector.threshold, _link(detector, is_log_odds)
    if not np.isfinite(margins).all():
        return None
    is_usual = sizes <= _USUAL * max(usual_size, 1)
    if link is None:
        lowest = highest = threshold
        sizes = np.maximum(sizes + abs(threshold), 1e-30)
        drifts = np.abs(margins - scores) / sizes
        is_faithful, drift = drifts <= _FAITHFUL, float(drifts[is_usual].max())
    else:
        # A link hides how the margins round wherever it is flat.
        sizes, drift = np.maximum(sizes, 1), _SINGLE_EPSILON * is_single
        low, high = (link(margins + sign * _FAITHFUL * sizes) for sign in (-1, 1))
        is_faithful = np.maximum(low - scores, scores - high) <= _FAITHFUL_PROBABILITY
        blur = 4 * float(np.abs(link(margins) - scores)[is_usual].max()) + 4 * _EPSILON
        lowest, highest = _inverse(link, np.array([threshold - blur, threshold + blur]))
    has_own_link = detector.forest is not None and detector.forest.link is not None
    if has_own_link or library_of(detector.parts.head).sums_in_single_precision:
        drift = max(drift, _SINGLE_EPSILON)
    rounding = sizes * np.where(is_usual, 4 * drift + 64 * _EPSILON, _FAITHFUL)
    gap = ThresholdGap(margins - highest - rounding, margins - lowest + rounding, sizes)
    agrees = np.where(flagged, gap.enough > 0, ~(gap.least > 0))
    return gap if (is_faithful & agrees).all() else None


def _link(detector: Detector, is_log_odds: bool) -> Link | None:
    """What turns a margin into the score; None where the two are the same."""
    calibrator = detector.parts.calibrator
    if detector.forest and (own := detector.forest.link):
        whole = float(detector.gives_probabilities)
        return own if detector.sign > 0 else lambda margins: whole - own(-margins)
    if calibrator is None:
        if detector.gives_probabilities and getattr(detector.parts.head, "loss", "") == _HUBER:
            return lambda margins: np.clip((margins + 1) / 2, 0, 1)
        return expit if is_log_odds and detector.gives_probabilities else None
    takes_margins = hasattr(detector.parts.head, "decision_function")

    def calibrated(margins: Floats) -> Floats:
        scores = expit(margins) if is_log_odds and not takes_margins else margins
        if detector.sign < 0:
            scores = -scores if takes_margins else 1 - scores
        second = calibrator.predict(scores).reshape(len(scores), -1)[:, -1]
        return np.asarray(second if detector.sign > 0 else 1 - second)

    return calibrated


def _inverse(link: Link, scores: Floats) -> Floats:
    """The margins at which a rising link reaches these scores; infinite if it never does."""
    low, high = np.full(len(scores), -_FARTHEST), np.full(len(scores), _FARTHEST)
    under, over = link(low) >= scores, link(high) <= scores
    for _ in range(75):
        middle = (low + high) / 2
        above = link(middle) > scores
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return np.select([under, over], [-np.inf, np.inf], high)
