"""Newton's method for a linear SVM or logistic regression on a few columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled_in_place

_MOST_STEPS = 100
_SETTLED = 1e-7
# An intercept with no penalty would leave the system singular once every sample is fitted.
_HARDLY_ANY = 1e-8


@dataclass(frozen=True)
class LinearLoss:
    """A linear model's training objective.

    It is the sum of `prices` times each sample's loss, plus half the squared weights.
    The intercept is the weight of a leading `constant` column, with a `ridge` of its own. For a
    model without one, the constant is 0.
    """

    is_logistic: bool
    signs: Floats
    prices: Floats
    constant: float
    ridge: float

    @classmethod
    def of(cls, estimator: Any, y: Any, is_malicious: Any) -> "LinearLoss":
        is_logistic = isinstance(estimator, LogisticRegression)
        prices = estimator.C * compute_sample_weight(estimator.class_weight, y)
        constant = float(getattr(estimator, "fit_intercept", True))
        if not constant:
            ridge = 1.0
        elif isinstance(estimator, LinearSVC) or (is_logistic and estimator.solver == "liblinear"):
            ridge = estimator.intercept_scaling**-2.0
        else:
            ridge = _HARDLY_ANY
        return cls(is_logistic, np.where(is_malicious, 1.0, -1.0), prices, constant, ridge)

    def at(self, margins: Floats) -> tuple[Floats, Floats, Floats]:
        """For each model's row of margins: the loss, and its two derivatives in every margin."""
        if self.is_logistic:
            wrong = expit(errors := -self.signs * margins)
            pulls = self.prices * wrong
            return np.logaddexp(0, errors) @ self.prices, -self.signs * pulls, pulls * (1 - wrong)
        values, slopes, curvatures = np.empty(len(margins)), *np.empty((2, *margins.shape))
        _squared_hinge(margins, self.signs, self.prices, values, slopes, curvatures)
        return values, slopes, curvatures

    def ridges(self, count: int) -> Floats:
        """The penalty on each of so many weights."""
        return np.append(self.ridge, np.ones(count - 1))


@compiled_in_place
def _squared_hinge(
    margins: Floats,
    signs: Floats,
    prices: Floats,
    values: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> None:
    for model in range(len(margins)):
        value = 0.0
        for i in range(len(signs)):
            miss = margins[model, i] - signs[i]
            curvature = 2 * prices[i] * (signs[i] * miss < 0)
            slopes[model, i], curvatures[model, i] = curvature * miss, curvature
            value += curvature * miss * miss
        values[model] = value / 2


def is_linear(estimator: Any) -> bool:
    """Whether Newton's method can at least rank candidates for it."""
    if type(estimator) is LogisticRegression:
        penalty = getattr(estimator, "penalty", "l2")
        return penalty in ("l2", "deprecated") and not estimator.l1_ratio and np.inf > estimator.C
    if type(estimator) is LinearSVC:
        return bool(estimator.penalty == "l2" and estimator.multi_class == "ovr")
    return type(estimator) is SVC and estimator.kernel == "linear"


def is_solved_exactly(estimator: Any) -> bool:
    """Whether `NewtonFit` has its very weights. For the plain hinge, the squared one stands in."""
    return (
        isinstance(estimator, LogisticRegression)
        or getattr(estimator, "loss", "") == "squared_hinge"
    )


class _Variants(NamedTuple):
    """The models that are still being fitted, with the objective and its derivatives for each."""

    places: Ints
    added: Floats
    removed: Ints
    weights: Floats
    values: Floats
    slopes: Floats
    curvatures: Floats

    def where(self, kept: Bools) -> "_Variants":
        return self if kept.all() else _Variants._make(it[kept] for it in self)


@dataclass(frozen=True)
class NewtonFit:
    """A model on `features`, with the loss's derivatives in each margin and its Hessian."""

    loss: LinearLoss
    features: Floats
    weights: Floats
    slopes: Floats
    curvatures: Floats
    hessian: Floats

    @classmethod
    def of(cls, loss: LinearLoss, features: Floats, start: Floats | None = None) -> "NewtonFit":
        """The best model. The first feature is the constant, and `start` need not be good."""
        fit = cls._at(loss, features, np.zeros(features.shape[1]) if start is None else start)
        gradient = fit.slopes @ features + loss.ridges(len(fit.weights)) * fit.weights
        if np.abs(gradient).max() < _SETTLED:
            return fit
        return cls._at(loss, features, fit.variants(fit.weights[None])[0])

    @classmethod
    def _at(cls, loss: LinearLoss, features: Floats, weights: Floats) -> "NewtonFit":
        _, (slopes,), (curvatures,) = loss.at((features @ weights)[None])
        rows = features[active := np.flatnonzero(curvatures)]
        hessian = (rows.T * curvatures[active]) @ rows + np.diag(loss.ridges(len(weights)))
        return cls(loss, features, weights, slopes, curvatures, hessian)

    def variants(
        self, starts: Floats, added: Floats | None = None, removed: Ints | None = None
    ) -> Floats:
        """The best weights of many models like this one, by Newton's method from these `starts`.

        Each has a row of `added` features, whose weights come last, or of `removed` places, whose
        weights stay 0. They advance together, so that matrix products do most of the work.
        """
        count = len(starts)
        added = np.empty((count, 0, len(self.features))) if added is None else added
        removed = np.empty((count, 0), np.int64) if removed is None else removed
        best, ridges = starts.copy(), self.loss.ridges(starts.shape[1])
        now = _Variants(np.arange(count), added, removed, starts, *self._measured(starts, added))
        for _ in range(_MOST_STEPS):
            own = (now.added @ now.slopes[..., None])[..., 0]
            gradients = np.hstack([now.slopes @ self.features, own]) + ridges * now.weights
            gradients[np.arange(len(own))[:, None], now.removed] = 0
            is_steep = np.abs(gradients).max(axis=1) >= _SETTLED
            if not is_steep.any():
                break
            now, gradients = now.where(is_steep), gradients[is_steep]
            moves = self._moves(now, gradients)
            promised, lengths = -(gradients * moves).sum(axis=1), np.ones(len(moves))
            while True:
                tried = now.weights + lengths[:, None] * moves
                after = _Variants(*now[:3], tried, *self._measured(tried, now.added))
                overshoots = after.values > now.values * (1 + 1e-14) - 1e-4 * lengths * promised
                if not (overshoots := overshoots & (lengths > 1e-9)).any():
                    break
                lengths[overshoots] /= 2
            best[now.places] = tried
            # Where the loss was quadratic all along a whole step, that step reached its minimum.
            is_short = (lengths < 1) | (after.curvatures != now.curvatures).any(axis=1)
            now = after.where(is_short & (promised > _SETTLED**2 * now.values))
            if not len(now.places):
                break
        return best

    def _measured(self, weights: Floats, added: Floats) -> tuple[Floats, Floats, Floats]:
        values, slopes, curvatures = self.loss.at(margins_of(weights, self.features, added))
        return values + weights**2 @ self.loss.ridges(weights.shape[1]) / 2, slopes, curvatures

    def _moves(self, now: _Variants, gradients: Floats) -> Floats:
        """Each variant's Newton step; none where its Hessian has lost all precision."""
        (count, size), shared = gradients.shape, len(self.weights)
        added, removed, curvatures = now.added, now.removed, now.curvatures
        weighted = added * curvatures[:, None]
        sides = weighted.reshape(-1, len(self.features)) @ self.features
        corners = weighted @ added.swapaxes(1, 2) + np.eye(size - shared)
        borders = np.dstack([sides.reshape(count, -1, shared), corners])
        moves, hessian = np.zeros((count, size)), np.zeros((size, size))
        for at, is_changed in enumerate(curvatures != self.curvatures):
            # Under the squared hinge, few samples enter or leave the margin.
            (changed,) = is_changed.nonzero()
            rows, rises = self.features[changed], curvatures[at][changed] - self.curvatures[changed]
            np.add(self.hessian, (rows.T * rises) @ rows, out=hessian[:shared, :shared])
            hessian[shared:] = borders[at]
            for place in removed[at]:
                hessian[place], hessian[:, place], hessian[place, place] = 0, 0, 1
            # LAPACK reads one triangle, so the border is written on one side only.
            _, move, failed = dposv(hessian.T, gradients[at], overwrite_a=True)
            moves[at] = 0 if failed else move
        return -moves


def margins_of(weights: Floats, features: Floats, added: Floats) -> Floats:
    """For each model, the margins of samples with the `features` of all and its own `added`."""
    margins = weights[:, : features.shape[1]] @ features.T
    _add_terms(margins, weights, added)
    return margins


@compiled_in_place
def _add_terms(margins: Floats, weights: Floats, added: Floats) -> None:
    for model in range(len(margins)):
        for j in range(added.shape[1]):
            weight, row, values = (
                weights[model, j - added.shape[1]],
                margins[model],
                added[model, j],
            )
            for i in range(len(row)):
                row[i] += weight * values[i]
