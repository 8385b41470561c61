"""Chooses the codec for a mail's text, in reading and in editing alike."""

import codecs
import re
from contextlib import suppress

import webencodings

from stockade._util.decoding import charset_of, to_text

# The mark of UTF-32 LE starts as that of UTF-16 LE does, so it comes first.
_MARKS = {"\ufeff".encode(it): it for it in "utf-8 utf-32-le utf-32-be utf-16-le utf-16-be".split()}
# Under these names a browser reads more letters than Python does.
_WIDER = {"gbk": "gb18030", "euc_jp": "euc_jis_2004", "iso2022_jp": "iso2022_jp_ext"}
# Mail programs write "us-ascii" when they know no better. The rest are Python's own inventions.
_MEANINGLESS = ("ascii", "idna", "punycode", "raw-unicode-escape", "unicode-escape")
_NUMBERED = re.compile(r"^(?:win|cp)[-_]?(?=\d+$)", re.I)
_JIS_ESCAPE = re.compile(rb"\x1b\$[@B]")
_ASCII = bytes(range(128))
_FEWEST_BYTES_TO_DETECT = 12


def decoded_text(data: bytes, label: str | None = None) -> str:
    """The text of bytes that claim this charset. A byte that fits no letter is replaced."""
    return to_text(data, codec_for(data, label)).removeprefix("\ufeff")


def codec_for(data: bytes, label: str | None) -> str:
    """The codec that a byte-order mark names, or else the label, unless the bytes belie it."""
    # ISO-2022-JP has only bytes of ASCII, so even a damaged text would pass for UTF-8.
    if data.isascii() and _JIS_ESCAPE.search(data) and b"\0" not in data:
        named = _declared_codec(label or "") or ""
        return named if named.startswith("iso2022_jp") else _WIDER["iso2022_jp"]
    if not label and data.isascii():
        return "utf-8"
    if marked := next((codec for mark, codec in _MARKS.items() if data.startswith(mark)), None):
        return marked
    declared = _declared_codec(label) if label else None
    # Any even number of bytes would decode as UTF-16.
    if declared and declared.startswith("utf-16") and data.isascii() and b"\0" not in data:
        return "utf-8"
    for codec in filter(None, (declared, "utf-8")):
        with suppress(UnicodeError):
            data.decode(codec)
            return codec
    # One damaged letter does not undo a label, but "UTF-8" without any letter of its own is false.
    if declared and not (declared == "utf-8" and data.decode(errors="ignore").isascii()):
        return declared
    # A few bytes show no language, and are mostly Western accents and quotes.
    is_telling = len(data.translate(None, _ASCII)) >= _FEWEST_BYTES_TO_DETECT
    return charset_of(data) if is_telling else "cp1252"


def _declared_codec(label: str) -> str | None:
    """What a browser takes the label for, or else Python: mail also has UTF-7 and ISO-2022-KR."""
    label = label.partition("*")[0]  # RFC 2231 lets a language follow.
    label = _NUMBERED.sub("cp", label)
    with suppress(ValueError, LookupError):
        if codecs.lookup(label).name in _MEANINGLESS:
            return None
    with suppress(ValueError, LookupError):
        known = webencodings.lookup(label)
        codec = known.codec_info.name if known and known.name != "replacement" else label
        "a".encode(codec)  # Some of Python's codecs, such as zlib, are not for text.
        return _WIDER.get(codec, codec)
    return None
