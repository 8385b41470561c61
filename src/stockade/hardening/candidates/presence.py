"""Bounds and presence: bounded weights, plus features that say whether a count has risen.

Where counts can only rise, such a feature is free evidence: with a positive weight, no allowed
move takes it away. It makes up for much of what bounded weights lose.
"""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler

from stockade._util.arrays import Ints
from stockade.attacks.solvers.additive.moves import has_small_grid
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.hardening.candidates.bounded_weights import tune_bounds
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.feature_sets import FoldFeatures
from stockade.hardening.search import CandidateSearch
from stockade.threat.reach import Reach
from stockade.threat.space import Space


def try_presence(search: CandidateSearch, inputs: CandidateInputs) -> None:
    """Try bounded weights with presence features, unless `max_features` has cut the features."""
    if inputs.uncut:
        return
    counts = _rising_counts(*search.folds.survey(inputs.feature_set), search.options.budget)
    if len(counts):
        feature_set = inputs.feature_set.mapped(partial(_with_presence, counts))
        tune_bounds(search, feature_set, "bounds and presence")


def _rising_counts(analysis: PipelineAnalysis, space: Space, budget: float) -> Ints:
    """The features that are proportional to a column which can only rise, in steps."""
    if (feature_map := analysis.feature_map) is None:
        return np.empty(0, np.int64)
    limits, reach = space.limits, Reach.within(space.limits, space.rules)
    # Without a small grid the attack on such a model would not be exact.
    is_count = has_small_grid(space, budget) & ~limits.is_binary
    columns = np.flatnonzero((reach.safe_directions > 0) & is_count)
    is_proportional = (feature_map.dependence <= Dependence.AFFINE) & (feature_map.scale > 0)
    return np.flatnonzero(is_proportional & np.isin(feature_map.source, columns))


def _with_presence(counts: Ints, fold: FoldFeatures) -> FoldFeatures:
    assert fold.reach is not None
    kept = ColumnTransformer([("counts", "passthrough", counts.tolist())], sparse_threshold=1)
    from_zero = [] if sparse.issparse(fold.all_features) else [MinMaxScaler()]
    present = make_pipeline(kept, *from_zero, Binarizer(threshold=1e-12))
    union = FeatureUnion([("plain", "passthrough"), ("present", present)])
    # One step may switch such a feature on, however cheap that step is.
    reach = Reach(
        np.append(fold.reach.rise, np.full(len(counts), np.inf)),
        np.append(fold.reach.fall, np.zeros(len(counts))),
    )
    return fold.followed_by(union, reach)
