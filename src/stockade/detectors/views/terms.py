"""A linear classifier on n-grams or TF-IDF, whose words do not act independently."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat, takewhile
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import Normalizer
from sklearn.utils import murmurhash3_32

from stockade._util.arrays import Floats, Ints
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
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
        is_skipping = not callable(self.vectorizer.analyzer)
        return (is_skipping and self.vectorizer.get_stop_words()) or frozenset()

    @cached_property
    def lengths(self) -> range:
        """How many words a term may have. A custom analyzer yields whole terms."""
        is_joining = not callable(self.vectorizer.analyzer)
        shortest, longest = self.vectorizer.ngram_range if is_joining else (1, 1)
        return range(shortest, longest + 1)

    @property
    def is_hashed(self) -> bool:
        return isinstance(self.vectorizer, HashingVectorizer)

    @property
    def has_signs(self) -> bool:
        """Whether some words lower the count of their term."""
        return self.is_hashed and self.vectorizer.alternate_sign and not self.vectorizer.binary

    def occurrences(self, words: Sequence[str], longest: int | None = None) -> Ints:
        """Each known n-gram of the words, as its term, first position and last position."""
        found = [np.empty((3, 0), np.int64)]
        for n in range(self.lengths[0], (longest or self.lengths[-1]) + 1):
            shifted = (words[at:] for at in range(n))
            terms = self._terms_of(words if n == 1 else map(" ".join, zip(*shifted, strict=False)))
            firsts = np.flatnonzero(terms >= 0)
            found.append(np.array([terms[firsts], firsts, firsts + n - 1]))
        return np.concatenate(found, axis=1)

    def _terms_of(self, grams: Iterable[str]) -> Ints:
        """-1 for one that the model does not know."""
        if self.is_hashed:
            return np.abs(np.fromiter(map(murmurhash3_32, grams), np.int64)) % len(self.idf)
        return np.fromiter(map(self.vectorizer.vocabulary_.get, grams, repeat(-1)), np.int64)

    def signs(self, words: Sequence[str]) -> Floats:
        """What each word adds to the count of its term. Hashing may make that -1."""
        if self.has_signs:
            return np.array([-1.0 if murmurhash3_32(word) < 0 else 1.0 for word in words])
        return np.ones(len(words))

    def counts(self, words: Sequence[str]) -> tuple[Ints, Floats]:
        """The distinct terms of a message with these words, and the count of each."""
        kept = [word for word in words if word not in self.stop_words]
        return self.tallied(kept, self.occurrences(kept))

    def tallied(self, words: Sequence[str], occurrences: Ints) -> tuple[Ints, Floats]:
        """As `counts`, from the `occurrences` in words that hold no stop word."""
        terms, which = np.unique(occurrences[0], return_inverse=True)
        counts = np.bincount(which, self.signs(words)[occurrences[1]], len(terms))
        return terms, counts.astype(float)

    def frequency(self, counts: Any) -> Any:
        if self.binary:
            return np.minimum(counts, 1.0)
        if self.sublinear:
            return np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0.0)
        return counts

    def mass(self, v: Any) -> Any:
        """What each term adds to the sum from which the norm is taken."""
        return v * v if self.norm == "l2" else abs(v)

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
    """The view, if one ordinary word vectoriser makes all the features."""
    branch = plain_branch(steps, analysis)
    return branch and weighted_terms(*branch, head)


def plain_branch(
    steps: tuple[Any, ...], analysis: PipelineAnalysis
) -> tuple[int, list[Any]] | None:
    """The text column and the steps from its vectoriser on, if a lexicon tells how that reads."""
    if len(analysis.lexicons) != 1:
        return None
    (column,) = analysis.lexicons
    chain = [*_only_branch(steps[0]), *steps[1:]]
    chain = chain[1:] if behaves_as(chain[0], TextNormalizer) else chain
    return (column, chain) if chain and chain[0] is analysis.vectorizers[column][0] else None


def weighted_terms(column: int, steps: Sequence[Any], head: LinearHead) -> TermView | None:
    """The view, if the steps are a vectoriser, selectors, a weighting and affine steps, in turn."""
    if (found := term_features(column, steps)) is None or len(found[1]) != len(head.weights):
        return None
    view, features = found
    if (features.dependence > Dependence.AFFINE).any():
        # Bernoulli naive Bayes asks only whether a term occurs, whatever its weighting.
        is_presence = (features.dependence == Dependence.STEP) & (features.cut == 0)
        if view.has_signs or not is_presence.all():
            return None
        view = replace(view, idf=np.sign(view.idf), norm=None, binary=True, sublinear=False)
    weights = np.bincount(features.source, head.weights * features.scale, len(view.idf))
    bias = head.bias + float(head.weights @ features.offset)
    return replace(view, weights=weights.astype(float), bias=bias)


def term_features(column: int, steps: Sequence[Any]) -> tuple[TermView, FeatureMap] | None:
    """A view without weights, and how each feature follows from one term's `v / norm(v)`."""
    vectorizer, *rest = steps
    is_hashed = isinstance(vectorizer, HashingVectorizer)
    width = vectorizer.n_features if is_hashed else len(vectorizer.vocabulary_)
    terms, norm = np.arange(width), getattr(vectorizer, "norm", None)
    weighting = vectorizer if isinstance(vectorizer, TfidfVectorizer) else None
    if weighting is None:
        picks = list(takewhile(is_selector, rest))
        after: Any = next(iter(rest[len(picks) :]), None)
        # Scaling anew undoes any earlier scaling, so only the terms that are left count.
        if behaves_as(after, TfidfTransformer, Normalizer) and (after.norm or not norm):
            weighting, terms, rest = after, terms[_kept(picks, width)], rest[len(picks) + 1 :]
    sublinear = getattr(weighting, "sublinear_tf", False)
    norm, factors = getattr(weighting, "norm", norm), getattr(weighting, "idf_", np.ones(width))

    picks, kept = list(takewhile(Selectors().matches, rest)), np.arange(len(terms))
    if rest[len(picks) :] and behaves_as(rescaling := rest[len(picks)], Normalizer):
        kept, norm, rest = _kept(picks, len(terms)), rescaling.norm, rest[len(picks) + 1 :]
    features = PipelineAnalysis(rest, len(kept)).feature_map
    if features is None or norm == "max":
        return None
    idf = np.zeros(width)
    idf[terms[kept]] = factors[kept]
    view = TermView(
        column, vectorizer, np.zeros(width), 0.0, idf, norm, vectorizer.binary, sublinear
    )
    # The logarithm would be taken of scaled counts, or of negative ones.
    if sublinear and is_hashed and (vectorizer.norm or view.has_signs):
        return None
    return view, replace(features, source=terms[kept][features.source])


def _kept(selectors: Sequence[Any], width: int) -> Ints:
    kept = np.arange(width)
    for step in selectors:
        kept = kept[kept_by(step)]
    return kept


def _only_branch(step: Any) -> list[Any]:
    """The steps of a ColumnTransformer's only branch with features; or else the step itself."""
    if behaves_as(step, ColumnTransformer) and not step.transformer_weights:
        spans = step.output_indices_
        live = [it[:2] for it in step.transformers_ if spans[it[0]].stop > spans[it[0]].start]
        if len(live) == 1:
            return flattened(live)
    return [step]
