"""Fits any classifier with sample weights, through the pipelines and searches around it."""

from inspect import signature
from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from stockade._util.errors import InputError


def fit_weighted(model: Any, X: Any, y: Any, weights: Any) -> Any:
    """Fit the model in place, and return it. Any `weights` go to the classifier alone."""
    if weights is None:
        return model.fit(X, y)
    head = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(head, FixedThresholdClassifier):
        # It hands nothing on to its classifier, unless metadata routing is set up.
        if head is not model and len(front := model[:-1]):
            X, model.steps[:-1] = front.fit_transform(X, y), front.steps
        head.estimator_ = fit_weighted(clone(head.estimator), X, y, weights)
        return model
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **{_keyword(model): weights})


def _keyword(model: Any) -> str:
    """The keyword of `fit` that takes weights to the classifier."""
    if isinstance(model, Pipeline):
        name, head = model.steps[-1]
        return f"{name}__{_keyword(head)}"
    parameters = signature(model.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    takes_any = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
    if not takes_any or isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        raise InputError(f"{type(model).__name__} cannot be trained with a sample_weight")
    return _keyword(model.estimator) if hasattr(model, "estimator") else "sample_weight"
