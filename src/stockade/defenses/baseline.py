"""What hardening is measured against."""

import sys
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from stockade.defenses.bench import Bench, Candidate, Validated
from stockade.defenses.stages import Front, Stage
from stockade.detectors.anatomy import peel
from stockade.errors import InputError
from stockade.models.recipes import RECIPES

NAME = "baseline"
_STRENGTHS = (0.01, 0.1, 1.0, 10.0, 100.0)


def best_logistic(bench: Bench, front: Front) -> Validated:
    """Logistic regression, with the C that detects most."""
    template = RECIPES["lr"](front.folds[0].all_features, bench.goal.seed)
    candidates = (
        Candidate(NAME, {"model": "logistic regression", "C": C}, front, trainer(template, C=C))
        for C in _STRENGTHS
    )
    return max(map(bench.validate, candidates), key=lambda it: (it.detection, it.auc10))


def enter_users(bench: Bench, model: Any) -> tuple[Front, Any]:
    """A clone of the user's model. Returns its features and its classifier, already tuned."""
    try:
        anatomy = peel(clone(trainable(model)).fit(bench.seen.samples, bench.labels))
    except InputError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot train a copy of the model: {type(error).__name__}: {reason}"
        ) from error
    steps, head = anatomy.steps, anatomy.head
    while isinstance(head, FixedThresholdClassifier | TunedThresholdClassifierCV):
        inner = peel(head.estimator_)
        steps, head = (*steps, *inner.steps), inner.head
    front = bench.front_of(steps)
    bench.enter(Candidate(NAME, {"model": type(head).__name__}, front, trainer(head)))
    return front, clone(head)


def trainer(template: Any, **settings: Any) -> "partial[Any]":
    return partial(_fitted, clone(template).set_params(**settings))


def _fitted(template: Any, stage: Stage) -> Any:
    return clone(template).fit(stage.features, stage.labels)


def trainable(model: Any) -> Any:
    """The model as an estimator whose clone can be trained."""
    lightgbm = sys.modules.get("lightgbm")
    if lightgbm and isinstance(model, lightgbm.Booster):
        return _from_lightgbm(lightgbm, model)
    if not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise InputError(
            f"hardening trains a copy of the model, and a {type(model).__name__} does not say how "
            "it was trained; give a scikit-learn estimator, such as an XGBClassifier"
        )
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, FrozenEstimator) for part in parts):
        raise InputError(
            "a frozen model may have seen the samples that are held out; give the model inside it"
        )
    return model


def _from_lightgbm(lightgbm: Any, booster: Any) -> Any:
    """Its file keeps the settings. Those that tie it to its old data are dropped."""
    tied = (
        "num_iterations",
        "early_stopping",
        "categorical_feature",
        "metric",
        "num_threads",
        "verbos",
    )
    settings = {name: value for name, value in booster.params.items() if not name.startswith(tied)}
    return lightgbm.LGBMClassifier(n_estimators=booster.current_iteration(), verbose=-1, **settings)
