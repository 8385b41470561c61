"""Trains a candidate defence in the folds, sets its threshold, and scores what they hold out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Floats, Ints
from stockade.detectors.detector import Detector
from stockade.evaluation.metrics import partial_auc
from stockade.evaluation.training import ceded_benign_scores, threshold_from_folds
from stockade.hardening.candidate import BASELINE, Candidate, CrossValidated, Fit, trainer
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.statistics import Predictions, gain_from_more_data
from stockade.models.recipes import RECIPES

_C_VALUES = (0.01, 0.1, 1.0, 10.0, 100.0)


@dataclass
class CrossValidation:
    """Trains candidates in the `folds`, with thresholds for the false-positive rate `fpr`."""

    folds: TrainingFolds
    malicious: Any
    fpr: float
    seed: int
    advance: progress.Advance

    def run(
        self, candidate: Candidate, at_own_threshold: bool = False, rows: list[Ints] | None = None
    ) -> CrossValidated:
        """Train in each fold, on its `rows` if they are given, and score what it holds out."""
        classifiers = self._trained(candidate, range(len(self.folds)), rows)
        return self._scored(candidate, classifiers, at_own_threshold)

    def opened(self, candidate: Candidate) -> CrossValidated:
        """Cross-validate in the opening folds alone."""
        return self._scored(candidate, self._trained(candidate, range(self.folds.opening)))

    def extended(self, model: CrossValidated, count: int | None = None) -> CrossValidated:
        """Cross-validate in so many more folds, or in all that are left."""
        known, candidate = model.classifiers, model.candidate
        if not (folds := range(len(known), len(self.folds))[:count]):
            return model
        return self._scored(candidate, [*known, *self._trained(candidate, folds)])

    def is_complete(self, model: CrossValidated) -> bool:
        """Whether it has been trained in every fold."""
        return len(model.classifiers) == len(self.folds)

    def at_threshold(self, model: CrossValidated, threshold: float) -> CrossValidated:
        """The same classifiers, judged at this threshold and not at their own."""
        detection = self.detection_of(model.predictions.at(threshold))
        on_half = self._on_half(model.candidate, at_own_threshold=False)
        return replace(model, threshold=threshold, detection=detection, on_half=on_half)

    def best_logistic(self, feature_set: FeatureSet) -> CrossValidated:
        """Logistic regression with the C that detects most. The partial AUC breaks ties."""
        template = RECIPES["lr"](feature_set.folds[0].all_features, self.seed)

        def trained(C: float) -> CrossValidated:
            fit = trainer(template, C=C)
            settings: dict[str, float | str] = {"model": "logistic regression", "C": C}
            return self.run(Candidate(BASELINE, settings, feature_set, fit))

        def merit(model: CrossValidated) -> tuple[float, float]:
            rows = self.folds.is_scored
            scores, is_malicious = model.predictions.scores[rows], self.folds.is_malicious[rows]
            return model.detection, partial_auc(scores[is_malicious], scores[~is_malicious])

        return max(map(trained, _C_VALUES), key=merit)

    def finished(self, model: CrossValidated) -> tuple[Pipeline, float]:
        """The model trained on all the training data, and its detection `on_new_traffic`."""
        folds, whole = self.folds, model.candidate.feature_set.whole
        classifier = model.candidate.fit(whole)
        fitted = whole.judge(classifier, self.malicious, whole.rows, 0.0)
        detector = Detector(whole.model_with(classifier), self.malicious, 0.0)
        scores = model.predictions.scores, fitted.scores
        ceded = ceded_benign_scores(folds.data, detector)
        threshold = threshold_from_folds(
            *scores, folds.data, folds.is_scored, folds.groups, self.fpr, ceded
        )
        expected = self.on_new_traffic(fitted, model.predictions).at(threshold)
        wrapped = with_threshold(classifier, threshold, self.malicious)
        return whole.model_with(wrapped), self.detection_of(expected)

    def in_first_fold(self, model: CrossValidated) -> Detector:
        """Its model of raw samples, as the first fold trained it."""
        whole = model.candidate.feature_set.folds[0].model_with(model.classifiers[0])
        return Detector(whole, self.malicious, model.threshold)

    def training_scores(self, model: CrossValidated) -> list[tuple[Ints, Floats]]:
        """The rows that each fold's classifier was trained on, and its scores for them."""
        return [
            (fold.rows, fold.judge(it, self.malicious, fold.rows, None).scores)
            for it, fold in zip(model.classifiers, model.candidate.feature_set.folds, strict=True)
        ]

    def on_new_traffic(self, trained: Predictions, out_of_fold: Predictions) -> Predictions:
        """The predictions to expect: a trained model's for samples that will come again."""
        return Predictions(
            np.where(self.folds.comes_again, trained.scores, out_of_fold.scores),
            np.where(self.folds.comes_again, trained.flagged, out_of_fold.flagged),
        )

    def detection_of(self, predictions: Predictions) -> float:
        """The share of the malicious training samples that are flagged."""
        return self.folds.rate_of(predictions.flagged)

    def growth(self, model: CrossValidated, others_given: int = 0) -> float:
        """The detection to be gained by training on all samples, and not on a fold's alone."""
        if not self.folds.can_show_learning_curve:
            return 0.0
        in_a_fold = float(np.mean([len(rows) for rows, _ in self.folds.splits]))
        times = (len(self.folds.data) + others_given) / in_a_fold
        return gain_from_more_data(self.detection_of(model.on_half()), model.detection, times)

    def _trained(
        self, candidate: Candidate, folds: range, rows: list[Ints] | None = None
    ) -> list[Any]:
        trained_on = rows or [fold.rows for fold in candidate.feature_set.folds]
        tasks = [(candidate.fit, at, trained_on[at]) for at in folds]
        classifiers = []
        for classifier in parallel.each(_fit_in_fold, candidate.feature_set.shared, tasks):
            classifiers.append(classifier)
            self.advance(1)
        return classifiers

    def _scored(
        self, candidate: Candidate, classifiers: list[Any], at_own_threshold: bool = False
    ) -> CrossValidated:
        folds, count = self.folds, len(classifiers)
        scores, flagged = np.zeros(len(folds.data)), np.zeros(len(folds.data), bool)
        for at, classifier in enumerate(classifiers):
            fold, held = candidate.feature_set.folds[at], folds.judged[at]
            judged = fold.judge(classifier, self.malicious, held, None if at_own_threshold else 0.0)
            scores[held], flagged[held] = judged.scores, judged.flagged
        threshold = None if at_own_threshold else folds.threshold_for(scores, self.fpr, count)
        predictions = Predictions(scores, flagged).at(threshold)
        detection = folds.rate_of(predictions.flagged, count)
        on_half = self._on_half(candidate, at_own_threshold)
        return CrossValidated(candidate, classifiers, predictions, threshold, detection, on_half)

    def _on_half(self, candidate: Candidate, at_own_threshold: bool) -> Callable[[], Predictions]:
        train = partial(self.run, candidate, at_own_threshold)
        return cache(lambda: train(self.folds.halves()).predictions)


def with_threshold(classifier: Any, threshold: float, malicious: Any) -> FixedThresholdClassifier:
    """A fitted classifier that flags the scores above `threshold`."""
    method = "decision_function" if hasattr(classifier, "decision_function") else "predict_proba"
    # This wrapper flags a score on its threshold, which we call benign.
    just_above = np.nextafter(threshold, np.inf)
    wrapper = FixedThresholdClassifier(
        clone(classifier), threshold=just_above, pos_label=malicious, response_method=method
    )
    wrapper.estimator_ = classifier
    return wrapper


def _fit_in_fold(folds: Sequence[FoldFeatures], task: tuple[Fit, int, Ints]) -> Any:
    fit, at, rows = task
    return fit(replace(folds[at], rows=rows))
