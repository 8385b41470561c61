"""The passes of a normaliser, put together."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import regex

from stockade._util.arrays import Ints
from stockade.models.normalizer import pieces, scans
from stockade.models.normalizer.characters import OVERRIDE, restored_chunk
from stockade.models.normalizer.dictionary import Dictionary
from stockade.models.normalizer.spacing import restored_run
from stockade.threat.text.restoring import Change, Pass, Restorer, changed
from stockade.threat.text.scripts import UNSPACED

_BATCH = 256
_REMEMBERED = 2**16
_OVERRIDDEN = re.compile(f"{OVERRIDE}([^{OVERRIDE}\u202c\r\n]*+)\u202c")
_GAP = regex.compile(rf"[^\p{{L}}\p{{N}}\p{{M}}_{UNSPACED}]+|[\p{{Variation_Selector}}\p{{Me}}]")
_LONE_IDEOGRAPH = regex.compile(rf"(?<!\w)(?=[{UNSPACED}])\X(?!\w)")
_LETTERS = "a b c"


class WordRestorer(Restorer):
    """Restores in turn the direction, the characters, letters apart, pieces and joined words."""

    def __init__(self, words: str, counts: bytes, stand_ins: tuple[str, ...]) -> None:
        self._learnt = words, counts, stand_ins
        known = Dictionary(words.split(), np.frombuffer(counts), stand_ins)
        self._known, (self._kinds, _) = known, scans.character_tables()
        self._chunk = lru_cache(_REMEMBERED)(partial(restored_chunk, known=known))
        self._run = lru_cache(_REMEMBERED)(partial(restored_run, known=known))
        self._first_passes = (_reversed, self._characters, known.digits_read, self._letters_apart)
        self.passes = (*self._first_passes, self._pieces, self._words_joined)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WordRestorer) and self._learnt == other._learnt

    def __hash__(self) -> int:
        return hash(self._learnt)

    def __reduce__(self) -> tuple[Any, ...]:
        return restorer_of, self._learnt

    def many(self, texts: Sequence[str], passes: Sequence[Pass] | None = None) -> list[str]:
        """Restore many texts as the lines of one, which spares short ones a call for each pass."""
        restored = []
        for first in range(0, len(texts), _BATCH):
            batch = texts[first : first + _BATCH]
            text, edges = "\n".join(batch), _edges(batch)
            for find in passes or self.passes:
                # Only pieces are read across lines.
                if changes := self._pieces(text, edges) if find == self._pieces else find(text):
                    growth = np.cumsum([0, *(len(new) - b + a for a, b, new in changes)])
                    edges += growth[np.searchsorted([it[0] for it in changes], edges)]
                    text = changed(text, changes)
            restored += [text[start : end - 1] for start, end in pairwise(edges.tolist())]
        return restored

    def is_fragile(self, texts: Sequence[str]) -> list[bool]:
        found = []
        for text, read in zip(texts, self.many(texts, self._first_passes), strict=True):
            has_stand_ins = read != text and read != self._without_stand_ins._line_by_line(text)
            _, (may_join,) = self._known.in_pieces(read, _edges([read]))
            found.append(has_stand_ins or bool(may_join))
        return found

    def amid_padding(self, text: str) -> tuple[set[str], bool]:
        text = self._line_by_line(text)
        inner = self._without_narrow_ends(text)
        # Padding may bring the signs that the text lacks.
        joins = (self._pieces(inner, None, needs_signs) for needs_signs in (True, False))
        readings = {changed(inner, it) for it in joins}
        return {changed(it, self._words_joined(it)) for it in readings}, inner == text

    def reads_alone(self, words: Iterable[str]) -> bool:
        # Single letters are the neighbours that most readily join others.
        text = "".join(f"{_LETTERS} {word}\n{word} {_LETTERS}\n" for word in words)
        wholes = {text[start:end] for find in self._first_passes for start, end, _ in find(text)}
        return not any(" " in it for it in wholes - {_LETTERS})

    def spells_more(self, words: Sequence[str]) -> bool:
        parts = _GAP.sub(" ", " ".join(self.many(words, self._first_passes)))
        return (
            not self.reads_alone(words)
            or _LONE_IDEOGRAPH.search(parts) is not None
            or self._known.has_word_of(parts.split())
        )

    def _line_by_line(self, text: str) -> str:
        """The text after the passes that read each line alone, up to the one that does not."""
        return self.many([text], self._first_passes)[0]

    def _without_narrow_ends(self, text: str) -> str:
        """The text without those first and last lines that could be read with further ones."""
        points = scans.code_points(text)
        found = pieces.pieces_of(points, self._kinds, scans.mark_table())
        is_narrow = found[:, pieces.IN_NARROW_LINE] > 0
        if is_narrow.all():
            return "" if len(found) else text
        wide = found[~is_narrow]
        breaks = np.flatnonzero((points == ord("\n")) | (points == ord("\r")))
        start = breaks[breaks < wide[0, pieces.START]][-1] + 1 if is_narrow[0] else 0
        end = breaks[breaks >= wide[-1, pieces.END]][0] if is_narrow[-1] else len(text)
        return text[start:end]

    @cached_property
    def _without_stand_ins(self) -> "WordRestorer":
        return WordRestorer(*self._learnt[:2], ())

    def _characters(self, text: str) -> list[Change]:
        return _changes(text, scans.odd_chunks(scans.code_points(text), self._kinds), self._chunk)

    def _letters_apart(self, text: str) -> list[Change]:
        runs = scans.spaced_runs(scans.code_points(text), self._kinds)
        return [(start, end, self._run(text[start:end])) for start, end in runs]

    def _pieces(
        self, text: str, edges: Ints | None = None, needs_signs: bool = True
    ) -> list[Change]:
        edges = _edges([text]) if edges is None else edges
        spans, _ = self._known.in_pieces(text, edges, needs_signs)
        return [(start, end, _GAP.sub("", text[start:end])) for start, end in spans]

    def _words_joined(self, text: str) -> list[Change]:
        return [(start, end, " ") for start, end in self._known.missing_spaces(text)]


@lru_cache(maxsize=8)
def restorer_of(words: str, counts: bytes, stand_ins: tuple[str, ...]) -> WordRestorer:
    """The restorer for what a normaliser has learnt. Its tables are built once, and never saved."""
    return WordRestorer(words, counts, stand_ins)


def _edges(texts: Sequence[str]) -> Ints:
    """Where each text begins if they are written as lines of one, and where another would."""
    return np.array([0, *accumulate(len(it) + 1 for it in texts)])


def _reversed(text: str) -> list[Change]:
    """Text that is stored backwards, and shown forwards by a right-to-left override."""
    found = _OVERRIDDEN.finditer(text) if OVERRIDE in text else ()
    return [(it.start(), it.end(), it[1][::-1]) for it in found]


def _changes(
    text: str, spans: Iterable[tuple[int, int]], restore: Callable[[str], str]
) -> list[Change]:
    return [(a, b, new) for a, b in spans if (new := restore(text[a:b])) != text[a:b]]
