"""Attacks each candidate defence and weighs it against the baseline, on the training data alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Floats, Ints
from stockade.detectors.detector import Detector, has_many_classes
from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.training import benign_weights, ceded_benign_scores
from stockade.hardening.candidate import BASELINE, Candidate, CrossValidated
from stockade.hardening.cross_validation import CrossValidation
from stockade.hardening.fold_attacks import Attack, Attacks, FoldAttacker, Resistance
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Trial
from stockade.hardening.statistics import (
    BEYOND_LUCK,
    Bootstrap,
    DetectionLoss,
    Predictions,
    is_above_zero,
    is_clearly_harder,
    least_in_all,
    margin_for_luck,
)
from stockade.samples.containers import are_texts
from stockade.samples.dataset import Dataset
from stockade.threat.limits import exceeds

# Candidates are many, so each is attacked with this share of the usual effort.
_EFFORT = 0.05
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
        fpr = USUAL_FPR if options.fpr is None else options.fpr
        self.validation = CrossValidation(self.folds, self.malicious, fpr, options.seed, advance)
        # Whether that rate is what the user's model gives at its own threshold.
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

    def start_with_ours(self, model: CrossValidated) -> CrossValidated:
        """Make a model of our own the baseline, and return it."""
        # Between models that are all trained here, any copy may count: it favours none of them.
        self.folds.comes_again = np.bincount(self.folds.groups)[self.folds.groups] > 1
        first, growth = self.validation.in_first_fold(model), self.validation.growth(model)
        attack = partial(self.resistance, model)
        self._start(model.candidate.settings, model.predictions, first, attack, growth)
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
            self.validation.fpr = float(
                np.average(flagged, weights=benign_weights(folds.data, folds.is_scored))
            )
            self.is_own_rate = True
        if copies is None:
            settings = {"model": type(detector.parts.head).__name__}
            attack = partial(self.attacker.attack, detector, predictions, effort=effort)
            self._start(settings, predictions, detector, attack, 0.0)
            return
        if (threshold := detector.given_threshold) is not None:
            copies = self.validation.at_threshold(copies, threshold)
        attack = partial(self.attacker.attack_in, copies, effort=effort)
        first = self.validation.in_first_fold(copies)
        growth = self.validation.growth(copies, others_given)
        self._start(copies.candidate.settings, predictions, first, attack, growth)

    def try_candidate(self, candidate: Candidate) -> Trial:
        """Cross-validate a candidate, attack it in the opening folds, and add it to `entries`.

        One that is dear to train, or hopeless in those folds, is also trained only in those.
        """
        model = self.validation.opened(candidate)
        if not (candidate.is_dear or self._is_hopeless(model, self.loss_of(model))):
            model = self.validation.extended(model)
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
        if not self.validation.is_complete(entry.model):
            entry.model = self.validation.extended(entry.model, count)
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
        if self.validation.is_complete(model):
            margin += self._margin_for_growth(model, loss.value + margin)
        return loss, margin

    def loss_of(self, model: CrossValidated) -> DetectionLoss:
        """The detection that it loses in the folds that it was trained in."""
        rate = None if self.is_own_rate else self.validation.fpr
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
        detection = self.validation.detection_of(predictions)
        self.baseline = Trial(BASELINE, settings, detection, 0.0, 0.0, 0.0)
        self._attack_baseline(self.folds.opening)

    def _attack_baseline(self, count: int) -> None:
        """It is attacked as far as any candidate is, to be compared on the same samples."""
        self.baseline = self._with(self.baseline, self._attacks.up_to(count))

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
            self._growths[defence] = self.validation.growth(model)
        return max(most - self._growths[defence], 0.0)
