"""The adapter for Stockade's own trees, which hand over their `Forest` as it is."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit

from stockade._util.arrays import Floats
from stockade.detectors.forest import Forest
from stockade.detectors.libraries.base import Categories, Library
from stockade.detectors.pipeline.parts import behaves_as
from stockade.models.base import ProbabilisticClassifier, ScoringClassifier


class TreeSum(ScoringClassifier, ProbabilisticClassifier):
    """A classifier whose log-odds are a sum of trees. `categories_` are those that it encodes."""

    categories_: Categories

    def decision_function(self, X: Any) -> Any:
        return self._log_odds(X)

    def predict_proba(self, X: Any) -> Any:
        return expit(np.outer(self._log_odds(X), [-1, 1]))

    @abstractmethod
    def _log_odds(self, X: Any) -> Floats:
        """Of the second class."""

    @abstractmethod
    def _forest(self) -> Forest:
        """The trees behind `_log_odds`."""

    @abstractmethod
    def _check_intact(self) -> None:
        """Refuse trees that compiled code could not follow safely."""


class OwnTrees(Library):
    distributions = ()
    trusted_types: dict[str, str] = {}  # noqa: RUF012

    def owns(self, model: Any) -> bool:
        return isinstance(model, TreeSum)

    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        return model._forest() if behaves_as(model, TreeSum) else None

    def own_categories(self, model: Any) -> Categories:
        return dict(model.categories_)

    def takes_infinity(self, model: Any) -> bool:
        return True

    def check_loaded(self, part: Any) -> None:
        part._check_intact()
