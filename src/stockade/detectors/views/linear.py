"""The weights of a classifier that is linear in its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model, naive_bayes, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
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
    if any(map(holds_projection, steps)) and (heads := _own_heads(detector)):
        return folded(steps, heads[0].weights, heads[0].bias)[0]
    return steps


def linear_head(detector: Detector) -> LinearHead | None:
    """The weights of a linear classifier or naive Bayes on what `feature_steps` make.

    None for any other model, and for one of many classes.
    """
    return None if detector.classes else next(iter(_folded_heads(detector)), None)


def class_heads(detector: Detector) -> list[LinearHead]:
    """As `linear_head`, for the score of each of many classes. Empty for any other model."""
    return _folded_heads(detector) if detector.classes and not detector.parts.calibrator else []


def _folded_heads(detector: Detector) -> list[LinearHead]:
    steps = _all_steps(detector)
    return [LinearHead(*folded(steps, it.weights, it.bias)[1:]) for it in _own_heads(detector)]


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


def _own_heads(detector: Detector) -> list[LinearHead]:
    """One for two classes, and else one for each. Empty if the classifier is not linear."""
    if (found := _weights_of(detector.parts.head)) is None:
        return []
    weights = np.atleast_2d(np.asarray(found[0], float))
    biases = np.broadcast_to(np.ravel(found[1]).astype(float), len(weights))
    if len(weights) == 2:
        weights, biases = np.diff(weights, axis=0), np.diff(biases)
    if not np.isfinite(weights).all():
        return []
    pairs = zip(detector.sign * weights, (detector.sign * biases).tolist(), strict=True)
    return [LinearHead(*it) for it in pairs]


def _weights_of(head: Any) -> tuple[Any, Any] | None:
    """A row of weights and a bias for each class, or only for the second of two."""
    # An SVC lets each pair of classes vote, so only with two is it linear.
    is_binary_svm = behaves_as(head, svm.OneClassSVM) or (
        behaves_as(head, svm.SVC, svm.NuSVC) and len(head.classes_) == 2
    )
    has_offset = behaves_as(head, linear_model.SGDOneClassSVM)
    if has_offset or behaves_as(head, *_LINEAR) or (is_binary_svm and head.kernel == "linear"):
        weights = head.coef_.toarray() if sparse.issparse(head.coef_) else head.coef_
        return weights, -head.offset_ if has_offset else head.intercept_
    if behaves_as(head, naive_bayes.MultinomialNB):
        return head.feature_log_prob_, head.class_log_prior_
    if behaves_as(head, naive_bayes.ComplementNB):
        return head.feature_log_prob_, 0.0
    if behaves_as(head, naive_bayes.BernoulliNB):
        absent = np.log1p(-np.exp(head.feature_log_prob_))
        return head.feature_log_prob_ - absent, head.class_log_prior_ + absent.sum(axis=1)
    if behaves_as(head, OneVsRestClassifier) and all(
        behaves_as(it, *_LINEAR) for it in head.estimators_
    ):
        weights, biases = zip(*filter(None, map(_weights_of, head.estimators_)), strict=True)
        return np.vstack(weights), np.hstack(biases)
    return library_of(head).weights(head)
