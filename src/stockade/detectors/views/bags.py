"""Multiple-instance logistic regression, as what each word adds to each of two margins."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.parts import behaves_as
from stockade.models.multiple_instance.bags import Split
from stockade.models.multiple_instance.estimator import MultipleInstanceLR
from stockade.threat.space import Space


@dataclass(frozen=True)
class BagView:
    """Two margins: each column that is present adds its two `weights` to the two `biases`.

    Where the message `is_halved`, a word adds only to the halves that hold it.
    """

    weights: Floats
    biases: Floats
    is_halved: bool


def bag_view(detector: Detector, feature_map: FeatureMap | None, space: Space) -> BagView | None:
    """The view, if every feature just says whether a word, or a binary column, is present."""
    model = detector.parts.head
    if not (behaves_as(model, MultipleInstanceLR) and hasattr(model, "masks_") and feature_map):
        return None
    if (model.malicious_ == model.classes_[1]) != (detector.sign > 0):
        return None
    if len(feature_map) != model.coef_.shape[1] or not _are_binary(feature_map, space):
        return None
    (weights,), is_halved = model.coef_, model.split == "H"
    # Split H gives both halves the same weights, as split T does when no word is masked.
    split = Split("T" if is_halved else model.split, model.prototypes_, model.masks_)
    maps, offsets = split.maps(weights)
    scaled = maps * feature_map.scale
    by_column = np.array([np.bincount(feature_map.source, it, space.width) for it in scaled], float)
    return BagView(by_column, maps @ feature_map.offset + offsets + model.intercept_[0], is_halved)


def _are_binary(feature_map: FeatureMap, space: Space) -> bool:
    is_word = space.is_word(feature_map.source)
    words, others = feature_map.take(is_word), feature_map.take(~is_word)
    return bool(
        ((words.dependence == Dependence.STEP) & (words.cut >= 0) & (words.cut < 1)).all()
        and (others.dependence <= Dependence.AFFINE).all()
        and (space.limits.is_binary & ~space.has_gaps)[others.source].all()
        and np.isin(space.table.numbers[:, others.source].data, (0, 1)).all()
    )
