"""The features and classifiers from which defences build their candidates."""

from dataclasses import dataclass
from typing import Any

from stockade.hardening.feature_sets import FeatureSet


@dataclass(frozen=True)
class TrainableModel:
    """An unfitted classifier and its features, for a defence to train in another way."""

    feature_set: FeatureSet
    classifier: Any

    @property
    def settings(self) -> dict[str, str]:
        return {"model": type(self.classifier).__name__}


@dataclass(frozen=True)
class CandidateInputs:
    """What a defence may start from. `search.folds.features_from` makes other features.

    Attributes
    ----------
    feature_set
        Stockade's own features, cut down to `max_features` by information gain.
    uncut
        The same before that cut. None if there was none.
    users_model
        None unless the user gave a model that can be trained again, within `max_features`.
    boosting
        What takes its place on a dense table, if the user gave none that can be trained again.
    """

    feature_set: FeatureSet
    uncut: FeatureSet | None
    users_model: TrainableModel | None
    boosting: TrainableModel | None
