"""The adapter for ONNX graphs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from stockade._util.arrays import Floats
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import Forest
from stockade.detectors.libraries.base import Library
from stockade.detectors.libraries.damage import as_damage
from stockade.detectors.libraries.onnx.model import OnnxClassifier
from stockade.detectors.libraries.onnx.views import class_forest_in, forest_in, weights_in
from stockade.detectors.pipeline.parts import behaves_as


class Onnx(Library):
    distributions = ("onnxruntime",)
    trusted_types: dict[str, str] = {}  # noqa: RUF012
    sums_in_single_precision = True

    def owns(self, model: Any) -> bool:
        return behaves_as(model, OnnxClassifier)

    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        forest: Forest | None = _read(forest_in, model)
        return forest

    def class_forest(self, model: Any) -> ClassForest | None:
        forest: ClassForest | None = _read(class_forest_in, model)
        return forest

    def weights(self, model: Any) -> tuple[Floats, Floats] | None:
        weights: tuple[Floats, Floats] | None = _read(weights_in, model)
        return weights

    def name_of(self, model: Any) -> str:
        return "this ONNX graph"


# An audit asks many times, and each reading parses the file.
@lru_cache(maxsize=2)
def _read(reader: Callable[[OnnxClassifier], Any], model: OnnxClassifier) -> Any:
    with as_damage("ONNX"):
        return reader(model)
