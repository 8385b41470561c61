"""One adapter for each model library. A new library is a file, and a line here."""

from typing import Any

from stockade.detectors.libraries.base import BoosterLibrary, Library
from stockade.detectors.libraries.lightgbm import LightGBM
from stockade.detectors.libraries.onnx.adapter import Onnx
from stockade.detectors.libraries.own_trees import OwnTrees
from stockade.detectors.libraries.scikit_learn import ScikitLearn
from stockade.detectors.libraries.xgboost import XGBoost

# A model belongs to the first that owns it. The last owns everything.
LIBRARIES: list[Library] = [
    LightGBM(),
    XGBoost(),
    Onnx(),
    OwnTrees(),
    ScikitLearn(),
]


def library_of(model: Any) -> Library:
    """The adapter for a classifier, or for any other part of a model."""
    return next(it for it in LIBRARIES if it.owns(model))


def booster_libraries() -> list[BoosterLibrary]:
    """The libraries that have models and files of their own."""
    return [it for it in LIBRARIES if isinstance(it, BoosterLibrary)]


def library_of_booster(model: Any) -> BoosterLibrary | None:
    """The adapter for a bare booster. None for anything else, even an estimator around one."""
    return next((it for it in booster_libraries() if it.is_booster(model)), None)
