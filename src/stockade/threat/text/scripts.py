"""Words in every script: those with vowel signs, as Hindi, and those without spaces, as Thai."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex
from icu4py.breakers import WordBreaker

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = r"[\p{L}\p{N}_]"
_RUN = regex.compile(
    rf"(?V1)([{_LETTER}&&[{UNSPACED}]][[{_LETTER}&&[{UNSPACED}]]\p{{M}}]*)"
    rf"|[{_LETTER}--[{UNSPACED}]][[{_LETTER}--[{UNSPACED}]]\p{{M}}]*"
)
# Latin, Greek, Cyrillic and punctuation, in which `\w` finds the same words.
_PLAIN = r"\x00-\u02ff\u0370-\u0482\u1e00-\u20cf\u2100-\u2bff\ufffd"
# `regex` may know letters that Python does not yet. Were they plain, padding in another script
# would change how a message with one is cut.
_UNASSIGNED = "".join(it for it in map(chr, range(0x2C00)) if unicodedata.category(it) == "Cn")
_BEYOND_PLAIN = re.compile(f"[^{_PLAIN}]|[{_UNASSIGNED}]")
# ICU's time grows faster than the length of a run.
_LONGEST_RUN = 1000


def needs_scripts(text: str) -> bool:
    """Whether a plain pattern may cut this text badly."""
    return not text.isascii() and _BEYOND_PLAIN.search(text) is not None


def script_spans(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Where each word starts and ends. `pattern`, of `\\w`, says whether one letter is a word."""
    shortest = 1 if pattern.fullmatch("a") else 2
    for run in _RUN.finditer(text):
        start, end = run.span()
        if run[1] is not None:
            for at in range(start, end, _LONGEST_RUN):
                cuts = _cuts(text[at : min(at + _LONGEST_RUN, end)])
                yield from ((at + first, at + last) for first, last in cuts)
        elif end - start >= shortest:
            yield start, end


def script_words(text: str, pattern: re.Pattern[str]) -> list[str]:
    """The words of a text. In most alphabets they are the matches of `pattern`."""
    if not needs_scripts(text):
        return pattern.findall(text)
    return [text[start:end] for start, end in script_spans(text, pattern)]


@lru_cache(maxsize=16384)
def _cuts(run: str) -> tuple[tuple[int, int], ...]:
    """The words of a run by ICU's dictionaries, cut again until each is read alone as itself."""
    words = list(WordBreaker(run, "und")) if len(run) > 1 else [run]
    if len(words) == 1:
        return ((0, len(run)),)
    cuts, at = list[tuple[int, int]](), 0
    for word in words:
        if whole := _RUN.search(word):  # A stray vowel sign begins no word.
            cuts += [(at + whole.start() + a, at + whole.start() + b) for a, b in _cuts(whole[0])]
        at += len(word)
    return tuple(cuts)
