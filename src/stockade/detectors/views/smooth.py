"""Kernel machines and neural networks, as smooth functions of their features z.

Each depends on z only through its *products* `z @ weights` and its *square* `z @ z`. Those are
cheap to update when a few features change, so the neighbours of a point are quick to score.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import behaves_as

# Each activation, and its slope in terms of its output.
_ACTIVATIONS: dict[str, Any] = {
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
    "tanh": (np.tanh, lambda y: 1 - y * y),
    "logistic": (expit, lambda y: y * (1 - y)),
    "identity": (lambda x: x, np.ones_like),
}


class SmoothView(ABC):
    """A smooth margin that rises with malice. `size` is about the magnitude of the terms in it."""

    weights: Any
    size: float

    @abstractmethod
    def margins(self, products: Floats, squares: Floats) -> Floats: ...

    @abstractmethod
    def slopes(self, products: Floats, features: Floats) -> tuple[Floats, Floats]:
        """The margins, and their gradients in the features."""

    @abstractmethod
    def floors(self, products: Floats, squares: Floats, radii: Floats) -> Floats:
        """The margin is at least this within each Euclidean distance of the features."""

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.sqrt((self.weights**2).sum(axis=0)))


class KernelView(SmoothView):
    """An SVM's margin: `bias` plus `alpha` times the kernels of the columns of `weights`."""

    def __init__(self, model: Any, sign: float) -> None:
        vectors, alpha = model.support_vectors_, model.dual_coef_
        is_sparse = sparse.issparse(vectors)
        self.weights = sparse.csr_array(vectors.T) if is_sparse else np.ascontiguousarray(vectors.T)
        self.alpha = sign * (alpha.toarray() if sparse.issparse(alpha) else alpha)[0]
        self.bias = sign * float(model.intercept_[0])
        # The value that "scale" or "auto" came to is stored nowhere public.
        self.gamma, self.shift, self.degree = model._gamma, model.coef0, model.degree
        self.size = float(np.abs(self.alpha).sum() + abs(self.bias))


class GaussianView(KernelView):
    """With the kernel `exp(-gamma * |z - vector|^2)`."""

    def margins(self, products: Floats, squares: Floats) -> Floats:
        return np.asarray(self._kernels(products, squares) @ self.alpha + self.bias)

    def slopes(self, products: Floats, features: Floats) -> tuple[Floats, Floats]:
        terms = self._kernels(products, np.einsum("ij,ij->i", features, features)) * self.alpha
        sums = terms.sum(axis=1)
        pulls = terms @ self.weights.T - sums[:, None] * features
        return sums + self.bias, 2 * self.gamma * pulls

    def floors(self, products: Floats, squares: Floats, radii: Floats) -> Floats:
        # In the kernel's space points lie on a sphere, and a move turns by a known angle.
        now = np.clip((self.margins(products, squares) - self.bias) / self.norm, -1, 1)
        angles = np.arccos(now) + np.arccos(np.exp(-self.gamma * radii**2))
        return np.asarray(self.bias + self.norm * np.cos(np.minimum(angles, np.pi)))

    def exponents(self, products: Floats, squares: Floats) -> Floats:
        """The logarithms of the kernels."""
        exponents = products * (2 * self.gamma)
        exponents -= self.gamma * self._lengths**2
        exponents -= self.gamma * squares[:, None]
        return np.asarray(exponents)

    def _kernels(self, products: Floats, squares: Floats) -> Floats:
        exponents = self.exponents(products, squares)
        return np.asarray(np.exp(exponents, out=exponents))

    @cached_property
    def norm(self) -> float:
        """The length of the weight vector in the kernel's Hilbert space, rounded up."""
        vectors, alpha = self.weights.T, self.alpha
        vectors = vectors.tocsr() if sparse.issparse(vectors) else vectors
        parts = (
            alpha[batch] @ rbf_kernel(vectors[batch], vectors, self.gamma) @ alpha
            for batch in gen_batches(len(alpha), 500)
        )
        return float(np.sqrt(max(sum(parts), 0)) + 1e-9 * self.size)


class PolynomialView(KernelView):
    """With the kernel `(gamma * z @ vector + shift) ** degree`."""

    def margins(self, products: Floats, squares: Floats) -> Floats:
        return np.asarray(self._raised(self.bases(products)) @ self.alpha + self.bias)

    def slopes(self, products: Floats, features: Floats) -> tuple[Floats, Floats]:
        bases = self.bases(products)
        rises = self.degree * self.gamma * self._raised(bases, 1) * self.alpha
        return self._raised(bases) @ self.alpha + self.bias, rises @ self.weights.T

    def floors(self, products: Floats, squares: Floats, radii: Floats) -> Floats:
        bases, reach = self.bases(products), self.gamma * radii[:, None] * self._lengths
        corners = (bases - reach, bases + reach, np.clip(0, bases - reach, bases + reach))
        lowest = np.minimum.reduce([self._raised(corner) * self.alpha for corner in corners])
        return np.asarray(lowest.sum(axis=1) + self.bias)

    def bases(self, products: Floats) -> Floats:
        return np.asarray(self.gamma * products + self.shift)

    def _raised(self, bases: Floats, less: int = 0) -> Floats:
        # Multiplying is many times faster than a general power of negative numbers.
        result = np.ones_like(bases)
        for _ in range(self.degree - less):
            result *= bases
        return result


class _Network(SmoothView):
    def __init__(self, model: Any, sign: float) -> None:
        matrices, biases = (
            [it.astype(float) for it in each] for each in (model.coefs_, model.intercepts_)
        )
        matrices[-1], biases[-1] = sign * matrices[-1], sign * biases[-1]
        self.weights, self._first_bias = matrices[0], biases[0]
        self._layers = list(zip(matrices[1:], biases[1:], strict=True))
        self._activate, self._slope = _ACTIVATIONS[model.activation]
        self.size = float(np.abs(matrices[-1]).sum() + 1)

    def margins(self, products: Floats, squares: Floats) -> Floats:
        return self._forward(products)[0]

    def slopes(self, products: Floats, features: Floats) -> tuple[Floats, Floats]:
        margins, outputs = self._forward(products)
        pulls = np.ones((len(products), 1))
        for (matrix, _), output in zip(self._layers[::-1], outputs[::-1], strict=True):
            pulls = (pulls @ matrix.T) * self._slope(output)
        return margins, pulls @ self.weights.T

    def floors(self, products: Floats, squares: Floats, radii: Floats) -> Floats:
        # Interval arithmetic, from layer to layer.
        middle, reach = products + self._first_bias, radii[:, None] * self._lengths
        for matrix, bias in self._layers:
            low, high = self._activate(middle - reach), self._activate(middle + reach)
            middle, reach = (low + high) / 2 @ matrix + bias, (high - low) / 2 @ np.abs(matrix)
        return np.asarray(middle - reach)[:, 0]

    def _forward(self, products: Floats) -> tuple[Floats, list[Floats]]:
        inputs, outputs = products + self._first_bias, []
        for matrix, bias in self._layers:
            outputs.append(self._activate(inputs))
            inputs = outputs[-1] @ matrix + bias
        return inputs[:, 0], outputs


def smooth_view(detector: Detector) -> SmoothView | None:
    """The view of a neural network, or of an SVM with a curved kernel. None for other models."""
    head = detector.parts.head
    if behaves_as(head, MLPClassifier):
        return _Network(head, detector.sign)
    if behaves_as(head, svm.SVC, svm.NuSVC, svm.OneClassSVM) and head.kernel in ("rbf", "poly"):
        return (GaussianView if head.kernel == "rbf" else PolynomialView)(head, detector.sign)
    return None
