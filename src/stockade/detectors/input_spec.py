"""The input that a fitted model expects."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from stockade.detectors.libraries.booster_categories import (
    BoosterCategories,
    LightGBMCategories,
    XGBoostCategories,
    respelled,
)
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import dissect, flattened, peel
from stockade.io.schema import Column, Schema
from stockade.models.storage.trust import parts_of
from stockade.models.storage.versions import naming_versions
from stockade.samples.labels import meaning, spelling

# What LightGBM calls columns that came without names.
_NAMELESS = re.compile(r"Column_\d+")
_NO = ("0", "false", "no", "n", "f")

Categories = Mapping[int, Sequence[Any]]


@dataclass(frozen=True)
class _Booster:
    """A booster's categories, and for each of its features the input column that it is."""

    categories: BoosterCategories
    positions: Mapping[int, int]

    def columns(self, samples: Any) -> dict[int, pd.Series]:
        if not isinstance(samples, pd.DataFrame) or not self.categories.are_present:
            return {}
        places = self.positions.items()
        return {feature: samples.iloc[:, at] for feature, at in places if at < samples.shape[1]}

    def by_position(self, by_feature: Mapping[int, Any]) -> dict[int, Any]:
        return {self.positions[at]: it for at, it in by_feature.items() if at in self.positions}


@dataclass(frozen=True)
class InputSpec:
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
        Whether it takes only numbers and columns of pandas' category type, as a booster does.
    texts, unused
        By position, the columns that are read as free text, and those that are not read at all.
    is_transparent
        Whether all the other columns are known to be read as numbers.
    malicious
        The label that its threshold was set for, as `harden` records it, unless that is plain.
    first_column
        Whether the svmlight files that `harden` trained it on count from 0 or 1.
    takes_infinity
        Whether it tells an infinite number from a gap, as boosted trees do.
    boosters
        Those that read some of the columns as they are.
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
    takes_infinity: bool = False
    boosters: tuple[_Booster, ...] = ()

    def schema(self, labels: Sequence[Any] = ()) -> Schema:
        """The same, for those who read files."""
        columns: Sequence[Column] = self.names or range(self.width or 0)
        listed = {} if self.needs_category_type else dict(self.categories)
        for booster in self.boosters:
            listed |= booster.by_position(booster.categories.listed())
        strings = {
            at: frozenset(it for it in known if isinstance(it, str)) for at, known in listed.items()
        }
        others = {*range(len(columns))} - {*listed, *self.texts, *self.unused}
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
            if not self.needs_category_type and any(isinstance(value, str) for value in known):
                frame.isetitem(position, respelled(frame.iloc[:, position], known))
        for booster in self.boosters:
            typed = booster.categories.typed(booster.columns(frame))
            for position, column in booster.by_position(typed).items():
                frame.isetitem(position, column)
        return frame

    def check_named(self, typed: pd.DataFrame) -> None:
        """Refuse a model with a category that neither it nor these samples can name."""
        for booster in self.boosters:
            booster.categories.check_named(booster.columns(typed))


def input_spec_of(model: Any, samples: Any = None) -> InputSpec:
    """`samples`, as the model takes them, settle the categories that a booster leaves in doubt."""
    with naming_versions(model):
        expected = _of_input(model)
    categories = dict(expected.categories)
    for booster in expected.boosters:
        known = booster.categories.known(booster.columns(samples))
        # Behind other steps, codes need not be the values of the column with their name.
        wanted = known if expected.needs_category_type else booster.categories.listed()
        categories |= booster.by_position({at: known[at] for at in wanted if at in known})
    return replace(
        expected,
        categories=categories,
        malicious=_recorded_malicious(model),
        first_column=getattr(model, "first_column_", None),
    )


def _of_input(model: Any) -> InputSpec:
    parts = dissect(model)
    first = (*parts.steps, parts.head)[0]
    first = getattr(first, "vectorizer_", first)
    booster = first.get_booster() if hasattr(first, "get_booster") else first
    if inputs := _inputs_of(getattr(booster, "booster_", booster)):
        return _of_booster(*inputs)

    names, width = (getattr(first, it, None) for it in ("feature_names_in_", "n_features_in_"))
    analysis = PipelineAnalysis(parts.steps if width else (), width or 0)
    # A committee's members, for one, may have transformers of their own.
    hides_steps = any(isinstance(it, Pipeline | ColumnTransformer) for it in parts_of(parts.head))
    return InputSpec(
        names=None if names is None else tuple(names),
        width=width,
        reads_text=_reads_text(first),
        joins_words=False,
        categories={at: it.known for at, it in analysis.encoded.items()}
        | _native_categories(first),
        needs_category_type=False,
        texts=frozenset(at for at in analysis.vectorizers if at is not None),
        unused=_unused(first),
        is_transparent=analysis.feature_map is not None and not hides_steps,
        takes_infinity=isinstance(first, HistGradientBoostingClassifier),
        boosters=() if names is None else _inner_boosters(model, list(names)),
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


def _native_categories(first: Any) -> dict[int, Sequence[Any]]:
    """Histogram boosting encodes its own categories, with a private transformer."""
    if not isinstance(first, HistGradientBoostingClassifier) or first.is_categorical_ is None:
        return {}
    known = first._preprocessor.named_transformers_["encoder"].categories_
    positions = first.is_categorical_.nonzero()[0].tolist()
    return {at: it[pd.notna(it)].tolist() for at, it in zip(positions, known, strict=True)}


def _inputs_of(part: Any) -> tuple[BoosterCategories, tuple[str, ...] | None, int] | None:
    """The categories, names and number of a booster's features. None for anything else."""
    if hasattr(type(part), "model_to_string"):
        names = tuple(part.feature_name())
        is_nameless = all(map(_NAMELESS.fullmatch, names))
        return LightGBMCategories(part), None if is_nameless else names, len(names)
    if hasattr(type(part), "num_boosted_rounds"):
        return XGBoostCategories(part), tuple(part.feature_names or ()) or None, part.num_features()
    return None


def _of_booster(
    categories: BoosterCategories, names: tuple[str, ...] | None, width: int
) -> InputSpec:
    return InputSpec(
        names=names,
        width=width,
        reads_text=False,
        joins_words=isinstance(categories, LightGBMCategories),
        categories={},
        needs_category_type=True,
        takes_infinity=True,
        boosters=(_Booster(categories, {at: at for at in range(width)}),),
    )


def _inner_boosters(model: Any, names: list[str]) -> tuple[_Booster, ...]:
    """Boosters in a committee or behind steps, which pass columns of category type on by name."""
    parts = parts_of(model)
    if any(map(_may_make_categories, parts)):
        return ()
    places = {name.replace(" ", "_"): at for at, name in enumerate(names)}
    boosters = []
    for categories, features, _ in filter(None, map(_inputs_of, parts)):
        if any(categories.listed().values()):
            # A ColumnTransformer puts the name of its step in front.
            bare = (name.replace(" ", "_") for name in features or ())
            found = (places.get(it, places.get(it.partition("__")[2])) for it in bare)
            positions = {feature: at for feature, at in enumerate(found) if at is not None}
            boosters.append(_Booster(categories, positions))
    return tuple(boosters)


def _may_make_categories(part: Any) -> bool:
    if isinstance(part, FunctionTransformer):
        return part.func is not None
    is_known = type(part).__module__.startswith(("sklearn.", "stockade."))
    return hasattr(type(part), "transform") and not is_known
