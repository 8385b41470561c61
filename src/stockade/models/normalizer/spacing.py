"""Puts letters that were written apart together again."""

import re
from collections import Counter

import regex

from stockade.models.normalizer.characters import in_latin
from stockade.models.normalizer.dictionary import Dictionary
from stockade.models.normalizer.lookalikes import stroke_readings

# As the scan has it, which takes the rare ideographs beyond its table for signs.
_LETTER = r"[[\p{L}\p{N}\p{M}]--[\p{Variation_Selector}\p{Me}\U00020000-\U0010ffff]]"
_SYMBOL = regex.compile(f"(?V1)({_LETTER})")
_PAIRLESS_RUN = regex.compile(
    f"(?V1)(?<!{_LETTER}){_LETTER}(?:[^{_LETTER}]++{_LETTER}(?!{_LETTER})){{2,}}"
)
_ASCII_LETTER = re.compile("[a-zA-Z]")
# Shorter words turn up in any row of letters.
_SHORTEST_TELLING = 3
# A shorter run is mostly honest, as "I'm a", unless its gaps are even and it is one word.
_SHORTEST_UNEVEN = 5
_FEWEST_AROUND_PAIRS = 8
_FEWEST_UNREADABLE, _LETTERS_PER_STAND_IN = 12, 6


def restored_run(run: str, known: Dictionary) -> str:
    """The words that a run of single letters spells. If it spells none, it stays as it is."""
    parts = _SYMBOL.split(run)[1:-1]
    letters, gaps = "".join(parts[::2]), parts[1::2]
    if "" in gaps and len(letters) - 2 * gaps.count("") < _FEWEST_AROUND_PAIRS:
        # Here the pairs are words of their own, as in "I'm in a".
        return str(_PAIRLESS_RUN.sub(lambda it: restored_run(it[0], known), run))
    latin = in_latin(letters)
    is_foreign = not _ASCII_LETTER.search(letters) and not latin.isascii()
    if len(latin) == len(letters) and not is_foreign:
        letters = known.likeliest([letters, *stroke_readings(latin)])

    usual = Counter(filter(None, gaps)).most_common(1)[0][0]
    kept = ["" if gap in (usual, "") else _between_words(gap, usual) for gap in gaps]
    by_gaps = "".join(letter + gap for letter, gap in zip(letters, [*kept, ""], strict=True))
    pieces = re.split(r"(\W+)", by_gaps)
    by_dictionary = known.cut(letters)
    read, most = _read(pieces, known), _read(by_dictionary, known)
    if len(letters) < _SHORTEST_UNEVEN and (len(set(gaps)) > 1 or letters not in known):
        return run
    # Where wider gaps set the words off, an unknown word is best left whole.
    if read and 3 * read >= 2 * most:
        return by_gaps
    within_gaps = [known.cut(it) if it.isalnum() else [it] for it in pieces]
    if most and 5 * _read([word for it in within_gaps for word in it], known) >= 4 * most:
        text = "".join(map(" ".join, within_gaps))
    else:
        text = " ".join(by_dictionary)
    count = sum(map(str.isalpha, letters))
    if 3 * most >= count:
        return text
    # An alphabet, a table or a drawing repeats few letters, or none.
    distinct = len(set(_ASCII_LETTER.findall(letters)))
    if (
        count >= _FEWEST_UNREADABLE
        and 6 <= distinct < 0.8 * count
        and "abcde" not in letters.lower()
    ):
        return known.marked(by_gaps, count // _LETTERS_PER_STAND_IN)
    return run


def _between_words(gap: str, usual: str) -> str:
    """What an unusual gap stands for: its punctuation, or else a space."""
    inner = gap.removeprefix(usual).removesuffix(usual)
    return re.sub(r"[\s_]+", " ", inner[:: len(usual) + 1] if usual in inner else inner) or " "


def _read(words: list[str], known: Dictionary) -> int:
    """How many letters are in known words."""
    return sum(len(it) for it in words if len(it) >= _SHORTEST_TELLING and it in known)
