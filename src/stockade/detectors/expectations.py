"""The input that a fitted model expects."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import FeatureUnion, Pipeline

from stockade.data.decoding import normalized
from stockade.data.labels import meaning, spelling
from stockade.data.schema import Column, Schema
from stockade.detectors.anatomy import dissect, flattened, peel
from stockade.detectors.boosters import xgboost_categories, xgboost_learner
from stockade.detectors.tracing import Trace
from stockade.models.trust import parts_of

# What LightGBM calls columns that came without names.
_NAMELESS = re.compile(r"Column_\d+")
_NO = ("0", "false", "no", "n", "f")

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
    texts, unused
        By position, the columns that are read as free text, and those that are not read at all.
    is_transparent
        Whether all the other columns are known to be read as numbers.
    malicious
        The label that its threshold was set for, as `harden` records it, unless that is plain.
    first_column
        Whether the svmlight files that `harden` trained it on count from 0 or 1.
    """

    names: tuple[str, ...] | None
    width: int | None
    reads_text: bool
    joins_words: bool
    categories: Categories
    needs_category_type: bool
    texts: frozenset[int] = frozenset()
    unused: frozenset[int] = frozenset()
    is_transparent: bool = True
    malicious: Any = None
    first_column: int | None = None

    def schema(self, labels: Sequence[Any] = ()) -> Schema:
        """The same, for those who read files."""
        columns: Sequence[Column] = self.names or range(self.width or 0)
        strings = {
            at: frozenset(it for it in known if isinstance(it, str))
            for at, known in self.categories.items()
        }
        others = {*range(len(columns))} - {*self.categories, *self.texts, *self.unused}
        return Schema(
            is_text=self.reads_text,
            columns=tuple(columns),
            texts=frozenset(columns[at] for at in self.texts),
            numbers=frozenset(columns[at] for at in others if self.is_transparent),
            categories={columns[at]: known for at, known in strings.items() if known},
            optional=frozenset(columns[at] for at in self.unused),
            labels=tuple(labels),
            joins_words=self.joins_words,
        )

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Restore the types that a text file loses."""
        frame = frame.copy(deep=False)
        for position, known in self.categories.items():
            column = _respelled(frame.iloc[:, position], known)
            frame.isetitem(
                position, _category(column, known) if self.needs_category_type else column
            )
        return frame


def expectations_of(model: Any) -> Expectations:
    first = getattr(model, "first_column_", None)
    return replace(_of_input(model), malicious=_recorded_malicious(model), first_column=first)


def _of_input(model: Any) -> Expectations:
    anatomy = dissect(model)
    first = (*anatomy.steps, anatomy.head)[0]
    first = getattr(first, "vectorizer_", first)
    booster = first.get_booster() if hasattr(first, "get_booster") else first
    booster = getattr(booster, "booster_", booster)
    if hasattr(booster, "pandas_categorical"):
        return _of_lightgbm(booster)
    if hasattr(booster, "num_boosted_rounds"):
        return _of_xgboost(booster)

    names, width = (getattr(first, it, None) for it in ("feature_names_in_", "n_features_in_"))
    trace = Trace(anatomy.steps if width else (), width or 0)
    # A committee's members, for one, may have transformers of their own.
    hides_steps = any(isinstance(it, Pipeline | ColumnTransformer) for it in parts_of(anatomy.head))
    return Expectations(
        names=None if names is None else tuple(names),
        width=width,
        reads_text=_reads_text(first),
        joins_words=False,
        categories={position: reading.known for position, reading in trace.encoded.items()},
        needs_category_type=False,
        texts=frozenset(at for at in trace.vectorizers if at is not None),
        unused=_unused(first),
        is_transparent=trace.wiring is not None and not hides_steps,
    )


def _recorded_malicious(model: Any) -> Any:
    label = getattr(peel(model).head, "pos_label", None)
    if label is None:
        return None
    if meaning(label) and any(meaning(other) is False for other in model.classes_):
        return None
    # A threshold for "ham" does not make ham malicious, but 0 or "no" may well be.
    return None if meaning(label) is False and spelling(label) not in _NO else label


def _reads_text(first: Any) -> bool:
    if isinstance(first, FeatureUnion):
        branches = (flattened([branch]) for branch in first.transformer_list)
        return any(_reads_text(steps[0]) for steps in branches if steps)
    return isinstance(first, CountVectorizer | HashingVectorizer)


def _unused(first: Any) -> frozenset[int]:
    if not isinstance(first, ColumnTransformer) or not hasattr(first, "feature_names_in_"):
        return frozenset()
    name, step, columns = first.transformers_[-1]
    if (name, step) != ("remainder", "drop"):
        return frozenset()
    positions = pd.Series(range(first.n_features_in_), index=first.feature_names_in_)
    columns = list(columns)
    by_name = all(isinstance(column, str) for column in columns)
    return frozenset((positions.loc if by_name else positions.iloc)[columns].tolist())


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
    if not strings:
        return column
    if not column.count():
        return column.astype(object)
    if column.dtype.kind in "biuf":
        return column.map(lambda it: strings.get(spelling(it), spelling(it)), na_action="ignore")
    # The models that we train know their categories without padding, and with accents composed.
    exact = set(known)
    tidied = {it: normalized(str(it).strip()) for it in column.dropna().unique() if it not in exact}
    return column.replace({it: tidy for it, tidy in tidied.items() if tidy in exact})


def _category(column: pd.Series, known: Sequence[Any]) -> pd.Series:
    categories = pd.Index(column.dropna().unique() if column.count() else known).sort_values()
    # A gap turns whole numbers into floats, which XGBoost refuses as categories.
    if categories.dtype.kind == "f" and (categories % 1 == 0).all():
        categories = categories.astype("int64")
    return column.astype(pd.CategoricalDtype(categories))
