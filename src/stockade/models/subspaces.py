"""An ensemble whose members each see a random part of the columns."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.svm import LinearSVC
from sklearn.utils import check_consistent_length, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util.arrays import Bools, Floats, one_thread
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.models.labels import two_classes
from stockade.samples.containers import is_numeric, take_columns


class SubspaceEnsemble(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Members trained on random subsets of the columns vote. A tie is benign.

    Parameters
    ----------
    n_estimators : int
    randomize : bool
        Answer benign with a chance equal to the share of benign votes, afresh on every call.
    random_state : int, optional
    estimator : classifier, optional
        `LinearSVC` by default. Linear members all vote in one matrix product.
    max_features : float
        The share of the columns that each member sees.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.

    Attributes
    ----------
    estimators_, estimators_features_
        The members, and the columns of each.

    Examples
    --------
    >>> model = SubspaceEnsemble(random_state=0).fit([[0, 0], [1, 1]], ["ham", "spam"])
    >>> model.malicious_votes([[0, 0], [0, 1], [1, 1]]).round(1)
    array([0. , 0.4, 1. ])
    """

    classes_: Any
    malicious_: Any
    estimators_: list[Any]
    estimators_features_: list[Any]
    _coin: np.random.RandomState

    def __init__(
        self,
        n_estimators: int = 50,
        randomize: bool = False,
        random_state: Any = None,
        *,
        estimator: Any = None,
        max_features: float = 0.5,
        malicious: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.randomize = randomize
        self.random_state = random_state
        self.estimator = estimator
        self.max_features = max_features
        self.malicious = malicious

    @interruptible()
    def fit(self, X: Any, y: Any) -> "SubspaceEnsemble":
        if not isinstance(self.n_estimators, Integral):
            raise InputError("n_estimators must be a whole number; pass a model as estimator=")
        if self.n_estimators < 1 or not 0 < self.max_features <= 1:
            raise InputError("n_estimators must be 1 or more, and max_features a share above 0")
        y = validate_data(self, y=y)
        X = self._checked(X, reset=True)
        check_consistent_length(X, y)
        self.classes_, self.malicious_ = two_classes(y, self.malicious)
        random, width = check_random_state(self.random_state), X.shape[1]
        size = max(round(self.max_features * width), 1)
        self.estimators_, self.estimators_features_ = [], []
        for _ in range(self.n_estimators):
            columns, member = np.sort(random.permutation(width)[:size]), clone(self._template())
            if "random_state" in member.get_params():
                member.set_params(random_state=random.randint(2**31))
            self.estimators_.append(member.fit(take_columns(X, columns), y))
            self.estimators_features_.append(columns)
        self._coin = np.random.RandomState(random.randint(2**31))
        self._stack_weights()
        return self

    def malicious_votes(self, X: Any) -> Floats:
        """For each sample, the share of the members that flag it."""
        return np.asarray(self.predict_proba(X)[:, int(self.malicious_ == self.classes_[1])])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the votes."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if self._weights is not None:
            with one_thread():
                is_second = -self._biases[:, None] < self._weights.T @ X.T
            votes = is_second.sum(axis=0, dtype=np.min_scalar_type(len(is_second)))
        else:
            members = zip(self.estimators_, self.estimators_features_, strict=True)
            votes = sum(
                it.predict(take_columns(X, columns)) == self.classes_[1] for it, columns in members
            )
        shares: Floats = np.array([len(self.estimators_) - votes, votes]).T / len(self.estimators_)
        return shares

    def predict(self, X: Any) -> Any:
        votes = self.malicious_votes(X)
        flagged = votes > (self._coin.random_sample(len(votes)) if self.randomize else 0.5)
        return self.classes_[(flagged == (self.malicious_ == self.classes_[1])).astype(int)]

    def _stack_weights(self) -> None:
        self._weights: Floats | None = None
        if all(_is_linear(member) for member in self.estimators_):
            self._weights = np.zeros((self.n_features_in_, len(self.estimators_)))
            for at, member in enumerate(self.estimators_):
                self._weights[self.estimators_features_[at], at] = np.ravel(member.coef_)
            self._biases = np.array([np.ravel(it.intercept_)[0] for it in self.estimators_])

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame with categories is left for the members to read."""
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=isinstance(X, pd.DataFrame) and not is_numeric(X),
            accept_sparse="csr",
            ensure_all_finite=not get_tags(self._template()).input_tags.allow_nan,
        )

    def _template(self) -> Any:
        return LinearSVC() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        tags.classifier_tags.multi_class = False
        # On two columns each member sees only one.
        tags.classifier_tags.poor_score = True
        tags.non_deterministic = self.randomize
        return tags


def in_margin(votes: Floats) -> Bools:
    """Whether the members are split: from a quarter to three quarters vote each way."""
    return np.asarray((votes >= 0.25) & (votes <= 0.75))


def _is_linear(member: Any) -> bool:
    """Other libraries, and subclasses, may have weights that are not the whole story."""
    homes = ("sklearn.linear_model.", "sklearn.svm.", "stockade.models.bounded")
    weights = getattr(member, "coef_", None)
    return type(member).__module__.startswith(homes) and isinstance(weights, np.ndarray)
