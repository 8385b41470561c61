"""Attacks on the drawn training samples, for the models that the search compares."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.cheapest import cheapest_evasions
from stockade.attacks.problem import Problem
from stockade.attacks.survey.survey import Surveys
from stockade.attacks.tricks.attack import try_tricks
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.detectors.views.linear import linear_head
from stockade.detectors.views.padding import survives_padding
from stockade.hardening.candidate import CrossValidated
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.options import HardeningOptions
from stockade.hardening.statistics import Predictions
from stockade.samples.containers import take_rows

Found = TypeVar("Found")
_InFolds = tuple["FoldAttacker", Sequence[FoldFeatures]]


@dataclass(frozen=True)
class Resistance:
    """What attacks showed of each sample, in the order of `TrainingFolds.attacked`.

    `bounds` are certified and `costs` were found, both up to the budget. `padded` is whether it
    provably stays flagged under any padding, and None where there is no text.
    """

    bounds: Floats
    costs: Floats
    padded: Bools | None

    def __len__(self) -> int:
        return len(self.bounds)

    @classmethod
    def joined(cls, parts: Sequence["Resistance"]) -> "Resistance":
        padded = [it.padded for it in parts if it.padded is not None]
        return cls(
            np.concatenate([it.bounds for it in parts]),
            np.concatenate([it.costs for it in parts]),
            np.concatenate(padded) if padded else None,
        )


# Attacks a model in some of the folds.
Attack = Callable[[range], Resistance]


class Attacks:
    """What has been `found` of one model, in the first so many `folds`."""

    def __init__(self, attack: Attack) -> None:
        self._attack, self.folds = attack, 0
        self.found = Resistance(np.empty(0), np.empty(0), None)

    def up_to(self, count: int) -> Resistance:
        """Go on to the first `count` folds, and return all that has been found."""
        if count > self.folds:
            more = self._attack(range(self.folds, count))
            self.found, self.folds = Resistance.joined([self.found, more]), count
        return self.found


class FoldAttacker:
    """Attacks `folds.attacked`. Targets are places in that array."""

    def __init__(self, folds: TrainingFolds, options: HardeningOptions, malicious: Any) -> None:
        self._folds, self._options, self._malicious = folds, options, malicious
        # By the identity of the samples, which are raw or cleaned, and live as long as the search.
        self._surveys: dict[int, Surveys] = defaultdict(dict)
        self._linear_problems: dict[Any, Problem] = {}
        self._shared: dict[FeatureSet, parallel.Shared[_InFolds]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """What it remembers goes by identities, which mean nothing in another process."""
        return FoldAttacker, (self._folds, self._options, self._malicious)

    def attack(
        self, detector: Detector, predictions: Predictions, folds: range, effort: float
    ) -> Resistance:
        """Attack one model of raw samples, which gives these `predictions` for all of them."""
        drawn, samples = predictions.of(self._folds.drawn_rows), self._folds.data.samples
        targets = self._folds.targets_in(folds)
        with progress.shown_by(None):
            return _resistance(effort, self._problem(detector, samples, drawn, targets))

    def attack_in(self, model: CrossValidated, folds: range, effort: float) -> Resistance:
        """Attack the samples that these folds hold out, each in its own fold."""
        return Resistance.joined(list(self._in_each(partial(_resistance, effort), model, folds)))

    def padding_proofs(self, model: CrossValidated) -> Bools:
        """`Resistance.padded` in every fold, without seeking evasions."""
        folds = range(len(self._folds))
        return np.concatenate(list(self._in_each(_survives_padding, model, folds)))

    def tricks(
        self, detector: Detector, names: Collection[str] | None = None, most: int | None = None
    ) -> Mapping[str, TrickOutcome]:
        """Try tricks on a model of raw samples, with at `most` so many of the first fold's."""
        if not len(targets := self._folds.targets[0][:most]):
            return {}
        drawn = Predictions(*detector.judge(self._folds.drawn_samples))
        problem = self._problem(detector, self._folds.data.samples, drawn, targets)
        return try_tricks(problem, names, most=len(targets))

    def _in_each(
        self, work: Callable[[Problem], Found], model: CrossValidated, folds: range
    ) -> Iterator[Found]:
        features = model.candidate.feature_set
        shared = self._shared.setdefault(features, parallel.Shared((self, features.folds)))
        tasks = [(work, at, model.classifiers[at], model.threshold) for at in folds]
        return parallel.each(_work_in_fold, shared, tasks)

    def problem_in(
        self, fold: FoldFeatures, at: int, classifier: Any, threshold: float | None
    ) -> Problem:
        """Evading the classifier of the fold `at` this place, with the samples it holds out."""
        detector = Detector(pipeline_of(fold.steps, classifier), self._malicious, threshold)
        drawn = fold.judge(classifier, self._malicious, self._folds.drawn_rows, threshold)
        return self._problem(detector, fold.all_samples, drawn, self._folds.targets[at])

    def _problem(
        self, detector: Detector, samples: Any, drawn: Predictions, targets: Ints
    ) -> Problem:
        """Evading the drawn samples. Linear models behind the same steps share one survey."""
        key = id(samples), type(detector.parts.head), *map(id, detector.parts.steps)
        if known := self._linear_problems.get(key):
            return replace(
                known,
                detector=detector,
                scores=drawn.scores,
                flagged=drawn.flagged,
                targets=targets,
            )
        problem = Problem.of(
            detector,
            take_rows(samples, self._folds.drawn_rows),
            self._options.threat,
            budget=self._options.budget,
            seed=self._options.seed,
            targets=targets,
            answers=(drawn.scores, drawn.flagged),
            reference=self._folds.reference,
            surveys=self._surveys[id(samples)],
        )
        if linear_head(detector):
            # It holds the steps, which keeps their identities from being used again.
            self._linear_problems[key] = problem
        return problem


def _work_in_fold(
    data: _InFolds,
    task: tuple[Callable[[Problem], Found], int, Any, float | None],
) -> Found:
    (attacker, folds), (work, at, classifier, threshold) = data, task
    return work(attacker.problem_in(folds[at], at, classifier, threshold))


def _resistance(effort: float, problem: Problem) -> Resistance:
    found = cheapest_evasions(replace(problem, effort=effort))
    bounds, costs = np.minimum([found.lower_bound, found.cost], problem.budget)
    padded = _survives_padding(problem) if problem.space.table.texts else None
    return Resistance(bounds, costs, padded)


def _survives_padding(problem: Problem) -> Bools:
    return survives_padding(problem.detector, problem.pipeline, problem.space, problem.targets)
