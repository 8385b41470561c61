"""Boosted trees that are trained to keep flagging a sample within an attacker's budget."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from stockade._util.arrays import Floats
from stockade._util.errors import InputError, failing_as
from stockade._util.interrupts import interruptible
from stockade.defenses.boosting.bins import binned, dense_columns
from stockade.defenses.boosting.stored import are_intact, trees_of
from stockade.detectors.forest import Forest, InputConversion
from stockade.detectors.libraries.lightgbm_writer import lightgbm_text
from stockade.detectors.libraries.own_trees import TreeSum
from stockade.models.base import two_classes
from stockade.samples.containers import are_texts, is_frame, take_rows
from stockade.threat.model import ThreatModel

_ROWS_AT_ONCE = 20_000


class RobustBoostingClassifier(TreeSum):
    """Boosted trees, trained against a threat model's own prices, directions and budget.

    Each round attacks malicious training samples, and fits a tree to the clean samples and the
    worst versions found. Training proves nothing: `audit` does. It takes arrays, sparse matrices
    and data frames, with categories and gaps. It ignores dates, and of more than 500 columns it
    reads the 500 most informative.

    Parameters
    ----------
    threat : ThreatModel, optional
        What an attacker may change. By default any column, at 1 for each.
    budget : float, optional
        What the attacker may spend. By default, the price of one typical change: under `l1` and
        `l2`, that is a step or a twentieth of a column's range, whichever is more.
    robustness : float
        The most of a malicious sample's weight that goes to its worst version, from 0 to 1. More
        gives up clean accuracy for detection under attack.
    monotone : bool
        Whether the score keeps to one direction, found in the data, in each number that the
        attacker can move. That leaves no dips to slip into, and makes proofs quick. Turn it off
        where both ends of a column are suspect.
    n_estimators, max_leaf_nodes, learning_rate : int, int, float
        The number of trees, the leaves of each, and the share of its values that each adds.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    random_state : int, optional
        For the attacks, and for the columns that each tree may use.

    Attributes
    ----------
    budget_ : float
        The budget that it was trained against.
    categories_ : dict
        By position, the values that it knows in each column that holds no numbers: at most the 62
        commonest. It reads any other value as a gap.

    Examples
    --------
    >>> from stockade import evade
    >>> X, y = [[1, 1, 1], [0, 0, 0]] * 20, [1, 0] * 20
    >>> model = RobustBoostingClassifier(budget=2).fit(X, y)
    >>> evade(model, [[1, 1, 1]]).lower_bound
    array([3.])
    """

    def __init__(
        self,
        threat: ThreatModel | None = None,
        budget: float | None = None,
        *,
        robustness: float = 0.8,
        monotone: bool = True,
        n_estimators: int = 100,
        max_leaf_nodes: int = 31,
        learning_rate: float = 0.1,
        malicious: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.threat = threat
        self.budget = budget
        self.robustness = robustness
        self.monotone = monotone
        self.n_estimators = n_estimators
        self.max_leaf_nodes = max_leaf_nodes
        self.learning_rate = learning_rate
        self.malicious = malicious
        self.random_state = random_state

    @interruptible()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            A column that holds no numbers is a category.
        y : array-like
            Labels of two classes.
        sample_weight : array-like, optional
            How many samples each counts for.

        Returns
        -------
        self

        Examples
        --------
        >>> model = RobustBoostingClassifier().fit([[0], [0]], [0, 1], sample_weight=[1, 9])
        >>> model.predict([[0]])
        array([1])
        """
        from stockade.defenses.boosting.table import TrainingTable
        from stockade.defenses.boosting.training import Booster

        self._check_settings()
        X = self._checked(X, reset=True)
        if y is None:
            raise InputError("training requires y to be passed, but the target y is None")
        y = column_or_1d(y, warn=True)
        weights = _weights(sample_weight, X.shape[0], len(y))
        self.classes_, self.malicious_ = two_classes(y, self.malicious)
        kept = np.flatnonzero(weights)
        if len(np.unique(y[kept])) < 2:
            raise InputError("training needs two classes, but only one class has any weight")
        is_malicious = y[kept] == self.malicious_
        table = TrainingTable.of(take_rows(X, kept), is_malicious, weights[kept], self.threat)
        self.budget_ = table.usual_budget if self.budget is None else float(self.budget)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        sizes = self.n_estimators, self.max_leaf_nodes, float(self.learning_rate)
        booster = Booster(self.budget_, self.robustness, bool(self.monotone), *sizes)
        trees, bias = booster.train(table, random)
        sign = 1 if self.malicious_ == self.classes_[1] else -1
        self.trees_, self.bias_ = trees._replace(value=sign * trees.value)._asdict(), sign * bias
        self.columns_, self.cuts_, self.categories_ = table.columns, table.cuts, table.categories
        return self

    def to_lightgbm(self, threshold: float = 0.0) -> str:
        """Write the model as a LightGBM file, to deploy without Stockade.

        LightGBM takes the same columns, once those that hold no numbers have pandas' category type.

        Parameters
        ----------
        threshold : float
            The log-odds of being malicious at which the file's probability is one half.

        Returns
        -------
        str
            The file's text. It predicts the probability of the malicious class.

        Examples
        --------
        >>> import lightgbm
        >>> model = RobustBoostingClassifier().fit([[0], [1]] * 20, [0, 1] * 20)
        >>> booster = lightgbm.Booster(model_str=model.to_lightgbm())
        >>> np.allclose(booster.predict([[1]]), model.predict_proba([[1]])[:, 1])
        True
        """
        check_is_fitted(self)
        forest = self._forest() if self.malicious_ == self.classes_[1] else self._forest().turned()
        unnamed = [f"Column_{at}" for at in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", unnamed)
        forest = replace(forest, bias=forest.bias - threshold)
        return lightgbm_text(forest, self.trees_["cover"], names)

    def _log_odds(self, X: Any) -> Floats:
        from stockade.defenses.boosting.growing import BinnedTrees, margins_of

        check_is_fitted(self)
        X, trees = self._checked(X, reset=False), BinnedTrees(**self.trees_)
        with failing_as("a column that held numbers in training holds something else"):
            numbers = InputConversion(codes=self.categories_).numbers(X)
        margins = np.empty(X.shape[0])
        for rows in gen_batches(len(margins), _ROWS_AT_ONCE):
            bins = binned(dense_columns(numbers[rows], self.columns_), self.cuts_)
            margins[rows] = margins_of(trees, 0, len(trees.left), bins)
        return margins + self.bias_

    def _forest(self) -> Forest:
        trees = trees_of(self.trees_, self.columns_, self.cuts_, self.categories_)
        return Forest(trees, self.bias_, True, InputConversion(codes=self.categories_))

    def _check_intact(self) -> None:
        if hasattr(self, "trees_") and not are_intact(self.trees_, len(self.columns_)):
            raise InputError("the model holds a damaged tree")

    def _checked(self, X: Any, reset: bool) -> Any:
        if are_texts(X):
            raise InputError("the samples are texts; put a vectoriser before the classifier")
        if is_frame(X):
            if 0 in X.shape:
                raise InputError(f"there are no samples or no columns: the shape is {X.shape}")
            return validate_data(self, X, reset=reset, skip_check_array=True)
        dtype = None if hasattr(X, "dtype") else object
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=dtype, ensure_all_finite=False
        )

    def _check_settings(self) -> None:
        for name, kind, least, most in (
            ("budget", Real, 0, 1e150),
            ("robustness", Real, 0, 1),
            ("n_estimators", Integral, 1, 100_000),
            ("max_leaf_nodes", Integral, 2, 1024),
            ("learning_rate", Real, 0, 1),
        ):
            value = getattr(self, name)
            is_default = name == "budget" and value is None
            if not (is_default or (isinstance(value, kind) and least <= float(value) <= most)):
                what = "a whole number" if kind is Integral else "a number"
                raise InputError(f"{name} must be {what} from {least} to {most}, not {value!r}")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _weights(given: Any, samples: int, labels: int) -> Floats:
    if samples != labels:
        raise InputError(f"there are {samples} samples, but {labels} labels")
    weights = np.ones(samples) if given is None else np.asarray(given, float)
    if weights.shape != (samples,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must have a number of zero or more for each sample")
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights
