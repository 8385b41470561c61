"""A defence with one choice of settings, before and after cross-validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import clone

from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.statistics import Predictions

BASELINE = "baseline"

Fit = Callable[[FoldFeatures], Any]


@dataclass(frozen=True)
class Candidate:
    """One defence with one choice of settings. `fit` trains its classifier on a fold.

    One that `is_dear` to train is trained no more often than its fate requires.
    """

    defence: str
    settings: Mapping[str, float | str]
    feature_set: FeatureSet
    fit: Fit
    is_dear: bool = False


@dataclass(frozen=True)
class CrossValidated:
    """A candidate's classifiers for all folds or the first few, and their out-of-fold predictions.

    Without a `threshold`, each classifier gives its own verdicts. `on_half` gives the predictions
    after training on half of each fold, for a learning curve.
    """

    candidate: Candidate
    classifiers: list[Any]
    predictions: Predictions
    threshold: float | None
    detection: float
    on_half: Callable[[], Predictions]


def trainer(estimator: Any, **settings: Any) -> Fit:
    """A candidate's `fit`, which trains a clone of the estimator with these settings."""
    return partial(_fit_clone, clone(estimator).set_params(**settings))


def _fit_clone(estimator: Any, fold: FoldFeatures) -> Any:
    return fold.train(clone(estimator))
