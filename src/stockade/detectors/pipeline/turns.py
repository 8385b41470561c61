"""Finds the raw values at which the pieces of bins and splines meet, as the transformers round."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap, PieceEdges
from stockade.detectors.pipeline.feature_prober import FeatureProber, ProbeRefusedError
from stockade.detectors.pipeline.monotonicity import reach_of, with_monotonicity_checked
from stockade.detectors.pipeline.swapping import InputOf
from stockade.detectors.rounding import OUTWARDS, first_above


def turns_of(feature_map: FeatureMap, probe: FeatureProber) -> dict[PieceEdges, Floats]:
    """For the `pieces` of these features, the least raw value of each piece but the first.

    It is infinite where it is out of reach. Pieces that cannot be found are left out, as are those
    of words and of listed values.
    """
    table, by_step = probe.space.table, defaultdict(list)
    unordered = {*table.labels, *probe.space.limits.choices}
    for pieces in dict.fromkeys(filter(None, feature_map.pieces)):
        if (column := pieces.inputs.source[pieces.at]) < table.width and column not in unordered:
            by_step[id(pieces.step)].append(pieces)
    found: dict[PieceEdges, Floats] = {}
    for its in by_step.values():
        # A step that stands in two places would show only its first input.
        if all(it.inputs is its[0].inputs for it in its):
            with suppress(ProbeRefusedError):
                before = InputOf.among(probe.steps, its[0].step), _rounding_of(its[0].step)
                found |= _located(its, FeatureProber(before, probe.space))
    return found


def _rounding_of(step: Any) -> Any:
    """Bins may be set to read their input in single precision."""
    return FunctionTransformer(np.asarray, kw_args={"dtype": getattr(step, "dtype", None) or float})


def _located(its: list[PieceEdges], probe: FeatureProber) -> dict[PieceEdges, Floats]:
    """Search for each edge. `probe` gives the input of the step that has the edges."""
    inputs, table = with_monotonicity_checked(its[0].inputs, probe), probe.space.table
    if not (its := [it for it in its if inputs.dependence[it.at] <= Dependence.MONOTONE]):
        return {}
    owner, _ = spread(np.array([len(it.edges) for it in its]))
    features, edges = np.array([it.at for it in its])[owner], np.hstack([it.edges for it in its])
    read = inputs.take(features)
    columns, largest = read.source, table.largest[read.source]
    low, high = (np.clip(it[columns], -largest, largest) for it in reach_of(probe.space))
    has_floor = read.floor >= low
    low = np.where(has_floor, table.beside(columns, read.floor, 1), low)

    def is_above(which: Ints, values: Floats) -> Bools:
        return probe.features(features[which], columns[which], values) >= edges[which]

    with np.errstate(all="ignore"):
        guess = np.nan_to_num((edges - read.offset) / read.scale)
        hints = [guess + sign * 4 * np.spacing(np.abs(guess)) for sign in (-1, 1)]
    hints += [np.full(len(edges), it) for it in OUTWARDS]
    is_whole = np.zeros(len(edges), bool)
    turns = first_above(is_above, low, np.where(read.varies, high, low), is_whole, hints)
    turns = np.where(has_floor, np.maximum(turns, low), turns)
    return {it: np.unique(turns[owner == at]) for at, it in enumerate(its)}
