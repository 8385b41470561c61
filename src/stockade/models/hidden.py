"""A classifier that answers from some columns, and keeps the others for noticing attacks."""

from contextlib import suppress
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import linalg
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.models.base import two_classes
from stockade.models.column_subsets import (
    columns_read,
    explaining_subsets,
    for_columns,
    group_leaders,
    may_read_names,
    positions_of,
)
from stockade.models.delegating import Delegating
from stockade.models.weighted_fit import fit_weighted
from stockade.models.wrapped_input import input_tags_of, split_at_words, validated
from stockade.samples.containers import are_texts, column_names, is_frame, is_numeric, take_columns
from stockade.samples.foreign import as_pandas
from stockade.samples.weights import checked_weights, class_wise_weights

# Of a row's length, in single precision.
_ROUNDING = 1e-5


class HiddenFeatureClassifier(Delegating):
    """Trains one model on the public columns and another on the hidden ones.

    Only the first answers, so probing teaches an attacker nothing of the hidden columns. `Monitor`
    watches how often the second disagrees. If the rows come scaled to a length, as from TF-IDF,
    each part is scaled anew, so that hidden words cannot move public scores.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        What both models are copies of; `LinearSVC` by default. If it is a pipeline that takes
        texts, the columns are the words of its vectoriser.
    hide : float or list of columns
        The share to hide, or the columns themselves, by name or position.
    random_state : int, optional
        For the choice of columns.
    split : {"balanced", "random"}
        "balanced" ranks the columns by their F statistic and deals them out, so that both models
        get columns of every strength.
    feature_groups : list of lists of columns, optional
        Columns that are hidden together or not at all, by name or position. A group counts as one
        towards the share, and naming one of its columns in `hide` hides them all.

    Attributes
    ----------
    hidden_features_, public_features_ : ndarray
        The positions of each model's columns. If it was fitted on texts, its words.
    estimator_, hidden_estimator_ : Pipeline
        The two models. Each takes whole samples.

    Examples
    --------
    >>> model = HiddenFeatureClassifier(hide=[1]).fit([[0, 0], [1, 1]], ["ham", "spam"])
    >>> model.predict([[0, 1]]).tolist(), model.hidden_estimator_.predict([[0, 1]]).tolist()
    (['ham'], ['spam'])
    """

    # Models that were saved before this parameter existed lack it.
    feature_groups: Any = None

    def __init__(
        self,
        estimator: Any = None,
        hide: Any = 0.5,
        random_state: Any = None,
        *,
        split: str = "balanced",
        feature_groups: Any = None,
    ) -> None:
        self.estimator = estimator
        self.hide = hide
        self.random_state = random_state
        self.split = split
        self.feature_groups = feature_groups

    @interruptible()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.split not in ("balanced", "random"):
            raise InputError(f"split must be balanced or random, not {self.split!r}")
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        y, inner, word_steps = column_or_1d(y, warn=True), self._template(), []
        if are_texts(X):
            vectorizer, X, inner = split_at_words(inner, X, y)
            word_steps = [("words", vectorizer)]
        everything = Columns(needs_finite=not input_tags_of(inner).allow_nan)
        table = everything.fit_transform(X)
        two_classes(y, None)
        weights = None if sample_weight is None else class_wise_weights(sample_weight, y)
        is_read = columns_read(inner, table)
        words = _words_of(vectorizer) if word_steps else None
        is_hidden = self._hidden(table, y, weights, words, is_read)
        if not 0 < is_hidden[is_read].sum() < is_read.sum():
            raise InputError(
                f"of {is_read.sum()} feature(s), at least one must be hidden and one public"
            )
        rescales, models = _is_normalised(table), []
        for columns in map(np.flatnonzero, (~is_hidden, is_hidden)):
            steps = [("columns", clone(everything).set_params(features=columns))]
            if rescales:
                output = "pandas" if is_frame(table) and may_read_names(inner) else None
                steps.append(("length", Normalizer().set_output(transform=output)))
            with explaining_subsets(inner, table, y):
                steps.append(("classifier", for_columns(inner, table, columns)))
                trained = fit_weighted(Pipeline(steps), X, y, weights)
            models.append(Pipeline([*word_steps, *trained.steps]))
        self.estimator_, self.hidden_estimator_ = models
        # What was recorded for monitoring describes the old models.
        self.__dict__.pop("reference_", None)
        return self

    @property
    def hidden_features_(self) -> Any:
        return _features_of(self.hidden_estimator_)

    @property
    def public_features_(self) -> Any:
        return _features_of(self.estimator_)

    def _hidden(self, X: Any, y: Any, weights: Floats | None, words: Any, is_read: Bools) -> Bools:
        """Which columns to hide. Words that these texts lack are passed over."""
        names, hide = column_names(X), self.hide
        if words is not None:
            names, known = words, {*words, *range(len(words))}
            hide = hide if isinstance(hide, Real | str) else [it for it in hide if it in known]
        leaders = group_leaders(self.feature_groups, names, X.shape[1])
        if not isinstance(hide, Real):
            return np.isin(leaders, leaders[positions_of(hide, names, X.shape[1], "hide")])
        candidates, strengths = np.unique(leaders[is_read]), None
        if self.split == "balanced":
            strongest = np.full(X.shape[1], -np.inf)
            np.maximum.at(strongest, leaders, importance(X, y, weights))
            strengths = strongest[candidates]
        drawn = dealt(len(candidates), float(hide), strengths, self.random_state)
        return np.isin(leaders, candidates[drawn])


def _words_of(vectorizer: Any) -> Any:
    """None where words are hashed, and so have a position but no name."""
    with suppress(AttributeError):
        return vectorizer.get_feature_names_out()
    return None


def _features_of(model: Pipeline) -> Any:
    """Words are given by name, since a copy that is fitted on other texts numbers them anew."""
    if "words" not in model.named_steps:
        return np.asarray(model[0].features)
    words = _words_of(model["words"])
    return model["columns"].features if words is None else words[model["columns"].features]


def _is_normalised(X: Any) -> bool:
    """Whether each row seems divided by its own length, which depends on the hidden columns too.

    Words may have been selected since, so sparse rows may also be shorter than 1.
    """
    if not sparse.issparse(X):
        if not is_numeric(X := _frame(X)):
            return False
        X = X.to_numpy(float, na_value=np.nan)
    rows = sparse.csr_array(X, dtype=float)
    if np.isin(rows.data, (-1, 0, 1)).all():
        return False
    lengths = [linalg.norm(rows, order, axis=1) for order in (2, 1)]
    if sparse.issparse(X) and (lengths[0] <= 1 + _ROUNDING).all():
        return True
    return any(((it == 0) | (abs(it - 1) <= _ROUNDING)).all() for it in lengths)


def importance(X: Any, y: Any, weights: Floats | None = None) -> Floats:
    """The share of each column's variance that the class explains, which ranks as the F statistic.

    A category counts as its rate of the second class.
    """
    is_second, weights = y == np.unique(y)[1], checked_weights(weights, len(y))
    if is_frame(X) or X.dtype == object:
        columns = [
            column.to_numpy(float, na_value=np.nan)
            if column.dtype.kind in "biuf"
            else pd.Series(is_second).groupby(pd.factorize(column)[0]).transform("mean")
            for _, column in _frame(X).items()
        ]
        X = np.column_stack(columns)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float)
    else:
        X = np.nan_to_num(np.asarray(X, float))
        X = X - X[0]  # So that a constant column has no variance, even after rounding.
    shares = weights / weights.sum()
    second = shares @ is_second
    covariance, variance = (shares * (is_second - second)) @ X, shares @ X**2 - (shares @ X) ** 2
    most = variance * second * (1 - second)
    return np.asarray(np.divide(covariance**2, most, out=np.zeros(len(most)), where=most > 0))


def _frame(X: Any) -> pd.DataFrame:
    return pd.DataFrame(as_pandas(X)).infer_objects()


def dealt(count: int, share: float, importances: Floats | None, random_state: Any) -> Ints:
    """Draw a share of `count` positions, one from each run of similar importance."""
    if not 0 < share < 1:
        raise InputError(f"the share to hide must be above 0 and under 1, not {share:g}")
    random, size = check_random_state(random_state), min(max(round(share * count), 1), count - 1)
    order = random.permutation(count)
    if importances is None or not size:
        return np.sort(order[:size])
    ranked, fewer = order[np.argsort(-importances[order], kind="stable")], min(size, count - size)
    drawn = np.sort([run[random.randint(len(run))] for run in np.array_split(ranked, fewer)])
    return drawn if fewer == size else np.setdiff1d(order, drawn)


class Columns(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the columns at these positions, or all. A frame stays a frame."""

    def __init__(self, features: Any = None, needs_finite: bool = False) -> None:
        self.features = features
        self.needs_finite = needs_finite

    def fit(self, X: Any, y: Any = None) -> Self:
        validated(self, X, True, keeps_frame=True, needs_finite=self.needs_finite)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validated(self, X, False, keeps_frame=True, needs_finite=self.needs_finite)
        return X if self.features is None else take_columns(X, self.features)
