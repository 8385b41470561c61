"""A linear classifier on n-grams or TF-IDF, whose words do not act independently."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import Normalizer

from stockade._util.arrays import Floats, Ints
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import behaves_as, flattened
from stockade.detectors.pipeline.steps.selectors import Selectors, is_selector, kept_by
from stockade.detectors.views.linear import LinearHead
from stockade.models.normalizer.estimator import TextNormalizer


@dataclass(frozen=True)
class TermView:
    """The margin is `bias + weights @ v / norm(v)`, where `v = idf * frequency(term counts)`."""

    column: int
    vectorizer: Any
    weights: Floats
    bias: float
    idf: Floats
    norm: str | None
    binary: bool
    sublinear: bool

    @cached_property
    def stop_words(self) -> frozenset[str]:
        """The words that the vectoriser skips before it joins the rest."""
        return self.vectorizer.get_stop_words() or frozenset()

    def occurrences(self, words: Sequence[str]) -> Ints:
        """Each known n-gram of the words, as its term, first position and last position."""
        index, (shortest, longest) = self.vectorizer.vocabulary_, self.vectorizer.ngram_range
        found = []
        for n in range(shortest, longest + 1):
            shifted = (words[at:] for at in range(n))
            grams = words if n == 1 else map(" ".join, zip(*shifted, strict=False))
            found += [(index[it], at, at + n - 1) for at, it in enumerate(grams) if it in index]
        return np.array(found, dtype=np.int64).reshape(-1, 3).T

    def frequency(self, counts: Any) -> Any:
        if self.binary:
            return np.minimum(counts, 1.0)
        if self.sublinear:
            return np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0.0)
        return counts

    def mass(self, v: Any) -> Any:
        """What each term adds to the sum from which the norm is taken."""
        return v * v if self.norm == "l2" else v

    def length(self, mass: Any) -> Any:
        if self.norm is None:
            return np.ones_like(mass)
        mass = np.maximum(mass, 0)
        return np.sqrt(mass) if self.norm == "l2" else mass

    def margin(self, terms: Ints, counts: Floats) -> tuple[float, float]:
        """The margin of a message with these distinct terms, and the magnitude of its parts."""
        v = self.idf[terms] * self.frequency(counts)
        parts = self.weights[terms] * v / (self.length(self.mass(v).sum()) or 1.0)
        return self.bias + parts.sum(), abs(self.bias) + np.abs(parts).sum()


def term_view(
    head: LinearHead, steps: tuple[Any, ...], analysis: PipelineAnalysis
) -> TermView | None:
    """The view, if the steps are a vectoriser, selectors, a weighting and affine steps, in turn."""
    if len(analysis.lexicons) != 1:
        return None
    (column,) = analysis.lexicons
    vectorizer, *rest = *_only_branch(steps[0]), *steps[1:]
    if behaves_as(vectorizer, TextNormalizer) and rest:
        vectorizer, *rest = rest
    if vectorizer is not analysis.vectorizers[column][0]:
        return None
    width = len(vectorizer.vocabulary_)
    terms = np.arange(width)
    weighting = vectorizer if isinstance(vectorizer, TfidfVectorizer) else None
    while weighting is None and rest and is_selector(rest[0]):
        terms = terms[kept_by(rest.pop(0))]
    if weighting is None and rest and behaves_as(rest[0], TfidfTransformer, Normalizer):
        weighting = rest.pop(0)
    binary = vectorizer.binary
    norm = getattr(weighting, "norm", None)
    kept = np.arange(len(terms))
    picks = list(takewhile(Selectors().matches, rest))
    if rest[len(picks) :] and behaves_as(rescaling := rest[len(picks)], Normalizer):
        # Scaling anew undoes any earlier scaling, so only the terms that are left count.
        for step in picks:
            kept = kept[kept_by(step)]
        terms, norm, rest = terms[kept], rescaling.norm, rest[len(picks) + 1 :]

    feature_map = PipelineAnalysis(rest, len(terms)).feature_map
    if feature_map is None or len(feature_map) != len(head.weights) or norm == "max":
        return None
    if (feature_map.dependence > Dependence.AFFINE).any():
        # Bernoulli naive Bayes asks only whether a term occurs, whatever its weighting.
        if not ((feature_map.dependence == Dependence.STEP) & (feature_map.cut == 0)).all():
            return None
        weighting, binary, norm = None, True, None

    idf = np.zeros(width)
    idf[terms] = weighting.idf_[kept] if weighting and hasattr(weighting, "idf_") else 1.0
    return TermView(
        column=column,
        vectorizer=vectorizer,
        weights=np.bincount(
            terms[feature_map.source], head.weights * feature_map.scale, width
        ).astype(float),
        bias=head.bias + float(head.weights @ feature_map.offset),
        idf=idf,
        norm=norm,
        binary=binary,
        sublinear=getattr(weighting, "sublinear_tf", False),
    )


def _only_branch(step: Any) -> list[Any]:
    """The steps of a ColumnTransformer's only branch with features; or else the step itself."""
    if behaves_as(step, ColumnTransformer) and not step.transformer_weights:
        spans = step.output_indices_
        live = [it[:2] for it in step.transformers_ if spans[it[0]].stop > spans[it[0]].start]
        if len(live) == 1:
            return flattened(live)
    return [step]
