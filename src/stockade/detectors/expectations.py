"""The input that a fitted model expects."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from stockade.detectors.anatomy import dissect

# What LightGBM calls columns that came without names.
_NAMELESS = re.compile(r"Column_\d+")


@dataclass(frozen=True)
class Expectations:
    """`names` and `width` are None where the model does not say."""

    names: tuple[str, ...] | None
    width: int | None
    reads_text: bool
    category_types: dict[int, str] | None

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Boosters take categories only in columns of that type, which text files lack."""
        if self.category_types is None:
            return frame
        labelled = [name for name in frame if frame[name].dtype.kind == "O"]
        declared = {frame.columns[at]: kind for at, kind in self.category_types.items()}
        return frame.astype(dict.fromkeys(labelled, "category") | declared)


def expectations_of(model: Any) -> Expectations:
    anatomy = dissect(model)
    first = (*anatomy.steps, anatomy.head)[0]
    if hasattr(first, "feature_name"):
        names, width = first.feature_name(), first.num_feature()
    elif hasattr(first, "num_features"):
        names, width = first.feature_names, first.num_features()
    else:
        names = getattr(first, "feature_names_in_", None)
        width = getattr(first, "n_features_in_", None)
    if names is None or all(_NAMELESS.fullmatch(name) for name in names):
        names = ()
    reads_text = isinstance(first, CountVectorizer | HashingVectorizer)
    return Expectations(tuple(names) or None, width, reads_text, _category_types(first))


def _category_types(model: Any) -> dict[int, str] | None:
    """For a booster, the positions of the columns that it was given as categories."""
    booster = (
        model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)
    )
    if hasattr(booster, "feature_types"):
        return {
            at: "category" for at, kind in enumerate(booster.feature_types or ()) if kind == "c"
        }
    if not hasattr(booster, "pandas_categorical"):
        return None
    listed = re.search(
        r"^\[categorical_feature: ([\d,]+)\]", booster.model_to_string(1), re.MULTILINE
    )
    if not (listed and booster.pandas_categorical):
        return {}
    return dict.fromkeys(map(int, listed[1].split(",")), "category")
