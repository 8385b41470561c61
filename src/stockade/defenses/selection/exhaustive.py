"""Measures a candidate by training the estimator and attacking it. Slow, but it serves any."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Floats, Ints
from stockade.attacks.cheapest import cheapest_evasions
from stockade.attacks.problem import Problem
from stockade.defenses.selection.task import SelectionStep, SelectionTask
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.evaluation.metrics import threshold_at
from stockade.models.column_subsets import explaining_subsets, for_columns
from stockade.samples.containers import column_names, take_columns, take_rows


class ExhaustiveEvaluator:
    """Gives G and S by cross-validation, with the attack that `evade` would use."""

    def __init__(self, estimator: Any, task: SelectionTask) -> None:
        self.estimator, self.task = estimator, task
        self._shared = parallel.Shared(copy(self))

    def __call__(self, step: SelectionStep, with_security: bool) -> Floats:
        subsets = [(step.subset(candidate), with_security) for candidate in step.candidates]
        return np.array(list(parallel.each(ExhaustiveEvaluator._measure, self._shared, subsets))).T

    def _measure(self, subset: tuple[Ints, bool]) -> tuple[float, float]:
        columns, with_security = subset
        task, scores, securities = self.task, [], []
        X, y = take_columns(task.X, columns), task.y
        reduced = for_columns(self.estimator, task.X, columns)
        for seen, held in task.folds:
            with explaining_subsets(self.estimator, task.X, y):
                model = clone(reduced).fit(take_rows(X, seen), y[seen])
            samples = take_rows(X, held)
            scores.append(
                task.scorer(model, samples, y[held])
                if task.scorer
                else np.mean(model.predict(samples) == y[held])
            )
            if with_security and task.is_malicious[held].any():
                securities.append(self._security(model, columns, X, held))
        return float(np.mean(scores)), float(np.mean(securities or 0))

    def _security(self, model: Any, columns: Ints, X: Any, held: Ints) -> float:
        task = self.task
        if task.threat.has_rules:
            # A column that is left out still binds the others, so the whole table is attacked.
            X, threat, model = task.X, task.threat, _reading(columns, task.X, model)
        else:
            threat = task.threat_on(columns, column_names(X) or range(len(columns)))
        samples, is_malicious = take_rows(X, held), task.is_malicious[held]
        detector = Detector(model, task.malicious)
        scores, flagged = detector.judge(samples)
        gives_scores = hasattr(model, "decision_function") or detector.gives_probabilities
        if task.fpr is not None and gives_scores and not is_malicious.all():
            threshold = threshold_at(scores[~is_malicious], task.fpr)
            detector, flagged = Detector(model, task.malicious, threshold), scores > threshold
        if flagged.all():
            return 0.0
        problem = Problem.of(
            detector,
            samples,
            threat,
            budget=task.budget,
            seed=task.seed,
            targets=np.flatnonzero(is_malicious),
            answers=(scores, flagged),
            reference=X,
        )
        with progress.shown_by(None):
            found = cheapest_evasions(replace(problem, needs_bounds=False))
        return security_of(found.cost, found.status == "unknown", found.lower_bound, found.budget)


def _reading(columns: Ints, X: Any, model: Any) -> Pipeline:
    """A model of samples like `X`, from one that was fitted on some of their columns."""
    kept = [("kept", "passthrough", columns.tolist())]
    picker = ColumnTransformer(kept, sparse_threshold=1, verbose_feature_names_out=False)
    if column_names(X):
        picker.set_output(transform="pandas")
    return pipeline_of([picker.fit(X)], model)


def security_of(costs: Floats, is_unknown: Any, bounds: Any, budget: float) -> float:
    """Hardness, in which an unknown sample counts as the mean of the others, or as its bound.

    A failed attack thus earns nothing. Counting it as 0 would favour models that are easy to evade.
    """
    costs = np.minimum(costs, budget)
    if not is_unknown.any():
        return float(costs.sum() / len(costs))
    usual = 0.0 if is_unknown.all() else costs[~is_unknown].mean()
    return float(np.where(is_unknown, np.maximum(bounds, usual), costs).mean())
