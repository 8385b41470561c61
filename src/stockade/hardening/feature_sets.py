"""Features for each fold of the training data, made once for all the candidates that use them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Floats, Ints
from stockade._util.parallel import Shared
from stockade.defenses.filters import information_gain
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.hardening.statistics import Predictions
from stockade.models.weighted_fit import fit_weighted
from stockade.samples.containers import take_rows
from stockade.threat.reach import Reach


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    """One fold's features: its fitted transformers, and what they make of every sample.

    The transformers have seen no label outside `rows`, which the fold trains on. `reach` is how far
    an attacker can move each feature, or None where that cannot be told. `cleaning` are the steps
    from texts to texts that come before these, and that `all_samples` have been through already.
    `all_weights` is None unless the user gave weights.
    """

    steps: tuple[Any, ...]
    rows: Ints
    all_samples: Any
    all_features: Any
    all_labels: Any
    reach: Reach | None
    cleaning: tuple[Any, ...] = ()
    all_weights: Floats | None = None

    @property
    def samples(self) -> Any:
        return take_rows(self.all_samples, self.rows)

    @property
    def features(self) -> Any:
        return take_rows(self.all_features, self.rows)

    @property
    def labels(self) -> Any:
        return self.all_labels[self.rows]

    @property
    def weights(self) -> Floats | None:
        return None if self.all_weights is None else self.all_weights[self.rows]

    def train(self, classifier: Any) -> Any:
        """Fit a classifier to this fold's rows, with their weights, and return it."""
        return fit_weighted(classifier, self.features, self.labels, self.weights)

    def judge(self, classifier: Any, malicious: Any, rows: Ints, cut: float | None) -> Predictions:
        """What a classifier of these features says of some rows, at a threshold or at its own."""
        detector = Detector(classifier, malicious, cut)
        return Predictions(*detector.judge(take_rows(self.all_features, rows)))

    def information_gain(self) -> Floats:
        return information_gain(self.features, self.labels, self.weights)

    def model_with(self, classifier: Any) -> Pipeline:
        """A model of raw samples, from a classifier of these features."""
        return pipeline_of((*self.cleaning, *self.steps), classifier)

    def followed_by(self, step: Any, reach: Reach | None) -> "FoldFeatures":
        """With one more transformer, which is fitted here, and the `reach` of what it makes."""
        features = step.fit(self.all_features).transform(self.all_features)
        return replace(self, steps=(*self.steps, step), all_features=features, reach=reach)

    def narrowed(self, columns: Ints) -> "FoldFeatures":
        """With only these features. A vectoriser forgets its other words."""
        columns, (*earlier, last) = np.sort(columns), self.steps
        reach = self.reach and self.reach.take(columns)
        if earlier or type(last) is not CountVectorizer:
            kept = [("kept", "passthrough", columns.tolist())]
            return self.followed_by(ColumnTransformer(kept, sparse_threshold=1), reach)
        words = last.get_feature_names_out()[columns].tolist()
        steps = (clone(last).set_params(vocabulary=words, max_features=None).fit([]),)
        return replace(self, steps=steps, all_features=self.all_features[:, columns], reach=reach)


class FeatureSet:
    """One way to make features: for each fold, and on demand for the `whole` training data."""

    def __init__(self, folds: Sequence[FoldFeatures], whole: Callable[[], FoldFeatures]) -> None:
        self.folds, self.shared, self._whole = folds, Shared(folds), whole

    @cached_property
    def whole(self) -> FoldFeatures:
        return self._whole()

    @property
    def width(self) -> float:
        """How many features there are. Raw texts have no limit."""
        shape: tuple[int, ...] = getattr(self.folds[0].all_features, "shape", ())
        return int(shape[1]) if len(shape) == 2 else math.inf

    def mapped(self, change: Callable[[FoldFeatures], FoldFeatures]) -> "FeatureSet":
        """With the same change made to every fold."""
        return FeatureSet([change(fold) for fold in self.folds], lambda: change(self.whole))


def highest(scores: Floats, count: int) -> Ints:
    """The positions of the `count` highest scores, the highest first."""
    return np.argsort(-scores, kind="stable")[:count]
