"""Recognising and masking what in a text may identify a person or an account."""

import re
from collections.abc import Iterator
from typing import SupportsIndex

ADDRESS, NUMBER = "[address]", "[number]"
# The shortest telephone numbers have this many digits.
LONG_RUN = 7

# A name with any other ending, such as `data.csv` or `user.id`, is likelier a file or a column.
_DOMAINS = (
    "com|org|net|edu|gov|mil|info|biz|io|co|me|tv|cc|ly|xyz|online|site|shop|club|onion|example|"
    "invalid|eu|us|uk|de|fr|es|it|nl|be|ch|se|dk|fi|pl|cz|ru|ua|cn|jp|kr|tw|hk|in|au|nz|ca|br|mx|za"
)
# Each kind starts only where its own characters start, so a long word is not scanned many times.
_PRIVATE = re.compile(
    rf"""
    (?P<address>
        (?<![\w.+%=-]) (?!0\.\d+@) [\w.+%=-]+ @ [\w-]+ (?:\.[\w-]+)*      # mail, not a gate
      | (?<![a-z]) (?: [a-z]+:// | www\. ) [^\s<>"']* [^\s<>"'.,;:)]     # web
      | (?<![\w.-]) (?:[\w-]+\.)+ (?:{_DOMAINS}) (?!\.?[^\W_]) (?:/[^\s<>"']*)?
      | (?<![\d.]) \d{{1,3}} (?:\.\d{{1,3}}){{3}} (?!\d)                  # IPv4
      | (?<![^\W_]) (?= (?:[\da-f]{{0,4}}:){{5}} | [\da-f:]{{0,34}}:: )   # IPv6, MAC
        [\da-f]{{0,4}} (?::[\da-f]{{0,4}}){{1,7}} :[\da-f]{{1,4}} (?!\w)
    )
    | (?<![\d-]) (?:19|20)\d\d-[01]\d-[0-3]\d (?![\d-])                   # a date, which stays
    | (?<![\w.]) \d{{1,6}} \.\d+ (?![\d.]*\.\d)                           # a fraction, which stays
    | (?P<number> \d{{4}} (?:[,;:|]\s?\d{{4}}){{2,}}
      | \(? \d (?: [-.)_/\s\u2010-\u2015]{{0,3}} \d ){{{LONG_RUN - 1},}} )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MASKS = {"address": ADDRESS, "number": NUMBER}


class Quoting(str):
    """A note that quotes samples or names them. `unquoted` is the note without that part.

    >>> note = Quoting("Left out 1 mail", ": alice.eml", ".")
    >>> note, note.unquoted
    ('Left out 1 mail: alice.eml.', 'Left out 1 mail.')
    """

    unquoted: str

    def __new__(cls, before: str, quotation: str = "", after: str = "") -> "Quoting":
        note = super().__new__(cls, before + quotation + after)
        note.unquoted = before + after
        return note

    def replace(self, old: str, new: str, count: SupportsIndex = -1, /) -> "Quoting":
        note = Quoting(super().replace(old, new, count))
        note.unquoted = self.unquoted.replace(old, new, count)
        return note


def masked(text: str) -> str:
    """The text without its addresses (mail, web, IP) and long runs of digits.

    >>> masked("Pay 4111 1111-1111 1111 at https://pay.example/x, or ask bob@example.org.")
    'Pay [number] at [address], or ask [address].'
    """
    text = text.unquoted if isinstance(text, Quoting) else text
    return "".join(mask or stretch for stretch, mask in stretches(text))


def stretches(text: str) -> Iterator[tuple[str, str | None]]:
    """The text in pieces, each with the mask that takes its place, or None if it may be shown."""
    done = 0
    for match in _PRIVATE.finditer(text):
        if match.lastgroup:
            yield text[done : match.start()], None
            yield match[0], _MASKS[match.lastgroup]
            done = match.end()
    yield text[done:], None
