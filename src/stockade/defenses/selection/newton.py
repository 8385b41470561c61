"""Newton's method for a linear SVM or logistic regression on a few columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from stockade._util.arrays import Floats

_MOST_STEPS = 100
_SETTLED = 1e-7
# An intercept with no penalty would leave the system singular once every sample is fitted.
_HARDLY_ANY = 1e-8


@dataclass(frozen=True)
class LinearLoss:
    """A linear model's training objective.

    It is the sum of `prices` times each sample's loss, plus half the squared weights.
    The intercept is the weight of a leading column of ones, with a `ridge` of its own.
    """

    is_logistic: bool
    signs: Floats
    prices: Floats
    ridge: float

    @classmethod
    def of(cls, estimator: Any, y: Any, is_malicious: Any) -> "LinearLoss":
        is_logistic = isinstance(estimator, LogisticRegression)
        prices = estimator.C * compute_sample_weight(estimator.class_weight, y)
        if not getattr(estimator, "fit_intercept", True):
            ridge = 1e30
        elif isinstance(estimator, LinearSVC) or (is_logistic and estimator.solver == "liblinear"):
            ridge = estimator.intercept_scaling**-2.0
        else:
            ridge = _HARDLY_ANY
        return cls(is_logistic, np.where(is_malicious, 1.0, -1.0), prices, ridge)

    def value(self, margins: Floats) -> float:
        if self.is_logistic:
            return float(self.prices @ np.logaddexp(0, -self.signs * margins))
        return float(self.prices @ np.maximum(1 - self.signs * margins, 0) ** 2)

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of the loss, in each margin."""
        if self.is_logistic:
            wrong = expit(-self.signs * margins)
            return -self.prices * self.signs * wrong, self.prices * wrong * (1 - wrong)
        curvature = 2 * self.prices * (self.signs * margins < 1)
        return curvature * (margins - self.signs), curvature


def is_linear(estimator: Any) -> bool:
    """Whether Newton's method can at least rank candidates for it."""
    if type(estimator) is LogisticRegression:
        penalty = getattr(estimator, "penalty", "l2")
        return penalty in ("l2", "deprecated") and not estimator.l1_ratio and np.inf > estimator.C
    if type(estimator) is LinearSVC:
        return bool(estimator.penalty == "l2" and estimator.multi_class == "ovr")
    return type(estimator) is SVC and estimator.kernel == "linear"


def is_solved_exactly(estimator: Any) -> bool:
    """Whether `minimise` gives its very weights. For the plain hinge, the squared one stands in."""
    return (
        isinstance(estimator, LogisticRegression)
        or getattr(estimator, "loss", "") == "squared_hinge"
    )


@dataclass(frozen=True)
class NewtonFit:
    """Weights, with the Hessian that these `curvatures` of the samples give."""

    weights: Floats
    hessian: Floats
    curvatures: Floats


def minimise(loss: LinearLoss, features: Floats, start: NewtonFit | None = None) -> NewtonFit:
    """Fit by Newton's method. The first feature is the constant, and `start` need not be good."""
    ridges = np.append(loss.ridge, np.ones(features.shape[1] - 1))
    start = start or NewtonFit(np.zeros(len(ridges)), np.diag(ridges), np.zeros(len(features)))
    weights, hessian, known = start.weights, start.hessian.copy(), start.curvatures
    margins = features @ weights
    value = loss.value(margins) + ridges @ weights**2 / 2
    for _ in range(_MOST_STEPS):
        slopes, curvatures = loss.derivatives(margins)
        # Under the squared hinge, few samples enter or leave the margin at each step.
        changed = np.flatnonzero(curvatures != known)
        rows = features[changed]
        hessian += (rows.T * (curvatures - known)[changed]) @ rows
        known, gradient = curvatures, slopes @ features + ridges * weights
        if np.abs(gradient).max() < _SETTLED:
            break
        _, move, failed = dposv(hessian, -gradient)
        promised = -gradient @ move
        if failed or promised < _SETTLED**2 * value:
            break
        shift, length = features @ move, 1.0
        while True:
            tried = weights + length * move
            reached = loss.value(margins + length * shift) + ridges @ tried**2 / 2
            if reached <= value * (1 + 1e-14) - 1e-4 * length * promised or length < 1e-9:
                break
            length /= 2
        weights, margins, value = tried, margins + length * shift, reached
    return NewtonFit(weights, hessian, known)
