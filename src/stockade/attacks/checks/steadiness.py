"""Refuses a model whose answers change when it is asked again."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.steps.vectorizers import counts_plainly
from stockade.detectors.views.linear import linear_head
from stockade.samples.containers import take_rows

_ASKED_TWICE, _OF_A_READABLE_MODEL = 256, 16


def check_steady(detector: Detector, samples: Any, scores: Floats, flagged: Bools) -> None:
    """Ask about some of the samples again, and compare with these first answers."""
    half = (_OF_A_READABLE_MODEL if _is_readable(detector) else _ASKED_TWICE) // 2
    # Chance shows most near the threshold, but one drawn at random may lie anywhere.
    nearest = np.argpartition(abs(scores - detector.threshold), min(half, len(scores) - 1))[:half]
    spaced = np.linspace(0, len(scores) - 1, half).astype(np.int64)
    rows = np.union1d(nearest, spaced)
    again, flagged_again = detector.judge(take_rows(samples, rows))
    rounding = 1e-4 * max(float(np.median(np.abs(scores))), 1e-12)
    on_threshold = np.isclose(again, detector.threshold, rtol=0, atol=rounding)
    same_verdicts = (flagged_again == flagged[rows]) | (on_threshold & (again != scores[rows]))
    if not (np.allclose(again, scores[rows], rtol=1e-4, atol=rounding) and same_verdicts.all()):
        raise InputError(
            "the model answers at random: the same samples got different answers, so no "
            "evasion of it can be verified; such a model has to be probed, not audited"
        )


def _is_readable(detector: Detector) -> bool:
    """Whether the runner will hold the answers against weights or trees, which shows chance too."""
    is_bare = all(map(counts_plainly, detector.parts.steps))
    return is_bare and bool(linear_head(detector) or detector.forest)
