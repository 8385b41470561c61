"""Cross-validates candidates for both clean detection and hardness, on the training data alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade import parallel, progress
from stockade.arrays import Floats, Ints
from stockade.attacks.methods import cheapest_evasions
from stockade.attacks.problem import Problem
from stockade.attacks.survey import survey, survey_steps
from stockade.data.dataset import Dataset, take_rows
from stockade.data.splits import folds
from stockade.defenses.exposure import reach_through
from stockade.defenses.goal import Goal
from stockade.defenses.outcome import Trial
from stockade.defenses.presence import rising_counts
from stockade.defenses.stages import Front, Stage
from stockade.detectors.anatomy import pipeline_of, transformed
from stockade.detectors.detector import Detector
from stockade.detectors.tracing import Trace
from stockade.errors import InputError
from stockade.evaluation.curves import cautious_costs
from stockade.evaluation.metrics import USUAL_FPR, partial_auc, threshold_at
from stockade.models.recipes import featuriser
from stockade.threat.limits import exceeds
from stockade.threat.space import Space

# Every candidate is attacked on the same draw of samples, and with a share of the usual effort.
_ATTACKED, _BENIGN = 500, 200
_EFFORT = 0.05


@dataclass(frozen=True)
class Candidate:
    """`fit` returns a classifier trained on a stage's features."""

    defence: str
    settings: Mapping[str, float | str]
    front: Front
    fit: Callable[[Stage], Any]


@dataclass(frozen=True)
class Validated:
    """A candidate's classifier for each fold, and how their out-of-fold scores detect."""

    candidate: Candidate
    heads: list[Any]
    threshold: float
    detection: float
    auc10: float


@dataclass(frozen=True)
class Entry:
    candidate: Candidate
    threshold: float
    trial: Trial


class Bench:
    """The first entry is the baseline."""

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
        self._folds = folds(seen.samples, seen.is_malicious, goal.seed)
        order = np.random.default_rng(goal.seed).permutation(len(seen))
        is_bad = seen.is_malicious[order]
        self._probed = np.append(order[is_bad][:_ATTACKED], order[~is_bad][:_BENIGN])
        self._probes = take_rows(seen.samples, self._probed)
        self._surveys: dict[tuple[int, ...], tuple[Any, Trace, Space]] = {}

    def plain_front(self) -> Front:
        """Our own features. They never see a label, so the folds can share them."""
        transformer = featuriser(self.seen.samples, self.seen.text_columns)
        try:
            features = transformer.fit_transform(self.seen.samples)
        except ValueError as error:
            raise InputError(f"cannot make features from the data: {error}") from error
        whole = self._stage((transformer,), np.arange(len(self.seen)), features)
        return Front([replace(whole, rows=rows) for rows, _ in self._folds], lambda: whole)

    def front_of(self, fitted_steps: tuple[Any, ...]) -> Front:
        """The user's transformers, which may learn from labels, fitted again for each fold."""

        def staged(steps: tuple[Any, ...], rows: Ints) -> Stage:
            return self._stage(steps, rows, transformed(steps, self.seen.samples))

        def refitted(rows: Ints) -> tuple[Any, ...]:
            steps = tuple(map(clone, fitted_steps))
            pipeline_of(steps, "passthrough").fit(
                take_rows(self.seen.samples, rows), self.labels[rows]
            )
            return steps

        stages = [staged(refitted(rows), rows) for rows, _ in self._folds]
        return Front(stages, lambda: staged(fitted_steps, np.arange(len(self.seen))))

    def validate(self, candidate: Candidate) -> Validated:
        stages, scores = candidate.front.folds, np.empty(len(self.seen))
        tasks = [(candidate.fit, fold) for fold in range(len(stages))]
        heads = list(parallel.each(_fitted, candidate.front.shared, tasks))
        for head, stage, (_, held) in zip(heads, stages, self._folds, strict=True):
            scores[held] = self._scores(head, stage, held)
        bad, good = scores[self.seen.is_malicious], scores[~self.seen.is_malicious]
        threshold = threshold_at(good, USUAL_FPR)
        self._advance(1)
        return Validated(
            candidate, heads, threshold, float((bad > threshold).mean()), partial_auc(bad, good)
        )

    def enter(self, candidate: Candidate | Validated) -> Trial:
        """Attack a candidate in every fold, and put it on the list."""
        it = self.validate(candidate) if isinstance(candidate, Candidate) else candidate
        parts = zip(it.heads, it.candidate.front.folds, self._folds, strict=True)
        costs = [self._costs(head, stage, held, it.threshold) for head, stage, (_, held) in parts]
        hardness = float(np.minimum(np.concatenate(costs), self.goal.budget).mean())
        loss = self.entries[0].trial.detection - it.detection if self.entries else 0.0
        trial = Trial(it.candidate.defence, it.candidate.settings, it.detection, loss, hardness)
        self.entries.append(Entry(it.candidate, it.threshold, trial))
        return trial

    def qualifies(self, trial: Trial) -> bool:
        return not exceeds(trial.loss, self.goal.max_loss)

    def finished(self, entry: Entry) -> Pipeline:
        """Trained on all the training data, with the threshold that the folds gave."""
        stage = entry.candidate.front.whole
        head = entry.candidate.fit(stage)
        method = "decision_function" if hasattr(head, "decision_function") else "predict_proba"
        # This wrapper flags a score on its threshold, which we call benign.
        just_above = np.nextafter(entry.threshold, np.inf)
        wrapper = FixedThresholdClassifier(
            clone(head), threshold=just_above, pos_label=self.malicious, response_method=method
        )
        wrapper.estimator_ = head
        return pipeline_of(stage.steps, wrapper)

    def rising_counts(self, front: Front) -> Ints:
        return rising_counts(*self._surveyed(front.folds[0].steps), self.goal.budget)

    def sources(self, front: Front) -> Ints:
        """The column or word that each of our own features comes from."""
        wiring = self._surveyed(front.folds[0].steps)[0].wiring
        return np.arange(front.width) if wiring is None else wiring.source

    def _surveyed(self, steps: tuple[Any, ...]) -> tuple[Trace, Space]:
        return survey_steps(steps, self._probes, self.goal.threat, self._reference)

    def _stage(self, steps: tuple[Any, ...], rows: Ints, features: Any) -> Stage:
        reach = reach_through(steps, self._probes, features, self.goal.threat, self._reference)
        return Stage(steps, rows, self.seen.samples, features, self.labels, reach)

    def _scores(self, head: Any, stage: Stage, rows: Ints) -> Floats:
        return Detector(head, self.malicious, 0.0).judge(take_rows(stage.all_features, rows))[0]

    def _costs(self, head: Any, stage: Stage, held: Ints, threshold: float) -> Floats:
        goal, rows = self.goal, self._probed
        detector = Detector(pipeline_of(stage.steps, head), self.malicious, threshold)
        if (key := (id(type(head)), *map(id, stage.steps))) not in self._surveys:
            surveyed = survey(detector, self._probes, goal.threat, self._reference)
            self._surveys[key] = stage.steps, *surveyed
        scores, (_, trace, space) = self._scores(head, stage, rows), self._surveys[key]
        targets = np.flatnonzero(np.isin(rows, held) & self.seen.is_malicious[rows])
        limits = goal.budget, goal.effort * _EFFORT, goal.seed
        problem = Problem(detector, trace, space, scores, scores > threshold, targets, *limits)
        with progress.shown_by(None):
            return cautious_costs(cheapest_evasions(problem))


def _fitted(stages: Sequence[Stage], task: tuple[Callable[[Stage], Any], int]) -> Any:
    fit, fold = task
    return fit(stages[fold])
