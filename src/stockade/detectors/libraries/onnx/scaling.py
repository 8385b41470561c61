"""The casts and the column-wise arithmetic between a graph's input and its scoring operator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.libraries.onnx.graph import NUMBER_TYPES, attributes_of
from stockade.detectors.rounding import first_above

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_SHIFTS = (np.add, np.subtract)
SCALING_OPERATORS = {"Identity", "Cast", "Scaler", *_ARITHMETIC}


@dataclass(frozen=True)
class _Step:
    """An operation with one constant for each column, whose result is rounded to `precision`."""

    operation: Any
    constants: Any
    precision: Any


@dataclass(frozen=True)
class Scaling:
    """The steps from a matrix of doubles to the features. The first is the cast to the input."""

    steps: list[_Step]

    @property
    def precision(self) -> Any:
        return self.steps[-1].precision

    @property
    def rises(self) -> bool:
        return all(it.operation in _SHIFTS or (it.constants > 0).all() for it in self.steps)

    def raw_thresholds(self, columns: Ints, thresholds: Floats) -> Floats:
        """The greatest input whose feature, as onnxruntime rounds it, is at most each threshold."""

        def is_above(which: Ints, values: Floats) -> Bools:
            for step in self.steps:
                values = step.operation(values, step.constants[columns[which]])
                values = values.astype(step.precision)
            return np.asarray(values > thresholds[which])

        far = np.full(len(columns), np.finfo(float).max)
        with np.errstate(over="ignore"):
            above = first_above(is_above, -far, far, np.zeros(len(columns), bool), ())
        return np.where(np.isinf(above), above, np.nextafter(above, -np.inf))

    def raw_weights(self, weights: Floats, bias: float) -> tuple[Floats, float]:
        """A linear function of the features, as one of the input."""
        for step in reversed(self.steps):
            if step.operation in _SHIFTS:
                bias = float(step.operation(bias, weights @ step.constants))
            else:
                weights = step.operation(weights, step.constants)
        return weights, bias


def scaling_of(nodes: list[Any], graph: Any, precision: Any, width: int) -> Scaling | None:
    """What these nodes do to an input of this type. None unless it is plain scaling of floats."""
    from onnx import numpy_helper

    constants, zero = {it.name: it for it in graph.initializer}, np.zeros(1, np.float32)
    steps: list[tuple[Any, Any, Any]] = [(np.add, zero, precision)]
    for node in nodes:
        given, precision = attributes_of(node), steps[-1][2]
        if node.op_type == "Cast":
            steps.append((np.add, zero, NUMBER_TYPES.get(given["to"])))
        elif node.op_type == "Scaler":
            offset, scale = (given[it].astype(np.float32) for it in ("offset", "scale"))
            steps += [(np.subtract, offset, precision), (np.multiply, scale, np.float32)]
        elif node.op_type in _ARITHMETIC:
            if node.input[1] not in constants:
                return None
            values = numpy_helper.to_array(constants[node.input[1]])
            steps.append((_ARITHMETIC[node.op_type], values, precision))
    shapes = ((), (1,), (1, 1), (width,), (1, width))
    for operation, values, precision in steps:
        if precision not in (np.float32, np.float64) or values.shape not in shapes:
            return None
        if not np.isfinite(values).all() or (operation is np.divide and not values.all()):
            return None
    return Scaling([_Step(op, np.broadcast_to(it.ravel(), width), to) for op, it, to in steps])
