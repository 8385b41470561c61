"""How our own models cut a text into words, in every script."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from stockade.threat.text.lexicon import counts_of
from stockade.threat.text.tokenizer import Tokenizer, ascii_runs

VOCABULARY = 30_000
# The pattern finds the same words as scikit-learn's default, faster.
_WORD = re.compile(r"\w\w+")
# For a lexicon of our own models' words, and for `word_spans`.
TOKENIZER = Tokenizer(_WORD, every_script=True)


def words_of(text: str) -> list[str]:
    """The words of a text in order, in lower case. None spans two lines.

    >>> words_of("Win a PRIZE 今天免费")
    ['win', 'prize', '今天', '免费']
    """
    return cut_words(text.lower())


def cut_words(text: str) -> list[str]:
    """The words of a text, with their case. Saved vectorisers name this function."""
    return TOKENIZER.cut(text)


def word_vectorizer(size: int | None = VOCABULARY) -> CountVectorizer:
    return CountVectorizer(
        binary=True, max_features=size, tokenizer=cut_words, token_pattern=None, dtype=np.float64
    )


def fit_words(vectorizer: CountVectorizer, texts: Iterable[str]) -> Any:
    """The `fit_transform` of a `word_vectorizer`, without its loop in Python over every word."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    # Lone letters are quicker to drop from the vocabulary than from each text.
    runs = (set(ascii_runs(it.lower()) if it.isascii() else words_of(it)) for it in texts)
    found = [np.fromiter(map(numbers.__getitem__, it), np.int64, len(it)) for it in runs]
    if not (words := sorted(it for it in numbers if len(it) > 1 or not it.isascii())):
        raise ValueError("the texts hold no word of two or more letters")
    counts = counts_of(found, len(numbers))
    columns = np.fromiter(map(numbers.__getitem__, words), np.int64)
    in_texts = np.bincount(counts.indices)[columns].astype(float)
    kept = np.sort(np.argsort(-in_texts)[: vectorizer.max_features])
    vectorizer.vocabulary_ = {words[at]: feature for feature, at in enumerate(kept.tolist())}
    vectorizer.fixed_vocabulary_ = False
    features = sparse.csr_matrix(counts[:, columns[kept]])
    features.sort_indices()
    return features
