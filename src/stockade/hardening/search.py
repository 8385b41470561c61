"""Cross-validates and attacks each candidate defence, on the training data alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Floats, Ints
from stockade.detectors.detector import Detector, has_many_classes
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.evaluation.metrics import USUAL_FPR, partial_auc
from stockade.evaluation.training import benign_weights, ceded_benign_scores, threshold_from_folds
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.fold_attacks import FoldAttacker, Resistance
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Trial
from stockade.hardening.statistics import (
    Bootstrap,
    DetectionLoss,
    Predictions,
    gain_from_more_data,
    is_above_zero,
    is_clearly_harder,
    margin_for_luck,
)
from stockade.models.recipes import RECIPES
from stockade.samples.containers import are_texts, take_rows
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

    Without a `threshold`, each classifier gives its own verdicts. `on_half` gives the predictions
    after training on half of each fold, for a learning curve.
    """

    candidate: Candidate
    classifiers: list[Any]
    predictions: Predictions
    threshold: float | None
    detection: float
    on_half: Callable[[], Predictions]


@dataclass(frozen=True)
class TriedCandidate:
    """A candidate and its figures, and its model of raw samples `in_first_fold`.

    `is_harder` says that it beats the baseline's hardness beyond doubt, and `is_softer` that what
    is proven of it falls short of that by more than chance.
    """

    candidate: Candidate
    predictions: Predictions
    trial: Trial
    in_first_fold: Detector
    is_harder: bool = False
    is_softer: bool = False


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
        self._growths: dict[str, float] = {}
        self.fpr = USUAL_FPR if options.fpr is None else options.fpr
        # Whether `fpr` is what the user's model gives at its own threshold.
        self.is_own_rate = False
        self._bootstrap = Bootstrap(
            training.is_malicious, self.folds.units, options.seed, self.folds.weights
        )
        self.attacker = FoldAttacker(self.folds, options)

    def detector(self, model: Any, threshold: float | None = None) -> Detector:
        """For the user's model, which may have many classes, or for any that has our two."""
        malicious = self.folds.data.all_but if has_many_classes(model) else self.malicious
        return Detector(model, malicious, threshold)

    def best_logistic(self, feature_set: FeatureSet) -> CrossValidated:
        """Logistic regression with the C that detects most. The partial AUC breaks ties."""
        template = RECIPES["lr"](feature_set.folds[0].all_features, self.options.seed)

        def trained(C: float) -> CrossValidated:
            fit = trainer(template, C=C)
            settings: dict[str, float | str] = {"model": "logistic regression", "C": C}
            return self.cross_validate(Candidate(BASELINE, settings, feature_set, fit))

        def merit(model: CrossValidated) -> tuple[float, float]:
            rows = self.folds.is_scored
            scores, is_malicious = model.predictions.scores[rows], self.folds.is_malicious[rows]
            return model.detection, partial_auc(scores[is_malicious], scores[~is_malicious])

        return max(map(trained, _C_VALUES), key=merit)

    def start_with_ours(self, model: CrossValidated) -> TriedCandidate:
        """Make a model of our own the baseline."""
        # Between models that are all trained here, any copy may count: it favours none of them.
        self.folds.comes_again = np.bincount(self.folds.groups)[self.folds.groups] > 1
        found, first = self.resistance(model), self._in_first_fold(model)
        self._start(model.candidate.settings, model.predictions, first, found, self._growth(model))
        return TriedCandidate(model.candidate, model.predictions, self.trials[0], first)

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
            flagged = np.append(predictions.flagged[~folds.is_malicious], ceded)
            self.fpr = float(
                np.average(flagged, weights=benign_weights(folds.data, folds.is_scored))
            )
            self.is_own_rate = True
        if copies is None:
            drawn, targets = predictions.of(folds.drawn_rows), np.arange(len(folds.attacked))
            settings = {"model": type(detector.parts.head).__name__}
            found = self.attacker.attack(detector, folds.data.samples, drawn, targets, effort)
            self._start(settings, predictions, detector, found, 0.0)
            return
        if (threshold := detector.given_threshold) is not None:
            detection = self.detection_of(copies.predictions.at(threshold))
            on_half = self._on_half(copies.candidate, at_own_threshold=False)
            copies = replace(copies, threshold=threshold, detection=detection, on_half=on_half)
        found, first = self._attack_folds(copies, effort), self._in_first_fold(copies)
        growth = self._growth(copies, others_given)
        self._start(copies.candidate.settings, predictions, first, found, growth)

    def cross_validate(
        self, candidate: Candidate, at_own_threshold: bool = False, rows: list[Ints] | None = None
    ) -> CrossValidated:
        """Train in each fold, on its `rows` if they are given, and score what it holds out."""
        folds, is_malicious = candidate.feature_set.folds, self.folds.is_malicious
        trained_on = rows or [fold.rows for fold in folds]
        tasks = [(candidate.fit, at, it) for at, it in enumerate(trained_on)]
        classifiers = list(parallel.each(_fit_in_fold, candidate.feature_set.shared, tasks))
        scores, flagged = np.empty(len(is_malicious)), np.empty(len(is_malicious), dtype=bool)
        for classifier, fold, held in zip(classifiers, folds, self.folds.judged, strict=True):
            judged = self._judge(classifier, fold, held, None if at_own_threshold else 0.0)
            scores[held], flagged[held] = judged.scores, judged.flagged
        threshold = None if at_own_threshold else self.folds.threshold_for(scores, self.fpr)
        predictions = Predictions(scores, flagged).at(threshold)
        self._advance(1)
        figures = self.detection_of(predictions), self._on_half(candidate, at_own_threshold)
        return CrossValidated(candidate, classifiers, predictions, threshold, *figures)

    def training_scores(self, model: CrossValidated) -> list[tuple[Ints, Floats]]:
        """The rows that each fold's classifier was trained on, and its scores for them."""
        pairs = zip(model.classifiers, model.candidate.feature_set.folds, strict=True)
        return [(fold.rows, self._judge(it, fold, fold.rows, None).scores) for it, fold in pairs]

    def try_candidate(self, candidate: Candidate) -> Trial:
        """Cross-validate a candidate, attack it in every fold, and add it to `entries`."""
        return self.try_trained(self.cross_validate(candidate))

    def try_trained(self, model: CrossValidated, found: Resistance | None = None) -> Trial:
        """As `try_candidate`, for one that is cross-validated, or even attacked, already."""
        candidate, (loss, margin) = model.candidate, self.expected_loss(model)
        found, old = found or self.resistance(model), self._resistance
        trial = self._trial(candidate.defence, candidate.settings, model.detection, found)
        trial = replace(trial, loss=loss.value + margin, margin=margin)
        rows = self.folds.attacked
        units, weights = self.folds.units[rows], self.folds.weights[rows]
        bounds, costs = weights * found.bounds, weights * old.costs
        is_harder = is_clearly_harder(bounds, costs, loss, units)
        is_softer = is_above_zero(costs - bounds, units)
        self.entries.append(
            TriedCandidate(
                candidate,
                model.predictions,
                trial,
                self._in_first_fold(model),
                is_harder,
                is_softer,
            )
        )
        self.trials.append(trial)
        return trial

    def resistance(self, model: CrossValidated) -> Resistance:
        """Attack a candidate in every fold."""
        return self._attack_folds(model, self.options.effort * _EFFORT)

    def expected_loss(self, model: CrossValidated) -> tuple[DetectionLoss, float]:
        """The detection that it loses in cross-validation, and the margin to add to that."""
        rate = None if self.is_own_rate else self.fpr
        loss = self._bootstrap.matched(self._baseline, model.predictions, rate)
        margin = margin_for_luck(loss, self.options.max_loss)
        # A learning curve trains every fold again, so a candidate that is out gets none.
        if self._baseline_growth and not exceeds(loss.value + margin, self.options.max_loss):
            defence = model.candidate.defence
            # On texts that is dear, so the first settings of a defence speak for the others.
            if defence not in self._growths or not are_texts(self.folds.data.samples):
                self._growths[defence] = self._growth(model)
            margin += max(self._baseline_growth - self._growths[defence], 0.0)
        return loss, margin

    def merit(self, trial: Trial) -> float:
        return trial.merit(self.options.budget)

    def qualifies(self, trial: Trial) -> bool:
        """Whether its expected loss is within the limit."""
        return not exceeds(trial.loss, self.options.max_loss)

    def finished(self, entry: TriedCandidate) -> tuple[Pipeline, float]:
        """The model trained on all the training data, and its detection `on_new_traffic`."""
        folds, whole = self.folds, entry.candidate.feature_set.whole
        classifier = entry.candidate.fit(whole)
        fitted = self._judge(classifier, whole, whole.rows, 0.0)
        detector = Detector(whole.model_with(classifier), self.malicious, 0.0)
        scores = entry.predictions.scores, fitted.scores
        ceded = ceded_benign_scores(folds.data, detector)
        threshold = threshold_from_folds(
            *scores, folds.data, folds.is_scored, folds.groups, self.fpr, ceded
        )
        model = whole.model_with(with_threshold(classifier, threshold, self.malicious))
        return model, self.detection_of(
            self.on_new_traffic(fitted, entry.predictions).at(threshold)
        )

    def on_new_traffic(self, trained: Predictions, out_of_fold: Predictions) -> Predictions:
        """The predictions to expect: a trained model's for samples that will come again."""
        return Predictions(
            np.where(self.folds.comes_again, trained.scores, out_of_fold.scores),
            np.where(self.folds.comes_again, trained.flagged, out_of_fold.flagged),
        )

    def detection_of(self, predictions: Predictions) -> float:
        """The share of the malicious training samples that are flagged."""
        return self.folds.rate_of(predictions.flagged)

    def _start(
        self,
        settings: Mapping[str, float | str],
        predictions: Predictions,
        detector: Detector,
        found: Resistance,
        growth: float,
    ) -> None:
        self.trials = [self._trial(BASELINE, settings, self.detection_of(predictions), found)]
        self._baseline, self._resistance, self._baseline_growth = predictions, found, growth
        self.baseline_in_first_fold = detector

    def _trial(
        self, defence: str, settings: Mapping[str, float | str], detection: float, found: Resistance
    ) -> Trial:
        def mean(values: Any) -> float:
            return float(np.average(values, weights=self.folds.weights[self.folds.attacked]))

        padded = None if found.padded is None else mean(found.padded)
        hardness = mean(found.bounds), mean(found.costs)
        return Trial(defence, settings, detection, 0.0, *hardness, padded=padded)

    def _on_half(self, candidate: Candidate, at_own_threshold: bool) -> Callable[[], Predictions]:
        train = partial(self.cross_validate, candidate, at_own_threshold)
        return cache(lambda: train(self.folds.halves()).predictions)

    def _growth(self, model: CrossValidated, others_given: int = 0) -> float:
        """The detection to be gained by training on all samples, and not on a fold's alone."""
        if not self.folds.can_show_learning_curve:
            return 0.0
        in_a_fold = float(np.mean([len(rows) for rows, _ in self.folds.splits]))
        times = (len(self.folds.data) + others_given) / in_a_fold
        return gain_from_more_data(self.detection_of(model.on_half()), model.detection, times)

    def _judge(
        self, classifier: Any, fold: FoldFeatures, rows: Ints, threshold: float | None
    ) -> Predictions:
        detector = Detector(classifier, self.malicious, threshold)
        return Predictions(*detector.judge(take_rows(fold.all_features, rows)))

    def _attack_folds(self, model: CrossValidated, effort: float) -> Resistance:
        """Attack each drawn sample in the fold that held it out."""
        folds, threshold, parts = model.candidate.feature_set.folds, model.threshold, []
        for trained, fold, targets in zip(
            model.classifiers, folds, self.attacker.targets, strict=True
        ):
            detector = Detector(pipeline_of(fold.steps, trained), self.malicious, threshold)
            drawn = self._judge(trained, fold, self.folds.drawn_rows, threshold)
            parts.append(self.attacker.attack(detector, fold.all_samples, drawn, targets, effort))
        return Resistance.joined(parts, self.attacker.targets)

    def _in_first_fold(self, model: CrossValidated) -> Detector:
        whole = model.candidate.feature_set.folds[0].model_with(model.classifiers[0])
        return Detector(whole, self.malicious, model.threshold)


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
    return fold.train(clone(estimator))


def _fit_in_fold(folds: Sequence[FoldFeatures], task: tuple[Fit, int, Ints]) -> Any:
    fit, at, rows = task
    return fit(replace(folds[at], rows=rows))
