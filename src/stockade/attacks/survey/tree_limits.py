"""Widens inferred limits where a model's splits show that the data examined is too narrow."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.forest import Forest
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber, ProbeRefusedError
from stockade.detectors.views.projected_trees import ProjectedTrees
from stockade.threat.limits import Limits
from stockade.threat.space import Space

# So many splits at odd places show fractions. The value that an imputer fills in makes a few too.
_ODD_SPLITS, _ODD_SPLITS_IF_IMPUTED = 1, 8
_NEARLY = 1e-3


def limits_for_trees(model: Detector, analysis: PipelineAnalysis, space: Space) -> Limits:
    """Limits within which an attacker can pass every split. Any other model leaves them alone."""
    limits, feature_map, forest = space.limits, analysis.feature_map, model.forest
    if forest is None:
        return limits
    if not feature_map:
        return _behind_projection(model, space)
    nodes = forest.nodes[0]
    is_split = (nodes.left >= 0) & (nodes.feature < len(feature_map)) & (nodes.threshold < np.inf)
    is_split[list(nodes.categories)] = False
    features, thresholds = nodes.feature[is_split], nodes.threshold[is_split]
    kept = (feature_map.source[features] < len(limits.low)) & ~feature_map.is_coded[features]
    features, thresholds = features[kept], thresholds[kept]

    head = model.parts.head
    if getattr(getattr(head, "estimator_", head), "splitter", None) != "random":
        has_fractions = _has_fractions(feature_map, analysis.imputed, limits, features, thresholds)
        limits = limits.smoothed(has_fractions)
    probe = FeatureProber(model.parts.steps, space)
    return limits.opened(_to_open(forest, feature_map, limits, probe, features, thresholds))


def _behind_projection(model: Detector, space: Space) -> Limits:
    """Any column that reaches a projection as a line can take its components past every split."""
    limits = space.limits
    with suppress(ProbeRefusedError):
        if view := ProjectedTrees.of(model, space):
            is_line = view.components[0].dependence <= Dependence.AFFINE
            return limits.opened(is_line & ~limits.is_binary)
    return limits


def _has_fractions(
    feature_map: FeatureMap, imputed: Iterable[int], limits: Limits, features: Ints, cuts: Floats
) -> Bools:
    """The columns that held fractions: on whole numbers, trees split there or halfway between."""
    is_asked = limits.undeclared.step[feature_map.source[features]]
    is_asked &= ((feature_map.dependence <= Dependence.AFFINE) & (feature_map.scale > 0))[features]
    split = feature_map.take(features[is_asked])
    halves = 2 * (cuts[is_asked] - split.offset) / split.scale
    rounding = _NEARLY + 1e-6 * (np.abs(halves) + np.abs(split.offset / split.scale))
    is_odd = np.abs(halves - np.round(halves)) > rounding
    columns, _ = np.unique([split.source[is_odd], np.round(halves[is_odd], 2)], axis=1)
    needed = np.full(len(limits.low), _ODD_SPLITS)
    needed[[it for it in imputed if it < len(needed)]] = _ODD_SPLITS_IF_IMPUTED
    return np.bincount(columns.astype(np.int64), minlength=len(needed)) >= needed


def _to_open(
    forest: Forest,
    feature_map: FeatureMap,
    limits: Limits,
    probe: FeatureProber,
    features: Ints,
    thresholds: Floats,
) -> Bools:
    """The columns whose inferred range is to be lifted.

    Columns of 0 and 1, and those whose features can be known only value by value, keep theirs
    unless a split lies outside it.
    """
    is_rough = (feature_map.dependence == Dependence.OTHER) | (feature_map.doubt > 0)
    stays = limits.is_binary.copy()
    stays[feature_map.source[is_rough & (feature_map.source < len(stays))]] = True
    is_closed = stays & limits.has_seen_range & np.isfinite(limits.high - limits.low)
    asked = np.unique(features[is_closed[feature_map.source[features]]])
    columns, ends = feature_map.source[asked], np.full((2, len(feature_map)), np.nan)
    try:
        for end, values in zip(ends, (limits.low, limits.high), strict=True):
            end[asked] = probe.features(asked, columns, values[columns])
    except ProbeRefusedError:
        ends[:, asked] = [[np.inf], [-np.inf]]
    low, high = forest.conversion.rounded(ends)[:, features]
    # An imputer's mark of a blank is constant, and no range reaches its other side.
    is_outside = ((thresholds < low) | (thresholds >= high)) & (feature_map.scale != 0)[features]
    stays[feature_map.source[features[is_outside]]] = False
    return ~stays
