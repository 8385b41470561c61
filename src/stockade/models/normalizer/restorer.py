"""The passes of a normaliser, put together."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from stockade.models.normalizer import scans
from stockade.models.normalizer.characters import OVERRIDE, restored_chunk
from stockade.models.normalizer.dictionary import Dictionary
from stockade.models.normalizer.spacing import restored_run
from stockade.threat.text.restoring import Change, Restorer, changed

_BATCH = 256
_REMEMBERED = 8192
_OVERRIDDEN = re.compile(f"{OVERRIDE}([^{OVERRIDE}\u202c\r\n]*+)\u202c")


class WordRestorer(Restorer):
    """Restores in turn the direction, the characters, letters apart, and spaces between words."""

    def __init__(self, words: str, counts: bytes, stand_ins: tuple[str, ...]) -> None:
        self._learnt = words, counts, stand_ins
        known = Dictionary(words.split(), np.frombuffer(counts), stand_ins)
        self._known, (self._kinds, _) = known, scans.character_tables()
        self._chunk = lru_cache(_REMEMBERED)(partial(restored_chunk, known=known))
        self._run = lru_cache(_REMEMBERED)(partial(restored_run, known=known))
        self.passes = (_reversed, self._characters, self._letters_apart, self._words_joined)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WordRestorer) and self._learnt == other._learnt

    def __hash__(self) -> int:
        return hash(self._learnt)

    def __reduce__(self) -> tuple[Any, ...]:
        return restorer_of, self._learnt

    def many(self, texts: Sequence[str]) -> list[str]:
        """Restore many texts as the lines of one, which spares short ones a call for each pass."""
        restored = []
        for first in range(0, len(texts), _BATCH):
            batch = texts[first : first + _BATCH]
            text, edges = "\n".join(batch), np.cumsum([0, *(len(it) + 1 for it in batch)])
            for find in self.passes:
                if changes := find(text):
                    growth = np.cumsum([0, *(len(new) - b + a for a, b, new in changes)])
                    edges += growth[np.searchsorted([it[0] for it in changes], edges)]
                    text = changed(text, changes)
            restored += [text[start : end - 1] for start, end in pairwise(edges.tolist())]
        return restored

    def invents(self, texts: Sequence[str]) -> list[bool]:
        pairs = zip(texts, self.many(texts), strict=True)
        return [read != text and read != self._without_stand_ins(text) for text, read in pairs]

    @cached_property
    def _without_stand_ins(self) -> "WordRestorer":
        return WordRestorer(*self._learnt[:2], ())

    def _characters(self, text: str) -> list[Change]:
        return _changes(text, scans.odd_chunks(scans.code_points(text), self._kinds), self._chunk)

    def _letters_apart(self, text: str) -> list[Change]:
        runs = scans.spaced_runs(scans.code_points(text), self._kinds)
        return [(start, end, self._run(text[start:end])) for start, end in runs]

    def _words_joined(self, text: str) -> list[Change]:
        return [(start, end, " ") for start, end in self._known.missing_spaces(text)]


@lru_cache(maxsize=8)
def restorer_of(words: str, counts: bytes, stand_ins: tuple[str, ...]) -> WordRestorer:
    """The restorer for what a normaliser has learnt. Its tables are built once, and never saved."""
    return WordRestorer(words, counts, stand_ins)


def _reversed(text: str) -> list[Change]:
    """Text that is stored backwards, and shown forwards by a right-to-left override."""
    found = _OVERRIDDEN.finditer(text) if OVERRIDE in text else ()
    return [(it.start(), it.end(), it[1][::-1]) for it in found]


def _changes(
    text: str, spans: Iterable[tuple[int, int]], restore: Callable[[str], str]
) -> list[Change]:
    return [(a, b, new) for a, b in spans if (new := restore(text[a:b])) != text[a:b]]
