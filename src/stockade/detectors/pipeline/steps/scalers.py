"""Steps that scale and shift each feature on its own."""

from typing import Any

from sklearn import preprocessing as pre

from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind


class Scalers(StepKind):
    classes = (pre.StandardScaler, pre.RobustScaler, pre.MinMaxScaler, pre.MaxAbsScaler)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        if isinstance(step, pre.StandardScaler):
            scale = step.scale_ if step.with_std else 1.0
            scaled = inputs.scaled(1 / scale, -step.mean_ / scale if step.with_mean else 0.0)
        elif isinstance(step, pre.RobustScaler):
            scale = step.scale_ if step.with_scaling else 1.0
            scaled = inputs.scaled(1 / scale, -step.center_ / scale if step.with_centering else 0.0)
        elif isinstance(step, pre.MinMaxScaler):
            scaled = inputs.scaled(step.scale_, step.min_)
        else:
            scaled = inputs.scaled(1 / step.scale_)
        return scaled.clipped() if getattr(step, "clip", False) else scaled
