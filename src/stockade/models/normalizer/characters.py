"""Undoes invisible characters and look-alikes, one word at a time."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

import regex

from stockade.models.normalizer.dictionary import Dictionary
from stockade.models.normalizer.lookalikes import (
    TWINS,
    from_latin,
    plain_form,
    stroke_readings,
    to_latin,
)
from stockade.threat.text.scripts import UNSPACED

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cc}\ufff9-\ufffb]"
# Scripts whose honest spelling has joiners, or marks of direction.
_JOINING = (
    r"[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}\p{Mongolian}\p{Myanmar}\p{Khmer}"
    r"\u064b-\u065f\u0900-\u0dff]"
)
_CONTROLS = r"[\u200c-\u200f\u061c\u180b-\u180f\u202a-\u202c\u2066-\u2069]"
_PICTURE = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]"
# The first group matches the honest uses.
_HIDDEN = regex.compile(
    rf"((?<={_JOINING}\p{{P}}?){_CONTROLS}|{_CONTROLS}(?={_JOINING})"
    rf"|(?<={_PICTURE})[\ufe0e\ufe0f]|\ufe0f(?=\u20e3)|(?<={_PICTURE}\ufe0f?)\u200d(?={_PICTURE})"
    rf"|(?<=\U0001f3f4)[\U000e0020-\U000e007f]+)|{_INVISIBLE}"
)
_INVISIBLES = regex.compile(f"{_INVISIBLE}+")
_HONEST_COMPANY = regex.compile(rf"(?V1)[{_JOINING}{_PICTURE}\u20e3]")
# Soft hyphens and control characters are left out: typesetting and wrong charsets make them.
_HIDDEN_IN_WORD = regex.compile(r"(?<=\p{Latin})(?!\xad)\p{DI}+(?=\p{Latin})")
_BOXED = r"\U0001f110-\U0001f189\u249c-\u24b5"
_BOXED_LETTER = regex.compile(rf"[{_BOXED}](?!\ufe0f)")
_WORD = regex.compile(
    rf"(?V1)[[\p{{L}}\p{{N}}{_BOXED}]--[{UNSPACED}]]"
    rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d{_BOXED}]--[{UNSPACED}]]*"
)
_HAS_LETTER = regex.compile(rf"[\p{{L}}\p{{N}}\p{{Alphabetic}}{_BOXED}]")
# As the scan finds them: with an odd I or l, or one letter between all the others.
_ODD_ASCII_WORD = re.compile(
    r"(?<![^\W_])(?=[^\W_]*?(?:[a-z]I|I[a-z]|l[A-Z])|[^\W_]([^\W_])[^\W_]\1[^\W_]\1)[^\W_]{2,}"
)
_HAS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_MARKS = regex.compile(r"[\p{M}\u200c\u200d]+")
_STACKED = regex.compile(
    r"[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20dc]{3}|[\u0334-\u0338]"
)
_LATIN = regex.compile(r"\p{Latin}")
# Letters of other scripts with capitals. Those without, as Hebrew, honestly touch Latin names.
_OTHER_ALPHABET = r"[[\p{Cased}\p{Lisu}\p{Canadian_Aboriginal}]--[\p{Latin}\p{Common}]]"
_SWITCH = regex.compile(rf"(?V1)\p{{Latin}}(?={_OTHER_ALPHABET})|{_OTHER_ALPHABET}(?=\p{{Latin}})")
_FULLWIDTH = {point: point - 0xFEE0 for point in range(0xFF01, 0xFF5F)}
# Many short Russian and Greek words happen to look like English ones.
_SHORTEST_TWIN = 4
_STAND_INS_FOR_A_LINE = 8
OVERRIDE = "\u202e"


def restored_chunk(chunk: str, known: Dictionary) -> str:
    """A stretch of text between spaces, in the characters that a reader takes it for."""
    if chunk.isascii() and chunk.isprintable():
        return _ODD_ASCII_WORD.sub(lambda word: _restored_word(word[0], known, False), chunk)
    if not (_HAS_LETTER.search(chunk) or OVERRIDE in chunk):
        return chunk
    text = _visible(chunk)
    is_riddled = len(text) < len(chunk) and len(_HIDDEN_IN_WORD.findall(chunk)) > 1
    if not unicodedata.is_normalized("NFKC", text):
        # A selector makes a letter an emoji, as the one for information.
        text = text if "\ufe0f" in text else "".join(map(plain_form, text))
        text = text if _HAS_UNSPACED.search(text) else text.translate(_FULLWIDTH)
    text = _WORD.sub(lambda word: _restored_word(word[0], known, is_riddled), text)
    # An override that is never closed turns the rest of its line round.
    return known.marked(text, _STAND_INS_FOR_A_LINE) if OVERRIDE in chunk else str(text)


def honest_words(chunk: str) -> list[str]:
    """The words of a stretch of text that show no sign of disguise."""
    words = _WORD.findall("".join(map(plain_form, _visible(chunk))))
    return [it for it in words if not (_SWITCH.search(it) or _STACKED.search(it))]


def in_latin(word: str) -> str:
    """The word without marks, and with ASCII for each letter that looks like it."""
    return _unmarked(word).translate(to_latin())


def _visible(chunk: str) -> str:
    """Without its invisible characters, but for those that its spelling needs."""
    plain = str(_INVISIBLES.sub("", chunk))
    # To look around each character is slow.
    may_be_honest = len(plain) < len(chunk) and _HONEST_COMPANY.search(chunk)
    return str(_HIDDEN.sub(r"\1", chunk)) if may_be_honest else plain


def _restored_word(word: str, known: Dictionary, is_riddled: bool) -> str:
    if word in known or len(word.rstrip("\ufe0f\u20e3")) == 1:
        return word
    is_ascii = word.isascii()
    latin, switches = (word, 0) if is_ascii else (in_latin(word), len(_SWITCH.findall(word)))
    may_be_latin = is_ascii or bool(_LATIN.search(word)) or not _may_be_foreign(word)
    for reading in _readings(word, latin if may_be_latin else word, switches):
        if reading in known:
            return reading
    # Accents are honest, so a word that has nothing worse is no disguise of several words.
    if may_be_latin and latin.isascii() and (is_ascii or not _unmarked(word).isascii()):
        latin = known.likeliest(stroke_readings(latin))
        if (latin != word or is_riddled) and known.missing_spaces(latin):
            return latin
    if _BOXED_LETTER.search(word):
        return latin
    if len(word) < _SHORTEST_TWIN:
        return word
    if is_ascii:
        return known.marked(word) if is_riddled else word
    if _STACKED.search(unicodedata.normalize("NFD", word)):
        return known.marked(latin if _LATIN.search(word) else _unmarked(word))
    # One switch may be a unit with a Greek prefix, or a name with a Russian ending.
    if switches > 1 and (latin.isascii() or 2 * len(_LATIN.findall(word)) > len(word)):
        is_mostly_foreign = 3 * len(_LATIN.findall(word)) < len(word) and switches == 2
        return word if is_mostly_foreign else known.marked(latin.encode("ascii", "ignore").decode())
    return word


def _readings(word: str, latin: str, switches: int) -> Iterator[str]:
    """What an unknown word may be a disguise of."""
    yield unicodedata.normalize("NFC", word)
    yield from stroke_readings(latin)
    if len(word) > _SHORTEST_TWIN and len(set(word[1::2])) == 1:
        yield word[::2]  # The separator is itself a letter or a digit.
    if switches:
        yield from (word.translate(table) for table in from_latin())
    if not word.isascii() and len(_MARKS.findall(word)) >= len(_unmarked(word)) - 1 > 1:
        yield _unmarked(word)


def _may_be_foreign(word: str) -> bool:
    """Whether a word without Latin letters is better left alone, whatever it looks like."""
    if not any(it.lower() != it.upper() for it in word):
        return word[0].isalnum() and not "\ua4d0" <= word[0] <= "\ua4ff"
    for charset in ("koi8-u", "iso8859-7"):
        with suppress(UnicodeError):
            word.encode(charset)
            # Half of the small letters faintly resemble Latin ones, so only twins count here.
            return len(word) < _SHORTEST_TWIN or not TWINS.issuperset(word)
    return False


def _unmarked(word: str) -> str:
    return unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFD", word)))
