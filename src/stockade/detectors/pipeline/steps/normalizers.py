"""The step that restores disguised text before its words are counted."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.models.normalizer.estimator import TextNormalizer, restorer_in


class Normalizers(StepKind):
    """The text stays one column. The vectoriser behind it reads it through the restorer."""

    classes = (TextNormalizer,)

    def takes(self, step: Any, inputs: FeatureMap) -> bool:
        return bool(len(inputs) == 1 and inputs.dependence[0] == Dependence.RAW)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        restorer = restorer_in(step)
        if findings.restorers.setdefault(int(inputs.source[0]), restorer) != restorer:
            return None
        return replace(inputs.at_least(Dependence.OTHER), is_restored=np.ones(1, bool))
