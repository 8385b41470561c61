"""The detector designs that probing compares. Each expects features from 0 to 1."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.svm import LinearSVC, OneClassSVM
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.models.base import ScoringClassifier, two_classes
from stockade.models.hidden import HiddenFeatureClassifier
from stockade.models.subspaces import SubspaceEnsemble
from stockade.samples.weights import class_wise_weights

# A one-class SVM's time grows with the square of its samples.
_MOST_SAMPLES = 5000


class OneClassDetector(ScoringClassifier):
    """Draws a boundary around one class, and gives everything outside it the other class.

    Parameters
    ----------
    around : {"benign", "malicious"}
        The class to enclose. The samples of the other are not used.
    nu, gamma : float
        As for `OneClassSVM`, which is trained on at most 5,000 evenly spaced samples.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.

    Attributes
    ----------
    enclosed_ : label
        The class inside the boundary.
    estimator_ : OneClassSVM
        The boundary.

    Examples
    --------
    >>> X, y = [[0.0], [0.2], [0.4], [1.0]], ["ham", "ham", "ham", "spam"]
    >>> OneClassDetector().fit(X, y).predict([[0.2], [-5], [5]]).tolist()
    ['ham', 'spam', 'spam']
    """

    def __init__(
        self, around: str = "benign", *, nu: float = 0.1, gamma: float = 0.1, malicious: Any = None
    ) -> None:
        self.around = around
        self.nu = nu
        self.gamma = gamma
        self.malicious = malicious

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.around not in ("benign", "malicious"):
            raise InputError(f"around must be benign or malicious, not {self.around!r}")
        X, y = validate_data(self, X, y, accept_sparse="csr")
        self.classes_, malicious = two_classes(y, self.malicious)
        weights = class_wise_weights(sample_weight, y)
        inside = np.flatnonzero(((y == malicious) == (self.around == "malicious")) & (weights > 0))
        self.enclosed_ = y[inside[0]]
        spaced = inside[:: -(-len(inside) // _MOST_SAMPLES)]
        self.estimator_ = OneClassSVM(nu=self.nu, gamma=self.gamma)
        self.estimator_.fit(X[spaced], sample_weight=weights[spaced])
        return self

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        depths = np.asarray(self.estimator_.decision_function(X))
        return depths if self.enclosed_ == self.classes_[1] else -depths

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def _sparse_svm(seed: int) -> LinearSVC:
    return LinearSVC(penalty="l1", dual=False, tol=0.01, random_state=seed)


def _ensemble(seed: int, randomize: bool = False) -> SubspaceEnsemble:
    return SubspaceEnsemble(randomize=randomize, random_state=seed, estimator=_sparse_svm(seed))


# Each makes an unfitted classifier from a seed.
DESIGNS: dict[str, Callable[[int], Any]] = {
    "simple": _sparse_svm,
    "around-benign": lambda _: OneClassDetector("benign"),
    "around-malicious": lambda _: OneClassDetector("malicious"),
    "ensemble": _ensemble,
    "randomised": lambda seed: _ensemble(seed, randomize=True),
    "hidden": lambda seed: HiddenFeatureClassifier(_ensemble(seed), random_state=seed),
}
