"""Checks that the features taken for rising curves do rise, wherever their columns can go."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber, ProbeRefusedError
from stockade.threat.space import Space

_SIZES = (1e-30, 1e-6, 1.0, 2.0, 1e3, 1e9, 1e30)
_TEST_VALUES = np.sort([0, *_SIZES, *np.negative(_SIZES)])
_MOST_COPIES_OF_A_WORD = 5
_NOISE = 1e-6


def with_monotonicity_checked(feature_map: FeatureMap, probe: FeatureProber) -> FeatureMap:
    """Demote each monotone feature that falls somewhere, or can reach an uncertain floor."""
    if not len(curved := np.flatnonzero(feature_map.dependence == Dependence.MONOTONE)):
        return feature_map
    curves = feature_map.take(curved)
    low, high = (end[curves.source] for end in reach_of(probe.space))
    is_unsure = (curves.doubt > 0) & (low <= curves.floor + curves.doubt)
    is_unsure |= _falls(probe, curved, curves, low, high)
    dependence = feature_map.dependence.copy()
    dependence[curved[is_unsure]] = Dependence.OTHER
    floor = np.where(feature_map.doubt > 0, -np.inf, feature_map.floor)
    return replace(
        feature_map, dependence=dependence, floor=floor, doubt=np.zeros(len(feature_map))
    )


def reach_of(space: Space) -> tuple[Floats, Floats]:
    """The least and the most that each column holds or may come to hold."""
    limits, numbers = space.limits, space.table.numbers
    low, high = np.zeros(space.width), np.full(space.width, float(_MOST_COPIES_OF_A_WORD))
    held = (it(axis=0).toarray().ravel() for it in (numbers.nanmin, numbers.nanmax))
    low[: numbers.shape[1]] = np.fmin(next(held), np.where(limits.movable, limits.low, np.nan))
    high[: numbers.shape[1]] = np.fmax(next(held), np.where(limits.movable, limits.high, np.nan))
    return low, high


def _falls(
    probe: FeatureProber, features: Ints, curves: FeatureMap, low: Floats, high: Floats
) -> Bools:
    """Which curves fall somewhere in range, as one does where a sparse matrix keeps its zeros."""
    columns = curves.source
    is_plain = ~np.isin(columns, list(probe.space.table.labels))
    highest, falls = np.full(len(features), -np.inf), np.zeros(len(features), bool)
    before = np.full(len(features), np.nan)
    for tried in _TEST_VALUES:
        values = np.clip(tried, low, high)
        values = np.where(probe.space.is_word(columns), np.ceil(values), values)
        asked = np.flatnonzero(is_plain & (values > curves.floor) & (values != before))
        before = values
        # What the transformers refuse is no evasion, so the curve need not rise there.
        with suppress(ProbeRefusedError):
            seen = probe.features(features[asked], columns[asked], values[asked])
            top = highest[asked]
            falls[asked] |= seen < top - _NOISE * np.abs(top)
            highest[asked] = np.where(np.isfinite(seen), np.maximum(top, seen), top)
    return falls
