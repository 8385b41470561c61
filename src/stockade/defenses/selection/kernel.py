"""Measures candidates for an RBF SVM, each trained from the model on the selected columns."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from sklearn.utils.class_weight import compute_sample_weight

from stockade._util import parallel
from stockade._util.arrays import Floats, Ints
from stockade.defenses.selection import smo
from stockade.defenses.selection.exhaustive import security_of
from stockade.defenses.selection.greedy_attacks import move_limits
from stockade.defenses.selection.kernel_attack import KernelAttack
from stockade.defenses.selection.task import SelectionStep, SelectionTask, dense

# Past this, a matrix of all distances costs more than the solver's own cache.
MOST_ROWS = 3000
_ATTACKED = 40
# Each job computes its fold's distances anew, which costs as much as several candidates.
_CANDIDATES_IN_A_JOB = 128
_MOST_STEPS = 10_000_000


def is_rbf(estimator: Any) -> bool:
    return type(estimator) is SVC and estimator.kernel == "rbf"


class KernelEvaluator:
    """Gives G and S by training every candidate to `tol`, and attacking it greedily."""

    def __init__(self, estimator: Any, task: SelectionTask) -> None:
        X, attack = dense(task.X), KernelAttack(move_limits(task.limits), task.budget)
        folds = [_KernelFold(estimator, task, attack, X, *rows) for rows in task.folds]
        self._folds = parallel.Shared(folds)

    def __call__(self, step: SelectionStep, with_security: bool) -> Floats:
        batches = list(gen_batches(len(step.candidates), _CANDIDATES_IN_A_JOB))
        folds = range(len(self._folds.data))
        jobs = [(fold, step.among(batch), with_security) for fold in folds for batch in batches]
        results = np.vstack(list(parallel.each(_measured, self._folds, jobs)))
        return np.asarray(results.reshape(len(folds), -1, 2).mean(axis=0).T)


def _measured(folds: "list[_KernelFold]", job: tuple[int, SelectionStep, bool]) -> Floats:
    return folds[job[0]].measured(*job[1:])


class _KernelFold:
    """One fold's distinct samples: those to train on, and then the held-out ones.

    Copies train as one sample with their weights summed, and are scored and attacked once.
    """

    def __init__(
        self,
        estimator: Any,
        task: SelectionTask,
        attack: KernelAttack,
        X: Floats,
        seen: Ints,
        held: Ints,
    ) -> None:
        self._estimator, self._task, self._attack = estimator, task, attack
        self._X, self._seen, self._held = X, seen, held
        self._means, self._variances = X[seen].mean(axis=0), X[seen].var(axis=0)
        signs = np.where(task.is_malicious[seen], 1.0, -1.0)
        trained, copy_of = _distinct(np.column_stack([X[seen], signs]))
        scored, place = _distinct(X[held])
        self._rows, self._place = np.append(seen[trained], held[scored]), len(trained) + place

        weights = estimator.C * compute_sample_weight(estimator.class_weight, task.y[seen])
        ends = signs[trained] * np.bincount(copy_of, weights)
        steps = _MOST_STEPS if estimator.max_iter < 0 else int(estimator.max_iter)
        low, high = np.minimum(ends, 0), np.maximum(ends, 0)
        self._dual = smo.Dual(signs[trained], low, high, float(estimator.tol), steps)

        self._is_malicious = task.is_malicious[held]
        bad = self._place[self._is_malicious]
        bad = bad[:: max(-(-len(bad) // _ATTACKED), 1)]
        self._attacked, self._attacked_as = np.unique(bad, return_inverse=True)

    def measured(self, step: SelectionStep, with_security: bool) -> Floats:
        """G and S, in a row for each candidate."""
        X, count = self._X[self._rows], len(self._dual.signs)
        distances = cdist(X[:count, step.selected], X[:, step.selected], "sqeuclidean")
        shared_gamma, way = self._gamma(step.selected), 1.0 if step.is_forward else -1.0
        known, rows = np.exp(-shared_gamma * distances), np.empty_like(distances)

        def trained(changed: Ints, gamma: float, coefficients: Floats) -> tuple[float, Floats]:
            own = X.take(changed, axis=1), way, gamma, rows, np.zeros(count, bool)
            kernel, sums = smo.Kernel(distances, known, shared_gamma, *own), np.zeros(len(X))
            return smo.train(self._dual, kernel, coefficients, sums), sums

        start, results = np.zeros(count), np.zeros((len(step.candidates), 2))
        if len(step.selected):
            trained(step.selected[:0], shared_gamma, start)
        for result, candidate in zip(results, step.candidates.tolist(), strict=True):
            gamma, coefficients = self._gamma(columns := step.subset(candidate)), start.copy()
            bias, sums = trained(step.members(candidate), gamma, coefficients)
            margins = bias + sums[self._place]
            result[0] = self._generalisation(columns, margins)
            threshold = self._task.thresholds(margins[None], ~self._is_malicious)[0]
            if with_security and len(self._attacked) and margins.min() <= threshold:
                (support,) = coefficients.nonzero()
                terms = rows[support[:, None], self._attacked].T * coefficients[support]
                samples, vectors = X[self._attacked], X[support]
                costs = self._attack.costs(
                    columns, samples, vectors, terms, bias - threshold, gamma
                )
                costs = costs[self._attacked_as]
                result[1] = security_of(costs, np.isinf(costs), 0.0, self._task.budget)
        return results

    def _generalisation(self, columns: Ints, margins: Floats) -> float:
        task = self._task
        if task.scorer is None:
            return np.count_nonzero((margins > 0) == self._is_malicious) / len(margins)
        if hasattr(self._estimator, "predict_proba"):
            # The scorer may ask for probabilities, which only the estimator's own training gives.
            X = self._X[:, columns]
            model = clone(self._estimator).fit(X[self._seen], task.y[self._seen])
            return float(task.scorer(model, X[self._held], task.y[self._held]))
        decisions = task.sign * margins[:, None]
        return float(task.scorer(_Decided(task.classes), decisions, task.y[self._held]))

    def _gamma(self, columns: Ints) -> float:
        gamma, count = self._estimator.gamma, max(len(columns), 1)
        if gamma != "scale":
            return 1 / count if gamma == "auto" else float(gamma)
        means = self._means[columns]
        spread = (self._variances[columns] + (means - means.sum() / count) ** 2).sum()
        return float(1 / spread) if spread else 1.0


class _Decided(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier for a scorer, whose samples are their own decision values."""

    def __init__(self, classes_: Any) -> None:
        self.classes_ = classes_

    def decision_function(self, X: Floats) -> Floats:
        return X[:, 0]

    def predict(self, X: Floats) -> Any:
        return self.classes_[(X[:, 0] > 0).astype(int)]


def _distinct(X: Floats) -> tuple[Ints, Ints]:
    """One position for each distinct row, and which of those each row is."""
    _, first, copy_of = np.unique(X, axis=0, return_index=True, return_inverse=True)
    return first, copy_of.ravel()
