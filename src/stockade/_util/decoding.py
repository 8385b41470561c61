"""Bytes to text."""

import codecs
import unicodedata

from bs4 import UnicodeDammit

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, *UTF16_MARKS)


def to_text(data: bytes, charset: str | None = None) -> str:
    """Decode by the byte-order mark, as declared, or as UTF-8 or cp1252. Lines end in `\\n`."""
    if not data or data in BYTE_ORDER_MARKS:  # The library would log these as failures.
        return ""
    return (_decoded(data, charset).unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")


def charset_of(data: bytes) -> str:
    """The one that `to_text` would take."""
    return (data and _decoded(data, None).original_encoding) or "utf-8"


def _decoded(data: bytes, charset: str | None) -> UnicodeDammit:
    is_marked = data.startswith(BYTE_ORDER_MARKS)
    return UnicodeDammit(
        data,
        known_definite_encodings=[charset] if charset and not is_marked else [],
        user_encodings=["utf-8", "cp1252", "latin-1"],
    )


def normalized(text: str) -> str:
    """One form for texts that look the same: accents composed, and no-break spaces plain."""
    if text.isascii():
        return text
    # A text cut short, or one in UTF-7, can hold half a character, which nothing can write.
    whole = text.encode(errors="replace").decode()
    return unicodedata.normalize("NFC", whole).replace("\xa0", " ")
