"""Steps that turn categories into numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.threat.inference import Encoded


class Encoders(StepKind):
    classes = (OneHotEncoder, OrdinalEncoder, TargetEncoder)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        refuses_others = getattr(step, "handle_unknown", None) == "error"
        for feature in np.flatnonzero(inputs.is_literal):
            categories = pd.Series(step.categories_[feature], dtype=step.categories_[feature].dtype)
            blanks = tuple(it for it in categories if it is None)
            new = Encoded(categories.dropna().tolist(), refuses_others, blanks=blanks)
            column = int(inputs.source[feature])
            findings.encoded[column] = findings.encoded.get(column, new) | new
        widths = _one_hot_widths(step) if isinstance(step, OneHotEncoder) else 1
        coded = replace(inputs, is_coded=np.ones(len(inputs), bool)).at_least(Dependence.OTHER)
        return coded.take(np.repeat(np.arange(len(inputs)), widths))


def _one_hot_widths(encoder: Any) -> list[int]:
    count = len(encoder.categories_)
    infrequent = getattr(encoder, "infrequent_categories_", [None] * count)
    dropped = [None] * count if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(known) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for known, rare, drop in zip(encoder.categories_, infrequent, dropped, strict=True)
    ]
