"""One text as each vectoriser reads it, and the n-grams that each edit takes and makes."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, takewhile
from operator import eq
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.characters.readers import SymbolReader, Symbols
from stockade.mail.editing.places import GAP
from stockade.threat.edits import Change
from stockade.threat.space import Space
from stockade.threat.text.kinds import DISGUISE

_WORD = re.compile(r"(\w+)")
# A capital sigma is lowered according to letters that may lie beyond punctuation.
_SIGMA_BETWEEN_WORDS = re.compile(r"Σ[^\w\s]+\w|\w[^\w\s]+Σ")


class EntangledError(Exception):
    """An edit of this text may change more than the word that it names."""


@dataclass(frozen=True)
class Spelling:
    """A disguise, with what it writes in place of some of a text's `pieces`."""

    change: Change
    written: dict[int, str]


class CharacterMessage:
    """A text, and what may be done to it.

    Attributes
    ----------
    pieces, edges
        The text in pieces, of which every other is a word, and the offsets between them.
    gaps
        The offsets at which words may be added.
    spellings, word_starts
        Each way to disguise each word, and where each word's run of them starts.
    """

    def __init__(self, space: Space, column: int, row: int) -> None:
        self.text = text = space.table.texts[column][row]
        inner = [it.start() for it in GAP.finditer(text)]
        if not all(text[it].isspace() for it in inner) or _SIGMA_BETWEEN_WORDS.search(text):
            raise EntangledError
        self.gaps = sorted({0, *inner, len(text)})
        self.pieces: list[str] = _WORD.split(text)
        self.edges = [0, *accumulate(map(len, self.pieces))]
        self.spellings = self._spellings(space, column)
        self.word_starts = np.flatnonzero([it.change.variant == 0 for it in self.spellings])

    def _spellings(self, space: Space, column: int) -> list[Spelling]:
        lexicon, first = space.lexicons[column], space.first_word[column]
        own = lexicon.positions(self.text)
        own = own[(own >= 0) & np.isfinite(space.word_prices[DISGUISE, first + own])]
        pieces_of: dict[str, list[int]] = {lexicon.words[it]: [] for it in own.tolist()}
        for at in range(1, len(self.pieces), 2):
            for word in pieces_of.keys() & lexicon.tokenizer(self.pieces[at]):
                pieces_of[word].append(at)
        found, spans = [], list(pairwise(self.edges))
        whole = sorted(spans[at] for its in pieces_of.values() for at in its)
        for edit in space.text_edits[column][DISGUISE]:
            written = {it[:2]: it[2] for it in edit.respellings(self.text, list(pieces_of))}
            if sorted(written) != whole or not all(pieces_of.values()):
                raise EntangledError
            for word, its in pieces_of.items():
                change = Change(first + lexicon.index[word], kind=DISGUISE, variant=edit.variant)
                found.append(Spelling(change, {at: written[spans[at]] for at in its}))
        return sorted(found, key=lambda it: it.change)


class SymbolReading:
    """A message as one vectoriser's symbols.

    Attributes
    ----------
    broken, made
        For each of the message's spellings, the windows that it breaks and makes on its own.
    """

    def __init__(self, reader: SymbolReader, message: CharacterMessage) -> None:
        self.reader, pieces = reader, message.pieces
        written = {it for spelling in message.spellings for it in spelling.written.values()}
        if not _keeps_words_apart(reader, pieces, written):
            raise EntangledError
        parts = (reader.symbols(it) for it in pieces)
        self._message = message
        self._edges = edges = list(accumulate(map(len, parts), initial=len(reader.before)))
        self.symbols = reader.before + reader.symbols(message.text) + reader.after
        self.broken: list[list[Symbols]] = []
        self.made: list[list[Symbols]] = []
        for spelling in message.spellings:
            each = [
                spliced(reader, self.symbols, edges[at], edges[at + 1], reader.symbols(new))
                for at, new in spelling.written.items()
            ]
            self.broken.append([window for broken, _ in each for window in broken])
            self.made.append([window for _, made in each for window in made])

    def inserting(self, word: str, offset: int) -> tuple[list[Symbols], list[Symbols]]:
        """The windows that go and come when a word is added at this offset of the text."""
        reader, message = self.reader, self._message
        piece = bisect_right(message.edges, offset) - 1
        at = self._edges[piece] + len(reader.symbols(message.text[message.edges[piece] : offset]))
        new = reader.symbols(f" {word}" if offset else f"{word} ")
        return spliced(reader, self.symbols, at, at, new)


def spliced(
    reader: SymbolReader, symbols: Symbols, start: int, end: int, new: Symbols
) -> tuple[list[Symbols], list[Symbols]]:
    """The windows that go, and those that come, when `new` replaces `symbols[start:end]`."""
    if (old := symbols[start:end]) == new:
        return [], []
    same = _shared(old, new)
    same_end = _shared(old[same:][::-1], new[same:][::-1])
    start, end, new = start + same, end - same_end, new[same : len(new) - same_end]
    reach = reader.longest
    near = symbols[start - reach : start] + new + symbols[end : end + reach]
    return reader.windows(symbols, start, end), reader.windows(near, reach, reach + len(new))


def tallied(rows: Iterable[Iterable[int]], width: int) -> Any:
    """A sparse matrix of how often each row lists each column."""
    listed = [list(it) for it in rows]
    columns = np.fromiter(chain.from_iterable(listed), np.int64)
    starts = np.cumsum([0, *map(len, listed)])
    matrix = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(listed), width))
    matrix.sum_duplicates()
    return matrix


def entries(matrix: Any) -> tuple[Ints, Ints, Floats]:
    """The row, column and value of each entry of such a matrix."""
    return spread(np.diff(matrix.indptr))[0], matrix.indices, matrix.data


def _shared(one: Symbols, other: Symbols) -> int:
    """The length of their common start."""
    return len(list(takewhile(bool, map(eq, one, other))))


def _keeps_words_apart(reader: SymbolReader, pieces: Sequence[str], written: set[str]) -> bool:
    """Whether lowering case and stripping accents leave each word one word, and make no other."""
    read = [reader.normalise(it) for it in pieces]
    words = chain(read[1::2], map(reader.normalise, written))
    return _WORD.split(reader.normalise("".join(pieces))) == read and all(
        map(_WORD.fullmatch, words)
    )
