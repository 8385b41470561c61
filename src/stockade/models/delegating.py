"""A base for classifiers that train another one in a special way, and answer through it."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stockade.models.wrapped_input import default_estimator, input_tags_of


def _offers(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self._template()), method)


class Delegating(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Answers through `estimator_`, which `fit` must set. Attacks look straight at that."""

    estimator: Any
    estimator_: Any

    def predict(self, X: Any) -> Any:
        """The class that `estimator_` gives each sample.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from stockade.defenses import HiddenFeatureClassifier
        >>> model = HiddenFeatureClassifier(hide=[1]).fit([[0, 0], [1, 1]], [0, 1])
        >>> model.predict([[1, 0]])
        array([1])
        """
        return self._fitted().predict(X)

    @available_if(_offers("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The scores of `estimator_`, if it gives any.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples,)
            Above 0 for the second of `classes_`.

        Examples
        --------
        >>> from stockade.defenses import HiddenFeatureClassifier
        >>> model = HiddenFeatureClassifier(hide=[1]).fit([[0, 0], [1, 1]], [0, 1])
        >>> model.decision_function([[1, 0]]) > 0
        array([ True])
        """
        return self._fitted().decision_function(X)

    @available_if(_offers("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The probabilities of `estimator_`, if it gives any.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier as Tree
        >>> from stockade.defenses import HiddenFeatureClassifier
        >>> model = HiddenFeatureClassifier(Tree(), hide=[1]).fit([[0, 0], [1, 1]], [0, 1])
        >>> model.predict_proba([[1, 0]])
        array([[0., 1.]])
        """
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

    def _template(self) -> Any:
        return default_estimator(self.estimator)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = input_tags_of(self._template())
        tags.classifier_tags.multi_class = False
        return tags
