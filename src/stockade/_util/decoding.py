"""Bytes to text."""

import codecs
import unicodedata

import chardet

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, *UTF16_MARKS)

# Given Baltic, DOS and Mac code pages too, chardet mostly takes a few Western accents for those.
_CHARSETS = (
    "utf-8 utf-16 utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 iso8859-2 "
    "koi8-r koi8-u gb18030 big5hkscs cp932 euc_jis_2004 cp949"
).split()
_CONTEXT_BYTES = 4096


def to_text(data: bytes, charset: str | None = None) -> str:
    """Decode with this codec, or else with the one detected. Lines end in `\\n`."""
    data = data.removeprefix(codecs.BOM_UTF8)
    text = data.decode(charset or charset_of(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def charset_of(data: bytes) -> str:
    """The codec for these bytes: UTF-8 if they are valid as that, or else chardet's choice."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        # chardet weighs only the first 16 kB that it is given, which could all be ASCII.
        rest = data[data.rfind(b"\n", 0, max(error.start - _CONTEXT_BYTES, 0)) + 1 :]
        found = chardet.detect(
            rest, max_bytes=len(rest), include_encodings=_CHARSETS, compat_names=False
        )
        return found["encoding"] or "cp1252"  # It names none if there are many control bytes.
    return "utf-8"


def normalized(text: str) -> str:
    """One form for texts that look the same: accents composed, and no-break spaces plain."""
    if text.isascii():
        return text
    # A text cut short, or one in UTF-7, can hold half a character, which nothing can write.
    whole = text.encode(errors="replace").decode()
    return unicodedata.normalize("NFC", whole).replace("\xa0", " ")
