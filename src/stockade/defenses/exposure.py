"""How far an attacker can move the features that a model's transformers make."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Floats
from stockade.attacks.survey.survey import survey_steps
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.samples.foreign import as_pandas
from stockade.threat.model import ThreatModel
from stockade.threat.reach import Reach


def reach_through(
    steps: Sequence[Any],
    samples: Any,
    features: Any,
    threat: ThreatModel | None,
    reference: Any = None,
) -> Reach | None:
    """How far a unit of cost moves each of the `features` that these steps make of `samples`.

    None unless each feature is known to depend on one column alone. A feature that is not
    proportional to its column is taken to cross its range in one change.
    """
    analysis, space = survey_steps(steps, samples, threat, reference)
    if (feature_map := analysis.feature_map) is None:
        return None
    of_source, spans = space.limits_of(feature_map.source), spans_of(features)
    is_word, column = of_source.is_word, np.where(of_source.is_word, 0, feature_map.source)
    up = np.where(of_source.up, np.where(is_word, of_source.rate, of_source.cost), np.inf)
    down = np.where(of_source.down, of_source.cost, np.inf)
    raw = Reach.within(space.limits, space.rules).take(column)
    if space.rules:
        # The cheapest move that the rules speak of stands for whichever drives a column.
        movers = space.rules.columns[space.limits.movable[space.rules.columns]]
        least = np.append(space.limits.cost[movers], space.action_prices).min(initial=np.inf)
        is_driven = np.isin(feature_map.source, space.rules.driven)
        up[is_driven & (raw.rise > 0)] = down[is_driven & (raw.fall > 0)] = least

    is_unordered = (feature_map.dependence > Dependence.MONOTONE) | (feature_map.scale == 0)
    is_unordered |= of_source.is_category
    up, down = (np.where(is_unordered, np.minimum(up, down), price) for price in (up, down))
    is_proportional = ~is_word & ~is_unordered & (feature_map.dependence <= Dependence.AFFINE)
    scale = np.where(is_proportional, feature_map.scale, 1)
    return Reach(
        np.where(is_proportional, raw.rise * scale, spans / up),
        np.where(is_proportional, raw.fall * scale, spans / down),
    )


def spans_of(features: Any) -> Floats:
    """The range of each feature; 1 for one that never varied, since it still may."""
    if sparse.issparse(features):
        spans = (features.max(axis=0) - features.min(axis=0)).toarray().ravel()
    else:
        frame = pd.DataFrame(as_pandas(features))
        numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
        spans = (numbers.max() - numbers.min()).to_numpy()
    return np.where(spans > 0, spans, 1.0)
