"""Small helpers for words. Notes and errors stay one readable line, whatever a file holds."""

from collections.abc import Iterable, Sequence

_LONGEST_QUOTE = 60


def word_set(words: str) -> frozenset[str]:
    """The words of a text. A vocabulary reads better as one string than as a list."""
    return frozenset(words.split())


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(value: object) -> str:
    """A value from a file: shortened, and with its control characters spelled out."""
    return repr(_cut(str(value)))


def shortened(text: str) -> str:
    """A value from a file, fit to stand in a message without quotes."""
    return printable(_cut(text))


def printable(text: str) -> str:
    """The text without anything that would break a line or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def listed(items: Sequence[str], most: int = 6) -> str:
    """`a, b, c and 4 more`."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def quoted_list(values: Iterable[object], most: int = 6) -> str:
    """`'a', 'b' and 4 more`."""
    return listed([quoted(value) for value in values], most)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
