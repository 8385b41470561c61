"""How well a detector does before any attack. Scores rise with malice."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from stockade._util.arrays import Floats
from stockade.samples.weights import first_beyond

USUAL_FPR = 0.01
_CONFIDENCE = 0.95
_DRAWS = 4000


@dataclass(frozen=True)
class Estimate:
    """A measured rate and its 95% confidence interval.

    Attributes
    ----------
    value : float
        The rate, from 0 to 1.
    low, high : float
        The ends of the interval.
    """

    value: float
    low: float
    high: float


def proportion(hits: int, total: int) -> Estimate:
    """The share `hits / total`, with its exact (Clopper-Pearson) interval."""
    tail = (1 - _CONFIDENCE) / 2
    low = betaincinv(hits, total - hits + 1, tail) if hits else 0.0
    high = betaincinv(hits + 1, total - hits, 1 - tail) if hits < total else 1.0
    return Estimate(hits / total, float(low), float(high))


def threshold_at(benign: Floats, fpr: float, weights: Floats | None = None) -> float:
    """The lowest threshold that at most a share `fpr` of the benign scores exceed, by weight."""
    if weights is not None:
        falling = np.argsort(benign)[::-1]
        return float(benign[falling[first_beyond(weights[falling], fpr)]])
    return float(np.sort(benign)[-1 - allowed_false_positives(len(benign), fpr)])


def allowed_false_positives(benign: int, fpr: float) -> int:
    """How many of so many benign samples may be flagged at that rate; never all."""
    return min(math.floor(fpr * benign + 1e-9), benign - 1)


def detection_at(malicious: Floats, benign: Floats, fpr: float, seed: int = 0) -> Estimate:
    """The share detected at a false-positive rate.

    The threshold is itself an estimate, and usually the larger source of error. So the interval
    draws how many of our benign scores lie above the true threshold, and then the detection rate.
    """
    random, count = np.random.default_rng(seed), len(malicious)
    falling = np.concatenate([[np.inf], np.sort(benign)[::-1], [-np.inf]])
    above = random.binomial(len(benign), fpr, _DRAWS)
    ranked = np.sort(malicious)
    fewest, most = (count - np.searchsorted(ranked, falling[above + k], "right") for k in (0, 1))
    lows = np.where(fewest > 0, random.beta(np.maximum(fewest, 1), count - fewest + 1), 0.0)
    highs = np.where(most < count, random.beta(most + 1, np.maximum(count - most, 1)), 1.0)
    tail = (1 - _CONFIDENCE) / 2
    value = float((malicious > threshold_at(benign, fpr)).mean())
    low, high = np.quantile(lows, tail), np.quantile(highs, 1 - tail)
    return Estimate(value, min(float(low), value), max(float(high), value))


def partial_auc(malicious: Floats, benign: Floats, up_to: float = 0.1) -> float:
    """The raw area under the ROC curve up to a false-positive rate: at most `up_to`."""
    levels, counts = (it[::-1] for it in np.unique(benign, return_counts=True))
    false = np.append(0, np.cumsum(counts)) / len(benign)
    widths = np.diff(np.minimum(false[: false.searchsorted(up_to) + 1], up_to))
    ranked, levels = np.sort(malicious), levels[: len(widths)]
    below, not_above = (ranked.searchsorted(levels, side) for side in ("left", "right"))
    # Across a tie the curve is a straight line, of which `up_to` may keep only a share.
    share = widths / np.diff(false)[: len(widths)]
    heights = len(ranked) - not_above + (not_above - below) * share / 2
    return float(widths @ heights / len(ranked))


def weight_evenness(weights: Floats) -> float | None:
    """How evenly weight is spread: 1 if equally, 0 if all on one feature, None if undefined."""
    sizes = np.sort(np.abs(weights))[::-1]
    if len(sizes) < 2 or not sizes.any():
        return None
    return float(2 * (len(sizes) - (np.cumsum(sizes) / sizes.sum()).sum()) / (len(sizes) - 1))
