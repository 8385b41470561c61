"""A classifier that flags what any of its members flags."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted, column_or_1d

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade._util.options import check_options
from stockade.models.base import ScoringClassifier, two_classes
from stockade.models.passage.sharing import with_inputs
from stockade.models.weighted_fit import fit_weighted
from stockade.models.wrapped_input import input_tags_of
from stockade.samples.containers import as_container, take_rows
from stockade.samples.splits import folds
from stockade.samples.weights import checked_weights, first_beyond


class AnyOf(ScoringClassifier):
    """Flags what any member flags, each at its own threshold. An evasion must pass them all.

    Its score is the most by which a member's score exceeds that member's threshold.

    Parameters
    ----------
    estimators : list of classifiers
        The members, which all take the same samples. Each needs scores or probabilities.
    fpr : float
        The share of benign samples that the members may flag between them.
    shares : list of float, optional
        In what proportion the members flag benign samples. By default they are equal.
    thresholds : list of float, optional
        Each member's threshold, on a score that rises with malice. By default they are set for
        `fpr`, by cross-validation.
    cv : int or splitter
        The folds for that. A number keeps the copies of a sample in one fold.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.

    Attributes
    ----------
    estimators_, thresholds_ : list and ndarray
        The fitted members, and their thresholds.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> X, y = [[1, 0], [0, 1]] * 10, ["spam", "ham"] * 10
    >>> model = AnyOf([LogisticRegression(), BernoulliNB()], thresholds=[0, 0.5]).fit(X, y)
    >>> model.predict([[1, 0], [0, 1]]).tolist()
    ['spam', 'ham']
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        fpr: float = 0.01,
        *,
        shares: Sequence[float] | None = None,
        thresholds: Sequence[float] | None = None,
        cv: Any = 5,
        malicious: Any = None,
    ) -> None:
        self.estimators = estimators
        self.fpr = fpr
        self.shares = shares
        self.thresholds = thresholds
        self.cv = cv
        self.malicious = malicious

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        y = column_or_1d(y, warn=True)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        self.estimators_ = self._trained(X, y, weights)
        self.classes_, self.malicious_ = two_classes(y, self.malicious)
        if self.thresholds is None:
            self.thresholds_ = self._thresholds_from_folds(as_container(X), y, weights)
        else:
            self.thresholds_ = np.array(self.thresholds, float)
        return self

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        scores = (self._scores(self.estimators_, X) - self.thresholds_).max(axis=1)
        return np.asarray(scores if self.malicious_ == self.classes_[1] else -scores)

    @property
    def n_features_in_(self) -> Any:
        return self.estimators_[0].n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimators_[0].feature_names_in_

    def _scores(self, members: Sequence[Any], X: Any) -> Floats:
        """A column for each member, rising with malice."""
        is_second = self.malicious_ == self.classes_[1]
        return np.column_stack(
            [
                it.decision_function(its) * (1 if is_second else -1)
                if hasattr(it, "decision_function")
                else it.predict_proba(its)[:, int(is_second)]
                for it, its in with_inputs(members, X)
            ]
        )

    def _trained(self, X: Any, y: Any, weights: Floats | None) -> list[Any]:
        return [fit_weighted(clone(it), X, y, weights) for it in self.estimators]

    def _thresholds_from_folds(self, X: Any, y: Any, weights: Floats | None) -> Floats:
        is_malicious, scores, rows = y == self.malicious_, [], []
        is_count = isinstance(self.cv, Integral)
        splits = folds(X, is_malicious, 0, self.cv) if is_count else check_cv(self.cv).split(X, y)
        for trained, held in splits:
            theirs = None if weights is None else weights[trained]
            members = self._trained(take_rows(X, trained), y[trained], theirs)
            rows.append(held[~is_malicious[held]])
            scores.append(self._scores(members, take_rows(X, held))[~is_malicious[held]])
        of_benign = None if weights is None else weights[np.concatenate(rows)]
        return shared_thresholds(np.vstack(scores), self.fpr, self.shares, of_benign)

    def _check_parameters(self) -> None:
        check_options(fpr=self.fpr)
        if isinstance(self.cv, Integral) and self.cv < 2:
            raise InputError(f"cv must be 2 or more, not {self.cv}")
        methods = "decision_function", "predict_proba"
        members = self.estimators if isinstance(self.estimators, list | tuple) else []
        if not (members and all(any(hasattr(it, name) for name in methods) for it in members)):
            raise InputError(
                "estimators must be a list of classifiers with scores or probabilities"
            )
        for name, least in (("shares", 0), ("thresholds", -np.inf)):
            if (values := getattr(self, name)) is None:
                continue
            is_each = np.ndim(values) == 1 and len(values) == len(members)
            if not (
                is_each
                and all(isinstance(it, Real) and least < float(it) < np.inf for it in values)
            ):
                kind = "finite number" if least else "number above 0"
                raise InputError(f"{name} must list one {kind} for each of the estimators")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimators, list | tuple) and self.estimators:
            tags.input_tags = input_tags_of(self.estimators[0])
        return tags


def shared_thresholds(
    benign: Floats, fpr: float, shares: Sequence[float] | None = None, weights: Floats | None = None
) -> Floats:
    """A threshold for each column of benign scores, so that at most `fpr` of the rows exceed any.

    The members take turns to flag one more sample, as often as their `shares` say. A sample that
    several flag is paid for once, so members that agree each get nearly all of `fpr`.
    """
    weights = checked_weights(weights, len(benign))
    benign, weights, members = benign[weights > 0], weights[weights > 0], benign.shape[1]
    order = np.argsort(-benign, axis=0, kind="stable")
    turns = weights[order].cumsum(axis=0) / (np.ones(members) if shares is None else shares)
    flagged_at = np.take_along_axis(turns, np.argsort(order, axis=0), axis=0).min(axis=1)
    in_turn = np.argsort(flagged_at)
    too_late = flagged_at[in_turn[first_beyond(weights[in_turn], fpr)]]
    return np.asarray(benign[order[(turns < too_late).sum(axis=0), range(members)], range(members)])


def any_of_fitted(members: Sequence[Any], thresholds: Any, malicious: Any) -> AnyOf:
    """An `AnyOf` of members that are trained already. A clone of it trains them anew."""
    model = AnyOf([clone(it) for it in members], thresholds=list(map(float, thresholds)))
    model.malicious = malicious
    model.classes_, model.malicious_ = two_classes(members[0].classes_, malicious)
    model.estimators_, model.thresholds_ = list(members), np.array(thresholds, float)
    return model
