"""The input that a fitted model expects."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from stockade.data.labels import spelling
from stockade.detectors.anatomy import dissect
from stockade.detectors.boosters import xgboost_categories, xgboost_learner
from stockade.detectors.tracing import Trace

# What LightGBM calls columns that came without names.
_NAMELESS = re.compile(r"Column_\d+")

Categories = Mapping[int, Sequence[Any]]


@dataclass(frozen=True)
class Expectations:
    """What a model says of its input.

    Attributes
    ----------
    names, width
        None where the model does not say.
    joins_words
        Whether an underscore in `names` may stand for a space, as in LightGBM.
    categories
        By position, the columns that are read as categories, and the values known for each.
    needs_category_type
        Whether those columns must have pandas' category type, as boosters demand.
    """

    names: tuple[str, ...] | None
    width: int | None
    reads_text: bool
    joins_words: bool
    categories: Categories
    needs_category_type: bool

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Restore the types that a text file loses."""
        frame = frame.copy(deep=False)
        for position, known in self.categories.items():
            column = _respelled(frame.iloc[:, position], known)
            frame.isetitem(position, _category(column) if self.needs_category_type else column)
        return frame


def expectations_of(model: Any) -> Expectations:
    anatomy = dissect(model)
    first = (*anatomy.steps, anatomy.head)[0]
    booster = first.get_booster() if hasattr(first, "get_booster") else first
    booster = getattr(booster, "booster_", booster)
    if hasattr(booster, "pandas_categorical"):
        return _of_lightgbm(booster)
    if hasattr(booster, "num_boosted_rounds"):
        return _of_xgboost(booster)

    names, width = (getattr(first, it, None) for it in ("feature_names_in_", "n_features_in_"))
    encoded = Trace(anatomy.steps, width).encoded if width else {}
    return Expectations(
        names=None if names is None else tuple(names),
        width=width,
        reads_text=isinstance(first, CountVectorizer | HashingVectorizer),
        joins_words=False,
        categories={position: reading.known for position, reading in encoded.items()},
        needs_category_type=False,
    )


def _of_lightgbm(booster: Any) -> Expectations:
    names = tuple(booster.feature_name())
    text = booster.model_to_string(num_iteration=1)
    listed = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
    positions = sorted(map(int, listed[1].split(","))) if listed else []
    return Expectations(
        names=None if all(map(_NAMELESS.fullmatch, names)) else names,
        width=len(names),
        reads_text=False,
        joins_words=True,
        categories=dict(zip(positions, booster.pandas_categorical or (), strict=False)),
        needs_category_type=True,
    )


def _of_xgboost(booster: Any) -> Expectations:
    positions = [at for at, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    stored = xgboost_categories(xgboost_learner(booster)) if positions else {}
    return Expectations(
        names=tuple(booster.feature_names or ()) or None,
        width=booster.num_features(),
        reads_text=False,
        joins_words=False,
        categories={position: stored.get(position, ()) for position in positions},
        needs_category_type=True,
    )


def _respelled(column: pd.Series, known: Sequence[Any]) -> pd.Series:
    """A code such as "007" is read as a number, but the model knows it as a string."""
    strings = {spelling(value): value for value in known if isinstance(value, str)}
    if not strings or column.dtype.kind not in "biuf":
        return column
    return column.map(lambda it: strings.get(spelling(it), spelling(it)), na_action="ignore")


def _category(column: pd.Series) -> pd.Series:
    categories = pd.Index(column.dropna().unique()).sort_values()
    # A gap turns whole numbers into floats, which XGBoost refuses as categories.
    if categories.dtype.kind == "f" and (categories % 1 == 0).all():
        categories = categories.astype("int64")
    return column.astype(pd.CategoricalDtype(categories))
