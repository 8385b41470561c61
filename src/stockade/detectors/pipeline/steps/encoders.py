"""Steps that turn categories into numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.parts import behaves_as, imported_classes
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.threat.inference import Encoded

# Not those that hash or split a label, for which one unknown label does not stand for all.
_CATEGORY_ENCODERS = [
    f"{name}Encoder"
    for name in """BackwardDifference BaseN Binary CatBoost Count Gray Helmert JamesStein
    LeaveOneOut MEstimate OneHot Ordinal Polynomial Quantile Sum Target WOE""".split()
]


class Encoders(StepKind):
    classes = (OneHotEncoder, OrdinalEncoder, TargetEncoder)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap:
        coded = _coded(step, inputs, dict(enumerate(step.categories_)), findings)
        widths = _one_hot_widths(step) if isinstance(step, OneHotEncoder) else 1
        return coded.take(np.repeat(np.arange(len(inputs)), widths))


class CategoryEncoders(StepKind):
    """Those of the library category_encoders, which pass on the columns that they do not encode."""

    def matches(self, step: Any) -> bool:
        return behaves_as(step, *imported_classes("category_encoders", *_CATEGORY_ENCODERS))

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        if not _lists_all_labels(step):
            return None
        position = {name: at for at, name in enumerate(step.feature_names_in_)}
        categories = {position[name]: _labels(step, name) for name in step.cols}
        both = FeatureMap.joined([inputs, _coded(step, inputs, categories, findings)])
        sources = [(name, at + len(inputs) * (at in categories)) for name, at in position.items()]
        for name, table in _by_column(step.mapping).items():
            if isinstance(step.mapping, list) and isinstance(table, pd.DataFrame):
                sources += [(made, len(inputs) + position[name]) for made in table.columns]
        source_of = {str(name): at for name, at in sources}
        made = [source_of.get(str(name)) for name in step.get_feature_names_out()]
        return None if None in made or len(source_of) < len(sources) else both.take(made)


def _coded(
    step: Any, inputs: FeatureMap, categories: dict[int, Any], findings: StepFindings
) -> FeatureMap:
    """The inputs as read by an encoder. Records the `categories` that it knows of each."""
    refuses_others = getattr(step, "handle_unknown", None) == "error"
    for feature, labels in categories.items():
        if inputs.is_literal[feature]:
            known = pd.Series(labels, dtype=labels.dtype)
            blanks = tuple(it for it in known if it is None)
            new = Encoded(known.dropna().tolist(), refuses_others, blanks=blanks)
            column = int(inputs.source[feature])
            findings.encoded[column] = findings.encoded.get(column, new) | new
    return replace(inputs, is_coded=np.ones(len(inputs), bool)).at_least(Dependence.OTHER)


def _lists_all_labels(encoder: Any) -> bool:
    """Whether one of category_encoders has a table for each column, and reads all else alike."""
    if getattr(encoder, "composite_cols", None) or getattr(encoder, "hierarchy", None) is not None:
        return False
    is_tabled = _label_tables(encoder).keys() == set(encoder.cols)
    return is_tabled and not callable(encoder.handle_unknown)


def _label_tables(encoder: Any) -> dict[Any, Any]:
    """Most of category_encoders number the labels first."""
    return _by_column((getattr(encoder, "ordinal_encoder", None) or encoder).mapping)


def _by_column(mapping: Any) -> dict[Any, Any]:
    if isinstance(mapping, list):
        return {it["col"]: it["mapping"] for it in mapping}
    return dict(mapping or {})


def _labels(encoder: Any, name: Any) -> Any:
    """The labels that one of category_encoders knows in a column."""
    table = _label_tables(encoder)[name]
    lumped = getattr(encoder, "min_group_lumping_", {}).get(name, {})
    labels = [*(table if isinstance(table, dict) else table.index), *lumped]
    return pd.Series([it for it in labels if it not in lumped.values()], dtype=object)


def _one_hot_widths(encoder: Any) -> list[int]:
    count = len(encoder.categories_)
    infrequent = getattr(encoder, "infrequent_categories_", [None] * count)
    dropped = [None] * count if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(known) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for known, rare, drop in zip(encoder.categories_, infrequent, dropped, strict=True)
    ]
