"""The trees of a detector, whichever library made it."""

from stockade.detectors.detector import Detector
from stockade.detectors.forest import Forest


def forest_of(detector: Detector) -> Forest | None:
    return detector.forest
