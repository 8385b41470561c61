"""Steps that keep some features and drop the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from stockade._util.arrays import Ints
from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.models.hidden import Columns
from stockade.samples.containers import is_frame, take_columns


@dataclass(frozen=True)
class ChosenFeatures:
    """The step that a bagging classifier or a subspace ensemble takes before each member."""

    features: Ints
    keeps_frame: bool = False

    def transform(self, X: Any) -> Any:
        if self.keeps_frame and is_frame(X):
            return take_columns(X, self.features)
        return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[:, self.features]


class Selectors(StepKind):
    def matches(self, step: Any) -> bool:
        return isinstance(step, ChosenFeatures | Columns) or is_selector(step)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        return inputs.take(kept_by(step))


def is_selector(step: Any) -> bool:
    """Whether it is a scikit-learn selector. Its mask may be its own, but not its `transform`."""
    return isinstance(step, SelectorMixin) and all(
        name not in vars(ancestor)
        for name in ("transform", "_transform")
        for ancestor in type(step).__mro__
        if not issubclass(SelectorMixin, ancestor)
    )


def kept_by(selector: Any) -> Any:
    """The features that a selector keeps, as an index."""
    if isinstance(selector, ChosenFeatures | Columns):
        return slice(None) if selector.features is None else selector.features
    return selector.get_support()
