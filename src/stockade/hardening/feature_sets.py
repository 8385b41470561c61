"""Features for each fold of the training data, made once for all the candidates that use them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer

from stockade._util.arrays import Ints
from stockade._util.parallel import Shared
from stockade.detectors.pipeline.parts import transformed
from stockade.samples.dataset import take_rows
from stockade.threat.reach import Reach


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    """Transformers that have seen no label outside `rows`, and what they make of every sample.

    `reach` is None where it cannot be told.
    """

    steps: tuple[Any, ...]
    rows: Ints
    all_samples: Any
    all_features: Any
    all_labels: Any
    reach: Reach | None

    @property
    def samples(self) -> Any:
        return take_rows(self.all_samples, self.rows)

    @property
    def features(self) -> Any:
        return take_rows(self.all_features, self.rows)

    @property
    def labels(self) -> Any:
        return self.all_labels[self.rows]

    def narrowed(self, columns: Ints) -> "FoldFeatures":
        """With only these features. A vectoriser forgets its other words."""
        columns, (*earlier, last) = np.sort(columns), self.steps
        if type(last) is CountVectorizer and not earlier:
            words = last.get_feature_names_out()[columns].tolist()
            steps = (clone(last).set_params(vocabulary=words, max_features=None).fit([]),)
        else:
            kept = ColumnTransformer(
                [("kept", "passthrough", columns.tolist())], sparse_threshold=1
            )
            steps = (*self.steps, kept.fit(self.all_features))
        features = self.all_features[:, columns]
        features = features if len(steps) == 1 else transformed(steps[-1:], self.all_features)
        reach = self.reach and self.reach.take(columns)
        return FoldFeatures(steps, self.rows, self.all_samples, features, self.all_labels, reach)


class FeatureSet:
    """One way to make features: a stage for each fold, and on demand one for all training data."""

    def __init__(self, folds: Sequence[FoldFeatures], whole: Callable[[], FoldFeatures]) -> None:
        self.folds, self.shared, self._whole = folds, Shared(folds), whole

    @cached_property
    def whole(self) -> FoldFeatures:
        return self._whole()

    @property
    def width(self) -> int:
        return int(self.folds[0].all_features.shape[1])

    def mapped(self, change: Callable[[FoldFeatures], FoldFeatures]) -> "FeatureSet":
        return FeatureSet([change(stage) for stage in self.folds], lambda: change(self.whole))
