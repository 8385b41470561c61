"""Steps that apply a function or a threshold to each feature on its own."""

from typing import Any

import numpy as np
from sklearn import preprocessing as pre

from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.detectors.pipeline.steps.tabulated import Tabulated
from stockade.detectors.pipeline.tracing import traced


class Functions(StepKind):
    classes = (pre.FunctionTransformer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        if step.func is None:
            return inputs
        by_cell = traced(lambda cells: step.func(cells, **step.kw_args or {}), inputs)
        if by_cell is None and Tabulated().takes(step, inputs):
            return Tabulated().outputs(step, inputs, findings)
        return by_cell


class RisingCurves(StepKind):
    classes = (pre.PowerTransformer, pre.QuantileTransformer)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        return inputs.curved(0.0 if getattr(step, "method", None) == "box-cox" else -np.inf)


class Binarizers(StepKind):
    classes = (pre.Binarizer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        return inputs.binarised(step.threshold)
