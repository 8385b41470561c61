"""Measures candidates for an RBF SVM, by updating the squared distances between samples."""

from copy import copy
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from stockade._util import parallel
from stockade._util.arrays import Floats, Ints
from stockade.defenses.selection.exhaustive import security_of
from stockade.defenses.selection.greedy_attacks import kernel_costs, move_limits
from stockade.defenses.selection.task import SelectionStep, SelectionTask, dense

# Past this, a matrix of all distances costs more than the solver's own cache.
MOST_ROWS = 3000
_ATTACKED = 40
# Each job computes its fold's distances anew, which costs as much as several candidates.
_CANDIDATES_IN_A_JOB = 128


def is_rbf(estimator: Any) -> bool:
    return type(estimator) is SVC and estimator.kernel == "rbf"


class KernelEvaluator:
    """Gives G and S by training every candidate exactly, and attacking it greedily."""

    def __init__(self, estimator: Any, task: SelectionTask) -> None:
        self._task, self._gamma = task, estimator.gamma
        self._model = clone(estimator).set_params(kernel="precomputed", gamma=1.0)
        self._X, self._rules = dense(task.X), move_limits(task.limits)
        self._sign = 1 if np.unique(task.y)[1] == task.malicious else -1
        self._shared = parallel.Shared(copy(self))

    def __call__(self, step: SelectionStep, with_security: bool) -> Floats:
        batches = list(gen_batches(len(step.candidates), _CANDIDATES_IN_A_JOB))
        folds = range(len(self._task.folds))
        jobs = [(fold, step.among(batch), with_security) for fold in folds for batch in batches]
        results = np.vstack(list(parallel.each(KernelEvaluator._measured, self._shared, jobs)))
        return np.asarray(results.reshape(len(folds), -1, 2).mean(axis=0).T)

    def _measured(self, job: tuple[int, SelectionStep, bool]) -> Floats:
        fold, step, with_security = job
        seen, held = self._task.folds[fold]
        X = self._X[np.append(seen, held)]
        shared = cdist(X[:, step.selected], X[: len(seen), step.selected], "sqeuclidean")
        distances, results = np.empty_like(shared), np.empty((len(step.candidates), 2))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for result, candidate in zip(results, step.candidates, strict=True):
                members = X[:, step.members(candidate)]
                cdist(members, members[: len(seen)], "sqeuclidean", out=distances)
                (np.add if step.is_forward else np.subtract)(shared, distances, out=distances)
                result[:] = self._trained_and_attacked(
                    step.subset(candidate), distances, seen, held, with_security
                )
        return results

    def _trained_and_attacked(
        self, columns: Ints, distances: Floats, seen: Ints, held: Ints, with_security: bool
    ) -> tuple[float, float]:
        task, model, gamma = self._task, self._model, self._gamma_for(seen, columns)
        distances *= -gamma
        own, kernels = np.split(np.exp(distances, out=distances), [len(seen)])
        model.fit(own, task.y[seen])
        terms = self._sign * kernels[:, model.support_] * model.dual_coef_[0]
        bias, is_malicious = self._sign * model.intercept_[0], task.is_malicious[held]
        margins = bias + terms.sum(axis=1)
        if task.scorer:
            score = task.scorer(model, kernels, task.y[held])
        else:
            score = np.mean((margins > 0) == is_malicious)

        threshold = task.thresholds(margins[None], ~is_malicious)[0]
        bad = np.flatnonzero(is_malicious)
        if not (with_security and len(bad) and margins.min() <= threshold):
            return score, 0.0
        bad = bad[:: -(-len(bad) // _ATTACKED)]
        samples = self._X[np.ix_(held[bad], columns)]
        vectors = self._X[np.ix_(seen[model.support_], columns)]
        rules = self._rules.take(columns)
        costs = kernel_costs(
            samples, terms[bad], bias - threshold, vectors, gamma, rules, task.budget
        )
        return score, security_of(costs, np.isinf(costs), 0.0, task.budget)

    def _gamma_for(self, rows: Ints, columns: Ints) -> float:
        if self._gamma == "scale":
            variance = self._X[np.ix_(rows, columns)].var()
            return float(1 / (len(columns) * variance)) if variance else 1.0
        return 1 / len(columns) if self._gamma == "auto" else float(self._gamma)
