"""Steps that expand each feature into bins or splines."""

from typing import Any

import numpy as np
from sklearn.preprocessing import KBinsDiscretizer, SplineTransformer

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind


class BinsAndSplines(StepKind):
    classes = (KBinsDiscretizer, SplineTransformer)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        if isinstance(step, SplineTransformer):
            widths = step.n_features_out_ // len(inputs)
        else:
            inputs = inputs.binned([it[1:-1] for it in step.bin_edges_])
            if step.encode == "ordinal":
                return inputs.curved()
            widths = step.n_bins_
        return inputs.at_least(Dependence.OTHER).take(np.repeat(np.arange(len(inputs)), widths))
