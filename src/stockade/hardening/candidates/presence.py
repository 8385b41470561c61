"""Features that say whether a count has left its lowest value.

Where counts can only rise, such a feature is free evidence: with a positive weight, no allowed
move takes it away. It makes up for much of what bounded weights lose.
"""

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler

from stockade._util.arrays import Ints
from stockade.attacks.solvers.additive.moves import has_small_grid
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.hardening.feature_sets import FoldFeatures
from stockade.threat.reach import Reach
from stockade.threat.space import Space


def rising_counts(trace: PipelineAnalysis, space: Space, budget: float) -> Ints:
    """The features that are proportional to a column which can only rise, in steps."""
    if (wiring := trace.wiring) is None:
        return np.empty(0, np.int64)
    limits = space.limits
    # Without a small grid the attack on such a model would not be exact.
    is_count = has_small_grid(space, budget) & ~limits.is_binary
    columns = np.flatnonzero(limits.up & ~limits.down & is_count)
    is_proportional = (wiring.shape <= Dependence.AFFINE) & (wiring.scale > 0)
    return np.flatnonzero(is_proportional & np.isin(wiring.source, columns))


def with_presence(counts: Ints, stage: FoldFeatures) -> FoldFeatures:
    assert stage.reach is not None
    kept = ColumnTransformer([("counts", "passthrough", counts.tolist())], sparse_threshold=1)
    from_zero = [] if sparse.issparse(stage.all_features) else [MinMaxScaler()]
    present = make_pipeline(kept, *from_zero, Binarizer(threshold=1e-12))
    union = FeatureUnion([("plain", "passthrough"), ("present", present)]).fit(stage.all_features)
    # One step may switch such a feature on, however cheap that step is.
    reach = Reach(
        np.append(stage.reach.rise, np.full(len(counts), np.inf)),
        np.append(stage.reach.fall, np.zeros(len(counts))),
    )
    features = union.transform(stage.all_features)
    return FoldFeatures(
        (*stage.steps, union), stage.rows, stage.all_samples, features, stage.all_labels, reach
    )
