"""Whether an estimator is ready to predict."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def can_predict(estimator: Any) -> bool:
    """As `check_is_fitted`, but a fixed threshold around a fitted model needs no fit of its own."""
    if isinstance(estimator, Pipeline) and hasattr(estimator[-1], "fit"):
        return can_predict(estimator[-1])
    if isinstance(estimator, FixedThresholdClassifier):
        return can_predict(getattr(estimator, "estimator_", estimator.estimator))
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
