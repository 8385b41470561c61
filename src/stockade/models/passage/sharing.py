"""Cuts texts into words once for several models, as that is most of the time that they take."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from stockade.models.passage.estimator import PassageClassifier
from stockade.models.passage.sequences import WordSequences, cut_alike


def with_inputs(models: Sequence[Any], X: Any) -> Iterator[tuple[Any, Any]]:
    """Each fitted model with the samples, or the rest of it with what its first step would give."""
    cutter = next((it.vectorizer_ for it in models if type(it) is PassageClassifier), None)
    texts = X if cutter is None else WordSequences.of(X, cutter)
    # Models that were put together in `harden` have the very same vectoriser.
    presence = cache(lambda it: sparse.csr_matrix(texts.presence(it.vocabulary_), dtype=it.dtype))
    for model in models:
        if type(model) is PassageClassifier and cut_alike(model.vectorizer_, cutter):
            yield model, texts
        elif cutter is not None and _starts_with_words(model) and cut_alike(model[0], cutter):
            yield model[1:], presence(model[0])
        else:
            yield model, X


def _starts_with_words(model: Any) -> bool:
    """Whether it is a pipeline whose first step just says which words a text has."""
    first: Any = model[0] if type(model) is Pipeline else None
    return type(first) is CountVectorizer and first.binary and tuple(first.ngram_range) == (1, 1)
