"""Widens inferred limits where a model's splits show that the data examined is too narrow."""

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.probes import FeatureProber, ProbeRefusedError
from stockade.detectors.views.forests import Forest
from stockade.detectors.views.tree_models import forest_of
from stockade.threat.limits import Limits
from stockade.threat.space import Space

# So many splits at odd places show fractions. The value that an imputer fills in makes a few too.
_ODD_SPLITS, _ODD_SPLITS_IF_IMPUTED = 1, 8
_NEARLY = 1e-3


def limits_for_trees(model: Detector, trace: PipelineAnalysis, space: Space) -> Limits:
    """Limits within which an attacker can pass every split. Any other model leaves them alone."""
    limits, wiring, forest = space.limits, trace.wiring, forest_of(model)
    if not wiring or forest is None:
        return limits
    nodes = forest.nodes[0]
    is_split = (nodes.left >= 0) & (nodes.feature < len(wiring)) & (nodes.threshold < np.inf)
    is_split[list(nodes.categories)] = False
    features, thresholds = nodes.feature[is_split], nodes.threshold[is_split]
    kept = (wiring.source[features] < len(limits.low)) & ~wiring.is_coded[features]
    features, thresholds = features[kept], thresholds[kept]

    head = model.anatomy.head
    if getattr(getattr(head, "estimator_", head), "splitter", None) != "random":
        limits = limits.smoothed(_has_fractions(trace, wiring, limits, features, thresholds))
    probe = FeatureProber(model.anatomy.steps, space)
    return limits.opened(_to_open(forest, wiring, limits, probe, features, thresholds))


def _has_fractions(
    trace: PipelineAnalysis, wiring: FeatureMap, limits: Limits, features: Ints, thresholds: Floats
) -> Bools:
    """Trees that learnt from whole numbers split on them, or halfway between."""
    is_asked = limits.undeclared.step[wiring.source[features]]
    is_asked &= ((wiring.shape <= Dependence.AFFINE) & (wiring.scale > 0))[features]
    wire, thresholds = wiring.take(features[is_asked]), thresholds[is_asked]
    halves = 2 * (thresholds - wire.offset) / wire.scale
    rounding = _NEARLY + 1e-6 * (np.abs(halves) + np.abs(wire.offset / wire.scale))
    is_odd = np.abs(halves - np.round(halves)) > rounding
    columns, _ = np.unique([wire.source[is_odd], np.round(halves[is_odd], 2)], axis=1)
    needed = np.full(len(limits.low), _ODD_SPLITS)
    needed[[it for it in trace.imputed if it < len(needed)]] = _ODD_SPLITS_IF_IMPUTED
    return np.bincount(columns.astype(np.int64), minlength=len(needed)) >= needed


def _to_open(
    forest: Forest,
    wiring: FeatureMap,
    limits: Limits,
    probe: FeatureProber,
    features: Ints,
    thresholds: Floats,
) -> Bools:
    """All columns but two kinds, which stay as seen unless a split lies outside their range.

    Those are columns of 0 and 1, and those whose features can be known only value by value.
    """
    is_rough = (wiring.shape == Dependence.OTHER) | (wiring.doubt > 0)
    stays = limits.is_binary.copy()
    stays[wiring.source[is_rough & (wiring.source < len(stays))]] = True
    is_closed = stays & limits.has_seen_range & np.isfinite(limits.high - limits.low)
    asked = np.unique(features[is_closed[wiring.source[features]]])
    columns, ends = wiring.source[asked], np.full((2, len(wiring)), np.nan)
    try:
        for end, values in zip(ends, (limits.low, limits.high), strict=True):
            end[asked] = probe.features(asked, columns, values[columns])
    except ProbeRefusedError:
        ends[:, asked] = [[np.inf], [-np.inf]]
    low, high = forest.reading.rounded(ends)[:, features]
    # An imputer's mark of a blank is constant, and no range reaches its other side.
    is_outside = ((thresholds < low) | (thresholds >= high)) & (wiring.scale != 0)[features]
    stays[wiring.source[features[is_outside]]] = False
    return ~stays
