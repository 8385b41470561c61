"""A fitted model taken apart: its transformers, its classifier and any threshold around it."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from stockade.models.delegating import Delegating

# By the identity of some steps: those steps, kept alive so that it stays theirs, and their output.
FeatureCache = dict[tuple[int, ...], tuple[Any, Any]]

_SHAPES_OUTPUT = re.compile(r"predict|decision|likelihood|build_|^_?transform")


@dataclass(frozen=True)
class Cutoff:
    """Predict `positive` where `method` gives that class at least `value`."""

    method: str
    value: float
    positive: Any


@dataclass(frozen=True)
class ModelParts:
    """The transformers, then the classifier (`head`), then any calibration and threshold."""

    steps: tuple[Any, ...]
    head: Any
    cutoff: Cutoff | None = None
    calibrator: Any = None


def behaves_as(thing: Any, *kinds: type) -> bool:
    """Whether `thing` is one of `kinds`, with nothing overridden that shapes its output."""
    lineage = type(thing).__mro__
    kind = next((ancestor for ancestor in lineage if ancestor in kinds), None)
    if kind is None:
        return False
    layers = [thing, *(ancestor for ancestor in lineage if not issubclass(kind, ancestor))]
    return not any(
        _SHAPES_OUTPUT.search(name) and not _is_inherited(value, name, kind)
        for layer in layers
        for name, value in vars(layer).items()
        if hasattr(kind, name)
    )


def imported_classes(module: str, *names: str) -> tuple[type, ...]:
    """These classes of an optional library. No model holds one unless the library is imported."""
    found = getattr(sys.modules.get(module), "__dict__", {})
    return tuple(found[name] for name in names if name in found)


def resampling_pipelines() -> tuple[type, ...]:
    """imbalanced-learn's pipeline. Keep it closed to train it again, or its samplers are lost."""
    return imported_classes("imblearn.pipeline", "Pipeline")


def _is_inherited(value: Any, name: str, kind: type) -> bool:
    # scikit-learn gives every subclass its own copy of each `set_<method>_request`.
    # Out-of-bag predictions belong to training.
    return name.startswith("set_") or "_oob_" in name or value is getattr(kind, name)


def unwrap(model: Any, *closed: type) -> ModelParts:
    """Open the pipelines, searches and frozen models, but no wrapper that changes an answer."""
    if isinstance(model, closed):
        return ModelParts((), model)
    if behaves_as(model, FrozenEstimator):
        return unwrap(model.estimator, *closed)
    if behaves_as(model, Delegating):
        return unwrap(model.estimator_, *closed)
    if behaves_as(model, GridSearchCV, RandomizedSearchCV) and hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, *closed)
    if named_steps := _steps_in_prediction(model):
        inner = unwrap(named_steps[-1][1], *closed)
        return replace(inner, steps=(*flattened(named_steps[:-1]), *inner.steps))
    return ModelParts((), model)


def _steps_in_prediction(model: Any) -> list[tuple[str, Any]] | None:
    """A pipeline's named steps, without the samplers that imbalanced-learn runs only in `fit`."""
    if behaves_as(model, *resampling_pipelines()):
        return [(name, step) for name, step in model.steps if not hasattr(step, "fit_resample")]
    return list(model.steps) if behaves_as(model, Pipeline) else None


def model_parts(model: Any) -> ModelParts:
    """As `unwrap`, and go on through wrappers that only move the threshold or bend the score."""
    outer = _uncalibrated(unwrap(model))
    if outer.calibrator is not None:
        return outer
    wrapper = outer.head
    if behaves_as(wrapper, FixedThresholdClassifier):
        value, positive = wrapper.threshold, wrapper.pos_label
    elif behaves_as(wrapper, TunedThresholdClassifierCV):
        # The class that the threshold was tuned for is stored nowhere public.
        value, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        return outer

    estimator = getattr(wrapper, "estimator_", wrapper.estimator)
    inner = _uncalibrated(unwrap(estimator))
    method = wrapper.response_method
    if method == "auto":
        method = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    if value == "auto":
        value = 0.5 if method == "predict_proba" else 0.0
    cutoff = Cutoff(method, float(value), wrapper.classes_[1] if positive is None else positive)
    return replace(inner, steps=(*outer.steps, *inner.steps), cutoff=cutoff)


def _uncalibrated(outer: ModelParts) -> ModelParts:
    """Open a calibration of one fold. Several folds are a committee, and stay closed."""
    folds = getattr(outer.head, "calibrated_classifiers_", [])
    if len(folds) != 1 or not behaves_as(outer.head, CalibratedClassifierCV):
        return outer
    inner = unwrap(folds[0].estimator)
    return ModelParts((*outer.steps, *inner.steps), inner.head, calibrator=folds[0].calibrators[0])


def pipeline_of(steps: Sequence[Any], head: Any) -> Pipeline:
    """Put the parts of a model together again."""
    names = (f"features{at + 1 if at else ''}" for at in range(len(steps)))
    return Pipeline([*zip(names, steps, strict=True), ("classifier", head)])


def flattened(named_steps: Any) -> list[Any]:
    """A pipeline's transformers in order, with nested pipelines opened and idle steps left out."""
    steps = []
    for _, step in named_steps:
        if (inner := _steps_in_prediction(step)) is not None:
            steps += flattened(inner)
        elif step is not None and not isinstance(step, str):
            steps.append(step)
    return steps


def transformed(
    steps: tuple[Any, ...], samples: Any, remembered: FeatureCache | None = None
) -> Any:
    """The samples after these steps. `remembered` is a cache for these same samples."""
    remembered = {} if remembered is None else remembered
    if (key := tuple(map(id, steps))) not in remembered:
        for step in steps:
            samples = step.transform(samples)
        remembered[key] = steps, samples
    return remembered[key][1]


def objects_in(model: Any) -> list[Any]:
    """Every object in a model, once."""
    found: dict[int, Any] = {}
    waiting = [model]
    while waiting:
        part = waiting.pop()
        if id(part) in found or isinstance(part, str | int | float | np.generic | type):
            continue
        found[id(part)] = part
        inner = list((part if isinstance(part, dict) else getattr(part, "__dict__", {})).values())
        if isinstance(part, list | tuple):
            inner += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            inner += part.flat
        waiting += reversed(inner)
    return list(found.values())


def can_predict(estimator: Any) -> bool:
    """As `check_is_fitted`, but a fixed threshold around a fitted model needs no fit of its own."""
    if isinstance(estimator, Pipeline) and hasattr(estimator[-1], "fit"):
        return can_predict(estimator[-1])
    if isinstance(estimator, FixedThresholdClassifier):
        return can_predict(getattr(estimator, "estimator_", estimator.estimator))
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
