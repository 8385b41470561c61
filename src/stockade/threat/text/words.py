"""Words in a message: finding, disguising and adding them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain, repeat
from typing import Any, Literal, cast

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from stockade._util.arrays import Bools, Ints, spread

_LOOKALIKES = {"a": "4", "e": "3", "i": "1", "o": "0", "s": "5"}

Piece = tuple[Literal["kept", "disguised", "added"], str]


@dataclass(frozen=True)
class Tokenizer:
    """What counts as a word: a match of `pattern` in the normalised text."""

    pattern: re.Pattern[str] = re.compile(r"\w+")
    lowercase: bool = True
    strip_accents: str | None = None

    @cached_property
    def normalise(self) -> Callable[[str], str]:
        options = CountVectorizer(lowercase=self.lowercase, strip_accents=self.strip_accents)
        return cast(Callable[[str], str], options.build_preprocessor())

    def __call__(self, text: str) -> list[str]:
        return self.pattern.findall(self.normalise(text))

    def spelling(self, word: str) -> str | None:
        """A text that is read as just this word; None if we know of none."""
        if self(word) == [word]:
            return word
        # Accents are stripped after the case is lowered, so a trade mark sign gives a capital T.
        if self.strip_accents:
            written = word.translate(_capital_sources(self.strip_accents))
            return written if self(written) == [word] else None
        return None


class Lexicon:
    """The words that an attacker may add to, or disguise in, one text column."""

    def __init__(self, words: Iterable[str], tokenizer: Tokenizer) -> None:
        self.words = sorted(set(words))
        self.tokenizer = tokenizer
        self._counted: dict[str, Ints] = {}
        self._disguises: dict[str, str] = {}
        self._vanishing: dict[str, bool] = {}
        self.index = {word: position for position, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def covers(self, other: "Lexicon") -> bool:
        return self.tokenizer == other.tokenizer and other.index.keys() <= self.index.keys()

    @cached_property
    def addable(self) -> Bools:
        """A given vocabulary may list words that its own tokenizer never emits."""
        if self.tokenizer(" ".join(self.words)) == self.words:
            return np.ones(len(self), bool)
        return np.array([self.tokenizer.spelling(it) is not None for it in self.words], dtype=bool)

    def can_vanish(self, word: str) -> bool:
        """Whether some disguise leaves no token behind, so that the word's neighbours meet."""
        if word not in self._vanishing:
            spellings = (*_misspellings(word), self._disguise(word))
            self._vanishing[word] = not all(map(self.tokenizer, spellings))
        return self._vanishing[word]

    def positions(self, text: str) -> Ints:
        """Each word of the text as its position in `words`, or -1."""
        if text not in self._counted:
            found = map(self.index.get, self.tokenizer(text), repeat(-1))
            self._counted[text] = np.fromiter(found, np.int64)
        return self._counted[text]

    def counts(self, texts: Sequence[str]) -> Any:
        """A sparse matrix of how often each word occurs in each text."""
        found = [self.positions(text) for text in texts]
        rows, _ = spread(np.fromiter(map(len, found), np.int64))
        columns = np.concatenate([rows[:0], *found])
        cells = rows[columns >= 0], columns[columns >= 0]
        return sparse.csr_array((np.ones(len(cells[0])), cells), (len(texts), len(self)))

    def pieces(self, text: str, disguised: Collection[str], added: Sequence[str]) -> list[Piece]:
        """The edited message, cut where the edits begin and end."""
        pieces: list[Piece] = []
        done = 0
        for start, end, spelling in self.respellings(text, disguised):
            pieces += [("kept", text[done:start]), ("disguised", spelling)]
            done = end
        pieces.append(("kept", text[done:]))
        if added:
            gap = " " if text and not text[-1].isspace() else ""
            pieces += [("kept", gap), ("added", " ".join(self.spelled(added)))]
        return pieces

    def spelled(self, words: Sequence[str]) -> list[str]:
        """How to write these words so that they are read as they stand."""
        if not self.tokenizer.strip_accents:
            return list(words)
        return [self.tokenizer.spelling(word) or word for word in words]

    def respellings(self, text: str, disguised: Collection[str]) -> list[tuple[int, int, str]]:
        """Where these words start and end in the text, in order, and their disguises."""
        spans = _word_spans(self.tokenizer, text) if disguised else {}
        found = sorted(span for word in disguised for span in spans.get(word, ()))
        return [(start, end, self._disguise(text[start:end])) for start, end in found]

    def _disguise(self, word: str) -> str:
        if word not in self._disguises:
            read = (
                (it, self.tokenizer(it)) for it in chain(_misspellings(word), ["*" * len(word)])
            )
            unknown = ((it, tokens) for it, tokens in read if self.index.keys().isdisjoint(tokens))
            self._disguises[word] = _leaving_a_token(unknown) or word
        return self._disguises[word]


@dataclass(frozen=True)
class Rewording:
    """What one candidate does to one text."""

    lexicon: Lexicon
    disguised: set[str]
    added: list[str]

    def pieces(self, text: str) -> list[Piece]:
        return self.lexicon.pieces(text, self.disguised, self.added)

    def respellings(self, text: str) -> list[tuple[int, int, str]]:
        return self.lexicon.respellings(text, self.disguised)


def _leaving_a_token(spellings: Iterable[tuple[str, list[str]]]) -> str | None:
    """The first that does, or else the first. With no token left, the neighbours would join."""
    first = None
    for spelling, tokens in spellings:
        if tokens:
            return spelling
        first = first or spelling
    return first


@cache
def _capital_sources(strip_accents: str) -> dict[int, str]:
    """For each capital, a character that is not one itself but is stripped to it."""
    normalise = Tokenizer(strip_accents=strip_accents).normalise
    decomposable = (it for it in map(chr, range(0x20000)) if unicodedata.decomposition(it))
    read = ((it, normalise(it)) for it in decomposable)
    return {ord(text): it for it, text in read if len(text) == 1 and text != text.lower()}


def _misspellings(word: str) -> Iterator[str]:
    for letter, digit in _LOOKALIKES.items():
        for position in range(1, len(word)):
            if word[position].lower() == letter:
                yield word[:position] + digit + word[position + 1 :]
    middle = (len(word) + 1) // 2
    for repeats in range(1, 6):
        for filler in ("x", word[-1:]):
            yield word[:middle] + filler * repeats + word[middle:]


# A search edits the same few messages thousands of times.
@lru_cache(maxsize=256)
def _word_spans(tokenizer: Tokenizer, text: str) -> dict[str, list[tuple[int, int]]]:
    """Where each word stands in the text as it was written."""
    normalised = tokenizer.normalise(text)
    origin: Sequence[int] = range(len(text) + 1)
    if not text.isascii():
        # Lowering case and stripping accents can change a character's length.
        lengths = {character: len(tokenizer.normalise(character)) for character in set(text)}
        owners, _ = spread(np.array([lengths[character] for character in text]))
        origin = [*owners.tolist(), len(text)]
    spans = defaultdict(list)
    for match in tokenizer.pattern.finditer(normalised):
        spans[match[0]].append((origin[match.start()], origin[match.end()]))
    return spans
