"""Untrained copies of a user's model, which can be trained on samples and labels alone."""

import sys
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from stockade._util.errors import InputError

# Every name under which LightGBM or XGBoost takes its patience.
_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")
_ROUNDS = (
    "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
    "num_boost_round max_iter"
)


def untrained(model: Any) -> Any:
    """A clone of an estimator or LightGBM booster. Frozen parts thaw, so that they learn anew.

    A part that stopped early, on validation data that we lack, trains as many rounds as it kept.
    """
    if is_booster(model, "lightgbm"):
        return _from_lightgbm(model)
    if isinstance(model, FrozenEstimator):
        return untrained(model.estimator)
    copy = clone(model)
    copy.set_params(**without_early_stop(model))
    thawed: tuple[str, ...] = ()
    for name, part in sorted(model.get_params().items()):
        if name.startswith(thawed):
            continue
        if isinstance(part, FrozenEstimator):
            thawed += (f"{name}__",)
            copy.set_params(**{name: untrained(part)})
        elif settings := without_early_stop(part):
            copy.set_params(**{f"{name}__{key}": value for key, value in settings.items()})
    return copy


def check_copyable(model: Any) -> None:
    is_estimator = hasattr(model, "fit") and hasattr(model, "get_params")
    if not (is_estimator or is_booster(model, "lightgbm")):
        raise InputError(
            f"hardening trains copies of the model, and a {type(model).__name__} does not say how "
            "it was trained; give a scikit-learn estimator or a booster"
        )


def is_booster(model: Any, library: str) -> bool:
    # Whoever holds a booster has imported its library, so we need not.
    return library in sys.modules and isinstance(model, sys.modules[library].Booster)


def without_early_stop(part: Any) -> dict[str, Any]:
    """The settings that let a LightGBM or XGBoost estimator train without validation data."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(part).__mro__}
    if not (libraries & {"lightgbm", "xgboost"} and hasattr(part, "get_params")):
        return {}
    given = part.get_params()
    settings: dict[str, Any] = {it: None for it in (*_PATIENCE, "callbacks") if given.get(it)}
    # XGBoost numbers its best round from 0, and LightGBM from 1, with 0 for no early stop.
    if kept := getattr(part, "best_iteration", -1) + 1 or getattr(part, "best_iteration_", 0):
        names = ["n_estimators", *(it for it in _ROUNDS.split() if it in given)]
        settings |= dict.fromkeys(names, kept)
    return settings


def _from_lightgbm(booster: Any) -> Any:
    """Its file keeps the settings. Those that tie it to its old data are dropped."""
    tied = ("early_stopping", "categorical_feature", "metric", "num_threads", "verbos")
    dropped = {*_PATIENCE, *_ROUNDS.split(), "n_estimators"}
    settings = {
        name: value
        for name, value in booster.params.items()
        if name not in dropped and not name.startswith(tied)
    }
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    # With 0 jobs it keeps to OpenMP's limit on threads, as the booster did.
    settings |= {"n_estimators": rounds, "verbose": -1, "n_jobs": 0}
    return sys.modules["lightgbm"].LGBMClassifier(**settings)
