"""Bytes to text."""

import codecs
import re
import string
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import chardet

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, *UTF16_MARKS)

# Given Baltic, DOS and Mac code pages too, chardet takes a few Western accents for those.
_CHARSETS = (
    "utf-8 utf-16 utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 "
    "iso8859-2 iso8859-5 iso8859-7 koi8-r koi8-u gb18030 big5hkscs cp932 euc_jis_2004 cp949"
).split()
# A few accents fit several code pages about as well, and this is the commonest.
_USUAL, _HEAD_START = "cp1252", 0.01
_MOST_WORDS = 2000
_LETTERS = string.ascii_letters.encode()


def to_text(data: bytes, charset: str | None = None) -> str:
    """Decode with this codec, or else with the one detected. Lines end in `\\n`."""
    data = data.removeprefix(codecs.BOM_UTF8)
    text = data.decode(charset or charset_of(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def charset_of(data: bytes) -> str:
    """The codec for these bytes: UTF-8 if they are valid as that, or else chardet's choice."""
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    guesses = chardet.detect_all(
        data if data.startswith(UTF16_MARKS) else b" ".join(islice(_words(data), _MOST_WORDS)),
        ignore_threshold=True,
        include_encodings=_CHARSETS,
        compat_names=False,
    )
    best = max(guesses, key=lambda it: it["confidence"] + _HEAD_START * (it["encoding"] == _USUAL))
    return best["encoding"] or _USUAL


def _words(data: bytes) -> Iterator[bytes]:
    """The words that are not ASCII. Among numbers or English, chardet would overlook them."""
    for match in re.finditer(rb"[\x80-\xff][@-\xff]*", data):
        before = data[max(match.start() - 20, 0) : match.start()]
        yield before[len(before.rstrip(_LETTERS)) :] + match[0]


def normalized(text: str) -> str:
    """One form for texts that look the same: accents composed, and no-break spaces plain."""
    if text.isascii():
        return text
    # A text cut short, or one in UTF-7, can hold half a character, which nothing can write.
    whole = text.encode(errors="replace").decode()
    return unicodedata.normalize("NFC", whole).replace("\xa0", " ")
