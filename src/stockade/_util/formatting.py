"""Counts, lists and users' text in messages, which stay one line whatever a file holds."""

import re
from collections.abc import Iterable, Sequence

_LONGEST_QUOTE = 63


def word_set(words: str) -> frozenset[str]:
    """The words of a text. A vocabulary reads better as one string than as a list."""
    return frozenset(words.split())


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun: `1 row`, `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(value: object) -> str:
    """A value from a file: shortened, and with its control characters spelled out."""
    return repr(_cut(str(value), _LONGEST_QUOTE))


def shortened(text: str, longest: int = _LONGEST_QUOTE) -> str:
    """A user's text, `inert` and cut to at most `longest` characters."""
    return inert(_cut(text, longest))


def inert(text: object) -> str:
    """The text as one line, without control characters, direction marks or lone surrogates."""
    return printable(re.sub(r"\s+", " ", str(text)))


def printable(text: str) -> str:
    """The text without anything that would break a line or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def listed(items: Sequence[str], most: int = 6) -> str:
    """The first few items: `a, b, c and 4 more`."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def joined(items: Iterable[str]) -> str:
    """All of one or more items: `a, b and c`."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def quoted_list(values: Iterable[object], most: int = 6) -> str:
    """The first few values, each `quoted`: `'a', 'b' and 4 more`."""
    return listed([quoted(value) for value in values], most)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."
