"""A linear SVM whose weights are bounded, so that no single change moves its score far."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util.arrays import Bools, Floats, one_thread
from stockade._util.errors import InputError
from stockade.models.base import ScoringClassifier, two_classes
from stockade.models.box_minimum import box_minimum
from stockade.samples.weights import class_wise_weights
from stockade.threat.model import ThreatModel
from stockade.threat.reach import Reach

# About this share of the samples is inside the margin, and gives the objective its curvature.
_ACTIVE = 0.1


class BoundedLinearSVC(ScoringClassifier):
    """A linear SVM with the squared hinge, whose weights stay within bounds.

    On binary features, k changes move the score by at most ``k * bound``. It needs many features
    that each tell a little, such as a wide vocabulary.

    Parameters
    ----------
    bound : float or (low, high)
        The largest size of a weight. A pair of numbers or arrays gives each weight's range, where a
        positive weight speaks for the malicious class.
    C : float
        The weight of the loss against the L2 penalty, as in `LinearSVC`.
    threat : ThreatModel, optional
        Makes `bound` the most that a unit of cost can lower the score. Cheap columns get tighter
        bounds, fixed ones none, and add-only ones only a lower bound.
    one_way_bound : float, optional
        Takes the place of `bound` for the columns that `threat` lets move one way only. With 0, no
        such move lowers the score.
    worst_case : bool
        Let positive weights exceed their bound, but train each malicious sample also as an attacker
        would leave it, stripped of that excess. This detects more samples that have few features.
        For features that are 0 or more.
    class_weight : dict or "balanced", optional
        Multiplies `C` for each class, as in `LinearSVC`.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    tol : float
        Stop once steps improve the objective by less than this share.
    max_iter : int
        The most steps that the solver takes.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : ndarray or int
        As for `LinearSVC`.

    Examples
    --------
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 1, 1]], ["spam", "spam", "ham", "ham"]
    >>> BoundedLinearSVC(bound=0.05).fit(X, y).coef_.round(2)[0, [0, 2]]
    array([ 0.05, -0.05])
    """

    def __init__(
        self,
        bound: Any = 0.05,
        C: float = 1.0,
        *,
        threat: ThreatModel | None = None,
        one_way_bound: float | None = None,
        worst_case: bool = False,
        class_weight: Any = None,
        malicious: Any = None,
        tol: float = 1e-8,
        max_iter: int = 2000,
    ) -> None:
        self.bound = bound
        self.C = C
        self.threat = threat
        self.one_way_bound = one_way_bound
        self.worst_case = worst_case
        self.class_weight = class_weight
        self.malicious = malicious
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not 0 < self.C < np.inf:
            raise InputError(f"C must be a finite number above 0, not {self.C!r}")
        table, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        self.classes_, malicious = two_classes(y, self.malicious)
        low, high = self._bounds(X if hasattr(X, "columns") else table)
        weights = class_wise_weights(sample_weight, y)
        prices = self.C * self._class_weights(y, weights) * weights
        stretched = np.flatnonzero(np.isfinite(high) & bool(self.worst_case))
        objective = _HingeObjective(table, y == malicious, prices, stretched)
        weights, bias, self.n_iter_ = objective.minimum(low, high, self.tol, self.max_iter)
        if self.n_iter_ >= self.max_iter:
            warnings.warn("raise max_iter, or scale the data", ConvergenceWarning, stacklevel=2)
        sign = 1 if malicious == self.classes_[1] else -1
        self.coef_, self.intercept_ = sign * weights[None], np.array([sign * bias])
        return self

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return np.asarray(X @ self.coef_[0] + self.intercept_[0])

    def _class_weights(self, y: Any, weights: Floats) -> Floats:
        if self.class_weight == "balanced":
            is_second = (y == self.classes_[1]).astype(int)
            totals = np.bincount(is_second, weights)
            return np.asarray(totals.mean() / totals[is_second])
        if not isinstance(self.class_weight, dict):
            return np.asarray(compute_sample_weight(self.class_weight, y))
        # scikit-learn would look the label "1" up as the number 1.
        if strangers := self.class_weight.keys() - set(self.classes_.tolist()):
            raise InputError(f"class_weight names {strangers.pop()!r}, which is not a class")
        return np.array([self.class_weight.get(label, 1.0) for label in y.tolist()])

    def _bounds(self, X: Any) -> tuple[Floats, Floats]:
        if isinstance(self.bound, tuple | list):
            if self.threat is not None:
                raise InputError("with a threat model, bound must be one number")
            low, high = self.bound
        elif self.threat is None:
            low, high = -self.bound, self.bound
        else:
            reach = Reach.of_weights(X, self.threat)
            low, high = reach.weight_bounds(self.bound, self.one_way_bound)
        low, high = (np.broadcast_to(np.asarray(it, float), X.shape[1]) for it in (low, high))
        if not ((low <= 0) & (high >= 0)).all():
            raise InputError("a bound must be 0 or more, and a pair of bounds must enclose 0")
        return low, high


class _HingeObjective:
    """The penalised squared hinge, and its gradient.

    Its variables are the bounded weights, the excess of the `stretched` ones, and the bias.
    """

    def __init__(self, X: Any, is_malicious: Bools, prices: Floats, stretched: Any) -> None:
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        self._bad, self._good, self._stretched = X[is_malicious], X[~is_malicious], stretched
        self._bad_prices, self._good_prices = prices[is_malicious], prices[~is_malicious]
        # Common words curve the objective far more than rare ones, so each gets its own unit.
        units = (1 + 2 * _ACTIVE * (prices @ X**2)) ** -0.5
        self._units = np.r_[units, units[stretched], (2 * _ACTIVE * prices.sum()) ** -0.5]

    def minimum(
        self, low: Floats, high: Floats, tol: float, steps: int
    ) -> tuple[Floats, float, int]:
        none, units = np.zeros(len(self._stretched)), self._units
        box = np.r_[low, none, -np.inf] / units, np.r_[high, none + np.inf, np.inf] / units
        with one_thread():
            found, taken = box_minimum(self, *box, tol, steps)
        bounded, weights, bias = self._unpacked(found)
        return np.clip(bounded, low, high) + (weights - bounded), bias, taken

    def __call__(self, variables: Floats) -> tuple[float, Floats]:
        bounded, weights, bias = self._unpacked(variables)
        terms = [
            _hinge(self._good, weights, bias, -1, self._good_prices),
            _hinge(self._bad, weights, bias, 1, self._bad_prices),
        ]
        of_weights = weights + terms[0][1] + terms[1][1]
        of_bounded = of_weights
        if len(self._stretched):
            terms.append(_hinge(self._bad, bounded, bias, 1, self._bad_prices))
            of_bounded = of_weights + terms[2][1]
        gradient = np.r_[of_bounded, of_weights[self._stretched], sum(it[2] for it in terms)]
        return float(weights @ weights / 2 + sum(it[0] for it in terms)), gradient * self._units

    def _unpacked(self, variables: Floats) -> tuple[Floats, Floats, float]:
        bounded, excess, (bias,) = np.split(variables * self._units, [self._bad.shape[1], -1])
        weights = bounded.copy()
        weights[self._stretched] += excess
        return bounded, weights, float(bias)


def _hinge(
    X: Any, weights: Floats, bias: float, sign: int, prices: Floats
) -> tuple[float, Floats, float]:
    """The squared hinge on one class, and its gradient in the weights and in the bias."""
    shortfalls = np.maximum(1 - sign * (X @ weights + bias), 0)
    pulls = -2 * sign * prices * shortfalls
    return float(prices @ shortfalls**2), pulls @ X, float(pulls.sum())
