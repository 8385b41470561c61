"""The trees of a detector, whichever library made it."""

from typing import cast

from stockade.detectors.detector import Detector
from stockade.detectors.forest import Forest
from stockade.detectors.libraries import library_of


def forest_of(detector: Detector) -> Forest | None:
    """The classifier's trees, with a margin that rises with malice. None if it has none to read."""
    if "forest" not in detector.views:
        head = detector.parts.head
        is_raw = detector.parts.calibrator is not None or not detector.gives_probabilities
        forest = library_of(head).forest(head, not (is_raw and hasattr(head, "decision_function")))
        detector.views["forest"] = forest.turned() if forest and detector.sign < 0 else forest
    return cast(Forest | None, detector.views["forest"])
