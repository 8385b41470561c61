"""Steps that mix features linearly, which a linear classifier's weights can absorb."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA, FastICA, IncrementalPCA, TruncatedSVD
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import behaves_as

_CENTRED = PCA, IncrementalPCA
_PROJECTIONS = *_CENTRED, FastICA, TruncatedSVD, GaussianRandomProjection, SparseRandomProjection


def is_projection(step: Any) -> bool:
    return behaves_as(step, *_PROJECTIONS)


def folded(
    steps: tuple[Any, ...], weights: Floats, bias: float
) -> tuple[tuple[Any, ...], Floats, float]:
    """The same margin with fewer steps: without each projection that only affine steps follow."""
    for at in reversed([at for at, step in enumerate(steps) if is_projection(step)]):
        width = steps[at].components_.shape[0]
        after = PipelineAnalysis(steps[at + 1 :], width).feature_map
        if not after or len(after) != len(weights) or after.dependence.max() > Dependence.AFFINE:
            break
        on_components = np.bincount(after.source, weights * after.scale, width)
        bias += float(weights @ after.offset)
        weights, shift = _before(steps[at], on_components)
        steps, bias = steps[:at], bias + shift
    return steps, weights, bias


def _before(step: Any, weights: Any) -> tuple[Floats, float]:
    """Weights on a projection's output as weights on its input, and what its centring adds."""
    whitens = getattr(step, "whiten", False)
    if isinstance(step, _CENTRED) and whitens:
        spread = np.sqrt(step.explained_variance_)
        weights = weights / np.maximum(spread, np.finfo(spread.dtype).eps)
    weights = np.asarray(step.components_.T @ weights, float)
    is_centred = isinstance(step, _CENTRED) or whitens
    return weights, -float(np.ravel(step.mean_) @ weights) if is_centred else 0.0
