"""How a vectoriser slides its windows over a text, and which terms an edit can bring into them.

An edit makes new windows. Some are *closed*: no other edit can reach them, so their term is known.
The rest are *open*, as they reach into another word or over a gap where words may be added. Each
open window is charged to the last edit within it, which leaves only its end known. So it counts
as a *family*: all terms of its length with that end. No term is in two families.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

# Characters in a string, or words in a tuple.
Symbols = Any

# The end of a window, back to the last gap or to the word before its last.
_END = re.compile(r"\s?[^\w\s]*\w*[^\w\s]*\s?\Z")
_SPACE, _SPACES, _RUN_OF_SPACES = re.compile(r"\s"), re.compile(r"\s+"), re.compile(r"\s\s+")


class SymbolReader(ABC):
    """Reads a text as a vectoriser does: as windows over a sequence of symbols.

    Attributes
    ----------
    before, after
        Symbols around a text, which stand for words that may be added there.
    column_of_term
        The term itself if it is closed, or else its family. Families are numbered after the terms.
    width
        The number of terms and families.
    reads_across_gaps
        Whether it matters where a word is added.
    """

    before: Symbols
    after: Symbols

    def __init__(self, vectorizer: Any) -> None:
        self.normalise = vectorizer.build_preprocessor()
        self._index: dict[str, int] = vectorizer.vocabulary_
        self.shortest, self.longest = vectorizer.ngram_range
        self.reads_across_gaps = self.longest > 1 and vectorizer.analyzer != "char_wb"
        self._families: dict[Hashable, int] = {}
        columns = np.arange(len(self._index))
        for term, at in self._index.items():
            if (family := self._family(self._window(term))) is not None:
                columns[at] = self._families.setdefault(family, len(columns) + len(self._families))
        self.column_of_term, self._columns = columns, columns.tolist()
        self.width = len(columns) + len(self._families)

    @abstractmethod
    def symbols(self, text: str) -> Symbols:
        """Those of a stretch of text that starts and ends at the edge of a word."""

    def alone(self, word: str) -> Symbols:
        """The symbols at which an added word ends windows."""
        return self.symbols(word + " ")

    def gaps(self, symbols: Symbols) -> Iterable[list[Symbols]]:
        """For each place where words may be added, the windows that they may break or refill."""
        return ()

    def windows(self, symbols: Symbols, start: int, end: int) -> list[Symbols]:
        """Those that end after `start` and begin before `end`."""
        return [
            symbols[last - n : last]
            for n in range(self.shortest, self.longest + 1)
            for last in range(start + 1, min(end + n, len(symbols) + 1))
        ]

    def terms(self, windows: Iterable[Symbols]) -> list[int]:
        """The known terms in these windows."""
        return [it for it in map(self._term, windows) if it is not None]

    def columns(self, windows: Iterable[Symbols]) -> Iterator[int]:
        """The term of each closed window, and the family of each open one."""
        for window in windows:
            if (term := self._term(window)) is not None:
                yield self._columns[term]
            elif (family := self._families.get(self._family(window))) is not None:
                yield family

    def _window(self, term: str) -> Symbols:
        return term

    @abstractmethod
    def _term(self, window: Symbols) -> int | None: ...

    @abstractmethod
    def _family(self, window: Symbols) -> Hashable:
        """None for a closed window."""


class _Characters(SymbolReader):
    """`analyzer="char"`. A lone line break is not read as a space, and adding words moves it."""

    def __init__(self, vectorizer: Any) -> None:
        super().__init__(vectorizer)
        # White space that no ordinary term holds.
        self.before, self.after = "\x1f" * self.longest, "\x1f"

    def symbols(self, text: str) -> str:
        return _RUN_OF_SPACES.sub(" ", self.normalise(text))

    def gaps(self, symbols: str) -> Iterator[list[str]]:
        for gap in _SPACE.finditer(symbols, self.longest - 1):
            # Windows that start or end at a plain space stay as they are.
            start, end = gap.span()[::-1] if gap[0] == " " else gap.span()
            yield self.windows(symbols, start, end)

    def _term(self, window: str) -> int | None:
        return self._index.get(window)

    def _family(self, window: str) -> Hashable:
        if window.isalnum():
            return None
        end = _end_of(window)
        is_closed = end == window and not _SPACE.search(window)
        return None if is_closed else (len(window), _SPACE.sub(" ", end))


class _BoundedCharacters(SymbolReader):
    """`analyzer="char_wb"`. Here a line break is the wall between two padded stretches."""

    def __init__(self, vectorizer: Any) -> None:
        super().__init__(vectorizer)
        self.before, self.after = "\n" * self.longest + " ", " "

    def symbols(self, text: str) -> str:
        return _SPACES.sub(" \n ", self.normalise(text))

    def alone(self, word: str) -> str:
        return "".join(f"\n {it} " for it in self.normalise(word).split())

    def _window(self, term: str) -> str:
        return term.rjust(self.shortest, "\n")

    def _term(self, window: str) -> int | None:
        if "\n" in window:
            # A padded stretch that is shorter than any window is a term as it is.
            is_short = len(window) == self.shortest and window[-1] == " "
            window = window.rpartition("\n")[2] if is_short else ""
            return self._index.get(window) if len(window) > 1 else None
        return self._index.get(window)

    def _family(self, window: str) -> Hashable:
        within = window.rpartition("\n")[2]
        if within.strip().isalnum() or (end := _end_of(within)) == within:
            return None
        return len(window), end


class _Words(SymbolReader):
    """`analyzer="word"`. Stop words are skipped before the rest are joined."""

    def __init__(self, vectorizer: Any) -> None:
        super().__init__(vectorizer)
        self._cut, self._skipped = vectorizer.build_tokenizer(), vectorizer.get_stop_words() or ()
        self.before, self.after = ("\n",) * self.longest, ()

    def symbols(self, text: str) -> tuple[str, ...]:
        return tuple(it for it in self._cut(self.normalise(text)) if it not in self._skipped)

    def gaps(self, symbols: Symbols) -> Iterator[list[Symbols]]:
        return (self.windows(symbols, at, at) for at in range(self.longest, len(symbols)))

    def _window(self, term: str) -> list[str]:
        return term.split(" ")

    def _term(self, window: Symbols) -> int | None:
        return self._index.get(" ".join(window))

    def _family(self, window: Symbols) -> Hashable:
        return (len(window), window[-1]) if len(window) > 1 else None


def reader_of(vectorizer: Any) -> SymbolReader:
    if vectorizer.analyzer == "word":
        return _Words(vectorizer)
    return (_Characters if vectorizer.analyzer == "char" else _BoundedCharacters)(vectorizer)


def _end_of(window: str) -> str:
    return next(_END.finditer(window))[0]
