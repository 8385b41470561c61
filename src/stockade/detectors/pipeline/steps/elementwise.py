"""Steps that apply a rising function or a threshold to each feature on its own."""

from typing import Any

import numpy as np
from sklearn import preprocessing as pre

from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind

# Each with the number above which it is defined.
_RISING_UFUNCS: dict[Any, float] = {
    np.log1p: -1.0,
    **dict.fromkeys((np.log, np.log10, np.log2, np.sqrt), 0.0),
    **dict.fromkeys((np.cbrt, np.tanh, np.arcsinh), -np.inf),
}


class RisingFunctions(StepKind):
    classes = (pre.FunctionTransformer, pre.PowerTransformer, pre.QuantileTransformer)

    def matches(self, step: Any) -> bool:
        function = getattr(step, "func", None)
        is_known = isinstance(function, np.ufunc) and function in _RISING_UFUNCS
        return super().matches(step) and (function is None or is_known)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        if isinstance(step, pre.FunctionTransformer):
            return inputs if step.func is None else inputs.curved(_RISING_UFUNCS[step.func])
        return inputs.curved(0.0 if getattr(step, "method", None) == "box-cox" else -np.inf)


class Binarizers(StepKind):
    classes = (pre.Binarizer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        return inputs.binarised(step.threshold)
