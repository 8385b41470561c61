"""A classifier that answers from some columns, and keeps the others for noticing attacks."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import linalg
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.feature_selection import f_classif
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.models.delegating import Delegating
from stockade.models.labels import two_classes
from stockade.samples.containers import is_numeric, take_columns

# Of a row's length, in single precision.
_ROUNDING = 1e-5


class HiddenFeatureClassifier(Delegating):
    """Trains one model on the public columns and another on the hidden ones.

    Only the first answers, so probing teaches an attacker nothing of the hidden columns. `Monitor`
    watches how often the second disagrees. If the rows come scaled to a length, as from TF-IDF,
    each part is scaled anew, so that hidden words cannot move public scores.

    Parameters
    ----------
    estimator : classifier, optional
        `LinearSVC` by default.
    hide : float or list of columns
        The share to hide, or the columns themselves, by name or position.
    random_state : int, optional
    split : {"balanced", "random"}
        "balanced" ranks the columns by their F statistic and deals them out, so that both models
        get columns of every strength.

    Attributes
    ----------
    hidden_features_, public_features_ : ndarray
        Positions.
    estimator_, hidden_estimator_
        The two models. Each takes whole samples.

    Examples
    --------
    >>> model = HiddenFeatureClassifier(hide=[1]).fit([[0, 0], [1, 1]], ["ham", "spam"])
    >>> model.predict([[0, 1]]).tolist(), model.hidden_estimator_.predict([[0, 1]]).tolist()
    (['ham'], ['spam'])
    """

    def __init__(
        self,
        estimator: Any = None,
        hide: Any = 0.5,
        random_state: Any = None,
        *,
        split: str = "balanced",
    ) -> None:
        self.estimator = estimator
        self.hide = hide
        self.random_state = random_state
        self.split = split

    @interruptible()
    def fit(self, X: Any, y: Any) -> "HiddenFeatureClassifier":
        if self.split not in ("balanced", "random"):
            raise InputError(f"split must be balanced or random, not {self.split!r}")
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        everything = Columns(needs_finite=not get_tags(self).input_tags.allow_nan)
        checked, y = everything.fit_transform(X), column_or_1d(y, warn=True)
        two_classes(y, None)
        hidden = self._hidden(checked, y)
        public = np.setdiff1d(np.arange(checked.shape[1]), hidden)
        if not (len(hidden) and len(public)):
            raise InputError(
                f"of {checked.shape[1]} feature(s), at least one must be hidden and one public"
            )
        rescales = _is_normalised(checked)
        self.estimator_, self.hidden_estimator_ = (
            Pipeline([
                ("columns", clone(everything).set_params(features=columns)),
                *([("length", Normalizer())] if rescales else []),
                ("classifier", clone(self._template())),
            ]).fit(X, y)
            for columns in (public, hidden)
        )  # fmt: skip
        self.__dict__.pop("reference_", None)
        return self

    @property
    def hidden_features_(self) -> Ints:
        return np.asarray(self.hidden_estimator_[0].features)

    @property
    def public_features_(self) -> Ints:
        return np.asarray(self.estimator_[0].features)

    def _hidden(self, X: Any, y: Any) -> Ints:
        if not isinstance(self.hide, Real):
            names = list(getattr(X, "columns", ()))
            keys = [
                names.index(key) if isinstance(key, str) and key in names else key
                for key in self.hide
            ]
            if strangers := [key for key in keys if key not in range(X.shape[1])]:
                raise InputError(f"cannot hide {strangers[0]!r}, which is not a column")
            return np.unique(np.array(keys, dtype=np.int64))
        importances = importance(X, y) if self.split == "balanced" else None
        return dealt(X.shape[1], float(self.hide), importances, self.random_state)


def _is_normalised(X: Any) -> bool:
    """Whether each row seems divided by its own length, which depends on the hidden columns too.

    Words may have been selected since, so sparse rows may also be shorter than 1.
    """
    if isinstance(X, pd.DataFrame) and not is_numeric(X):
        return False
    rows = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X, float), dtype=float)
    if np.isin(rows.data, (-1, 0, 1)).all():
        return False
    lengths = [linalg.norm(rows, order, axis=1) for order in (2, 1)]
    if sparse.issparse(X) and (lengths[0] <= 1 + _ROUNDING).all():
        return True
    return any(((it == 0) | (abs(it - 1) <= _ROUNDING)).all() for it in lengths)


def importance(X: Any, y: Any) -> Floats:
    """Each column's F statistic. A category counts as its rate of the second class."""
    if isinstance(X, pd.DataFrame):
        is_second = pd.Series(y == np.unique(y)[1], X.index)
        X = np.column_stack([
            column.to_numpy(float, na_value=np.nan)
            if column.dtype.kind in "biuf"
            else is_second.groupby(pd.factorize(column)[0]).transform("mean")
            for _, column in X.items()
        ])  # fmt: skip
    with warnings.catch_warnings(action="ignore"):  # Constant columns give NaN.
        statistics = f_classif(X if sparse.issparse(X) else np.nan_to_num(X), y)[0]
    return np.asarray(np.nan_to_num(statistics))


def dealt(count: int, share: float, importances: Floats | None, random_state: Any) -> Ints:
    """So large a share of the positions: one drawn from each run of similar importance."""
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

    def fit(self, X: Any, y: Any = None) -> "Columns":
        self._checked(X, reset=True)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        return X if self.features is None else take_columns(X, self.features)

    def _checked(self, X: Any, reset: bool) -> Any:
        if isinstance(X, list | pd.Series) and isinstance(next(iter(X), None), str):
            raise InputError(
                "texts have no columns to hide; put a CountVectorizer before this model"
            )
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=isinstance(X, pd.DataFrame),
            accept_sparse="csr",
            ensure_all_finite=self.needs_finite,
        )
