"""Checks a view of a model's inside against its answers, and finds the threshold in its terms."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from stockade.arrays import Bools, Floats
from stockade.detectors.detector import Detector

_EPSILON = float(np.finfo(float).eps)
# A view may be off by what single precision loses, relative to the size of the terms summed.
_FAITHFUL = 1e-5
_FAITHFUL_PROBABILITY = 1e-4
_SHARP = 1e-9


@dataclass(frozen=True)
class Boundary:
    """How far each sample's margin must fall, allowing for rounding.

    A fall of less than `least` cannot evade, and one of `enough` should. `size` is the magnitude
    of the terms that make up the margin.
    """

    least: Floats
    enough: Floats
    size: Floats

    def take(self, which: slice) -> "Boundary":
        return Boundary(self.least[which], self.enough[which], self.size[which])

    @property
    def sharp(self) -> Bools:
        """Where nothing but an exact tie lies between the two."""
        return self.enough - self.least <= _SHARP * self.size


def boundary_of(
    detector: Detector, margins: Floats, sizes: Floats, scores: Floats
) -> Boundary | None:
    """None unless the margins of these flagged samples reproduce their scores."""
    threshold = detector.threshold
    if detector.gives_probabilities:
        error = float(np.abs(expit(margins) - scores).max())
        if not error <= _FAITHFUL_PROBABILITY:
            return None
        blur = 4 * error + 4 * _EPSILON
        lowest, highest = logit(np.clip([threshold - blur, threshold + blur], 0, 1))
        sizes, drift = np.maximum(sizes, 1), 0.0
    else:
        lowest = highest = threshold
        sizes = np.maximum(sizes + abs(threshold), 1e-30)
        drift = float((np.abs(margins - scores) / sizes).max())
        if not drift <= _FAITHFUL:
            return None
    rounding = sizes * (4 * drift + 64 * _EPSILON)
    boundary = Boundary(margins - highest - rounding, margins - lowest + rounding, sizes)
    return boundary if (boundary.enough > 0).all() and np.isfinite(lowest) else None
