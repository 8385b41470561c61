"""Gets a model's scores and verdicts with one call to it, where its verdicts follow its scores."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.monitoring.watched_model import WatchedModel
from stockade.samples.containers import take_rows

_TIE = 1e-6


class Judge:
    """Given a `threshold` above which the model flags, it asks for verdicts only at ties."""

    def __init__(self, model: WatchedModel, threshold: float | None = None) -> None:
        self._own = self._scoring = model.detector()
        if threshold is not None and model.threshold is None:
            self._scoring = replace(model, threshold=threshold).detector()

    def __call__(self, X: Any, features: FeatureCache | None = None) -> tuple[Floats, Bools]:
        scores, flagged = self._scoring.judge(X, remembered=features)
        if self._scoring is not self._own:
            threshold = self._scoring.threshold
            if len(ties := np.flatnonzero(abs(scores - threshold) <= _TIE * (1 + abs(threshold)))):
                flagged[ties] = self._own.verdicts(take_rows(X, ties))
        return scores, flagged


def follows_scores(model: WatchedModel, samples: Any, scores: Floats, flagged: Bools) -> bool:
    """Whether its threshold alone gives these answers. A function is asked only once anyway."""
    detector = model.detector()
    with suppress(InputError):
        if detector.can_be_sent and (detector.verdicts(samples) == flagged).all():
            again = Judge(model, detector.threshold)(samples)
            return bool(np.allclose(again[0], scores) and (again[1] == flagged).all())
    return False
