"""A linear classifier on n-grams of characters, perhaps beside n-grams of words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import FeatureUnion

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import behaves_as, flattened, transformed
from stockade.detectors.views.linear import LinearHead
from stockade.detectors.views.terms import TermView, weighted_terms

# Token patterns that see nothing beyond one run of `\w`, such as `\b\w\w+\b` and `[a-z]{3,}`.
_LETTER = r"\\[wd]|\[(a-z|A-Z|0-9|_|\\[wd])+\]|\[\^\\W(\\d|_)*\]"
_WITHIN_A_WORD = re.compile(rf"(\(\?u\))?(\\b)?(({_LETTER})([+*]|\{{\d+,?\d*\}})?)+(\\b)?")


@dataclass(frozen=True)
class CharacterView:
    """The margin is the sum of those of the `branches`, each with its own vectoriser and norm."""

    column: int
    branches: tuple[TermView, ...]

    @property
    def bias(self) -> float:
        return sum(it.bias for it in self.branches)

    def counts(self, text: str) -> list[Floats]:
        """For each branch, how often each of its terms occurs."""
        return [_counts(it.vectorizer, text) for it in self.branches]

    def margin(self, counts: Sequence[Floats]) -> tuple[float, float]:
        """The margin of a text with these `counts`, and the magnitude of its parts."""
        pairs = zip(self.branches, counts, strict=True)
        parts = [branch.margin(terms := np.flatnonzero(its), its[terms]) for branch, its in pairs]
        margin, size = np.sum(parts, axis=0)
        return margin, size


def character_view(
    head: LinearHead, steps: Sequence[Any], analysis: PipelineAnalysis
) -> CharacterView | None:
    """The view, if all features are n-grams of one text column."""
    column, *others = [*analysis.vectorizers] or [None]
    if column is None or others:
        return None
    branches = _branches(column, steps, head, analysis.vectorizers[column])
    if branches is None or all(it.vectorizer.analyzer == "word" for it in branches):
        return None
    return CharacterView(column, tuple(branches))


def _branches(
    column: int, steps: Sequence[Any], head: LinearHead, vectorizers: list[Any]
) -> list[TermView] | None:
    """Each vectoriser's share of the margin. Only affine steps may follow a union."""
    if not steps or not behaves_as(steps[0], FeatureUnion, ColumnTransformer):
        is_read = steps and any(steps[0] is it for it in vectorizers) and _is_ordinary(steps[0])
        view = weighted_terms(column, steps, head) if is_read else None
        return [view] if view else None
    parts = _parts(steps[0])
    ends = np.cumsum([0, *(width for _, _, width in parts)])
    features = PipelineAnalysis(steps[1:], ends[-1]).feature_map
    if not features or len(features) != len(head.weights):
        return None
    if (features.dependence > Dependence.AFFINE).any():
        return None
    weights = np.bincount(features.source, head.weights * features.scale, ends[-1]).astype(float)
    bias = (head.bias + float(head.weights @ features.offset)) / len(parts)
    found = []
    for (chain, factor, _), its in zip(parts, np.split(weights, ends[1:-1]), strict=True):
        if (views := _branches(column, chain, LinearHead(its * factor, bias), vectorizers)) is None:
            return None
        found += views
    return found


def _parts(union: Any) -> list[tuple[list[Any], float, int]]:
    """The steps, weight and number of features of each branch that makes any."""
    if isinstance(union, FeatureUnion):
        named = [it for it in union.transformer_list if it[1] != "drop"]
        widths = [_width(flattened([it])) for it in named]
    else:
        named, spans = [it[:2] for it in union.transformers_], union.output_indices_
        widths = [spans[name].stop - spans[name].start for name, _ in named]
    factors = union.transformer_weights or {}
    pairs = zip(named, widths, strict=True)
    return [(flattened([it]), factors.get(it[0], 1.0), width) for it, width in pairs if width]


def _width(steps: list[Any]) -> int:
    """How many features the steps make of a text. For any other steps, the guess is refused."""
    if not (steps and behaves_as(steps[0], CountVectorizer, TfidfVectorizer, FeatureUnion)):
        return 1
    return int(transformed(tuple(steps), [""]).shape[1])


def _is_ordinary(vectorizer: Any) -> bool:
    """Whether it cuts a text in scikit-learn's own ways alone."""
    if not behaves_as(vectorizer, CountVectorizer, TfidfVectorizer):
        return False
    cuts_words = vectorizer.analyzer == "word" and vectorizer.tokenizer is None
    return bool(
        (
            vectorizer.analyzer in ("char", "char_wb")
            or (cuts_words and _WITHIN_A_WORD.fullmatch(vectorizer.token_pattern))
        )
        and vectorizer.ngram_range[0] >= 1
        and (vectorizer.input, vectorizer.preprocessor) == ("content", None)
        and not callable(vectorizer.strip_accents)
        and hasattr(vectorizer, "vocabulary_")
        # In a narrower type, the count of a term that is repeated starts again from 0.
        and (vectorizer.binary or np.dtype(vectorizer.dtype).itemsize >= 4)
    )


def _counts(vectorizer: Any, text: str) -> Floats:
    index = vectorizer.vocabulary_
    terms = [index[it] for it in vectorizer.build_analyzer()(text) if it in index]
    return np.bincount(np.array(terms, np.int64), minlength=len(index)).astype(float)
