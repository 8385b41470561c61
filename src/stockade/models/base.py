"""What our classifiers share: two classes, and the methods that scikit-learn expects."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from stockade._util.errors import InputError
from stockade.samples.labels import malicious_label, meaning


class BinaryClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier of two classes. Overrides inherit the docstrings in this file."""

    @abstractmethod
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : samples
            Whatever `estimator` takes, if there is one. Otherwise numbers with no gaps, in an
            array, sparse matrix or data frame, unless the class says that it takes more.
        y : array-like
            Labels of two classes.
        sample_weight : array-like, optional
            How much each sample counts. An `estimator` gets them too, in its last step.

        Returns
        -------
        self
        """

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


class ScoringClassifier(BinaryClassifier):
    """A classifier that gives scores."""

    @abstractmethod
    def decision_function(self, X: Any) -> Any:
        """A score for each sample. Above 0 it is of the second of `classes_`.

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
        >>> BoundedLinearSVC().fit([[0], [1]], [0, 1]).decision_function([[0], [1]]) > 0
        array([False,  True])
        """


class ProbabilisticClassifier(BinaryClassifier):
    """A classifier that gives probabilities."""

    @abstractmethod
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class. For an ensemble, that is its share of the votes.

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
        >>> from stockade.defenses import SubspaceEnsemble
        >>> SubspaceEnsemble().fit([[0, 0], [1, 1]], [0, 1]).predict_proba([[1, 1]])
        array([[0., 1.]])
        """


def two_classes(y: Any, malicious: Any) -> tuple[Any, Any]:
    """The sorted classes, and the malicious one: as named, else as is plain, else the second."""
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) > 2:
        # scikit-learn's checks look for these words.
        raise InputError(
            f"Only binary classification is supported, but there are {len(classes)} classes"
        )
    labels = classes.tolist()
    if malicious is None and set(map(meaning, labels)) != {True, False}:
        malicious = labels[-1]
    return classes, malicious_label(labels, malicious)
