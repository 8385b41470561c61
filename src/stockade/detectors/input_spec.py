"""The input that a fitted model expects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from stockade.detectors.libraries import booster_libraries, library_of, library_of_booster
from stockade.detectors.libraries.base import BoosterColumns, Cells
from stockade.detectors.libraries.categories import respelled
from stockade.detectors.libraries.scikit_learn_versions import naming_versions
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import flattened, model_parts, objects_in, unwrap
from stockade.detectors.pipeline.steps.branches import selected_by
from stockade.io.schema import Column, Schema
from stockade.models.any_of import AnyOf
from stockade.models.normalizer.estimator import TextNormalizer
from stockade.samples.containers import as_container, is_frame, is_numeric, with_empty_texts
from stockade.samples.foreign import as_pandas
from stockade.samples.labels import meaning, spelling

_NEGATIVE_LABELS = ("0", "false", "no", "n", "f")


@dataclass(frozen=True)
class _PlacedBooster:
    """A booster's columns, and for each of them the position of the input column that it is."""

    columns: BoosterColumns
    positions: Mapping[int, int]

    def cells(self, samples: pd.DataFrame) -> Cells:
        if not self.columns.has_categories:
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
        Whether an underscore in `names` may stand for a space.
    encoded
        By position, the columns that an encoder reads as categories, and the values that it knows.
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
    reads_text: bool = False
    joins_words: bool = False
    encoded: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    needs_category_type: bool = False
    texts: frozenset[int] = frozenset()
    unused: frozenset[int] = frozenset()
    is_transparent: bool = True
    malicious: Any = None
    first_column: int | None = None
    takes_infinity: bool = False
    boosters: tuple[_PlacedBooster, ...] = ()

    @cached_property
    def categories(self) -> dict[int, Sequence[Any]]:
        """As `encoded`, with those that a booster is sure to know."""
        categories = dict(self.encoded)
        for booster in self.boosters:
            categories |= booster.by_position(booster.columns.known())
        return categories

    def schema(self, labels: Sequence[Any] = ()) -> Schema:
        """The same facts, in the form that the reader of files takes."""
        columns: Sequence[Column] = self.names or range(self.width or 0)
        listed = dict(self.encoded)
        for booster in self.boosters:
            listed |= booster.by_position(booster.columns.listed())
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
            takes_infinity=self.takes_infinity,
        )

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Restore the types that a text file loses."""
        frame = frame.copy(deep=False)
        for position, known in self.encoded.items():
            if any(isinstance(value, str) for value in known):
                frame.isetitem(position, respelled(frame.iloc[:, position], known))
        for booster in self.boosters:
            typed = booster.columns.typed(booster.cells(frame))
            for position, column in booster.by_position(typed).items():
                frame.isetitem(position, column)
        return frame

    def check_named(self, typed: pd.DataFrame) -> None:
        """Refuse a model with a category that neither it nor these samples can name."""
        for booster in self.boosters:
            booster.columns.check_named(booster.cells(typed))


def input_spec_of(model: Any) -> InputSpec:
    """The input that a model expects."""
    with naming_versions(model):
        spec = _spec_of_first_step(model)
    first_column = getattr(model, "first_column_", None)
    return replace(spec, malicious=_recorded_malicious(model), first_column=first_column)


def samples_for(model: Any, X: Any) -> Any:
    """As `as_container`, with an empty text for each gap in a column that the model vectorises."""
    X = as_container(X, model)
    has_gaps = is_frame(X) and not is_numeric(X) and as_pandas(X).isna().any(axis=None)
    return with_empty_texts(X, input_spec_of(model).texts) if has_gaps else X


def _spec_of_first_step(model: Any) -> InputSpec:
    parts = model_parts(model)
    first = (*parts.steps, parts.head)[0]
    if isinstance(first, AnyOf):
        return _spec_of_first_step(first.estimators_[0])
    first = getattr(first, "vectorizer_", first)
    for library in booster_libraries():
        if columns := library.columns_of(first):
            return InputSpec(
                names=columns.names,
                width=columns.width,
                joins_words=columns.joins_words,
                needs_category_type=True,
                takes_infinity=True,
                boosters=(_PlacedBooster(columns, {at: at for at in range(columns.width)}),),
            )

    names, width = (getattr(first, it, None) for it in ("feature_names_in_", "n_features_in_"))
    analysis = PipelineAnalysis(parts.steps if width else (), width or 0)
    encoded = {at: it.known for at, it in analysis.encoded.items()}
    # A committee's members, for one, may have transformers of their own.
    hides_steps = any(isinstance(it, Pipeline | ColumnTransformer) for it in objects_in(parts.head))
    return InputSpec(
        names=None if names is None else tuple(names),
        width=width,
        reads_text=_reads_text(first),
        encoded=encoded | library_of(first).own_categories(first),
        texts=frozenset(at for at in analysis.vectorizers if at is not None),
        unused=_unused(first),
        is_transparent=analysis.feature_map is not None and not hides_steps,
        takes_infinity=library_of(first).takes_infinity(first),
        boosters=() if names is None else _inner_boosters(model, list(names)),
    )


def _recorded_malicious(model: Any) -> Any:
    label = getattr(unwrap(model).head, "pos_label", None)
    if label is None:
        return None
    if meaning(label) and any(meaning(other) is False for other in model.classes_):
        return None
    # A threshold for "ham" does not make ham malicious, but 0 or "no" may well be.
    return None if meaning(label) is False and spelling(label) not in _NEGATIVE_LABELS else label


def _reads_text(first: Any) -> bool:
    if isinstance(first, FeatureUnion):
        branches = (flattened([branch]) for branch in first.transformer_list)
        return any(_reads_text(steps[0]) for steps in branches if steps)
    return isinstance(first, CountVectorizer | HashingVectorizer | TextNormalizer)


def _unused(first: Any) -> frozenset[int]:
    """The columns that a ColumnTransformer drops, and so does not need."""
    if not isinstance(first, ColumnTransformer) or not hasattr(first, "feature_names_in_"):
        return frozenset()
    name, step, columns = first.transformers_[-1]
    if (name, step) != ("remainder", "drop"):
        return frozenset()
    return frozenset(selected_by(first, list(columns), first.n_features_in_).tolist())


def _inner_boosters(model: Any, names: list[str]) -> tuple[_PlacedBooster, ...]:
    """Boosters in a committee or behind steps, which pass columns of category type on by name."""
    parts = objects_in(model)
    if any(map(_may_make_categories, parts)):
        return ()
    places = {name.replace(" ", "_"): at for at, name in enumerate(names)}
    boosters = []
    for part in parts:
        library = library_of_booster(part)
        if library and any((columns := library.columns(part)).listed().values()):
            # A ColumnTransformer puts the name of its step in front.
            bare = (name.replace(" ", "_") for name in columns.names or ())
            found = (places.get(it, places.get(it.partition("__")[2])) for it in bare)
            positions = {feature: at for feature, at in enumerate(found) if at is not None}
            boosters.append(_PlacedBooster(columns, positions))
    return tuple(boosters)


def _may_make_categories(part: Any) -> bool:
    if isinstance(part, FunctionTransformer):
        return part.func is not None
    is_known = type(part).__module__.startswith(("sklearn.", "stockade."))
    return hasattr(type(part), "transform") and not is_known
