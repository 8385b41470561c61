"""Respellings that put something between the letters of each word."""

import re
from functools import partial

from stockade.threat.tricks.rewrite import Respell

_WORD = re.compile(r"\w{2,}")


def between_letters(mark: str) -> Respell:
    """Puts the mark between each two letters."""
    return partial(_WORD.sub, lambda word: mark.join(word[0]))


def amid_words(mark: str) -> Respell:
    """Puts the mark once in the middle of each word."""

    def cut(word: re.Match[str]) -> str:
        middle = len(word[0]) // 2
        return word[0][:middle] + mark + word[0][middle:]

    return partial(_WORD.sub, cut)
