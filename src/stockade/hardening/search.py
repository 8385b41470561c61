"""Cross-validates candidates for both clean detection and hardness, on the training data alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.attacks.runner import cheapest_evasions
from stockade.attacks.survey.survey import survey, survey_steps
from stockade.defenses.exposure import reach_through
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import pipeline_of, transformed
from stockade.evaluation.metrics import USUAL_FPR, partial_auc, threshold_at
from stockade.evaluation.training import ceded_benign_scores, threshold_from_folds
from stockade.hardening.candidates.presence import rising_counts
from stockade.hardening.chance import Answers, Bootstrap, DetectionLoss, is_above_zero
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.goal import Goal
from stockade.hardening.outcome import Trial
from stockade.models.recipes import featuriser
from stockade.samples.dataset import Dataset, take_rows
from stockade.samples.splits import Lopsided, copy_groups, folds, folds_of_groups, is_common
from stockade.threat.limits import exceeds
from stockade.threat.space import Space

BASELINE = "baseline"
# Every candidate is attacked on the same draw of samples, and with a share of the usual effort.
_ATTACKED, _BENIGN = 500, 200
_EFFORT = 0.05
# A smaller gain in hardness is not worth a change of model.
_LEAST_GAIN = 1.05
# Of distinct samples in each class, for a learning curve to mean anything.
_FEWEST_FOR_CURVE = 25
# Of distinct samples in all, for folds to tell models apart where each lacks very common ones.
_FEWEST_IF_LOPSIDED = 200


@dataclass(frozen=True)
class Candidate:
    """`fit` returns a classifier trained on a stage's features."""

    defence: str
    settings: Mapping[str, float | str]
    front: FeatureSet
    fit: Callable[[FoldFeatures], Any]


@dataclass(frozen=True)
class Validated:
    """A candidate's classifier for each fold, and how their out-of-fold scores detect.

    Without a `threshold`, each classifier gives its own verdicts.
    """

    candidate: Candidate
    heads: list[Any]
    answers: Answers
    threshold: float | None
    detection: float
    auc10: float


@dataclass(frozen=True)
class Entry:
    """A candidate on the list. `is_harder` says that it beats the baseline beyond doubt."""

    candidate: Candidate
    answers: Answers
    trial: Trial
    is_harder: bool


@dataclass(frozen=True)
class _Baseline:
    """What candidates are compared with.

    `costs` are those found for the attacked samples. `growth` is how much more than `answers` show
    the real model should detect, for having learnt from more samples than a fold has.
    """

    answers: Answers
    costs: Floats
    growth: float
    trial: Trial


class CandidateSearch:
    """Cross-validates and attacks each candidate defence, after one of the `start_with` methods."""

    _baseline: _Baseline

    def __init__(
        self,
        seen: Dataset,
        reference: Any,
        labels: tuple[Any, Any],
        goal: Goal,
        advance: progress.Advance,
    ) -> None:
        self.seen, self.goal, self.malicious = seen, goal, labels[1]
        self.labels = np.array(labels)[seen.is_malicious.astype(int)]
        self.entries: list[Entry] = []
        self.notes: list[str] = []
        self._reference, self._advance = reference, advance
        self.fpr = USUAL_FPR if goal.fpr is None else goal.fpr
        # Whether `fpr` is what the user's model gives at its own threshold.
        self.is_own_rate = False
        self._folds = folds(seen.samples, seen.is_malicious, goal.seed)
        self._groups = copy_groups(seen.samples)
        # Where repeating is the nature of the data, a row need not be a large share of it too.
        self.comes_again = (
            is_common(self._groups, 0) if isinstance(seen, Lopsided) else is_common(self._groups)
        )
        self._bootstrap = Bootstrap(seen.is_malicious, self._groups, goal.seed)
        order = np.random.default_rng(goal.seed).permutation(len(seen))
        is_bad = seen.is_malicious[order]
        self._attacked = order[is_bad][:_ATTACKED]
        self._probed = np.append(self._attacked, order[~is_bad][:_BENIGN])
        self._probes = take_rows(seen.samples, self._probed)
        self._surveys: dict[tuple[int, ...], tuple[Any, tuple[PipelineAnalysis, Space]]] = {}

    def plain_front(self) -> FeatureSet:
        """Our own features. They never see a label, so the folds can share them."""
        transformer = featuriser(self.seen.samples, self.seen.text_columns)
        try:
            features = transformer.fit_transform(self.seen.samples)
        except ValueError as error:
            raise InputError(f"cannot make features from the data: {error}") from error
        whole = self._stage((transformer,), np.arange(len(self.seen)), features)
        return FeatureSet([replace(whole, rows=rows) for rows, _ in self._folds], lambda: whole)

    def front_of(self, templates: tuple[Any, ...]) -> FeatureSet:
        """The user's transformers, which may learn from labels, fitted again for each fold."""

        def staged(rows: Ints) -> FoldFeatures:
            steps = tuple(map(clone, templates))
            pipeline_of(steps, "passthrough").fit(
                take_rows(self.seen.samples, rows), self.labels[rows]
            )
            return self._stage(steps, rows, transformed(steps, self.seen.samples))

        stages = [staged(rows) for rows, _ in self._folds]
        return FeatureSet(stages, lambda: staged(np.arange(len(self.seen))))

    @property
    def trials(self) -> tuple[Trial, ...]:
        """The baseline's comes first."""
        return self._baseline.trial, *(entry.trial for entry in self.entries)

    @property
    def has_too_few(self) -> bool:
        """Whether the samples are copies of too few to compare models on."""
        return isinstance(self.seen, Lopsided) and (
            int(self._groups.max()) + 1 < _FEWEST_IF_LOPSIDED
            or self._fewest_distinct < _FEWEST_FOR_CURVE
        )

    @property
    def classes_overlap(self) -> bool:
        """Whether some sample is found under both labels."""
        is_malicious = self.seen.is_malicious
        return bool(np.isin(self._groups[is_malicious], self._groups[~is_malicious]).any())

    @property
    def _fewest_distinct(self) -> int:
        is_malicious = self.seen.is_malicious
        return min(len(np.unique(self._groups[side])) for side in (is_malicious, ~is_malicious))

    def start_with_ours(self, it: Validated) -> Entry:
        """Make a model of our own the baseline."""
        # Between models that are all trained here, any copy may count: it favours none of them.
        self.comes_again = np.bincount(self._groups)[self._groups] > 1
        bounds, costs = self._attack_folds(it, self.goal.effort * _EFFORT)
        trial = self._start(it.candidate.settings, it.answers, bounds, costs, self._growth(it))
        return Entry(it.candidate, it.answers, trial, is_harder=False)

    def start_with_model(self, detector: Detector, answers: Answers) -> None:
        """Make the user's fitted model the baseline, as it answers on samples new to it."""
        self._adopt_rate(answers, detector)
        surveyed = survey(detector, self._probes, self.goal.threat, self._reference)
        on_probes = Answers(answers.scores[self._probed], answers.flagged[self._probed])
        targets = np.arange(len(self._attacked))
        found = self._attack(detector, surveyed, on_probes, targets, self.goal.effort)
        shown = {"model": type(detector.anatomy.head).__name__}
        self._start(shown, answers, found.lower_bound, found.cost, growth=0.0)

    def start_with_copies(
        self, copies: Validated, answers: Answers, whole: Detector, others_given: int
    ) -> None:
        """Make out-of-fold copies the baseline, for a user's model that has seen the samples.

        `whole` is the copy that was trained on all the training samples, at the threshold to use.
        """
        self._adopt_rate(answers, whole)
        if (threshold := whole.given_threshold) is not None:
            detection = self.detection(copies.answers.scores > threshold)
            copies = replace(copies, threshold=threshold, detection=detection)
        bounds, costs = self._attack_folds(copies, self.goal.effort)
        growth = self._growth(copies, others_given)
        self._start(copies.candidate.settings, answers, bounds, costs, growth)

    def validate(
        self, candidate: Candidate, at_own_threshold: bool = False, rows: list[Ints] | None = None
    ) -> Validated:
        """Train in each fold, on its `rows` if they are given, and score what it holds out."""
        stages, is_malicious = candidate.front.folds, self.seen.is_malicious
        trained_on = rows or [stage.rows for stage in stages]
        tasks = [(candidate.fit, fold, it) for fold, it in enumerate(trained_on)]
        heads = list(parallel.each(_fitted, candidate.front.shared, tasks))
        scores, flagged = np.empty(len(self.seen)), np.empty(len(self.seen), dtype=bool)
        for head, stage, (_, held) in zip(heads, stages, self._folds, strict=True):
            scores[held], flagged[held] = self._judge(
                head, stage, held, None if at_own_threshold else 0.0
            )
        threshold = None if at_own_threshold else threshold_at(scores[~is_malicious], self.fpr)
        answers = Answers(scores, flagged if threshold is None else scores > threshold)
        auc10 = partial_auc(scores[is_malicious], scores[~is_malicious])
        self._advance(1)
        return Validated(
            candidate, heads, answers, threshold, self.detection(answers.flagged), auc10
        )

    def in_folds(self, it: Validated) -> list[tuple[Ints, Floats]]:
        """The rows that each fold's classifier was trained on, and its scores for them."""
        pairs = zip(it.heads, it.candidate.front.folds, strict=True)
        return [
            (stage.rows, self._judge(head, stage, stage.rows, None)[0]) for head, stage in pairs
        ]

    def enter(self, candidate: Candidate) -> Trial:
        """Validate a candidate, attack it in every fold, and put it on the list."""
        it, baseline = self.validate(candidate), self._baseline
        bounds, costs = self._attack_folds(it, self.goal.effort * _EFFORT)
        rate = None if self.is_own_rate else self.fpr
        loss = self._bootstrap.matched(baseline.answers, it.answers, rate)
        margin = self._margin(it, loss)
        figures = it.detection, loss.value + margin, float(bounds.mean()), float(costs.mean())
        trial = Trial(candidate.defence, candidate.settings, *figures, margin)
        self.entries.append(Entry(candidate, it.answers, trial, self._is_harder(bounds, loss)))
        return trial

    def qualifies(self, trial: Trial) -> bool:
        return not exceeds(trial.loss, self.goal.max_loss)

    def finished(self, entry: Entry) -> tuple[Pipeline, float]:
        """The model trained on all the training data, and its detection `on_new_traffic`."""
        stage, is_malicious = entry.candidate.front.whole, self.seen.is_malicious
        head = entry.candidate.fit(stage)
        fitted, out_of_fold = self._judge(head, stage, stage.rows, 0.0)[0], entry.answers.scores
        detector = Detector(pipeline_of(stage.steps, head), self.malicious, 0.0)
        ceded = ceded_benign_scores(self.seen, detector)
        threshold = threshold_from_folds(
            out_of_fold, fitted, is_malicious, self._groups, self.fpr, ceded
        )
        expected = self.on_new_traffic(
            *(Answers(it, it > threshold) for it in (fitted, out_of_fold))
        )
        model = pipeline_of(stage.steps, with_threshold(head, threshold, self.malicious))
        return model, self.detection(expected.flagged)

    def on_new_traffic(self, trained: Answers, out_of_fold: Answers) -> Answers:
        """The answers to expect: a trained model's for samples that will come again."""
        return Answers(
            np.where(self.comes_again, trained.scores, out_of_fold.scores),
            np.where(self.comes_again, trained.flagged, out_of_fold.flagged),
        )

    def detection(self, flagged: Bools) -> float:
        return float(flagged[self.seen.is_malicious].mean())

    def rising_counts(self, front: FeatureSet) -> Ints:
        return rising_counts(*self._surveyed(front.folds[0].steps), self.goal.budget)

    def sources(self, front: FeatureSet) -> Ints:
        """The column or word that each of our own features comes from."""
        wiring = self._surveyed(front.folds[0].steps)[0].wiring
        return np.arange(front.width) if wiring is None else wiring.source

    def _surveyed(self, steps: tuple[Any, ...]) -> tuple[PipelineAnalysis, Space]:
        return survey_steps(steps, self._probes, self.goal.threat, self._reference)

    def _stage(self, steps: tuple[Any, ...], rows: Ints, features: Any) -> FoldFeatures:
        reach = reach_through(steps, self._probes, features, self.goal.threat, self._reference)
        return FoldFeatures(steps, rows, self.seen.samples, features, self.labels, reach)

    def _adopt_rate(self, answers: Answers, detector: Detector) -> None:
        if self.goal.fpr is None:
            ceded = ceded_benign_scores(self.seen, detector) > detector.threshold
            self.fpr = float(np.append(answers.flagged[~self.seen.is_malicious], ceded).mean())
            self.is_own_rate = True

    def _start(
        self,
        settings: Mapping[str, float | str],
        answers: Answers,
        bounds: Floats,
        costs: Floats,
        growth: float,
    ) -> Trial:
        bounds, costs = (np.minimum(it, self.goal.budget) for it in (bounds, costs))
        figures = self.detection(answers.flagged), 0.0, float(bounds.mean()), float(costs.mean())
        self._baseline = _Baseline(answers, costs, growth, Trial(BASELINE, settings, *figures))
        return self._baseline.trial

    def _is_harder(self, bounds: Floats, loss: DetectionLoss) -> bool:
        """Whether a candidate's certified bounds clearly beat the costs found for the baseline."""
        costs = self._baseline.costs
        if not loss.is_clear_gain:
            # A lucky threshold flags a few more samples, and that is no defence.
            bounds = np.where(costs > 0, bounds, 0)
        is_worth_it = bounds.mean() > _LEAST_GAIN * costs.mean()
        return bool(is_worth_it) and is_above_zero(bounds - costs, self._groups[self._attacked])

    def _margin(self, it: Validated, loss: DetectionLoss) -> float:
        """How much more than it lost in the folds a chosen candidate can be expected to lose."""
        growth, limit = self._baseline.growth, self.goal.max_loss
        # The hardest candidate under the limit is likely to be there by luck. The cap lets small
        # data, whose errors exceed any limit, still gain.
        luck = min(loss.error, limit / 2)
        if not growth or exceeds(loss.value + luck, limit):
            return luck
        return luck + max(growth - self._growth(it), 0.0)

    def _growth(self, it: Validated, others_given: int = 0) -> float:
        """The detection to be gained by training on all samples, and not on a fold's alone.

        Misses fall as a power of the number of samples. Training on half of each fold shows which.
        """
        is_malicious, groups, count = self.seen.is_malicious, self._groups, len(self._folds)
        if self._fewest_distinct < _FEWEST_FOR_CURVE:
            return 0.0
        halves = [
            rows[folds_of_groups(groups[rows], is_malicious[rows], 2, self.goal.seed)[0][0]]
            for rows, _ in self._folds
        ]
        on_half = self.validate(it.candidate, it.threshold is None, halves)
        missed, missed_on_half = 1 - it.detection, 1 - on_half.detection
        if missed >= missed_on_half:
            return 0.0
        doublings = math.log2((1 + others_given / len(self.seen)) * count / (count - 1))
        return float(missed * (1 - (missed / missed_on_half) ** doublings))

    def _judge(
        self, head: Any, stage: FoldFeatures, rows: Ints, threshold: float | None
    ) -> tuple[Floats, Bools]:
        return Detector(head, self.malicious, threshold).judge(take_rows(stage.all_features, rows))

    def _attack_folds(self, it: Validated, effort: float) -> tuple[Floats, Floats]:
        """Each attacked sample's certified bound and found cost, in the fold that held it out."""
        bounds, costs = np.empty((2, len(self._attacked)))
        stages = it.candidate.front.folds
        for head, stage, (_, held) in zip(it.heads, stages, self._folds, strict=True):
            detector = Detector(pipeline_of(stage.steps, head), self.malicious, it.threshold)
            if (key := (id(type(head)), *map(id, stage.steps))) not in self._surveys:
                surveyed = survey(detector, self._probes, self.goal.threat, self._reference)
                self._surveys[key] = stage.steps, surveyed
            answers = Answers(*self._judge(head, stage, self._probed, it.threshold))
            targets = np.flatnonzero(np.isin(self._attacked, held))
            found = self._attack(detector, self._surveys[key][1], answers, targets, effort)
            bounds[targets], costs[targets] = found.lower_bound, found.cost
        return np.minimum(bounds, self.goal.budget), np.minimum(costs, self.goal.budget)

    def _attack(
        self,
        detector: Detector,
        surveyed: tuple[PipelineAnalysis, Space],
        answers: Answers,
        targets: Ints,
        effort: float,
    ) -> Evasions:
        limits = self.goal.budget, effort, self.goal.seed
        trace, space = surveyed
        problem = Problem(detector, trace, space, answers.scores, answers.flagged, targets, *limits)
        with progress.shown_by(None):
            return cheapest_evasions(problem)


def with_threshold(head: Any, threshold: float, malicious: Any) -> FixedThresholdClassifier:
    """A fitted classifier that flags the scores above `threshold`."""
    method = "decision_function" if hasattr(head, "decision_function") else "predict_proba"
    # This wrapper flags a score on its threshold, which we call benign.
    just_above = np.nextafter(threshold, np.inf)
    wrapper = FixedThresholdClassifier(
        clone(head), threshold=just_above, pos_label=malicious, response_method=method
    )
    wrapper.estimator_ = head
    return wrapper


def _fitted(
    stages: Sequence[FoldFeatures], task: tuple[Callable[[FoldFeatures], Any], int, Ints]
) -> Any:
    fit, fold, rows = task
    return fit(replace(stages[fold], rows=rows))
