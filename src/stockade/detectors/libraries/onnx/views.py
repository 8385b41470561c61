"""Finds the trees or the weights in a graph that is one such operator, with little around it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.forest import Forest, InputConversion
from stockade.detectors.libraries.onnx.graph import NUMBER_TYPES, attributes_of
from stockade.detectors.libraries.onnx.model import OnnxClassifier
from stockade.detectors.libraries.onnx.trees import TREE_OPERATORS, ensemble_in, plain_trees
from stockade.detectors.rounding import first_above

# `TreeEnsemble` numbers these. onnxruntime swaps the standard's numbers for logistic and softmax.
_TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
# What may follow the operator: none of these moves the point at which the label changes.
_AFTER_LABELS = {"Identity", "Cast"}
_AFTER_SCORES = {*_AFTER_LABELS, "ZipMap", "ArrayFeatureExtractor", "Normalizer"}

# A type to cast to, or a scaler's offsets and scales.
_Step = type[np.number[Any]] | tuple[Floats, Floats]


@dataclass(frozen=True)
class _Core:
    """The operator that scores, and the `steps` that lead to it from a matrix of doubles."""

    operator: str
    attributes: dict[str, Any]
    steps: list[_Step]
    transform: str
    # Whether the model's score follows the difference of the two raw scores, or just the last.
    takes_difference: bool

    def features(self, columns: Ints, values: Floats) -> Any:
        """What the operator gets for these values, rounded as onnxruntime rounds."""
        with np.errstate(over="ignore"):
            for step in self.steps:
                if isinstance(step, tuple):
                    offset, scale = (it[columns].astype(np.float32) for it in step)
                    values = ((values - offset) * scale).astype(np.float32)
                else:
                    values = values.astype(step)
        return values

    def raw_thresholds(self, columns: Ints, thresholds: Floats) -> Floats:
        """The greatest input whose feature is at most each threshold."""

        def is_above(which: Ints, values: Floats) -> Bools:
            return np.asarray(self.features(columns[which], values) > thresholds[which])

        far = np.full(len(columns), np.finfo(float).max)
        above = first_above(is_above, -far, far, np.zeros(len(columns), bool), ())
        return np.where(np.isinf(above), above, np.nextafter(above, -np.inf))


def forest_in(model: OnnxClassifier) -> Forest | None:
    """The graph's trees, with a margin that rises with its second class, if that is all it has."""
    core = _core_of(model)
    if core is None or core.operator not in TREE_OPERATORS:
        return None
    ensemble = ensemble_in(core.operator, core.attributes)
    aggregate = _named(core.attributes.get("aggregate_function", "SUM"), _AGGREGATES)
    rises = all((step[1] > 0).all() for step in core.steps if isinstance(step, tuple))
    if aggregate not in ("SUM", "AVERAGE") or not rises or np.isnan(ensemble.split).any():
        return None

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
    values = values / (len(ensemble.roots) if aggregate == "AVERAGE" else 1)
    precision = core.features(np.zeros(1, np.int64), np.zeros(1)).dtype
    trees = plain_trees(ensemble, values, precision, core.raw_thresholds)
    return Forest(trees, float(bias), not is_probability, InputConversion()) if trees else None


def weights_in(model: OnnxClassifier) -> tuple[Floats, float] | None:
    """The weights and bias of a linear graph, with its scalers folded in."""
    core = _core_of(model)
    if core is None or core.operator != "LinearClassifier":
        return None
    rows = core.attributes["coefficients"].reshape(-1, model.n_features_in_)
    rows = np.column_stack([rows, core.attributes.get("intercepts", np.zeros(len(rows)))])
    if len(rows) == 2 and core.takes_difference:
        rows = rows[1:] - rows[:1]
    elif len(rows) == 2 and (rows[0] != -rows[1]).any():
        return None  # The label follows the difference, and the score does not.
    weights, bias = rows[-1, :-1], rows[-1, -1]
    for step in reversed(core.steps):
        if isinstance(step, tuple):
            weights = weights * step[1]
            bias -= weights @ step[0]
    return weights, float(bias)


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
    if transform not in _TRANSFORMS[:3] or (transform == "LOGISTIC" and model.takes_difference):
        return None
    takes_difference = transform == "SOFTMAX" or model.takes_difference

    if _traced(model.score_output, makers, _AFTER_SCORES)[0] != core.output[-1]:
        return None
    if model.label_output is not None:
        source = _traced(model.label_output, makers, _AFTER_LABELS)[0]
        is_own = source == core.output[0] and len(core.output) == 2
        if not (is_own or (takes_difference and _is_best_of(makers.get(source), core))):
            return None

    source, before = _traced(core.input[0], makers, {"Identity", "Cast", "Scaler"})
    steps = _steps(model, before)
    if source != model.input_name or steps is None:
        return None
    return _Core(core.op_type, attributes, steps, transform, takes_difference)


def _steps(model: OnnxClassifier, nodes: list[Any]) -> list[_Step] | None:
    """What these nodes do to the input. None if it is ever less precise than single floats."""
    steps: list[Any] = [model.input_type]
    for node in nodes:
        given = attributes_of(node)
        if node.op_type == "Cast":
            steps.append(NUMBER_TYPES.get(given["to"]))
        elif node.op_type == "Scaler":
            width = model.n_features_in_
            steps.append(tuple(np.broadcast_to(given[it], width) for it in ("offset", "scale")))
    is_precise = all(isinstance(it, tuple) or it in (np.float32, np.float64) for it in steps)
    return steps if is_precise else None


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
