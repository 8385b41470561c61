"""Finds the trees or the weights in a graph that is one such operator, with little around it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import Forest, InputConversion
from stockade.detectors.libraries.onnx.graph import attributes_of
from stockade.detectors.libraries.onnx.model import OnnxClassifier
from stockade.detectors.libraries.onnx.scaling import SCALING_OPERATORS, Scaling, scaling_of
from stockade.detectors.libraries.onnx.trees import (
    TREE_OPERATORS,
    Ensemble,
    ensemble_in,
    plain_trees,
)

# `TreeEnsemble` numbers these. onnxruntime swaps the standard's numbers for logistic and softmax.
_TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
# What may follow the operator: none of these moves the point at which the label changes.
_AFTER_LABELS = {"Identity", "Cast"}
_AFTER_SCORES = {*_AFTER_LABELS, "ZipMap", "ArrayFeatureExtractor", "Normalizer"}


@dataclass(frozen=True)
class _Core:
    """The operator that scores, and the `scaling` that leads to it."""

    operator: str
    attributes: dict[str, Any]
    scaling: Scaling
    transform: str
    # Whether the model's score follows the difference of the two raw scores, or just the last.
    takes_difference: bool


def forest_in(model: OnnxClassifier) -> Forest | None:
    """The graph's trees, with a margin that rises with its second class, if that is all it has."""
    if (found := _ensemble_of(model)) is None:
        return None
    core, ensemble, divisor = found
    is_probability = model.gives_probabilities and core.transform == "NONE"
    base = core.attributes.get("base_values", np.zeros(0))
    first, second = ensemble.values(0), ensemble.values(1)
    is_classifier = core.operator == "TreeEnsembleClassifier"
    if is_classifier and len(np.unique(ensemble.targets)) == 1:
        # One score stands for the second class, whichever it is listed under. Whatever the
        # transform, the label changes at 0.5 if no weight is negative, and else at 0.
        if (ensemble.weights >= 0).all() != is_probability or len(base) > (not second.any()):
            return None
        values, bias = first + second, base.sum()
    elif is_classifier and (len(base) or (first != -second).any()):
        return None  # onnxruntime's label then need not be that of the higher score.
    else:
        count = 2 if is_classifier else core.attributes["n_targets"]
        factors = np.array([1, 0] if count == 1 else [-core.takes_difference, 1])
        values, bias = factors @ np.array([first, second]), factors[: len(base)] @ base
    trees = plain_trees(ensemble, values / divisor, core.scaling)
    return Forest(trees, float(bias), not is_probability, InputConversion()) if trees else None


def class_forest_in(model: OnnxClassifier) -> ClassForest | None:
    """As `forest_in`, for a graph of many classes."""
    if (found := _ensemble_of(model)) is None:
        return None
    (core, ensemble, divisor), count = found, len(model.classes_)
    table = np.column_stack([ensemble.values(it) for it in range(count)]) / divisor
    numbered = plain_trees(ensemble, np.arange(len(table), dtype=float), core.scaling) or ()
    trees = [replace(it, value=table[it.value.astype(np.int64)]) for it in numbered]
    base = core.attributes.get("base_values", np.zeros(0))
    # onnxruntime's label overlooks a class to which nothing has added, though 0 may be the most.
    always_adds = np.any([it.value[it.left < 0].all(axis=0) for it in trees], axis=0).all()
    is_told = len(base) == count or (not len(base) and (always_adds or (table >= 0).all()))
    is_log_odds = not (model.gives_probabilities and core.transform == "NONE")
    biases = np.asarray(base, float) if len(base) else np.zeros(count)
    return ClassForest(trees, biases, is_log_odds, InputConversion()) if trees and is_told else None


def _ensemble_of(model: OnnxClassifier) -> tuple[_Core, Ensemble, int] | None:
    """The operator, its trees, and what their sum is divided by."""
    core = _core_of(model)
    if core is None or core.operator not in TREE_OPERATORS:
        return None
    ensemble = ensemble_in(core.operator, core.attributes)
    aggregate = _named(core.attributes.get("aggregate_function", "SUM"), _AGGREGATES)
    rises = core.scaling.rises
    if aggregate not in ("SUM", "AVERAGE") or not rises or np.isnan(ensemble.split).any():
        return None
    return core, ensemble, len(ensemble.roots) if aggregate == "AVERAGE" else 1


def weights_in(model: OnnxClassifier) -> tuple[Floats, Floats] | None:
    """The weights and biases of a linear graph, with its scalers folded in."""
    core = _core_of(model)
    if core is None or core.operator != "LinearClassifier":
        return None
    rows = core.attributes["coefficients"].reshape(-1, model.n_features_in_)
    rows = np.column_stack([rows, core.attributes.get("intercepts", np.zeros(len(rows)))])
    if len(rows) == 2 and core.takes_difference:
        rows = rows[1:] - rows[:1]
    elif len(rows) == 2 and (rows[0] != -rows[1]).any():
        return None  # The label follows the difference, and the score does not.
    rows = rows if len(model.classes_) > 2 else rows[-1:]
    raw = [core.scaling.raw_weights(it[:-1], float(it[-1])) for it in rows]
    weights, biases = zip(*raw, strict=True)
    return np.array(weights), np.array(biases)


def _core_of(model: OnnxClassifier) -> _Core | None:
    description = model.description()
    nodes = description.graph.node
    makers = {name: node for node in nodes for name in node.output}
    cores = [it for it in nodes if it.op_type in (*TREE_OPERATORS, "LinearClassifier")]
    # A function may bear the name of any operator.
    if len(cores) != 1 or model.score_output is None or description.functions:
        return None
    core, attributes = cores[0], attributes_of(cores[0])
    transform = _named(attributes.get("post_transform", "NONE"), _TRANSFORMS)
    compares = model.takes_difference or len(model.classes_) > 2
    if transform not in _TRANSFORMS[:3] or (transform == "LOGISTIC" and compares):
        return None
    takes_difference = transform == "SOFTMAX" or compares

    if _traced(model.score_output, makers, _AFTER_SCORES)[0] != core.output[-1]:
        return None
    if model.label_output is not None:
        source = _traced(model.label_output, makers, _AFTER_LABELS)[0]
        is_own = source == core.output[0] and len(core.output) == 2
        if not (is_own or (takes_difference and _is_best_of(makers.get(source), core))):
            return None

    source, before = _traced(core.input[0], makers, SCALING_OPERATORS)
    scaling = scaling_of(before, description.graph, model.input_type, model.n_features_in_)
    if source != model.input_name or scaling is None:
        return None
    return _Core(core.op_type, attributes, scaling, transform, takes_difference)


def _traced(name: str, makers: dict[str, Any], through: set[str]) -> tuple[str, list[Any]]:
    """Where a value comes from, behind any of these operators; and those, in the order they run."""
    passed: list[Any] = []
    while name in makers and makers[name].op_type in through:
        passed.insert(0, makers[name])
        name = makers[name].input[0]
    return name, passed


def _is_best_of(node: Any, core: Any) -> bool:
    """Whether the node picks the column with the core's highest score."""
    if node is None or node.op_type != "ArgMax" or node.input[0] != core.output[-1]:
        return False
    return attributes_of(node).get("axis") in (1, -1)


def _named(setting: str | int, names: tuple[str, ...]) -> str:
    return setting if isinstance(setting, str) else names[setting]
