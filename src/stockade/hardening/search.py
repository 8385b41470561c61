"""Cross-validates and attacks each candidate defence, on the training data alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Floats, Ints
from stockade.attacks.cheapest import cheapest_evasions
from stockade.attacks.problem import Problem
from stockade.attacks.survey.survey import Surveys
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.detectors.views.linear import linear_head
from stockade.evaluation.metrics import USUAL_FPR, partial_auc, threshold_at
from stockade.evaluation.training import ceded_benign_scores, threshold_from_folds
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Trial
from stockade.hardening.statistics import (
    Bootstrap,
    Predictions,
    gain_from_more_data,
    is_clearly_harder,
    margin_for_luck,
)
from stockade.models.recipes import RECIPES
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset
from stockade.threat.limits import exceeds

BASELINE = "baseline"
# Candidates are many, so each is attacked with this share of the usual effort.
_EFFORT = 0.05
_C_VALUES = (0.01, 0.1, 1.0, 10.0, 100.0)

Fit = Callable[[FoldFeatures], Any]


@dataclass(frozen=True)
class Candidate:
    """One defence with one choice of settings. `fit` trains its classifier on a fold."""

    defence: str
    settings: Mapping[str, float | str]
    feature_set: FeatureSet
    fit: Fit


@dataclass(frozen=True)
class CrossValidated:
    """A candidate's classifier for each fold, and their out-of-fold predictions.

    Without a `threshold`, each classifier gives its own verdicts.
    """

    candidate: Candidate
    classifiers: list[Any]
    predictions: Predictions
    threshold: float | None
    detection: float


@dataclass(frozen=True)
class TriedCandidate:
    """A candidate and its figures. `is_harder` says that it beats the baseline beyond doubt."""

    candidate: Candidate
    predictions: Predictions
    trial: Trial
    is_harder: bool


class CandidateSearch:
    """Compares candidates with a baseline, which one of the `start_with` methods sets first.

    `classes` are the benign and the malicious label. Limits are inferred from `reference`.
    """

    def __init__(
        self,
        training: Dataset,
        reference: Any,
        classes: tuple[Any, Any],
        options: HardeningOptions,
        advance: progress.Advance,
    ) -> None:
        self.options, self.malicious, self._advance = options, classes[1], advance
        self.folds = TrainingFolds(training, reference, classes, options)
        self.entries: list[TriedCandidate] = []
        # The figures of the baseline, and then of each entry.
        self.trials: list[Trial] = []
        self.notes: list[str] = []
        self.fpr = USUAL_FPR if options.fpr is None else options.fpr
        # Whether `fpr` is what the user's model gives at its own threshold.
        self.is_own_rate = False
        self._bootstrap = Bootstrap(training.is_malicious, self.folds.groups, options.seed)
        self._surveys: Surveys = {}
        self._linear_problems: dict[Any, Problem] = {}

    def best_logistic(self, feature_set: FeatureSet) -> CrossValidated:
        """Logistic regression with the C that detects most. The partial AUC breaks ties."""
        template = RECIPES["lr"](feature_set.folds[0].all_features, self.options.seed)

        def trained(C: float) -> CrossValidated:
            fit = trainer(template, C=C)
            settings: dict[str, float | str] = {"model": "logistic regression", "C": C}
            return self.cross_validate(Candidate(BASELINE, settings, feature_set, fit))

        def merit(model: CrossValidated) -> tuple[float, float]:
            scores, is_malicious = model.predictions.scores, self.folds.is_malicious
            return model.detection, partial_auc(scores[is_malicious], scores[~is_malicious])

        return max(map(trained, _C_VALUES), key=merit)

    def start_with_ours(self, model: CrossValidated) -> TriedCandidate:
        """Make a model of our own the baseline."""
        # Between models that are all trained here, any copy may count: it favours none of them.
        self.folds.comes_again = np.bincount(self.folds.groups)[self.folds.groups] > 1
        bounds, costs = self._attack_folds(model, self.options.effort * _EFFORT)
        self._start(model.candidate.settings, model.predictions, bounds, costs, self._growth(model))
        return TriedCandidate(model.candidate, model.predictions, self.trials[0], is_harder=False)

    def start_with_users(
        self,
        detector: Detector,
        predictions: Predictions,
        copies: CrossValidated | None = None,
        others_given: int = 0,
    ) -> None:
        """Make the user's model the baseline, with the `predictions` to expect on new samples.

        If it has seen the samples, and `others_given` more, its out-of-fold `copies` are attacked.
        """
        folds, effort = self.folds, self.options.effort
        if self.options.fpr is None:
            ceded = ceded_benign_scores(folds.data, detector) > detector.threshold
            self.fpr = float(np.append(predictions.flagged[~folds.is_malicious], ceded).mean())
            self.is_own_rate = True
        if copies is None:
            drawn, targets = predictions.of(folds.drawn_rows), np.arange(len(folds.attacked))
            settings = {"model": type(detector.parts.head).__name__}
            self._start(settings, predictions, *self._attack(detector, drawn, targets, effort), 0.0)
            return
        if (threshold := detector.given_threshold) is not None:
            detection = self._detection(copies.predictions.at(threshold))
            copies = replace(copies, threshold=threshold, detection=detection)
        bounds, costs = self._attack_folds(copies, effort)
        growth = self._growth(copies, others_given)
        self._start(copies.candidate.settings, predictions, bounds, costs, growth)

    def cross_validate(
        self, candidate: Candidate, at_own_threshold: bool = False, rows: list[Ints] | None = None
    ) -> CrossValidated:
        """Train in each fold, on its `rows` if they are given, and score what it holds out."""
        folds, is_malicious = candidate.feature_set.folds, self.folds.is_malicious
        trained_on = rows or [fold.rows for fold in folds]
        tasks = [(candidate.fit, at, it) for at, it in enumerate(trained_on)]
        classifiers = list(parallel.each(_fit_in_fold, candidate.feature_set.shared, tasks))
        scores, flagged = np.empty(len(is_malicious)), np.empty(len(is_malicious), dtype=bool)
        for classifier, fold, (_, held) in zip(classifiers, folds, self.folds.splits, strict=True):
            judged = self._judge(classifier, fold, held, None if at_own_threshold else 0.0)
            scores[held], flagged[held] = judged.scores, judged.flagged
        threshold = None if at_own_threshold else threshold_at(scores[~is_malicious], self.fpr)
        predictions = Predictions(scores, flagged).at(threshold)
        self._advance(1)
        detection = self._detection(predictions)
        return CrossValidated(candidate, classifiers, predictions, threshold, detection)

    def training_scores(self, model: CrossValidated) -> list[tuple[Ints, Floats]]:
        """The rows that each fold's classifier was trained on, and its scores for them."""
        pairs = zip(model.classifiers, model.candidate.feature_set.folds, strict=True)
        return [(fold.rows, self._judge(it, fold, fold.rows, None).scores) for it, fold in pairs]

    def try_candidate(self, candidate: Candidate) -> Trial:
        """Cross-validate a candidate, attack it in every fold, and add it to `entries`."""
        model = self.cross_validate(candidate)
        bounds, costs = self._attack_folds(model, self.options.effort * _EFFORT)
        rate = None if self.is_own_rate else self.fpr
        loss = self._bootstrap.matched(self._baseline, model.predictions, rate)
        margin = margin_for_luck(loss, self.options.max_loss)
        # A learning curve trains every fold again, so a candidate that is out gets none.
        if self._baseline_growth and not exceeds(loss.value + margin, self.options.max_loss):
            margin += max(self._baseline_growth - self._growth(model), 0.0)
        figures = model.detection, loss.value + margin, float(bounds.mean()), float(costs.mean())
        trial = Trial(candidate.defence, candidate.settings, *figures, margin)
        groups = self.folds.groups[self.folds.attacked]
        is_harder = is_clearly_harder(bounds, self._baseline_costs, loss, groups)
        self.entries.append(TriedCandidate(candidate, model.predictions, trial, is_harder))
        self.trials.append(trial)
        return trial

    def qualifies(self, trial: Trial) -> bool:
        """Whether its expected loss is within the limit."""
        return not exceeds(trial.loss, self.options.max_loss)

    def finished(self, entry: TriedCandidate) -> tuple[Pipeline, float]:
        """The model trained on all the training data, and its detection `on_new_traffic`."""
        folds, whole = self.folds, entry.candidate.feature_set.whole
        classifier = entry.candidate.fit(whole)
        fitted = self._judge(classifier, whole, whole.rows, 0.0)
        detector = Detector(pipeline_of(whole.steps, classifier), self.malicious, 0.0)
        scores = entry.predictions.scores, fitted.scores
        ceded = ceded_benign_scores(folds.data, detector)
        threshold = threshold_from_folds(*scores, folds.is_malicious, folds.groups, self.fpr, ceded)
        model = pipeline_of(whole.steps, with_threshold(classifier, threshold, self.malicious))
        return model, self._detection(self.on_new_traffic(fitted, entry.predictions).at(threshold))

    def on_new_traffic(self, trained: Predictions, out_of_fold: Predictions) -> Predictions:
        """The predictions to expect: a trained model's for samples that will come again."""
        return Predictions(
            np.where(self.folds.comes_again, trained.scores, out_of_fold.scores),
            np.where(self.folds.comes_again, trained.flagged, out_of_fold.flagged),
        )

    def _detection(self, predictions: Predictions) -> float:
        return float(predictions.flagged[self.folds.is_malicious].mean())

    def _start(
        self,
        settings: Mapping[str, float | str],
        predictions: Predictions,
        bounds: Floats,
        costs: Floats,
        growth: float,
    ) -> None:
        figures = self._detection(predictions), 0.0, float(bounds.mean()), float(costs.mean())
        self.trials = [Trial(BASELINE, settings, *figures)]
        self._baseline, self._baseline_costs, self._baseline_growth = predictions, costs, growth

    def _growth(self, model: CrossValidated, others_given: int = 0) -> float:
        """The detection to be gained by training on all samples, and not on a fold's alone."""
        if not self.folds.can_show_learning_curve:
            return 0.0
        on_half = self.cross_validate(model.candidate, model.threshold is None, self.folds.halves())
        count = len(self.folds.splits)
        times = (1 + others_given / len(self.folds.data)) * count / (count - 1)
        return gain_from_more_data(on_half.detection, model.detection, times)

    def _judge(
        self, classifier: Any, fold: FoldFeatures, rows: Ints, threshold: float | None
    ) -> Predictions:
        detector = Detector(classifier, self.malicious, threshold)
        return Predictions(*detector.judge(take_rows(fold.all_features, rows)))

    def _attack_folds(self, model: CrossValidated, effort: float) -> tuple[Floats, Floats]:
        """Each attacked sample's certified bound and found cost, in the fold that held it out."""
        bounds, costs = np.empty((2, len(self.folds.attacked)))
        folds, threshold = model.candidate.feature_set.folds, model.threshold
        held_out = (held for _, held in self.folds.splits)
        for trained, fold, held in zip(model.classifiers, folds, held_out, strict=True):
            detector = Detector(pipeline_of(fold.steps, trained), self.malicious, threshold)
            drawn = self._judge(trained, fold, self.folds.drawn_rows, threshold)
            targets = np.flatnonzero(np.isin(self.folds.attacked, held))
            bounds[targets], costs[targets] = self._attack(detector, drawn, targets, effort)
        return bounds, costs

    def _attack(
        self, detector: Detector, drawn: Predictions, targets: Ints, effort: float
    ) -> tuple[Floats, Floats]:
        """The certified bounds and found costs of some drawn samples, up to the budget."""
        problem = replace(self._problem(detector, drawn), targets=targets, effort=effort)
        with progress.shown_by(None):
            found, budget = cheapest_evasions(problem), self.options.budget
        return np.minimum(found.lower_bound, budget), np.minimum(found.cost, budget)

    def _problem(self, detector: Detector, drawn: Predictions) -> Problem:
        """Evading the drawn samples. Linear models behind the same steps share one survey."""
        key = type(detector.parts.head), *map(id, detector.parts.steps)
        if known := self._linear_problems.get(key):
            return replace(known, detector=detector, scores=drawn.scores, flagged=drawn.flagged)
        problem = Problem.of(
            detector,
            self.folds.drawn_samples,
            self.options.threat,
            budget=self.options.budget,
            seed=self.options.seed,
            answers=(drawn.scores, drawn.flagged),
            reference=self.folds.reference,
            surveys=self._surveys,
        )
        if linear_head(detector):
            # It holds the steps, which keeps their identities from being used again.
            self._linear_problems[key] = problem
        return problem


def trainer(estimator: Any, **settings: Any) -> Fit:
    """A candidate's `fit`, which trains a clone of the estimator with these settings."""
    return partial(_fit_clone, clone(estimator).set_params(**settings))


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


def _fit_clone(estimator: Any, fold: FoldFeatures) -> Any:
    return clone(estimator).fit(fold.features, fold.labels)


def _fit_in_fold(folds: Sequence[FoldFeatures], task: tuple[Fit, int, Ints]) -> Any:
    fit, at, rows = task
    return fit(replace(folds[at], rows=rows))
