"""Steps that fill the blanks of each column with one value."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind


class Imputers(StepKind):
    classes = (SimpleImputer,)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        marked = dict.fromkeys(inputs.source[inputs.is_literal].tolist(), step.missing_values)
        findings.imputed = dict.fromkeys(inputs.source.tolist(), np.nan) | findings.imputed | marked
        if not pd.isna(step.missing_values):
            inputs = replace(inputs.at_least(Dependence.OTHER), is_literal=inputs.is_literal)
        filled = inputs.take(step.keep_empty_features | ~pd.isna(step.statistics_))
        if step.indicator_ is None:
            return filled
        return FeatureMap.joined([filled, inputs.take(step.indicator_.features_).scaled(0.0)])
