"""A neural network as layers of weights, with an activation that lines can bound."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.neural_network import MLPClassifier

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import behaves_as


@dataclass(frozen=True)
class Activation:
    """A rising function that is never steeper than 1.

    Attributes
    ----------
    touches
        For each slope, the input at which a line of that slope touches it, up to the sign.
    """

    apply: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    touches: Callable[[Floats], Floats]
    is_convex: bool

    def offsets(self, slopes: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The offsets of the closest lines with these slopes under and over it, on intervals."""
        touch = self.touches(slopes)
        inputs = np.array([low, high, touch, -touch]).clip(low, high)
        offsets = self.apply(inputs) - slopes * inputs
        return offsets.min(axis=0), offsets.max(axis=0)


RELU = Activation(lambda x: np.maximum(x, 0), lambda x: (x > 0).astype(float), np.zeros_like, True)
_IDENTITY = Activation(lambda x: x, np.ones_like, np.zeros_like, True)
_TANH = Activation(
    np.tanh,
    lambda x: 1 - np.tanh(x) ** 2,
    lambda slopes: np.arccosh(slopes.clip(1e-300, 1) ** -0.5),
    False,
)
_LOGISTIC = Activation(
    lambda x: (1 + np.tanh(x / 2)) / 2,
    lambda x: _TANH.slope(x / 2) / 4,
    lambda slopes: 2 * _TANH.touches(4 * slopes),
    False,
)
_ACTIVATIONS = {"relu": RELU, "identity": _IDENTITY, "tanh": _TANH, "logistic": _LOGISTIC}


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron whose one output is a margin that rises with malice.

    Its first layer is `weights` and `bias`. The `later` ones are pairs of the same.
    """

    weights: Floats
    bias: Floats
    later: list[tuple[Floats, Floats]]
    activation: Activation

    @cached_property
    def units(self) -> int:
        return sum(len(weights) for weights, _ in self.later)

    def inputs(self, features: Floats) -> Floats:
        """What the units of the first layer receive."""
        return np.asarray(features @ self.weights + self.bias)

    def margins(self, inputs: Floats) -> Floats:
        for weights, bias in self.later:
            inputs = self.activation.apply(inputs) @ weights + bias
        return inputs[..., 0]

    def sizes(self, input_sizes: Floats) -> Floats:
        """The magnitude of the terms in the margin, given that of the terms in the inputs."""
        for weights, bias in self.later:
            input_sizes = (input_sizes + self.activation.apply(np.zeros(1))) @ abs(weights)
            input_sizes += abs(bias)
        return input_sizes[..., 0]


def network_of(detector: Detector) -> Network | None:
    """The view of an `MLPClassifier` of two classes. None for other models."""
    head = detector.parts.head
    if not behaves_as(head, MLPClassifier) or head.n_outputs_ != 1:
        return None
    layers = [
        (weights.astype(float), bias.astype(float))
        for weights, bias in zip(head.coefs_, head.intercepts_, strict=True)
    ]
    layers[-1] = detector.sign * layers[-1][0], detector.sign * layers[-1][1]
    return Network(*layers[0], layers[1:], _ACTIVATIONS[head.activation])
