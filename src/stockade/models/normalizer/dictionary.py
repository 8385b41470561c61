"""The words that a normaliser knows, and those that stand in for what it cannot read."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.models.normalizer import pieces, scans


class Dictionary:
    """Known words in lower case, with how often each was seen."""

    def __init__(self, words: Sequence[str], counts: Floats, stand_ins: Sequence[str]) -> None:
        self._words, self._stand_ins = frozenset(words), stand_ins
        listed = scans.code_points("".join(f"{word}\n" for word in words))
        costs = np.log(counts.sum() / counts)
        table = scans.hash_table(listed, costs, 2 << len(listed).bit_length())
        self._tables = (*scans.character_tables(), *table)

    def __contains__(self, word: str) -> bool:
        return word.lower() in self._words

    def missing_spaces(self, text: str) -> list[tuple[int, int]]:
        """Where spaces belong within the text's unknown words."""
        return scans.joined_words(scans.code_points(text), *self._tables)

    def digits_read(self, text: str) -> list[tuple[int, int, str]]:
        """The words with digits for letters, and what each is read as."""
        found = scans.words_with_digits(scans.code_points(text), *self._tables)
        return [(start, end, scans.in_letters(text[start:end], it)) for start, end, it in found]

    def in_pieces(
        self, texts: str, edges: Ints, needs_signs: bool = True
    ) -> tuple[list[tuple[int, int]], Bools]:
        """See `pieces.words_in_pieces`."""
        points, is_mark = scans.code_points(texts), scans.mark_table()
        return pieces.words_in_pieces(points, edges, needs_signs, is_mark, self._tables)

    def has_word_of(self, parts: Iterable[str]) -> bool:
        """Whether a known word begins with one of these unknown ones, and ends with one."""
        loose = {it.lower() for it in parts} - self._words
        return bool(loose) and any(
            any(word[:at] in loose for at in range(len(word)))
            and any(word[at:] in loose for at in range(len(word)))
            for word in self._words
        )

    def cut(self, letters: str) -> list[str]:
        """The likeliest words of a text that has no spaces."""
        ends = scans.likeliest_words(scans.code_points(letters), *self._tables)[0].tolist()
        return [letters[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def likeliest(self, readings: Iterable[str]) -> str:
        """The reading that is best cut into words; the first of equals."""
        first, *others = dict.fromkeys(readings)
        if not others:
            return first
        return min(
            (first, *others),
            key=lambda it: scans.likeliest_words(scans.code_points(it), *self._tables)[3],
        )

    def marked(self, unreadable: str, count: int = 1) -> str:
        """The text and some stand-ins. They vary with it, so that more such text weighs more."""
        first, words = zlib.crc32(unreadable.encode(errors="replace")), self._stand_ins
        chosen = (words[(first + at) % len(words)] for at in range(min(count, len(words))))
        return " ".join([unreadable, *chosen])
