"""Respellings that act on each word."""

import re
from collections.abc import Sequence, Set
from functools import lru_cache, partial

import regex

from stockade.threat.tricks.rewrite import Respell

# A vowel sign or an accent stays with its letter.
_WORD, _LETTER = regex.compile(r"(\w{2,})"), regex.compile(r"\X")
_PLAIN_WORD = re.compile(r"(\w\w+)", re.ASCII)


def between_letters(mark: str, every: int = 1) -> Respell:
    """Puts the mark between each two letters, or between groups of so many."""

    def cut(word: str) -> str:
        letters = _letters(word)
        groups = ("".join(letters[at : at + every]) for at in range(0, len(letters), every))
        return mark.join(letters if every == 1 else groups)

    return _by_word(cut)


def amid_words(mark: str) -> Respell:
    """Puts the mark once in the middle of each word."""

    def cut(word: str) -> str:
        letters = _letters(word)
        middle = len("".join(letters[: len(letters) // 2]))
        return word[:middle] + mark + word[middle:] if middle else word

    return _by_word(cut)


def sparing(words: Set[str], respellings: Sequence[Respell]) -> Respell:
    """Respells each word by itself, but not these, which are in lower case."""

    def respelled(word: str) -> str:
        for respell in () if word.lower() in words else respellings:
            word = respell(word)
        return word

    return _by_word(respelled)


def _by_word(respell: Respell) -> Respell:
    return partial(_each_word, lru_cache(maxsize=2**16)(respell))


def _each_word(respell: Respell, text: str) -> str:
    pieces = (_PLAIN_WORD if text.isascii() else _WORD).split(text)
    pieces[1::2] = map(respell, pieces[1::2])
    return "".join(pieces)


def _letters(word: str) -> Sequence[str]:
    return word if word.isascii() else _LETTER.findall(word)
