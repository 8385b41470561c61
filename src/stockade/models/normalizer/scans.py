"""Compiled passes over a text's code points, which find the few places that need a closer look."""

from functools import cache
from typing import Any

import numpy as np
import regex

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.threat.text.scripts import UNSPACED

# The kinds of character. Those from DIGIT on make up words.
BREAK, SPACE, SIGN, UNSPACED_LETTER, UNDERSCORE, DIGIT, LETTER = range(7)
# From this length on, a word is suspect even if only part of it can be read.
LONG_WORD = 16
_SHORTEST_JOINED, _SHORTEST_JOINED_ABROAD = 6, 14
_FEWEST_APART = 3
# Costs are negative log probabilities. A stretch that is no known word pays for each character.
UNKNOWN_COST, LETTER_COST, _DIGIT_COST = 10.0, 2.8, 1.0
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
LAST = 0x1FFFF
_CAPITAL_I, _SMALL_L = ord("I"), ord("l")
# The letter that each digit is written for. A 1 may also be an l.
_LETTER_OF_DIGIT = np.array([ord(it) for it in "oizeasgtbg"], np.uint32)
_MOST_ONES = 4


def code_points(text: str) -> Any:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _every_character() -> str:
    return np.arange(LAST + 1, dtype=np.uint32).tobytes().decode("utf-32-le", "surrogatepass")


@cache
def character_tables() -> tuple[Any, Any]:
    """Each code point's kind, and its lower case. The last entry stands for all later ones."""
    characters = _every_character()
    kinds = np.full(len(characters), SIGN, np.uint8)
    for kind, members in (
        (SPACE, r"\s"),
        (BREAK, r"\r\n"),
        (UNDERSCORE, "_"),
        (DIGIT, r"\p{N}"),
        (LETTER, r"\p{L}\p{M}"),
        (UNSPACED_LETTER, UNSPACED),
        (SIGN, r"\p{Variation_Selector}\p{Me}"),
    ):
        for run in regex.finditer(f"[{members}]+", characters):
            kinds[run.start() : run.end()] = kind
    # The dotted capital I is the one letter whose lower case is longer.
    return kinds, code_points(characters.replace("\u0130", "i").lower())


@cache
def mark_table() -> Any:
    """Whether each code point belongs to the letter before it, as an accent or a vowel sign."""
    is_mark = np.zeros(LAST + 1, bool)
    # The Thai and Lao vowel "am" is listed as a letter.
    for run in regex.finditer(r"[\p{M}\u0e33\u0eb3]+", _every_character()):
        is_mark[run.start() : run.end()] = True
    return is_mark


@compiled
def odd_chunks(text: Any, kinds: Any) -> list[tuple[int, int]]:
    """The stretches between spaces that hold anything but printable ASCII.

    Also those with an odd I or l, or with a letter in every other place.
    """
    found, at = [], 0
    while at < len(text):
        point = text[at]
        if point in (_CAPITAL_I, _SMALL_L):
            before, after = text[at - 1] if at else 0, text[at + 1] if at + 1 < len(text) else 0
            if point == _CAPITAL_I:
                is_odd = 97 <= before <= 122 or 97 <= after <= 122
            else:
                is_odd = 65 <= after <= 90 and not 97 <= before <= 122
        else:
            is_odd = not 32 <= point < 127 and kinds[min(point, LAST)] > SPACE
        if at >= 5 and point == text[at - 2] == text[at - 4] != text[at - 1] and point < 127:
            is_odd = is_odd or kinds[point] >= DIGIT
        if is_odd:
            start = at
            while start and kinds[min(text[start - 1], LAST)] > SPACE:
                start -= 1
            while at < len(text) and kinds[min(text[at], LAST)] > SPACE:
                at += 1
            found.append((start, at))
        at += 1
    return found


@compiled
def _fenced_kinds(text: Any, kinds: Any) -> Any:
    """Each character's kind, with a break at the end and around each word such as `a_b`.

    A vectoriser may know such a word, so its letters must not join their neighbours'.
    """
    found = np.full(len(text) + 1, BREAK, np.uint8)
    for at in range(len(text)):
        found[at] = kinds[min(text[at], LAST)]
    at = 0
    while at < len(text):
        if found[at] == UNDERSCORE or found[at] == UNSPACED_LETTER:
            start = at
            while start and found[start - 1] >= UNSPACED_LETTER:
                start -= 1
            while found[at] >= UNSPACED_LETTER:
                at += 1
            if max(found[start - 1], found[at]) <= SPACE and found[start:at].max() >= DIGIT:
                found[start - 1] = found[at] = BREAK
        at += 1
    return found


@compiled
def spaced_runs(text: Any, kinds: Any) -> list[tuple[int, int]]:
    """The stretches of a line in which letters and digits stand alone, but for some pairs.

    A pair belongs to a run only if the letters next to it would form one without it. So to add a
    short word outside the runs never makes or lengthens one.
    """
    found = []
    # The run so far, and the single letters that follow it beyond one pair.
    start = end = letters = last_letters = next_start = next_end = next_letters = length = 0
    previous = BREAK
    for at, kind in enumerate(_fenced_kinds(text, kinds)):
        ended = length if kind < DIGIT else 0
        length = (length + 1) * (kind >= DIGIT)
        if ended == 1:
            next_start = next_start if next_end else at - 1
            next_end, next_letters = at, next_letters + (previous == LETTER)
        previous, is_over = kind, length == 3 or kind in (BREAK, UNSPACED_LETTER)
        if (end or next_end) and (is_over or ended == 2):
            if end and next_end and last_letters + next_letters >= _FEWEST_APART:
                end, letters = next_end, letters + next_letters
            else:
                if letters >= _FEWEST_APART:
                    found.append((start, end))
                start, end, letters = next_start, next_end, next_letters
            last_letters, next_end, next_letters = next_letters, 0, 0
            if is_over:
                if letters >= _FEWEST_APART:
                    found.append((start, end))
                end = letters = 0
    return found


@compiled
def extended(key: Any, point: Any) -> Any:
    """The hash of a word with one more character."""
    mixed = (key ^ np.uint64(point)) * _MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


@compiled
def slot_of(keys: Any, key: Any) -> int:
    """Where a hash is in the table, or the empty place where it belongs."""
    at = np.int64(key >> np.uint64(1)) & (len(keys) - 1)
    while keys[at] and keys[at] != key:
        at = (at + 1) & (len(keys) - 1)
    return int(at)


@compiled
def hash_table(words: Any, word_costs: Floats, size: int) -> tuple[Any, Any]:
    """A table of the words, each ended by a line break. Their beginnings have an infinite cost."""
    keys, costs = np.zeros(size, np.uint64), np.full(size, np.inf, np.float32)
    key, word, slot = np.uint64(0), 0, 0
    for point in words:
        if point == 10:
            costs[slot] = word_costs[word]
            key, word = np.uint64(0), word + 1
        else:
            key = extended(key, point)
            slot = slot_of(keys, key)
            keys[slot] = key
    return keys, costs


@compiled
def _cost_as_letters(word: Any, ells: int, lower: Any, keys: Any, costs: Any) -> float:
    """The cost of a word with letters for its digits. Each bit of `ells` makes an l of a 1."""
    key = np.uint64(0)
    for point in word:
        letter = _LETTER_OF_DIGIT[point - 48] if 48 <= point <= 57 else lower[min(point, LAST)]
        if point == 49:
            letter, ells = np.uint32(_SMALL_L) if ells & 1 else letter, ells >> 1
        key = extended(key, letter)
    return float(costs[slot_of(keys, key)])


@compiled
def words_with_digits(
    text: Any, kinds: Any, lower: Any, keys: Any, costs: Any
) -> list[tuple[int, int, int]]:
    """The unknown words that are known ones with digits for some letters, and their `ells`."""
    found, at = [], 0
    while at < len(text):
        start, digits, ones = at, 0, 0
        while at < len(text) and kinds[min(text[at], LAST)] >= UNSPACED_LETTER:
            digits, ones, at = digits + (48 <= text[at] <= 57), ones + (text[at] == 49), at + 1
        if 0 < digits < at - start and ones <= _MOST_ONES:
            key, least, best = np.uint64(0), np.inf, 0
            for point in text[start:at]:
                key = extended(key, lower[min(point, LAST)])
            for ells in range(1 << ones if costs[slot_of(keys, key)] == np.inf else 0):
                cost = _cost_as_letters(text[start:at], ells, lower, keys, costs)
                if cost < least:
                    least, best = cost, ells
            if least < np.inf:
                found.append((start, at, best))
        at += 1
    return found


def in_letters(word: str, ells: int) -> str:
    """A word that `words_with_digits` found, as it is read."""
    for place in range(word.count("1")):
        word = word.replace("1", "l" if ells >> place & 1 else "i", 1)
    return word.translate(dict(enumerate(_LETTER_OF_DIGIT.tolist(), ord("0"))))


@compiled
def likeliest_words(
    text: Any, kinds: Any, lower: Any, keys: Any, costs: Any
) -> tuple[Ints, int, int, float]:
    """Cut a text without spaces into its likeliest words, by dynamic programming.

    Returns where each word ends, how many letters are in known words and outside them, and the
    cost of it all.
    """
    size = len(text)
    best = np.full(size + 1, np.inf)
    # Where the last word before each place begins; `~start` if it is not a known one.
    starts = np.zeros(size + 1, np.int64)
    best[0], unknown, number, unknown_start, number_start = 0.0, np.inf, np.inf, 0, 0
    for at in range(size):
        kind, key = kinds[min(text[at], LAST)], np.uint64(0)
        for end in range(at, size):
            key = extended(key, lower[min(text[end], LAST)])
            slot = slot_of(keys, key)
            if not keys[slot]:
                break
            if best[at] + costs[slot] < best[end + 1]:
                best[end + 1], starts[end + 1] = best[at] + costs[slot], at
        if best[at] + UNKNOWN_COST < unknown:
            unknown, unknown_start = best[at] + UNKNOWN_COST, at
        if best[at] + UNKNOWN_COST < number:
            number, number_start = best[at] + UNKNOWN_COST, at
        unknown = unknown + LETTER_COST if kind != UNDERSCORE else np.inf
        number = number + _DIGIT_COST if kind == DIGIT else np.inf
        if min(unknown, number) < best[at + 1]:
            best[at + 1] = min(unknown, number)
            starts[at + 1] = ~(number_start if number <= unknown else unknown_start)
        if kind == UNDERSCORE and best[at] < best[at + 1]:
            best[at + 1], starts[at + 1] = best[at], ~at
    ends, count, read, unread, end = np.empty(size, np.int64), 0, 0, 0, size
    while end:
        start = max(starts[end], ~starts[end])
        for at in range(start, end):
            if kinds[min(text[at], LAST)] == LETTER:
                read, unread = read + (starts[end] >= 0), unread + (starts[end] < 0)
        ends[count], count, end = end, count + 1, start
    return ends[:count][::-1], read, unread, best[size]


@compiled
def joined_words(text: Any, kinds: Any, lower: Any, keys: Any, costs: Any) -> list[tuple[int, int]]:
    """Where spaces belong within unknown words that consist of known ones.

    Each stretch is empty, or an underscore that the space replaces.
    """
    found, at = [], 0
    while at < len(text):
        start, key, widest, has_underscore = at, np.uint64(0), 0, False
        while at < len(text) and kinds[min(text[at], LAST)] >= UNDERSCORE:
            at += 1
        length, at = at - start, at + 1
        if length < _SHORTEST_JOINED:
            continue
        word = text[start : start + length]
        for point in word:
            key = extended(key, lower[min(point, LAST)])
            widest, has_underscore = max(widest, point), has_underscore or point == 95
        # In a language with many endings, most unknown words begin with a known one.
        if costs[slot_of(keys, key)] < np.inf or (
            widest > 255 and length < _SHORTEST_JOINED_ABROAD
        ):
            continue
        ends, read, unread, cost = likeliest_words(word, kinds, lower, keys, costs)
        if length >= LONG_WORD or has_underscore:
            is_joined = read > 0 and 2 * read >= unread
        else:
            is_joined = read > 0 and not unread and cost <= LETTER_COST * length
        for piece in range(len(ends) if is_joined else 0):
            end = ends[piece]
            if end - (ends[piece - 1] if piece else 0) == 1 and word[end - 1] == 95:
                found.append((start + end - 1, start + end))
            elif end < length and not (word[end] == 95 and ends[piece + 1] == end + 1):
                found.append((start + end, start + end))
    return found
