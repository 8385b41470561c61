"""Ways to misspell a word in any script. Each yields its spellings, the most readable first."""

import unicodedata
from collections.abc import Callable, Iterator

_DIGITS = {"a": "4", "e": "3", "i": "1", "o": "0", "s": "5"}
_MOST_REPEATS = 5
_NEIGHBOURS = 40


def with_digit(word: str) -> Iterator[str]:
    """`che4p`."""
    for letter, digit in _DIGITS.items():
        for position in range(1, len(word)):
            if word[position].lower() == letter:
                yield word[:position] + digit + word[position + 1 :]


def with_filler(word: str) -> Iterator[str]:
    """`chexap`. Another script gets a letter of its own, as an `x` could be cut off or folded."""
    letters = _letters(word)
    middle = (len(letters) + 1) // 2
    fillers = ("x", letters[-1]) if word[0] < "\u0250" else (letters[-1], letters[0], "x")
    for repeats in range(1, _MOST_REPEATS + 1):
        for filler in fillers:
            yield "".join([*letters[:middle], filler * repeats, *letters[middle:]])


def with_swap(word: str) -> Iterator[str]:
    """`hceap`. A changed start also gets past a stemmer."""
    letters = _letters(word)
    for at in range(len(letters) - 1):
        yield "".join([*letters[:at], letters[at + 1], letters[at], *letters[at + 2 :]])


def with_wrong_letter(word: str) -> Iterator[str]:
    """`cheaq`. Unicode's next letters are of the same script, and in Chinese share a radical."""
    for distance in range(1, _NEIGHBOURS):
        for at in reversed(range(len(word))):
            for code in (ord(word[at]) + distance, ord(word[at]) - distance):
                if word[at].isalnum() and _is_like(code, word[at]):
                    yield word[:at] + chr(code) + word[at + 1 :]


MISSPELLINGS: list[Callable[[str], Iterator[str]]] = [
    with_digit,
    with_filler,
    with_swap,
    with_wrong_letter,
]


def _letters(word: str) -> list[str]:
    """The word's characters, each with the accents and vowel signs that follow it."""
    letters: list[str] = []
    for character in word:
        is_mark = letters and unicodedata.category(character).startswith("M")
        letters.append(letters.pop() + character if is_mark else character)
    return letters


def _is_like(code: int, letter: str) -> bool:
    return unicodedata.category(chr(code)) == unicodedata.category(letter)
