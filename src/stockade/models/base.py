"""A base for our classifiers that score two classes from numbers, dense or sparse."""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin


class ScoringClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts by the sign of the `decision_function` that a subclass defines."""

    def predict(self, X: Any) -> Any:
        """The class of each sample.

        Parameters
        ----------
        X : samples
            Like those that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from stockade.defenses import BoundedLinearSVC
        >>> BoundedLinearSVC().fit([[0], [1]], ["ham", "spam"]).predict([[1]]).tolist()
        ['spam']
        """
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags
