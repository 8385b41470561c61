"""Accuracy, error and time of the models that we train."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import Features, peel, transformed
from stockade.evaluation.training import Trained
from stockade.samples.dataset import Dataset


@dataclass(frozen=True)
class Performance:
    """On clean held-out samples. Without a probability, the error is that of the 0/1 verdicts."""

    model: str
    accuracy: float
    mean_absolute_error: float
    has_probability: bool
    training_seconds: float
    scoring_seconds: float


def performance_of(
    trained: Trained, threshold: float, test: Dataset, remembered: Features
) -> Performance:
    """Scoring is timed on ready features, since making them is the same work for every model."""
    parts = peel(trained.model)
    features = transformed(parts.steps, test.samples, remembered)
    start = perf_counter()
    _, flagged = Detector(parts.head, True, threshold).judge(features)
    seconds = perf_counter() - start
    has_probability = hasattr(parts.head, "predict_proba")
    belief = parts.head.predict_proba(features)[:, 1] if has_probability else flagged
    return Performance(
        trained.name,
        float((flagged == test.is_malicious).mean()),
        float(np.abs(belief - test.is_malicious.astype(float)).mean()),
        has_probability,
        trained.seconds,
        seconds,
    )
