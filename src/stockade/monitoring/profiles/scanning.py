"""Reads texts in one compiled pass: hashes of their words, how they are written, and a sketch.

Importing this loads numba, so import it late.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled

BUCKETS = 2**20
# A sketch has so many codes, from 1 to 255 or else 0 for none. Near copies share most of them.
CODES = 32
STYLES = (
    "length",
    "longest word",
    "word length",
    "single letters",
    "digits among letters",
    "punctuation among letters",
    "words in mixed scripts",
    "letters outside ASCII",
    "invisible characters",
)
SUMMARIES = (
    "unknown words",
    "repeats of one word",
    "words typical of flagged texts",
    "words that mark flagged texts",
    "words typical of accepted texts",
    "suspicious words in one passage",
    "harmless words in one passage",
    "suspicion per word",
    "words that evasions add",
    "suspicion of the opening",
    "suspicion of the ending",
    "contrast between opening and ending",
)
# A script without spaces gets a word for each character.
_SPACE, _ASCII, _DIGIT, _LETTER, _INVISIBLE, _PUNCTUATION, _WHOLE_WORD = range(7)
_PLANE, _UNSPACED = 0x10000, (range(0x0E00, 0x0F00), range(0x2E80, 0xA000))
# In log-odds.
_VERY_TYPICAL = 1.5


class Scan(NamedTuple):
    """Text i has the words `buckets[starts[i] : starts[i + 1]]`, and row i of the other arrays."""

    buckets: Ints
    starts: Ints
    styles: Floats
    sketches: Any


def scanned(texts: Sequence[str]) -> Scan:
    lowered = [it.lower() + " " for it in texts]
    characters = np.frombuffer("".join(lowered).encode("utf-32-le", "surrogatepass"), np.uint32)
    return Scan(*_scan(characters, np.cumsum([0, *map(len, lowered)]), _kinds()))


@cache
def _kinds() -> Any:
    """The kind of each character of the basic plane. The last stands for all beyond it."""
    by_class = {"L": _LETTER, "M": _LETTER, "N": _DIGIT, "P": _PUNCTUATION, "S": _PUNCTUATION}
    categories = map(unicodedata.category, map(chr, range(_PLANE)))
    listed = [_INVISIBLE if it == "Cf" else by_class.get(it[0], _SPACE) for it in categories]
    kinds = np.array([*listed, _LETTER], np.uint8)
    for codes, kind in ((range(128), _ASCII), *((it, _WHOLE_WORD) for it in _UNSPACED)):
        part = kinds[codes.start : codes.stop]
        part[part == _LETTER] = kind
    return kinds


@compiled
def _scan(characters: Any, edges: Ints, kinds: Any) -> tuple[Ints, Ints, Floats, Any]:
    count = len(edges) - 1
    buckets, starts = np.empty(len(characters), np.int64), np.zeros(count + 1, np.int64)
    styles, sketches = np.zeros((count, len(STYLES))), np.zeros((count, CODES), np.uint8)
    least, total = np.empty(CODES, np.int64), 0
    for text in range(count):
        style, code, length, held, before, earlier = styles[text], 0, 0, 0, _SPACE, _SPACE
        least[:] = 2**62
        for character in characters[edges[text] : edges[text + 1]]:
            kind = int(kinds[min(character, _PLANE)])
            is_in_word = _ASCII <= kind <= _LETTER or kind == _WHOLE_WORD
            if length and (not is_in_word or kind == _WHOLE_WORD or before == _WHOLE_WORD):
                code = (code ^ code >> 29) * 0x2545F4914F6CDD1D >> 16 & 2**47 - 1
                buckets[total], total = code % BUCKETS, total + 1
                least[code % CODES] = min(least[code % CODES], code)
                has_ascii = held >> _ASCII & 1
                style[1], style[2] = max(style[1], length), style[2] + length
                style[3] += length == 1 and before != _WHOLE_WORD
                style[4] += has_ascii & held >> _DIGIT
                style[6] += has_ascii & held >> _LETTER
                code = length = held = 0
            if is_in_word:
                code = (code ^ int(character)) * 0x100000001B3
                length, held = length + 1, held | 1 << kind
            style[5] += kind == _ASCII and before == _PUNCTUATION and earlier == _ASCII
            style[7] += kind == _LETTER
            style[8] += kind == _INVISIBLE
            earlier, before = before, kind
        starts[text + 1] = total
        style[2:] /= max(total - starts[text], 1)
        style[0], style[1] = np.log(edges[text + 1] - edges[text]), np.log1p(style[1])
        for at in range(CODES):
            sketches[text, at] = 0 if least[at] == 2**62 else 1 + least[at] // CODES % 255
    return buckets[:total].copy(), starts, styles, sketches


@compiled
def summaries(words: Ints, starts: Ints, odds: Floats, usage: Floats) -> Floats:
    """The `SUMMARIES` of each text, from the places of its words in two tables, or -1."""
    found, counts = np.zeros((len(starts) - 1, len(SUMMARIES))), np.zeros(len(odds), np.int32)
    for text in range(len(found)):
        its, row, worst, best = words[starts[text] : starts[text + 1]], found[text], 0.0, 0.0
        for word in its:
            if word < 0:
                row[0] += 1
                continue
            counts[word] += 1
            worst, best = max(worst + odds[word], 0.0), max(best - odds[word], 0.0)
            row[1], row[7] = max(row[1], counts[word]), row[7] + odds[word]
            row[5], row[6] = max(row[5], worst), max(row[6], best)
            if counts[word] == 1:
                row[2] += max(odds[word], 0.0)
                row[3] += max(odds[word] - _VERY_TYPICAL, 0.0)
                row[4] += max(-odds[word], 0.0)
                row[8] += usage[word]
        opening = 0.0
        for at, word in enumerate(its[:-1]):
            opening += odds[word] if word >= 0 else 0.0
            ending, before, after = row[7] - opening, at + 1, len(its) - at - 1
            gap = abs(opening / before - ending / after) * (before * after / len(its)) ** 0.5
            row[9], row[10] = max(row[9], opening / before**0.5), max(row[10], ending / after**0.5)
            row[11] = max(row[11], gap)
        for word in its:
            counts[max(word, 0)] = 0
        for share in (0, 1, 7):
            row[share] /= max(len(its), 1)
    return found


@compiled
def add_columns(sketches: Any, numbers: Floats, edges: Floats, keys: Ints) -> None:
    """Mix into each sketch the `keys` of the bins that its row of numbers falls in."""
    sums, width = np.zeros(CODES, np.int64), len(edges)
    for row in range(len(numbers)):
        sums[:] = 0
        for column in range(width):
            place = 0
            for edge in range(edges.shape[1]):
                place += numbers[row, column] > edges[column, edge]
            sums[column % CODES] += keys[column, place]
        for at in range(min(width, CODES)):
            sketches[row, at] = 1 + (sums[at] + sketches[row, at]) % 255
