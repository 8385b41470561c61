"""Steps that expand each feature into bins or splines."""

from typing import Any

import numpy as np
from scipy.interpolate import PPoly
from sklearn.preprocessing import KBinsDiscretizer, SplineTransformer

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap, PieceEdges
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind


class Bins(StepKind):
    classes = (KBinsDiscretizer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        bins = [
            PieceEdges(step, inputs, at, it[1:-1].astype(float), has_flat_ends=True)
            for at, it in enumerate(step.bin_edges_)
        ]
        if step.encode == "ordinal":
            return inputs.cut_into(bins, Dependence.MONOTONE, is_binned=True)
        binned = inputs.cut_into(bins, Dependence.OTHER, is_binned=True)
        return binned.take(np.repeat(np.arange(len(inputs)), step.n_bins_))


class Splines(StepKind):
    classes = (SplineTransformer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        if step.extrapolation == "periodic":
            curved = inputs.at_least(Dependence.OTHER)
        else:
            pieces = [
                PieceEdges(step, inputs, at, _turning_points(it), step.extrapolation == "constant")
                for at, it in enumerate(step.bsplines_)
            ]
            curved = inputs.cut_into(pieces, Dependence.OTHER, is_binned=False)
        return curved.take(np.repeat(np.arange(len(inputs)), step.n_features_out_ // len(inputs)))


def _turning_points(basis: Any) -> Floats:
    """Where any B-spline may turn or jump: on both sides of each knot, and where it is level."""
    knots = np.unique(basis.t[basis.k : len(basis.t) - basis.k])
    points = [knots, np.nextafter(knots, np.inf)]
    if basis.k > 1 and len(knots) > 1:
        slopes = [basis(knots[:-1], nu=order) for order in range(basis.k, 0, -1)]
        factorials = np.cumprod([1, *range(1, basis.k)])[::-1, None, None]
        points += list(PPoly(slopes / factorials, knots).roots(extrapolate=basis.extrapolate))
    level = np.hstack(points)
    return np.unique(level[np.isfinite(level)])
