"""Accuracy, error and time of the models that we train."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import FeatureCache, transformed, unwrap
from stockade.evaluation.training import TrainedModel
from stockade.samples.dataset import Dataset


@dataclass(frozen=True)
class Performance:
    """A model's accuracy, error and times on clean held-out samples.

    Without a probability, the error is that of the 0/1 verdicts.
    """

    model: str
    accuracy: float
    mean_absolute_error: float
    has_probability: bool
    training_seconds: float
    scoring_seconds: float


def performance_of(
    trained: TrainedModel, threshold: float, test: Dataset, remembered: FeatureCache
) -> Performance:
    """Measure a model. Making features is the same work for every model, and is not timed."""
    parts = unwrap(trained.model)
    features = transformed(parts.steps, test.samples, remembered)
    start = perf_counter()
    _, flagged = Detector(parts.head, True, threshold).judge(features)
    seconds = perf_counter() - start
    has_probability = hasattr(parts.head, "predict_proba")
    probability = parts.head.predict_proba(features)[:, 1] if has_probability else flagged
    return Performance(
        trained.name,
        float((flagged == test.is_malicious).mean()),
        float(np.abs(probability - test.is_malicious.astype(float)).mean()),
        has_probability,
        trained.seconds,
        seconds,
    )
