"""Attacks on the drawn training samples, for the models that the search compares."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.cheapest import cheapest_evasions
from stockade.attacks.problem import Problem
from stockade.attacks.survey.survey import Surveys
from stockade.attacks.tricks.attack import try_tricks
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.detectors.detector import Detector
from stockade.detectors.views.linear import linear_head
from stockade.detectors.views.padding import survives_padding
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.options import HardeningOptions
from stockade.hardening.statistics import Predictions
from stockade.samples.containers import take_rows


@dataclass(frozen=True)
class Resistance:
    """What attacks showed of each sample.

    `bounds` are certified and `costs` were found, both up to the budget. `padded` is whether it
    provably stays flagged under any padding, and None where there is no text.
    """

    bounds: Floats
    costs: Floats
    padded: Bools | None

    @classmethod
    def joined(cls, parts: Sequence["Resistance"], places: Sequence[Ints]) -> "Resistance":
        """All the samples in order, from parts that each have those at some `places`."""
        order = np.argsort(np.concatenate(places))
        padded = [it.padded for it in parts if it.padded is not None]
        return cls(
            np.concatenate([it.bounds for it in parts])[order],
            np.concatenate([it.costs for it in parts])[order],
            np.concatenate(padded)[order] if padded else None,
        )


class FoldAttacker:
    """Attacks `folds.attacked`. Targets are places in that array."""

    def __init__(self, folds: TrainingFolds, options: HardeningOptions) -> None:
        self._folds, self._options = folds, options
        self.targets = [np.flatnonzero(np.isin(folds.attacked, held)) for _, held in folds.splits]
        # By the identity of the samples, which are raw or cleaned, and live as long as the search.
        self._surveys: dict[int, Surveys] = defaultdict(dict)
        self._linear_problems: dict[Any, Problem] = {}

    def attack(
        self, detector: Detector, samples: Any, drawn: Predictions, targets: Ints, effort: float
    ) -> Resistance:
        """Attack a model of these training `samples`, which gives the `drawn` predictions."""
        problem = replace(self._problem(detector, samples, drawn), targets=targets, effort=effort)
        with progress.shown_by(None):
            found, budget = cheapest_evasions(problem), self._options.budget
        padded = None
        if problem.space.table.texts:
            padded = survives_padding(detector, problem.pipeline, problem.space, targets)
        bounds, costs = np.minimum([found.lower_bound, found.cost], budget)
        return Resistance(bounds, costs, padded)

    def tricks(self, detector: Detector) -> Mapping[str, TrickOutcome]:
        """Try the tricks on a model of raw samples, with those that the first fold holds out."""
        drawn = Predictions(*detector.judge(self._folds.drawn_samples))
        problem = self._problem(detector, self._folds.data.samples, drawn)
        targets = self.targets[0]
        if not len(targets):
            return {}
        with progress.shown_by(None):
            return try_tricks(replace(problem, targets=targets), most=len(targets))

    def _problem(self, detector: Detector, samples: Any, drawn: Predictions) -> Problem:
        """Evading the drawn samples. Linear models behind the same steps share one survey."""
        key = id(samples), type(detector.parts.head), *map(id, detector.parts.steps)
        if known := self._linear_problems.get(key):
            return replace(known, detector=detector, scores=drawn.scores, flagged=drawn.flagged)
        problem = Problem.of(
            detector,
            take_rows(samples, self._folds.drawn_rows),
            self._options.threat,
            budget=self._options.budget,
            seed=self._options.seed,
            answers=(drawn.scores, drawn.flagged),
            reference=self._folds.reference,
            surveys=self._surveys[id(samples)],
        )
        if linear_head(detector):
            # It holds the steps, which keeps their identities from being used again.
            self._linear_problems[key] = problem
        return problem
