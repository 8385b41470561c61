"""Trains a model again with new labels, and keeps whatever hardening it had."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Bools, Ints
from stockade.detectors.pipeline.feature_names import feature_names
from stockade.detectors.pipeline.parts import (
    ModelParts,
    pipeline_of,
    resampling_pipelines,
    transformed,
    unwrap,
)
from stockade.evaluation.metrics import USUAL_FPR, threshold_at
from stockade.hardening.candidates.retraining import retraining_plan
from stockade.hardening.harden import harden_samples
from stockade.hardening.recipe import Recipe
from stockade.models.any_of import AnyOf
from stockade.models.hidden import HiddenFeatureClassifier
from stockade.monitoring.readiness import ready_to_watch
from stockade.monitoring.watched_model import hidden_parts
from stockade.samples.containers import take_rows
from stockade.samples.labels import AllBut
from stockade.samples.splits import folds

_FOLDS = 3


@dataclass(frozen=True)
class Retrainer:
    """Trains copies of a `model` on some labelled samples. Its transformers stay as they are."""

    model: Any
    malicious: Any
    X: Any
    y: Any

    @cached_property
    def parts(self) -> ModelParts:
        return unwrap(self.model, HiddenFeatureClassifier, *resampling_pipelines())

    def passes_out_of_fold(self) -> Bools:
        """Which samples are accepted by plain copies that did not train on them."""
        template = _unfitted(self.parts.head, swapped=False)
        passes = np.empty(len(self.y), bool)
        for seen, held in folds(self._features, are(self.y, self.malicious), 0, _FOLDS):
            copy = clone(template).fit(take_rows(self._features, seen), self.y[seen])
            passes[held] = ~are(copy.predict(take_rows(self._features, held)), self.malicious)
        return passes

    def retrained(self, times: Ints) -> Any:
        """A copy for which each sample counts so many times. Hidden and public columns swap."""
        if self._recipe and self._recipe.options.hide is not None:
            return self._hardened_anew(self._recipe, times)
        head = self._trained(np.arange(len(times)), times)
        if isinstance(head, FixedThresholdClassifier) and head.pos_label == self.malicious:
            head.set_params(threshold=self._threshold(times))
        if self._recipe:
            self._recipe.keep_in(head)
        return pipeline_of(self.parts.steps, head) if self.parts.steps else head

    @cached_property
    def _recipe(self) -> Recipe | None:
        return Recipe.kept_in(self.model)

    @cached_property
    def _features(self) -> Any:
        return transformed(self.parts.steps, self.X)

    def _hardened_anew(self, recipe: Recipe, times: Ints) -> Any:
        """A defence is fitted to its columns, so the other columns need a search of their own."""
        parts = hidden_parts(self.model)
        assert parts is not None
        names, public = feature_names(parts.steps), parts.hiding.public_features_
        exposed = frozenset(names[at] if names else str(at) for at in public)
        options = replace(recipe.options, exposed=exposed)
        hardened = harden_samples(self.X, self.y, self.malicious, None, options, None, times)
        return ready_to_watch(hardened, options).model

    def _trained(self, rows: Ints, times: Ints) -> Any:
        rows = np.repeat(rows, times[rows])
        features, y = take_rows(self._features, rows), self.y[rows]
        head = _unfitted(self.parts.head, swapped=True).fit(features, y)
        if self._recipe and self._recipe.on_evasions:
            plan = retraining_plan(self._recipe.options, self.malicious)
            plan.retrain(self.parts.steps, head.estimator_, take_rows(self.X, rows), features, y)
        return head

    def _threshold(self, times: Ints) -> float:
        """For the false-positive rate that the model was hardened at, or else the usual one."""
        is_malicious, benign = are(self.y, self.malicious), []
        for seen, held in folds(self._features, is_malicious, 0, _FOLDS):
            copy, held = self._trained(seen, times), held[~is_malicious[held]]
            column, features = (
                int(self.malicious == copy.classes_[1]),
                take_rows(self._features, held),
            )
            if copy.response_method != "decision_function" and hasattr(copy, "predict_proba"):
                benign.append(copy.predict_proba(features)[:, column])
            else:
                benign.append(copy.decision_function(features) * (2 * column - 1))
        kept = self._recipe.options.fpr if self._recipe else None
        rate = USUAL_FPR if kept is None else kept
        return float(np.nextafter(threshold_at(np.concatenate(benign, dtype=float), rate), np.inf))


def are(labels: Any, malicious: Any) -> Bools:
    """Which of these labels are malicious."""
    if isinstance(malicious, AllBut):
        return np.array([malicious.includes(it) for it in np.ravel(labels).tolist()], bool)
    return np.asarray(labels == malicious)


def _unfitted(head: Any, swapped: bool) -> Any:
    """A copy that hides the same columns, or else the others, with the same words."""
    copy, inner = clone(head), getattr(head, "estimator_", head)
    if parts := hidden_parts(head):
        hiding = parts.hiding
        columns = hiding.public_features_ if swapped else hiding.hidden_features_
        copy.set_params(**{"hide" if head is hiding else "estimator__hide": columns})
    elif isinstance(inner, AnyOf):
        # A member may have a bound for each word.
        members = (copy if inner is head else copy.estimator).estimators
        for new, old in zip(members, inner.estimators_, strict=True):
            if isinstance(old, Pipeline) and isinstance(old[0], CountVectorizer):
                new[0].set_params(vocabulary=old[0].get_feature_names_out().tolist())
    return copy
