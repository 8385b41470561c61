"""Finds words that were written in pieces: `ch ea p`, `che ap`, or one letter on each line.

Pieces are often words themselves, so a text is cut anew only if it shows signs of this. The signs
are made of *loose* pieces, which are single letters and unknown words. To add known words to a
text therefore never makes one or brings two closer, and the proofs about word changes rest on that.
"""

from typing import Any

import numpy as np

from stockade._util.arrays import Ints
from stockade._util.compiled import compiled
from stockade.models.normalizer.scans import (
    BREAK,
    LAST,
    LETTER,
    LETTER_COST,
    SIGN,
    SPACE,
    UNKNOWN_COST,
    UNSPACED_LETTER,
    extended,
    slot_of,
)

# What is noted of each piece. Its size leaves out marks. A narrow line has only short pieces.
START, END, _SIZE, _KIND, IN_NARROW_LINE, _GAP = range(6)
# What sets a piece off from the one before. No word spans a firm gap, and a line break is one
# unless both lines are narrow. So padding can reach only a message's narrow first or last lines.
_FIRM, _ONE_SYMBOL, _BLANK = range(3)
_SHORT = 2
_LOOSE_FOR_A_SIGN = 3
# In pieces. A long honest text often has some signs, but far apart.
_NEAR = 40
_APOSTROPHES = (ord("'"), ord("\u2019"))
# A shorter word around a symbol is mostly honest, as "u.s" or "w/o".
_SHORTEST_AROUND_SYMBOL = 5
# What a word pays for each symbol within it, so that "don't" and "7.2" mostly stay as they are.
_SYMBOL_COST = 4.0


@compiled
def pieces_of(text: Any, kinds: Any, is_mark: Any) -> Ints:
    """A row for each run of letters and digits."""
    found = np.empty((len(text) // 2 + 1, 6), np.int64)
    count = at = line = blanks = symbols = 0
    is_narrow, follows_narrow = True, False
    while at <= len(text):
        kind = kinds[min(text[at], LAST)] if at < len(text) else BREAK
        if kind >= UNSPACED_LETTER:
            start, size = at, 0
            while at < len(text) and kinds[min(text[at], LAST)] >= UNSPACED_LETTER:
                size, at = size + (not is_mark[min(text[at], LAST)]), at + 1
            gap = _BLANK if not symbols else _ONE_SYMBOL if symbols == 1 and not blanks else _FIRM
            found[count] = start, at, size, kind, 0, gap
            count, blanks, symbols, is_narrow = count + 1, 0, 0, is_narrow and size <= _SHORT
            continue
        if kind == BREAK and line < count:
            found[line:count, IN_NARROW_LINE] = is_narrow
            if not (is_narrow and follows_narrow):
                found[line, _GAP] = _FIRM
            line, follows_narrow, is_narrow = count, is_narrow, True
        blanks, symbols, at = blanks + (kind <= SPACE), symbols + (kind == SIGN), at + 1
    return found[:count]


@compiled
def _with_piece(key: Any, text: Any, start: int, end: int, lower: Any) -> Any:
    for at in range(start, end):
        key = extended(key, lower[min(text[at], LAST)])
    return key


@compiled
def _is_loose(text: Any, piece: Ints, lower: Any, keys: Any, costs: Any) -> bool:
    """Whether a piece is an unknown word, or a single letter other than the `s` of `it's`."""
    start, end = piece[START], piece[END]
    if piece[_KIND] != LETTER:
        return False
    if end - start == 1:
        return not (start and text[start - 1] in _APOSTROPHES)
    return bool(costs[slot_of(keys, _with_piece(np.uint64(0), text, start, end, lower))] == np.inf)


@compiled
def _shows_signs(text: Any, pieces: Ints, tables: Any) -> bool:
    """Whether two signs are near each other.

    At a sign, loose pieces spell a known word, or they abound in a row of short pieces.
    """
    kinds, lower, keys, costs = tables
    in_row, first, last_sign = 0, 0, -_NEAR - 1
    for at in range(len(pieces)):
        start, gap, is_short = pieces[at, START], pieces[at, _GAP], pieces[at, _SIZE] <= _SHORT
        in_row *= is_short and gap != _FIRM
        if not _is_loose(text, pieces[at], lower, keys, costs):
            first = at + 1
            continue
        # A single letter after a symbol is mostly honest, as in "U.S.A".
        follows_space = not start or kinds[min(text[start - 1], LAST)] <= SPACE
        in_row += is_short and (follows_space or pieces[at, _SIZE] == _SHORT)
        # A long row of loose pieces must not take quadratic time.
        first = at if gap == _FIRM else max(first, at - 5)
        is_sign = in_row >= _LOOSE_FOR_A_SIGN
        for begin in range(first, at):
            key, length = np.uint64(0), 0
            for piece in range(begin, at + 1):
                key = _with_piece(key, text, pieces[piece, START], pieces[piece, END], lower)
                length += pieces[piece, END] - pieces[piece, START]
            if gap == _BLANK or length >= _SHORTEST_AROUND_SYMBOL:
                is_sign = is_sign or costs[slot_of(keys, key)] < np.inf
        if is_sign:
            if at - last_sign <= _NEAR:
                return True
            last_sign = at
    return False


@compiled
def _likeliest_firsts(text: Any, pieces: Ints, lower: Any, keys: Any, costs: Any) -> Ints:
    """For each piece, the first one of the word that ends with it, by dynamic programming."""
    best, firsts = np.full(len(pieces) + 1, np.inf), np.arange(len(pieces))
    best[0] = 0.0
    for first in range(len(pieces)):
        if pieces[first, _GAP] == _FIRM:
            best[first] = 0.0  # Or rounding would let earlier lines decide a tie.
        key, gaps = np.uint64(0), 0.0
        for last in range(first, len(pieces)):
            start, end = pieces[last, START], pieces[last, END]
            if last > first:
                if pieces[last, _GAP] == _FIRM:
                    break
                gaps += _SYMBOL_COST * (pieces[last, _GAP] == _ONE_SYMBOL)
            key = _with_piece(key, text, start, end, lower)
            slot = slot_of(keys, key)
            cost = costs[slot] + gaps
            if last == first and cost == np.inf:
                cost = UNKNOWN_COST + LETTER_COST * (end - start)
            if best[first] + cost < best[last + 1]:
                best[last + 1], firsts[last] = best[first] + cost, first
            if not keys[slot]:
                break
    return firsts


@compiled
def _is_lone_ideograph(pieces: Ints, at: int) -> bool:
    """Whether a piece is one character of a script without spaces, whose words ICU finds later."""
    return bool(pieces[at, _KIND] == UNSPACED_LETTER and pieces[at, _SIZE] == 1)


@compiled
def words_in_pieces(
    texts: Any, edges: Ints, needs_signs: bool, is_mark: Any, tables: Any
) -> tuple[list[tuple[int, int]], Any]:
    """Where pieces make up one word, in texts that each begin at an edge and end before the next.

    Also, for each text, whether an added word could be read as one with a piece of it.
    """
    kinds, lower, keys, costs = tables
    found, may_join = [], np.zeros(len(edges) - 1, np.bool_)
    for row in range(len(may_join)):
        text = texts[edges[row] : edges[row + 1] - 1]
        pieces = pieces_of(text, kinds, is_mark)
        may_join[row] = not needs_signs or _shows_signs(text, pieces, tables)
        firsts = np.arange(len(pieces))
        if may_join[row]:
            firsts = _likeliest_firsts(text, pieces, lower, keys, costs)
        words, last = [], len(pieces) - 1
        while last >= 0:
            first = firsts[last]
            while _is_lone_ideograph(pieces, first):
                may_join[row] = True
                if pieces[first, _GAP] == _FIRM or not _is_lone_ideograph(pieces, first - 1):
                    break
                first -= 1
            if first < last:
                words.append((edges[row] + pieces[first, START], edges[row] + pieces[last, END]))
            last = first - 1
        found.extend(words[::-1])
    return found, may_join
