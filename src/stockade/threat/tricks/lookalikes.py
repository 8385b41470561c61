"""Characters that look like the message's own letters, most from Unicode's confusables."""

import unicodedata
from functools import cache
from operator import methodcaller

from stockade.threat.tricks.base import Filler, Trick
from stockade.threat.tricks.rewrite import Rewrite

_FULLWIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F) if chr(code).isalnum()}
_DIGITS = {ord(vowel): digit for vowel, digit in zip("aeioAEIO", "43104310", strict=True)}


def _variants(filler: Filler) -> list[Rewrite]:
    tables = {
        "Cyrillic, Greek and Latin letters swapped": _twins("CYRILLIC", "GREEK", "LATIN"),
        "fullwidth forms": _FULLWIDTH,
        "letters of any script": _twins(""),
        "mathematical letters": _twins("MATHEMATICAL SANS-SERIF"),
        "digits for vowels": _DIGITS,
    }
    variants = [Rewrite(name, (methodcaller("translate", it),)) for name, it in tables.items()]
    return filler.with_selective(variants)


@cache
def _twins(*families: str) -> dict[int, str]:
    """For each letter, a look-alike from the first family that has one, by its Unicode name."""
    from confusable_homoglyphs.confusables import confusables_data

    table = {}
    for letter, alike in confusables_data.items():
        if len(letter) == 1 and letter.isalpha():
            twins = sorted((it["c"] for it in alike if _can_stand_in(it["c"])), key=_is_weak)
            named = (it for name in families for it in twins if _name(it).startswith(name))
            if twin := next(named, None):
                table[ord(letter)] = twin
    return table


def _can_stand_in(twin: str) -> bool:
    # One that is written from right to left would reorder the word.
    return len(twin) == 1 and twin.isalpha() and unicodedata.bidirectional(twin) == "L"


def _is_weak(twin: str) -> bool:
    """Whether plain normalisation undoes it."""
    return not unicodedata.is_normalized("NFKC", twin)


def _name(character: str) -> str:
    return unicodedata.name(character, "")


LOOKALIKES = Trick("lookalikes", "look-alike letters", _variants)
