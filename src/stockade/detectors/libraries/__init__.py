"""One adapter for each model library. A new library is a file, and a line here."""

from copy import deepcopy
from typing import Any

from sklearn.base import clone

from stockade.detectors.libraries.base import BoosterLibrary, Library
from stockade.detectors.libraries.catboost import CatBoost
from stockade.detectors.libraries.lightgbm import LightGBM
from stockade.detectors.libraries.onnx.adapter import Onnx
from stockade.detectors.libraries.own_trees import OwnTrees
from stockade.detectors.libraries.scikit_learn import ScikitLearn
from stockade.detectors.libraries.xgboost import XGBoost
from stockade.detectors.pipeline.parts import model_parts, objects_in

# A model belongs to the first that owns it. The last owns everything.
LIBRARIES: list[Library] = [
    LightGBM(),
    CatBoost(),  # Its JSON is told by its first key, and any other JSON is XGBoost's.
    XGBoost(),
    Onnx(),
    OwnTrees(),
    ScikitLearn(),
]


def library_of(model: Any) -> Library:
    """The adapter for a classifier, or for any other part of a model."""
    return next(it for it in LIBRARIES if it.owns(model))


def clonable(model: Any) -> Any:
    """The model, with a stand-in for each part that `clone` fails on or would copy badly."""
    pairs = ((part, library_of(part).clonable(part)) for part in objects_in(model))
    stand_ins = {id(part): stand_in for part, stand_in in pairs if stand_in is not part}
    return deepcopy(model, stand_ins) if stand_ins else model


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which no part draws on numpy's global generator, so that its training repeats."""
    parts = {"": estimator} | {f"{name}__": it for name, it in estimator.get_params().items()}
    unseeded = (prefix for prefix, part in parts.items() if _wants_a_seed(part))
    return clone(estimator).set_params(**{f"{prefix}random_state": seed for prefix in unseeded})


def _wants_a_seed(part: Any) -> bool:
    """Boosters have fixed seeds of their own. An encoder that does not shuffle refuses one."""
    if not hasattr(part, "get_params") or isinstance(part, type):
        return False
    settings = part.get_params(deep=False)
    is_orderly = hasattr(part, "transform") and settings.get("shuffle") is False
    is_booster = isinstance(library_of(part), BoosterLibrary)
    return settings.get("random_state", 0) is None and not (is_orderly or is_booster)


def attach(model: Any, name: str, record: bytes) -> None:
    """Keep a record in the innermost classifier, which training its pipeline again replaces."""
    head = model_parts(model).head
    library_of(head).attach(head, name, record)


def attached(model: Any, name: str) -> bytes | None:
    """What `attach` kept under this name."""
    head = model_parts(model).head
    return library_of(head).attached(head, name)


def booster_libraries() -> list[BoosterLibrary]:
    """The libraries that have models and files of their own."""
    return [it for it in LIBRARIES if isinstance(it, BoosterLibrary)]


def library_of_booster(model: Any) -> BoosterLibrary | None:
    """The adapter for a bare booster. None for anything else, even an estimator around one."""
    return next((it for it in booster_libraries() if it.is_booster(model)), None)
