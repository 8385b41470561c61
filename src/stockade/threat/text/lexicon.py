"""The words that an attacker works with, and where they stand in a text."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Ints
from stockade.threat.text.tokenizer import Tokenizer

_READ_AT_ONCE = 100


class Lexicon:
    """The words that an attacker may add to, or disguise in, one text column.

    They are all that the model knows, unless the lexicon `is_guessed` from texts.
    """

    def __init__(
        self, words: Iterable[str], tokenizer: Tokenizer, is_guessed: bool = False
    ) -> None:
        self.is_guessed = is_guessed
        self.tokenizer = tokenizer
        self._counted: dict[str, Ints] = {}
        # A vocabulary comes sorted and without repeats, which a set would only undo.
        self.words = sorted(words)
        self.index = dict(zip(self.words, count()))
        if len(self.index) < len(self.words):
            self.words = list(self.index)
            self.index = dict(zip(self.words, count()))

    def __len__(self) -> int:
        return len(self.words)

    def covers(self, other: "Lexicon") -> bool:
        return self.tokenizer == other.tokenizer and other.index.keys() <= self.index.keys()

    def with_words_of(self, texts: Iterable[str]) -> "Lexicon":
        """A lexicon that also has the words of these texts."""
        words = {word for text in texts for word in self.tokenizer(text)}
        return Lexicon(words.union(self.words), self.tokenizer, self.is_guessed)

    def found_in(self, texts: Iterable[str]) -> Bools:
        """Which words occur in some of these texts, in any case."""
        spellings = {it for text in texts for it in (text, text.lower())}
        found = {word.casefold() for it in spellings for word in (it, *self.tokenizer(it))}
        return np.array([word.casefold() in found for word in self.words], dtype=bool)

    @cached_property
    def addable(self) -> Bools:
        """Which words can be written. A given vocabulary may list some that no text yields."""
        found = np.ones(len(self), bool)
        for first in range(0, len(self), _READ_AT_ONCE):
            some = self.words[first : first + _READ_AT_ONCE]
            if not self.tokenizer.reads_as_written(some):
                spellings = map(self.tokenizer.spelling, some)
                found[first : first + len(some)] = [it is not None for it in spellings]
        return found

    def positions(self, text: str) -> Ints:
        """Each word of the text as its position in `words`, or -1."""
        if text not in self._counted:
            found = map(self.index.get, self.tokenizer(text), repeat(-1))
            self._counted[text] = np.fromiter(found, np.int64)
        return self._counted[text]

    def counts(self, texts: Sequence[str]) -> Any:
        """A sparse matrix of how often each word occurs in each text."""
        return counts_of([self.positions(text) for text in texts], len(self))


def counts_of(positions: Sequence[Ints], width: int) -> Any:
    """A sparse matrix that counts, in a row for each array, its values other than -1."""
    columns = np.concatenate([np.empty(0, np.int64), *positions])
    ends = np.cumsum([0, *map(len, positions)])
    starts = ends - np.flatnonzero(columns < 0).searchsorted(ends)
    # Narrow indices sort faster, and are what liblinear takes.
    index = sparse.get_index_dtype(maxval=max(width, len(columns)))
    cells = np.ones(starts[-1]), columns[columns >= 0].astype(index), starts.astype(index)
    counts = sparse.csr_array(cells, (len(positions), width))
    counts.sum_duplicates()
    return counts
