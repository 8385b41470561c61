"""Trees that an attacker cannot evade by a move that is allowed in one direction only."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.defenses.exposure import reach_through
from stockade.detectors.libraries import library_of
from stockade.detectors.pipeline.parts import flattened
from stockade.models.base import two_classes
from stockade.models.delegating import Delegating
from stockade.models.weighted_fit import fit_weighted
from stockade.threat.model import ThreatModel
from stockade.threat.reach import Reach, on_columns


def monotone_constraints(X: Any, threat: ThreatModel) -> Ints:
    """The monotone constraints that make a threat model's one-way moves useless against trees.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        Samples, for their columns.
    threat : ThreatModel
        The direction in which an attacker may change each column.

    Returns
    -------
    array of int
        For each column: 1 if it may only rise, -1 if it may only fall, else 0. That is what
        scikit-learn, LightGBM and XGBoost take where the second class is malicious.

    Examples
    --------
    >>> threat = ThreatModel(columns={0: {"direction": "up"}, 1: {"direction": "down"}})
    >>> monotone_constraints([[0, 1, 2], [3, 4, 5]], threat)
    array([ 1, -1,  0])
    """
    return np.asarray(Reach.on(X, threat).safe_directions)


class MonotoneClassifier(Delegating):
    """Trains trees whose score never falls under a move that `threat` allows in one direction only.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        A scikit-learn tree or forest, `HistGradientBoostingClassifier` (the default), LightGBM or
        XGBoost.
    threat : ThreatModel, optional
        The direction in which each column may change. Without one, nothing is constrained.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.

    Attributes
    ----------
    estimator_ : classifier or pipeline
        The fitted copy of `estimator`, with its constraints.

    Examples
    --------
    >>> from stockade import evade
    >>> X = np.random.default_rng(0).integers(0, 5, (200, 2))
    >>> threat = ThreatModel(direction="up", low=0, high=4, step=1)
    >>> model = MonotoneClassifier(threat=threat).fit(X, X[:, 0] > X[:, 1])
    >>> evade(model, [[4, 0]], threat).status
    array(['safe'], dtype='<U7')
    """

    def __init__(
        self, estimator: Any = None, threat: ThreatModel | None = None, malicious: Any = None
    ) -> None:
        self.estimator = estimator
        self.threat = threat
        self.malicious = malicious

    @interruptible()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # A first, plain fit checks the data and fits any transformers.
        model = fit_weighted(clone(self._template()), X, y, sample_weight)
        classes, malicious = two_classes(model.classes_, self.malicious)
        is_pipeline = isinstance(model, Pipeline)
        head, steps = (model[-1], flattened(model.steps[:-1])) if is_pipeline else (model, [])
        if not can_be_monotone(head):
            raise InputError(f"{type(head).__name__} takes no monotone constraints")
        if self.threat is not None:
            features = model[:-1].transform(X) if steps else X
            threat = self.threat if steps else on_columns(self.threat)
            if (reach := reach_through(steps, X, features, threat)) is None:
                raise InputError(
                    "cannot tell which column each of the pipeline's features comes from"
                )
            fit_weighted(
                constrain(head, reach, malicious == classes[1]), features, y, sample_weight
            )
        self.estimator_ = model
        return self

    def _template(self) -> Any:
        default = HistGradientBoostingClassifier(random_state=0)
        return default if self.estimator is None else self.estimator


def can_be_monotone(head: Any) -> bool:
    return library_of(head).monotone_settings(head, []) is not None


def constrain(head: Any, reach: Reach, malicious_is_second: bool) -> Any:
    """Set the monotone constraints on a classifier that `can_be_monotone`, and return it."""
    signs = (reach.safe_directions * (1 if malicious_is_second else -1)).tolist()
    return head.set_params(**library_of(head).monotone_settings(head, signs) or {})
