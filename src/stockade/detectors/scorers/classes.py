"""Scores and verdicts from a model of more than two classes."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.detectors.pipeline.parts import FeatureCache, transformed, unwrap
from stockade.samples.labels import AllBut


@dataclass(frozen=True)
class ClassSplit:
    """A model's classes, in the order of its scores, and which of them are malicious."""

    labels: list[Any]
    is_malicious: Bools

    @classmethod
    def of(cls, labels: list[Any], malicious: AllBut) -> "ClassSplit":
        try:
            return cls(labels, np.array(malicious.numbered_for(labels).among(labels)))
        except InputError as error:
            is_lost = labels == list(range(len(labels))) and malicious.in_data
            cure = "; it knows them by number, so give data with all of them, or number its labels"
            raise InputError(f"the model's classes: {error}{cure if is_lost else ''}") from None

    @property
    def benign(self) -> Ints:
        return np.flatnonzero(~self.is_malicious)

    @property
    def rivals(self) -> Ints:
        """The malicious classes, all of which an evasion must put behind a benign one."""
        return np.flatnonzero(self.is_malicious)

    def lead(self, by_class: Floats, are_probabilities: bool = False) -> Floats:
        """How far the best malicious class is ahead of the best benign one.

        Of probabilities it is the first one's share of both. So two classes get their usual score.
        """
        bad, good = (by_class[:, it].max(axis=1) for it in (self.rivals, self.benign))
        with np.errstate(all="ignore"):
            return np.asarray(bad / (bad + good) if are_probabilities else bad - good)


class ClassScorer:
    """Scores by the malicious classes' lead, in `decision_function` or else in probability.

    A model without `predict` is a `function` that gives each class's probability.
    """

    sign = 1.0
    guesses_column = False

    def __init__(
        self,
        model: Any,
        function: Callable[[Any], Any] | None,
        split: ClassSplit,
        own_threshold: bool,
    ) -> None:
        outer = unwrap(model)
        self.split, self._steps, self._head = split, outer.steps, outer.head
        if getattr(self._head, "decision_function_shape", None) == "ovo":
            self._head = copy(self._head).set_params(decision_function_shape="ovr")
        self._function, self._asks_verdicts = function, own_threshold
        offered = [it for it in ("decision_function", "predict_proba") if hasattr(model, it)]
        self._method = "predict_proba" if function else next(iter(offered), "predict")
        if self._method == "predict" and not own_threshold:
            raise InputError("the model gives only labels, so a threshold cannot be set for it")
        self.gives_probabilities = self._method == "predict_proba"
        self.threshold = 0.5 if self.gives_probabilities else 0.0

    def __call__(
        self, samples: Any, remembered: FeatureCache | None
    ) -> tuple[Floats, Bools | None]:
        features = transformed(self._steps, samples, remembered)
        by_class = self._by_class(features)
        scores = self.split.lead(by_class, self.gives_probabilities)
        if not self._asks_verdicts:
            return scores, None
        return scores, self.split.is_malicious[self._winners(features, by_class)]

    def labels(self, samples: Any, flagged: Bools) -> list[Any]:
        """Each sample's class: the model's own choice, or else the best on its verdict's side."""
        features = transformed(self._steps, samples)
        by_class, is_malicious = self._by_class(features), self.split.is_malicious
        own = self._winners(features, by_class)
        on_side = np.where(is_malicious == flagged[:, None], by_class, -np.inf).argmax(axis=1)
        return [
            self.split.labels[at] for at in np.where(is_malicious[own] == flagged, own, on_side)
        ]

    def _by_class(self, features: Any) -> Floats:
        if self._method == "predict":
            return np.asarray(np.eye(len(self.split.labels))[self._predicted(features)])
        scores = np.asarray((self._function or getattr(self._head, self._method))(features), float)
        if scores.shape[1:] != (count := len(self.split.labels),):
            raise InputError(f"the model does not give one score for each of its {count} classes")
        return scores

    def _winners(self, features: Any, by_class: Floats) -> Ints:
        is_told = self._function or self._method == "predict"
        return np.asarray(by_class.argmax(axis=1)) if is_told else self._predicted(features)

    def _predicted(self, features: Any) -> Ints:
        places = {label: at for at, label in enumerate(self.split.labels)}
        return np.array([places[it] for it in np.ravel(self._head.predict(features)).tolist()], int)
