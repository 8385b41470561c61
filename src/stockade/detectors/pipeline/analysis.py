"""Follows the raw columns through a model's transformers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, feature_selection, impute, pipeline
from sklearn import preprocessing as pre
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)

from stockade._util.arrays import Ints
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.parts import behaves_as, flattened
from stockade.detectors.pipeline.vectorizers import lexicon_of
from stockade.models.hidden import Columns
from stockade.threat.inference import Encoded
from stockade.threat.text.words import Lexicon

# Each with the number above which it is defined.
_RISING_FUNCTIONS: dict[Any, float] = {
    np.log1p: -1.0,
    **dict.fromkeys((np.log, np.log10, np.log2, np.sqrt), 0.0),
    **dict.fromkeys((np.cbrt, np.tanh, np.arcsinh), -np.inf),
}


@dataclass(frozen=True)
class ChosenFeatures:
    """The step that a bagging classifier takes before each member."""

    features: Ints

    def transform(self, X: Any) -> Any:
        return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[:, self.features]


class PipelineAnalysis:
    """What a model's transformers do with the columns of a table that is `width` wide.

    Given `shared` lexicons, it numbers words as they do, so that several models can be attacked in
    one space.

    Attributes
    ----------
    feature_map
        None unless every feature is known to depend on one column alone. The words of `lexicons`
        count as further columns, in order.
    lexicons
        The words of each text column that goes straight into one ordinary word vectoriser.
    vectorizers
        For each column that is read as text, what reads it. The key is None where the column
        cannot be told.
    encoded
        The columns that are read as categories.
    imputed
        For each column that an imputer fills, the value that it takes for a blank.
    routes
        A number for each column, which is the same for those that pass through the same steps.
    obstacle
        The first step that could not be seen through, if any.
    """

    def __init__(
        self, steps: Iterable[Any], width: int, shared: Mapping[int, Lexicon] | None = None
    ) -> None:
        self._width, self._shared = width, shared
        self.lexicons: dict[int, Lexicon] = {}
        self.vectorizers: dict[int | None, list[Any]] = defaultdict(list)
        self.encoded: dict[int, Encoded] = {}
        self.imputed: dict[int, Any] = {}
        self.routes, self._forks = np.zeros(width, np.int64), 0
        self.obstacle: Any = None
        self.feature_map = self._through_all(steps, FeatureMap.raw(np.arange(width)))
        self._fork(self.feature_map)
        if self.feature_map and self.encoded:
            numbers = self.feature_map.source[self.feature_map.varies & ~self.feature_map.is_coded]
            for column in self.encoded.keys() & set(numbers.tolist()):
                self.encoded[column] = replace(self.encoded[column], is_also_number=True)
        for column in self.encoded.keys() & self.vectorizers.keys():
            # A text that is also a category is more than the sum of its words.
            self.feature_map = None
            del self.encoded[column]

    @property
    def wiring(self) -> FeatureMap | None:
        return self.feature_map

    def _through_all(
        self, steps: Iterable[Any], feature_map: FeatureMap | None
    ) -> FeatureMap | None:
        for step in steps:
            self._fork(feature_map)
            feature_map = self._through(step, feature_map)
            if feature_map is None and self.obstacle is None:
                self.obstacle = step
        return feature_map

    def _fork(self, feature_map: FeatureMap | None) -> None:
        """Give the columns that come this way other routes than those that do not."""
        if feature_map is not None:
            comes = np.zeros(self._width, bool)
            comes[feature_map.source[feature_map.source < self._width]] = True
            routes, numbers = np.unique(self.routes[comes], return_inverse=True)
            self.routes[comes] = self._forks + 1 + numbers
            self._forks += len(routes)

    def _through(self, step: Any, feature_map: FeatureMap | None) -> FeatureMap | None:
        # Steps past an opaque one are still visited, for the words that they know.
        if behaves_as(step, compose.ColumnTransformer, pipeline.FeatureUnion):
            return self._through_branches(step, feature_map)
        if isinstance(step, CountVectorizer | HashingVectorizer):
            return self._through_vectorizer(step, feature_map)
        if feature_map is None or len(feature_map) != getattr(
            step, "n_features_in_", len(feature_map)
        ):
            return None
        if behaves_as(step, pre.OneHotEncoder, pre.OrdinalEncoder, pre.TargetEncoder):
            return self._through_encoder(step, feature_map)
        if behaves_as(step, impute.SimpleImputer):
            self.imputed = dict.fromkeys(feature_map.source.tolist(), np.nan) | self.imputed
            self.imputed |= dict.fromkeys(
                feature_map.source[feature_map.is_literal].tolist(), step.missing_values
            )
            return _imputed(step, feature_map)
        if isinstance(step, ChosenFeatures | Columns):
            return feature_map.take(step.features)
        if selects(step):
            return feature_map.take(step.get_support())
        return _rescaled(step, feature_map)

    def _through_branches(self, step: Any, feature_map: FeatureMap | None) -> FeatureMap | None:
        if isinstance(step, pipeline.FeatureUnion):
            branches = [(name, branch, slice(None)) for name, branch in step.transformer_list]
        else:
            branches = step.transformers_
        outputs = []
        for name, branch, selection in branches:
            inputs = (
                feature_map.take(_selected(step, selection, len(feature_map)))
                if feature_map
                else None
            )
            if branch == "drop" or (inputs is not None and not len(inputs)):
                continue
            output = self._through_all(flattened([(name, branch)]), inputs)
            weight = (step.transformer_weights or {}).get(name)
            if output is not None and weight is not None:
                output = output.scaled(weight) if weight >= 0 else output.at_least(Dependence.OTHER)
            outputs.append(output)
        known = [output for output in outputs if output is not None]
        return FeatureMap.joined(known) if known and len(known) == len(outputs) else None

    def _through_vectorizer(self, step: Any, feature_map: FeatureMap | None) -> FeatureMap | None:
        direct = (
            feature_map is not None
            and len(feature_map) == 1
            and feature_map.dependence[0] == Dependence.RAW
        )
        column = int(feature_map.source[0]) if feature_map and direct else None
        self.vectorizers[column].append(step)
        if column is None:
            return None
        if len(self.vectorizers[column]) > 1:
            self.lexicons.pop(column, None)
            return None
        lexicon = lexicon_of(step)
        if lexicon is None:
            return None
        earlier = list(self.lexicons.values())
        if self._shared is not None:
            if column not in self._shared or not self._shared[column].covers(lexicon):
                return None
            lexicon = self._shared[column]
            earlier = list(self._shared.values())[: list(self._shared).index(column)]
        first_word = self._width + sum(map(len, earlier))
        self.lexicons[column] = lexicon
        if tuple(step.ngram_range) != (1, 1):
            return None

        source = np.empty(len(step.vocabulary_), np.int64)
        for word, feature in step.vocabulary_.items():
            source[feature] = first_word + lexicon.index[word]
        counts = FeatureMap.raw(source).at_least(Dependence.AFFINE)
        counts = counts.binarised(0.5) if step.binary else counts
        return _idf_weighted(step, counts) if isinstance(step, TfidfVectorizer) else counts

    def _through_encoder(self, step: Any, feature_map: FeatureMap) -> FeatureMap:
        refuses_others = getattr(step, "handle_unknown", None) == "error"
        for feature in np.flatnonzero(feature_map.is_literal):
            categories = pd.Series(step.categories_[feature], dtype=step.categories_[feature].dtype)
            blanks = tuple(it for it in categories if it is None)
            new = Encoded(categories.dropna().tolist(), refuses_others, blanks=blanks)
            column = int(feature_map.source[feature])
            self.encoded[column] = self.encoded.get(column, new) | new
        widths = _one_hot_widths(step) if isinstance(step, pre.OneHotEncoder) else 1
        coded = replace(feature_map, is_coded=np.ones(len(feature_map), bool)).at_least(
            Dependence.OTHER
        )
        return coded.take(np.repeat(np.arange(len(feature_map)), widths))


def selects(step: Any) -> bool:
    """Each selector defines its own mask, so only `transform` must be the usual one."""
    usual = feature_selection.SelectorMixin
    return isinstance(step, usual) and all(
        name not in vars(ancestor)
        for name in ("transform", "_transform")
        for ancestor in type(step).__mro__
        if not issubclass(usual, ancestor)
    )


def _selected(step: Any, selection: Any, width: int) -> Any:
    """The positions that a branch selects by name, position, slice or mask."""
    positions = pd.Series(np.arange(width), index=getattr(step, "feature_names_in_", None))
    if isinstance(selection, slice):
        by_name = isinstance(selection.start, str) or isinstance(selection.stop, str)
    else:
        selection = np.atleast_1d(np.asarray(selection)).tolist()
        by_name = any(isinstance(key, str) for key in selection)
    return (positions.loc if by_name else positions.iloc)[selection].to_numpy()


def _one_hot_widths(encoder: Any) -> list[int]:
    count = len(encoder.categories_)
    infrequent = getattr(encoder, "infrequent_categories_", [None] * count)
    dropped = [None] * count if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(known) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for known, rare, drop in zip(encoder.categories_, infrequent, dropped, strict=True)
    ]


def _imputed(imputer: Any, feature_map: FeatureMap) -> FeatureMap:
    if not pd.isna(imputer.missing_values):
        feature_map = replace(
            feature_map.at_least(Dependence.OTHER), is_literal=feature_map.is_literal
        )
    filled = feature_map.take(imputer.keep_empty_features | ~pd.isna(imputer.statistics_))
    if imputer.indicator_ is None:
        return filled
    return FeatureMap.joined([filled, feature_map.take(imputer.indicator_.features_).scaled(0.0)])


def _idf_weighted(step: Any, feature_map: FeatureMap) -> FeatureMap | None:
    if step.norm is not None or step.sublinear_tf:
        return None
    return feature_map.scaled(step.idf_ if step.use_idf else 1.0)


def _rescaled(step: Any, feature_map: FeatureMap) -> FeatureMap | None:
    """Through a step that maps each feature on its own; None for any other step."""
    if behaves_as(step, pre.StandardScaler):
        scale = step.scale_ if step.with_std else 1.0
        feature_map = feature_map.scaled(1 / scale, -step.mean_ / scale if step.with_mean else 0.0)
    elif behaves_as(step, pre.RobustScaler):
        scale = step.scale_ if step.with_scaling else 1.0
        feature_map = feature_map.scaled(
            1 / scale, -step.center_ / scale if step.with_centering else 0.0
        )
    elif behaves_as(step, pre.MinMaxScaler):
        feature_map = feature_map.scaled(step.scale_, step.min_)
    elif behaves_as(step, pre.MaxAbsScaler):
        feature_map = feature_map.scaled(1 / step.scale_)
    elif behaves_as(step, pre.Binarizer):
        return feature_map.binarised(step.threshold)
    elif behaves_as(step, TfidfTransformer):
        return _idf_weighted(step, feature_map)
    elif behaves_as(step, pre.PowerTransformer, pre.QuantileTransformer):
        return feature_map.curved(0.0 if getattr(step, "method", None) == "box-cox" else -np.inf)
    elif behaves_as(step, pre.FunctionTransformer):
        if step.func is None:
            return feature_map
        is_known = isinstance(step.func, np.ufunc) and step.func in _RISING_FUNCTIONS
        return feature_map.curved(_RISING_FUNCTIONS[step.func]) if is_known else None
    else:
        return None
    return feature_map.curved() if getattr(step, "clip", False) else feature_map
