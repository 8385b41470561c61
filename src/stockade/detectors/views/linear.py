"""The weights of a classifier that is linear in its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model, naive_bayes, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import Binarizer

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import library_of
from stockade.detectors.pipeline.parts import behaves_as
from stockade.detectors.pipeline.projections import folded, holds_projection
from stockade.models.bounded import BoundedLinearSVC
from stockade.models.multiple_instance.estimator import MultipleInstanceLR
from stockade.models.passage.estimator import PassageClassifier

_LINEAR = (
    BoundedLinearSVC,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    LinearDiscriminantAnalysis,
    svm.LinearSVC,
)


@dataclass(frozen=True)
class LinearHead:
    """The margin `weights @ features + bias` rises with malice; for naive Bayes it is log-odds."""

    weights: Floats
    bias: float


def feature_steps(detector: Detector) -> tuple[Any, ...]:
    """The transformers that make the features, including any that the classifier applies itself.

    Projections that `linear_head` takes into its weights are left out.
    """
    steps = _all_steps(detector)
    if any(map(holds_projection, steps)) and (head := _own_head(detector)):
        return folded(steps, head.weights, head.bias)[0]
    return steps


def linear_head(detector: Detector) -> LinearHead | None:
    """The weights of a linear classifier or naive Bayes on what `feature_steps` make, or None."""
    head = _own_head(detector)
    return head and LinearHead(*folded(_all_steps(detector), head.weights, head.bias)[1:])


def _all_steps(detector: Detector) -> tuple[Any, ...]:
    steps, head = detector.parts.steps, detector.parts.head
    if isinstance(head, naive_bayes.BernoulliNB) and head.binarize is not None:
        binarizer = Binarizer(threshold=head.binarize)
        if hasattr(head, "feature_names_in_"):
            binarizer.feature_names_in_ = head.feature_names_in_
        return (*steps, binarizer)
    if isinstance(head, MultipleInstanceLR | PassageClassifier) and hasattr(head, "vectorizer_"):
        return (*steps, head.vectorizer_)
    return steps


def _own_head(detector: Detector) -> LinearHead | None:
    head = detector.parts.head
    if behaves_as(head, *_LINEAR) or (
        behaves_as(head, svm.SVC, svm.NuSVC) and head.kernel == "linear"
    ):
        weights = head.coef_.toarray() if sparse.issparse(head.coef_) else head.coef_
        bias = np.ravel(head.intercept_)[0]
    elif behaves_as(head, naive_bayes.MultinomialNB):
        weights, bias = _log_ratio(head.feature_log_prob_), _log_ratio(head.class_log_prior_)
    elif behaves_as(head, naive_bayes.ComplementNB):
        weights, bias = _log_ratio(head.feature_log_prob_), 0.0
    elif behaves_as(head, naive_bayes.BernoulliNB):
        absent = _log_ratio(np.log1p(-np.exp(head.feature_log_prob_)))
        weights = _log_ratio(head.feature_log_prob_) - absent
        bias = _log_ratio(head.class_log_prior_) + absent.sum()
    elif found := library_of(head).weights(head):
        weights, bias = found
    else:
        return None
    weights = detector.sign * np.asarray(weights, dtype=float).ravel()
    return LinearHead(weights, detector.sign * float(bias)) if np.isfinite(weights).all() else None


def _log_ratio(by_class: Any) -> Any:
    return by_class[1] - by_class[0]
