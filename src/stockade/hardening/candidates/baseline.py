"""Our own baseline for hardening, and how a model becomes a candidate."""

from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from stockade._util.errors import InputError
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.search import BASELINE, Candidate, CandidateSearch, Validated
from stockade.hardening.users_model.training_copies import (
    check_copyable,
    is_booster,
    untrained,
    without_early_stop,
)
from stockade.models.recipes import RECIPES

_STRENGTHS = (0.01, 0.1, 1.0, 10.0, 100.0)


def best_logistic(bench: CandidateSearch, front: FeatureSet) -> Validated:
    """Logistic regression, with the C that detects most."""
    template = RECIPES["lr"](front.folds[0].all_features, bench.goal.seed)
    shown = {"model": "logistic regression"}
    candidates = (
        Candidate(BASELINE, {**shown, "C": C}, front, trainer(template, C=C)) for C in _STRENGTHS
    )
    return max(map(bench.validate, candidates), key=lambda it: (it.detection, it.auc10))


def trainer(template: Any, **settings: Any) -> "partial[Any]":
    return partial(_fitted, clone(template).set_params(**settings))


def _fitted(template: Any, stage: FoldFeatures) -> Any:
    return clone(template).fit(stage.features, stage.labels)


def trainable(model: Any) -> Any:
    """The model as an estimator whose clone can be trained: itself, unless it stopped early."""
    check_copyable(model)
    if is_booster(model, "lightgbm"):
        return untrained(model)
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, FrozenEstimator) for part in parts):
        raise InputError(
            "a frozen model may have seen the samples that are held out; give the model inside it"
        )
    return untrained(model) if any(map(without_early_stop, parts)) else model
