"""How our own models cut a text into words, in every script."""

import re

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from stockade.threat.text.scripts import script_words
from stockade.threat.text.tokenizer import Tokenizer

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
    return _WORD.findall(text) if text.isascii() else script_words(text, _WORD)


def word_vectorizer(size: int | None = VOCABULARY) -> CountVectorizer:
    return CountVectorizer(
        binary=True, max_features=size, tokenizer=cut_words, token_pattern=None, dtype=np.float64
    )
