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
from stockade.evaluation.metrics import USUAL_FPR, partial_auc
from stockade.evaluation.training import benign_weights, ceded_benign_scores, threshold_from_folds
from stockade.hardening.candidate import Candidate, CrossValidated, Fit, trainer
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.fold_attacks import Attack, Attacks, FoldAttacker, Resistance
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Trial
from stockade.hardening.statistics import (
    BEYOND_LUCK,
    Bootstrap,
    DetectionLoss,
    Predictions,
    gain_from_more_data,
    is_above_zero,
    is_clearly_harder,
    least_in_all,
    margin_for_luck,
)
from stockade.models.recipes import RECIPES
from stockade.samples.containers import are_texts
from stockade.samples.dataset import Dataset
from stockade.threat.limits import exceeds

BASELINE = "baseline"
# Candidates are many, so each is attacked with this share of the usual effort.
_EFFORT = 0.05
_C_VALUES = (0.01, 0.1, 1.0, 10.0, 100.0)
# A candidate that is this far over the limit on loss is not even a near miss.
HOPELESS_LOSS = 0.02
# Between two looks at a candidate. Folds that go together can go to different workers.
FOLDS_IN_A_ROUND = 2


@dataclass(eq=False)
class Entry:
    """A candidate in the race, and the evidence so far."""

    model: CrossValidated
    attacks: Attacks
    loss: DetectionLoss
    trial: Trial

    @property
    def candidate(self) -> Candidate:
        return self.model.candidate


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
        self.entries: list[Entry] = []
        self.notes: list[str] = []
        self._growths: dict[str, float] = {}
        self.fpr = USUAL_FPR if options.fpr is None else options.fpr
        # Whether `fpr` is what the user's model gives at its own threshold.
        self.is_own_rate = False
        self._bootstrap = Bootstrap(training.is_malicious, self.folds.units, options.seed)
        self.attacker = FoldAttacker(self.folds, options, self.malicious)

    @property
    def trials(self) -> list[Trial]:
        """The figures of the baseline, and then of each entry."""
        return [self.baseline, *(entry.trial for entry in self.entries)]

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

    def start_with_ours(self, model: CrossValidated) -> CrossValidated:
        """Make a model of our own the baseline, and return it."""
        # Between models that are all trained here, any copy may count: it favours none of them.
        self.folds.comes_again = np.bincount(self.folds.groups)[self.folds.groups] > 1
        attack, first = partial(self.resistance, model), self.in_first_fold(model)
        self._start(model.candidate.settings, model.predictions, first, attack, self._growth(model))
        return model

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
            settings = {"model": type(detector.parts.head).__name__}
            attack = partial(self.attacker.attack, detector, predictions, effort=effort)
            self._start(settings, predictions, detector, attack, 0.0)
            return
        if (threshold := detector.given_threshold) is not None:
            detection = self.detection_of(copies.predictions.at(threshold))
            on_half = self._on_half(copies.candidate, at_own_threshold=False)
            copies = replace(copies, threshold=threshold, detection=detection, on_half=on_half)
        attack = partial(self.attacker.attack_in, copies, effort=effort)
        first, growth = self.in_first_fold(copies), self._growth(copies, others_given)
        self._start(copies.candidate.settings, predictions, first, attack, growth)

    def cross_validate(
        self, candidate: Candidate, at_own_threshold: bool = False, rows: list[Ints] | None = None
    ) -> CrossValidated:
        """Train in each fold, on its `rows` if they are given, and score what it holds out."""
        classifiers = self._trained(candidate, range(len(self.folds)), rows)
        return self._scored(candidate, classifiers, at_own_threshold)

    def training_scores(self, model: CrossValidated) -> list[tuple[Ints, Floats]]:
        """The rows that each fold's classifier was trained on, and its scores for them."""
        return [
            (fold.rows, fold.judge(it, self.malicious, fold.rows, None).scores)
            for it, fold in zip(model.classifiers, model.candidate.feature_set.folds, strict=True)
        ]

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

    def try_candidate(self, candidate: Candidate) -> Trial:
        """Cross-validate a candidate, attack it in the opening folds, and add it to `entries`.

        One that is dear to train, or hopeless in those folds, is also trained only in those.
        """
        model = self.opened(candidate)
        if not (candidate.is_dear or self._is_hopeless(model, self.loss_of(model))):
            model = self.extended(model)
        return self.try_trained(model)

    def try_trained(self, model: CrossValidated, attack: Attack | None = None) -> Trial:
        """As `try_candidate`, for one that is cross-validated. It may have its own attack."""
        entry = Entry(
            model, Attacks(attack or partial(self.resistance, model)), *self._unattacked(model)
        )
        self.entries.append(entry)
        self._open(entry)
        return entry.trial

    def train_further(self, entry: Entry, count: int | None = None) -> None:
        """Train it in more folds, or all. That moves its threshold, so its attacks are void."""
        if not self.is_complete(entry.model):
            entry.model = self.extended(entry.model, count)
            entry.loss, entry.trial = self._unattacked(entry.model)
            entry.attacks = Attacks(partial(self.resistance, entry.model))
            self._open(entry)

    def attack_up_to(self, entry: Entry, count: int) -> None:
        """Attack it in those of the first `count` folds that it has yet to be attacked in."""
        self._attack_baseline(count := min(count, len(self.folds)))
        entry.trial = self._with(entry.trial, entry.attacks.up_to(count))

    def resistance(self, model: CrossValidated, folds: range) -> Resistance:
        """Attack a candidate in these folds."""
        found = self.attacker.attack_in(model, folds, self.options.effort * _EFFORT)
        self._advance(1)
        return found

    def baseline_hardness(self, folds: range) -> float:
        """The mean cost of the evasions found for the baseline in these folds."""
        return float(self._attacks.found.costs[self.folds.targets_in(folds)].mean())

    def is_harder(self, entry: Entry) -> bool:
        """Whether it beats the baseline's hardness beyond doubt."""
        bounds, costs, units = self._beside_baseline(entry)
        return is_clearly_harder(bounds, costs, entry.loss, units)

    def is_far_harder(self, entry: Entry) -> bool:
        """Whether it does so by so much that further folds would not change that."""
        bounds, costs, units = self._beside_baseline(entry)
        return is_clearly_harder(bounds, costs, entry.loss, units, BEYOND_LUCK)

    def is_softer(self, entry: Entry) -> bool:
        """Whether what is proven of it falls short of the baseline by more than chance."""
        bounds, costs, units = self._beside_baseline(entry)
        return is_above_zero(costs - bounds, units)

    def expected_loss(self, model: CrossValidated) -> tuple[DetectionLoss, float]:
        """The detection that it loses in cross-validation, and the margin to add to that."""
        loss = self.loss_of(model)
        margin = margin_for_luck(loss, self.options.max_loss)
        if self.is_complete(model):
            margin += self._margin_for_growth(model, loss.value + margin)
        return loss, margin

    def loss_of(self, model: CrossValidated) -> DetectionLoss:
        """The detection that it loses in the folds that it was trained in."""
        rate = None if self.is_own_rate else self.fpr
        weights = self.folds.weights_in(len(model.classifiers))
        return self._bootstrap.matched(self._predictions, model.predictions, rate, weights)

    def is_clearly_over(self, model: CrossValidated, loss: DetectionLoss) -> bool:
        """Whether the `loss` of its folds so far leaves the others no real chance to mend it."""
        share = len(model.classifiers) / len(self.folds)
        least = least_in_all(loss, share, self.options.max_loss)
        return bool(exceeds(least, self.options.max_loss))

    def merit(self, trial: Trial) -> float:
        return trial.merit(self.options.budget)

    def qualifies(self, trial: Trial) -> bool:
        """Whether its expected loss is within the limit."""
        return not exceeds(trial.loss, self.options.max_loss)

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
        attack: Attack,
        growth: float,
    ) -> None:
        self._predictions, self._baseline_growth = predictions, growth
        self.baseline_in_first_fold, self._attacks = detector, Attacks(attack)
        self.baseline = Trial(BASELINE, settings, self.detection_of(predictions), 0.0, 0.0, 0.0)
        self._attack_baseline(self.folds.opening)

    def _attack_baseline(self, count: int) -> None:
        """It is attacked as far as any candidate is, to be compared on the same samples."""
        self.baseline = self._with(self.baseline, self._attacks.up_to(count))

    def _trained(
        self, candidate: Candidate, folds: range, rows: list[Ints] | None = None
    ) -> list[Any]:
        trained_on = rows or [fold.rows for fold in candidate.feature_set.folds]
        tasks = [(candidate.fit, at, trained_on[at]) for at in folds]
        classifiers = list(parallel.each(_fit_in_fold, candidate.feature_set.shared, tasks))
        self._advance(1)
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

    def _is_hopeless(self, model: CrossValidated, loss: DetectionLoss) -> bool:
        is_far_over = loss.value > self.options.max_loss + HOPELESS_LOSS
        return is_far_over and self.is_clearly_over(model, loss)

    def _open(self, entry: Entry) -> None:
        """Attack it in the opening folds, unless it loses far too much."""
        if not self._is_hopeless(entry.model, entry.loss):
            self.attack_up_to(entry, self.folds.opening)

    def _unattacked(self, model: CrossValidated) -> tuple[DetectionLoss, Trial]:
        """Its loss, and its figures while nothing is proven and no evasion has been found."""
        (loss, margin), candidate = self.expected_loss(model), model.candidate
        padded = None if self.baseline.padded is None else 0.0
        figures = loss.value + margin, 0.0, model.detection * self.options.budget, margin, padded
        return loss, Trial(candidate.defence, candidate.settings, model.detection, *figures)

    def _with(self, trial: Trial, found: Resistance) -> Trial:
        mean = self.folds.mean_of_attacked
        return replace(
            trial,
            hardness=mean(found.bounds),
            found_hardness=mean(found.costs),
            padded=None if found.padded is None else mean(found.padded),
            attacked=len(found),
        )

    def _beside_baseline(self, entry: Entry) -> tuple[Floats, Floats, Ints]:
        """Its bounds and the baseline's costs, by weight, and the units of those samples."""
        bounds = entry.attacks.found.bounds
        rows = self.folds.attacked[: len(bounds)]
        weights, units = self.folds.weights[rows], self.folds.units[rows]
        return weights * bounds, weights * self._attacks.found.costs[: len(rows)], units

    def _margin_for_growth(self, model: CrossValidated, loss: float) -> float:
        """What the baseline should gain beyond the model from the samples that a fold lacks."""
        most, defence = self._baseline_growth, model.candidate.defence
        # A learning curve trains every fold again, so a candidate that is out gets none.
        if not most or exceeds(loss, self.options.max_loss):
            return 0.0
        if model.candidate.is_dear and not exceeds(loss + most, self.options.max_loss):
            return most
        # On texts that is always dear, so the first settings of a defence speak for the others.
        if defence not in self._growths or not are_texts(self.folds.data.samples):
            self._growths[defence] = self._growth(model)
        return max(most - self._growths[defence], 0.0)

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
