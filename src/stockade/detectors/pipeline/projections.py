"""Steps that mix features linearly, which a linear classifier's weights can absorb."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, FastICA, IncrementalPCA, TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import behaves_as, flattened

_CENTRED = PCA, IncrementalPCA
_PROJECTIONS = *_CENTRED, FastICA, TruncatedSVD, GaussianRandomProjection, SparseRandomProjection
# The branches are joined as dense arrays, which a vocabulary would be too wide for.
_WIDEST_IN_BRANCH = 2000


def is_projection(step: Any) -> bool:
    return behaves_as(step, *_PROJECTIONS)


def holds_projection(step: Any) -> bool:
    """Whether it is a projection, or a `ColumnTransformer` with one in a branch."""
    if behaves_as(step, ColumnTransformer) and not step.transformer_weights:
        branches = [(name, branch) for name, branch, _ in step.transformers_]
        return any(map(holds_projection, flattened(branches)))
    return is_projection(step)


def folded(
    steps: tuple[Any, ...], weights: Floats, bias: float
) -> tuple[tuple[Any, ...], Floats, float]:
    """The same margin with fewer steps: without each projection that only affine steps follow."""
    for at in reversed([at for at, step in enumerate(steps) if holds_projection(step)]):
        step = steps[at]
        if is_projection(step):
            width = step.components_.shape[0]
        else:
            width = max(it.stop for it in step.output_indices_.values())
        after = PipelineAnalysis(steps[at + 1 :], width).feature_map
        if not after or len(after) != len(weights) or after.dependence.max() > Dependence.AFFINE:
            break
        on_outputs: Any = np.bincount(after.source, weights * after.scale, width)
        bias += float(weights @ after.offset)
        if not is_projection(step):
            columns, weights, bias = _folded_branches(step, on_outputs, bias)
            return (*steps[:at], columns), weights, bias
        weights, shift = _before(step, on_outputs)
        steps, bias = steps[:at], bias + shift
    return steps, weights, bias


def _folded_branches(columns: Any, weights: Floats, bias: float) -> tuple[Any, Floats, float]:
    """As `folded`, for each branch of a copy of a `ColumnTransformer`."""
    branches, by_branch = [], []
    for name, branch, selection in columns.transformers_:
        steps, its_weights = flattened([(name, branch)]), weights[columns.output_indices_[name]]
        widths = [it.n_features_in_ for it in steps if len(its_weights) and is_projection(it)]
        if widths and max(widths) <= _WIDEST_IN_BRANCH:
            kept, its_weights, bias = folded(tuple(steps), its_weights, bias)
            branch = make_pipeline(*kept, FunctionTransformer())
        branches.append((name, branch, selection))
        by_branch.append(its_weights)
    columns = copy(columns)
    columns.transformers_ = branches
    # The features have other names now, which a frame would be checked against.
    columns._sklearn_output_config = {"transform": "default"}
    return columns, np.concatenate(by_branch), bias


def _before(step: Any, weights: Any) -> tuple[Floats, float]:
    """Weights on a projection's output as weights on its input, and what its centring adds."""
    whitens = getattr(step, "whiten", False)
    if isinstance(step, _CENTRED) and whitens:
        spread = np.sqrt(step.explained_variance_)
        weights = weights / np.maximum(spread, np.finfo(spread.dtype).eps)
    weights = np.asarray(step.components_.T @ weights, float)
    is_centred = isinstance(step, _CENTRED) or whitens
    return weights, -float(np.ravel(step.mean_) @ weights) if is_centred else 0.0
