"""Texts cut into words once, so that many models can be trained and scored on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from stockade._util.arrays import Ints, spread
from stockade._util.errors import InputError
from stockade.models.words import word_vectorizer

# What says how a vectoriser cuts a text, and not how it counts the pieces.
_CUTTING = (
    "input encoding decode_error strip_accents lowercase preprocessor tokenizer token_pattern "
    "analyzer"
)


@dataclass(frozen=True, eq=False)
class WordSequences:
    """Texts as the numbers of their words, in order. Indexing takes some of the texts.

    Text i is `numbers[starts[i] : starts[i + 1]]`, and each number is a place in `words`.
    """

    words: Sequence[str]
    numbers: Ints
    starts: Ints

    @classmethod
    def of(cls, texts: Iterable[Any], vectorizer: Any = None) -> "WordSequences":
        """Cut texts as this vectoriser does, or else as our own models do. No word is left out."""
        index: dict[str, int] = defaultdict(count().__next__)
        numbers, starts = _numbered(texts, vectorizer, lambda it: map(index.__getitem__, it))
        return cls(list(index), numbers, starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Any) -> "WordSequences":
        lengths = np.diff(self.starts)[rows]
        text, place = spread(lengths)
        numbers = self.numbers[self.starts[:-1][rows][text] + place]
        return WordSequences(self.words, numbers, np.append(0, np.cumsum(lengths)))

    def renumbered(self, vocabulary: Mapping[str, int]) -> Ints:
        """`numbers` as this vocabulary has them, with -1 for a word that it lacks."""
        return np.fromiter(map(vocabulary.get, self.words, repeat(-1)), np.int64)[self.numbers]

    def presence(self, vocabulary: Mapping[str, int]) -> Any:
        """A sparse matrix of ones, for each text and each word of the vocabulary in it."""
        numbers = self.renumbered(vocabulary)
        is_known = numbers >= 0
        starts = np.append(0, np.cumsum(is_known))[self.starts]
        cells = np.ones(starts[-1], bool), numbers[is_known], starts
        matrix = sparse.csr_array(cells, (len(self), len(vocabulary)))
        matrix.sum_duplicates()
        return matrix.astype(float)


def known_words(texts: Any, vectorizer: Any) -> tuple[Ints, Ints]:
    """The `numbers` and `starts` of texts in a fitted vocabulary, with -1 for other words."""
    vocabulary = vectorizer.vocabulary_
    if isinstance(texts, WordSequences):
        return texts.renumbered(vocabulary), texts.starts
    return _numbered(texts, vectorizer, lambda it: map(vocabulary.get, it, repeat(-1)))


def word_cutter(vectorizer: Any) -> CountVectorizer:
    """An unfitted vectoriser of single words, which cuts a text as this one does.

    It keeps stop words, so that the words on either side of one are no pair.
    """
    if vectorizer is None:
        return word_vectorizer(None)
    if getattr(vectorizer, "analyzer", "char") in ("char", "char_wb"):
        raise InputError("vectorizer must cut texts into words, as CountVectorizer() does")
    return word_vectorizer(None).set_params(
        **{name: getattr(vectorizer, name) for name in _CUTTING.split()}
    )


def cut_alike(one: Any, other: Any) -> bool:
    """Whether two vectorisers find the same words in every text."""
    return all(getattr(one, name) == getattr(other, name) for name in _CUTTING.split())


def _numbered(
    texts: Iterable[Any], vectorizer: Any, number: Callable[[list[str]], Iterable[int]]
) -> tuple[Ints, Ints]:
    is_flat = len(getattr(texts, "shape", (0,))) == 1 and not isinstance(texts, str | bytes)
    if not (is_flat and isinstance(texts, Iterable)):
        raise InputError("the samples must be a list, array or series of texts")
    cut, numbers, starts = word_cutter(vectorizer).build_analyzer(), list[int](), [0]
    for row, text in enumerate(texts):
        if not isinstance(text, str | bytes):
            raise InputError(f"sample {row} is of type {type(text).__name__}, and not a text")
        numbers += number(cut(text))
        starts.append(len(numbers))
    return np.fromiter(numbers, np.int64, len(numbers)), np.array(starts, np.int64)
