"""An ensemble whose members each see a random part of the columns."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util.arrays import Bools, Floats, one_thread
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.models.base import ProbabilisticClassifier, two_classes
from stockade.models.column_subsets import (
    columns_read,
    explaining_subsets,
    for_columns,
    may_read_names,
)
from stockade.models.weighted_fit import fit_weighted
from stockade.models.wrapped_input import Wrapper, input_tags_of, split_at_words, validated
from stockade.samples.containers import are_texts, is_frame, take_columns
from stockade.samples.weights import class_wise_weights


class SubspaceEnsemble(Wrapper, ProbabilisticClassifier):
    """Members trained on random subsets of the columns vote. A tie is benign.

    Parameters
    ----------
    n_estimators : int
        The number of members.
    randomize : bool
        Answer benign with a chance equal to the share of benign votes, afresh on every call.
    random_state : int, optional
        For the members' columns, their own seeds and the random answers.
    estimator : classifier or pipeline, optional
        What the members are copies of; `LinearSVC` by default. If it is a pipeline that takes
        texts, the columns are the words of its vectoriser, which is fitted once.
    max_features : float
        The share of the columns that each member sees.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.

    Attributes
    ----------
    estimators_, estimators_features_ : list
        The members, and the positions of each one's columns.
    vectorizer_ : transformer
        What turns texts into columns, if it was fitted on texts.

    Examples
    --------
    >>> model = SubspaceEnsemble(random_state=0).fit([[0, 0], [1, 1]], ["ham", "spam"])
    >>> model.malicious_votes([[0, 0], [0, 1], [1, 1]]).round(1)
    array([0. , 0.4, 1. ])
    """

    classes_: Any
    malicious_: Any
    vectorizer_: Any
    estimators_: list[Any]
    estimators_features_: list[Any]
    _coin: np.random.RandomState
    # Models that were saved before this existed lack it.
    _keeps_frame = False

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
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not isinstance(self.n_estimators, Integral):
            raise InputError("n_estimators must be a whole number; pass a model as estimator=")
        if self.n_estimators < 1 or not 0 < self.max_features <= 1:
            raise InputError("n_estimators must be 1 or more, and max_features a share above 0")
        y, inner = validate_data(self, y=y), self._template()
        self.__dict__.pop("vectorizer_", None)
        if are_texts(X):
            self.vectorizer_, X, inner = split_at_words(inner, X, y)
        self._keeps_frame = may_read_names(inner)
        X = validated(self, X, True, self._keeps_frame, not input_tags_of(inner).allow_nan)
        check_consistent_length(X, y)
        self.classes_, self.malicious_ = two_classes(y, self.malicious)
        weights = None if sample_weight is None else class_wise_weights(sample_weight, y)
        random, read = check_random_state(self.random_state), np.flatnonzero(columns_read(inner, X))
        size = max(round(self.max_features * len(read)), 1)
        self.estimators_, self.estimators_features_ = [], []
        for _ in range(self.n_estimators):
            columns = np.sort(random.permutation(read)[:size])
            member = for_columns(inner, X, columns)
            if "random_state" in member.get_params():
                member.set_params(random_state=random.randint(2**31))
            with explaining_subsets(inner, X, y):
                self.estimators_.append(fit_weighted(member, take_columns(X, columns), y, weights))
            self.estimators_features_.append(columns)
        self._coin = np.random.RandomState(random.randint(2**31))
        self._stack_weights()
        return self

    def malicious_votes(self, X: Any) -> Floats:
        """The share of the members that flag each sample.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.asarray(self.predict_proba(X)[:, int(self.malicious_ == self.classes_[1])])

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = self.vectorizer_.transform(X) if hasattr(self, "vectorizer_") else X
        X = validated(self, X, False, self._keeps_frame, needs_finite=self._weights is not None)
        if self._weights is not None and not is_frame(X) and X.dtype != object:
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
        """Linear members all vote in one matrix product."""
        self._weights: Floats | None = None
        if all(_is_linear(member) for member in self.estimators_):
            self._weights = np.zeros((self.n_features_in_, len(self.estimators_)))
            for at, member in enumerate(self.estimators_):
                self._weights[self.estimators_features_[at], at] = np.ravel(member.coef_)
            self._biases = np.array([np.ravel(it.intercept_)[0] for it in self.estimators_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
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
