"""A base for classifiers that train another one in a special way, and answer through it."""

from collections.abc import Callable
from typing import Any

from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stockade.models.base import ProbabilisticClassifier, ScoringClassifier
from stockade.models.wrapped_input import Wrapper


def _offers(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self._template()), method)


class Delegating(Wrapper, ScoringClassifier, ProbabilisticClassifier):
    """Answers through `estimator_`, which `fit` must set. Attacks look straight at that.

    It gives scores and probabilities only if that estimator does.
    """

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(X)

    @available_if(_offers("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._fitted().decision_function(X)

    @available_if(_offers("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._fitted().predict_proba(X)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_
