"""One text part: decoded, edited and encoded again."""

import base64
import binascii
import codecs
import html
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import cast

from stockade._util.decoding import UTF16_MARKS
from stockade.mail.editing.html import top_of_page, without_markup
from stockade.mail.editing.layout import Entity, ended, with_fields
from stockade.mail.parsing import header_length

# Given a text, it says which stretches to replace, in order: start, end and new spelling.
Respell = Callable[[str], Iterable[tuple[int, int, str]]]

# Mail allows 998 bytes in a line.
_WORDS_IN_A_LINE = 8
_UUENCODED = ("x-uuencode", "uuencode", "uue", "x-uue")


class TextPart:
    """It keeps its charset and transfer encoding, unless they cannot hold an added word."""

    def __init__(self, entity: Entity, newline: bytes) -> None:
        self.entity, self._newline = entity, newline
        self._is_html = entity.headers.get_content_subtype().startswith("html")
        self._transfer = str(entity.headers.get("content-transfer-encoding", "")).strip().lower()
        self._charset = entity.headers.get_content_charset() or "us-ascii"
        carrier = copy(entity.headers)
        carrier.set_payload(entity.body.decode("ascii", "surrogateescape"))
        if self._transfer:  # The library overlooks an encoding that has spaces after its name.
            del carrier["content-transfer-encoding"]
            carrier["content-transfer-encoding"] = self._transfer
        data = cast(bytes, carrier.get_payload(decode=True))
        self._source, self._codec = _decoded(data, self._charset)

    def written(self, respell: Respell | None, added: Sequence[str]) -> bytes:
        """The part with its headers, after these edits."""
        changes = list(respell(self._words)) if respell else []
        if added:
            changes.append(self._addition(added))
        pieces, done = [], 0
        for start, end, new in sorted(changes):
            pieces += [self._source[done:start], new]
            done = end
        text = "".join([*pieces, self._source[done:]])

        head, gap, newline = self.entity.head, self.entity.gap, self._newline
        if self._transfer in _UUENCODED or (added and not self._can_hold(changes[-1][2])):
            # A stray closing boundary may follow a multipart's text, and would spoil base64.
            is_multipart = self.entity.headers.get_content_maintype() == "multipart"
            transfer = "quoted-printable" if is_multipart else "base64"
            fields = {
                "Content-Type": f"text/{'html' if self._is_html else 'plain'}; charset=utf-8",
                "Content-Transfer-Encoding": transfer,
            }
            body = _encoded(text.encode(errors="replace"), transfer, newline)
            return with_fields(head, fields, newline) + newline + body
        # Without the empty line, a body that is new or encoded anew could pass for headers.
        body = self.entity.body
        if not gap and (self._transfer or not body or _would_join(head, body)):
            head, gap = ended(head, newline), newline
        data = text.encode(self._codec, "surrogateescape")
        return head + gap + _encoded(data, self._transfer, newline)

    @cached_property
    def _words(self) -> str:
        return without_markup(self._source) if self._is_html else self._source

    @cached_property
    def _place(self) -> int:
        return top_of_page(self._source) if self._is_html else len(self._source)

    def _addition(self, words: Sequence[str]) -> tuple[int, int, str]:
        newline = self._newline.decode()
        starts = range(0, len(words), _WORDS_IN_A_LINE)
        lines = newline.join(" ".join(words[at : at + _WORDS_IN_A_LINE]) for at in starts)
        if self._is_html:
            lines = html.escape(lines, quote=False).encode("ascii", "xmlcharrefreplace").decode()
        return self._place, self._place, newline + lines + newline

    def _can_hold(self, addition: str) -> bool:
        if addition.isascii():
            return True
        try:
            is_seven_bit = addition.encode(self._codec).isascii()
        except UnicodeError:
            return False
        takes_any_byte = self._transfer in ("base64", "quoted-printable", "8bit", "binary")
        return self._codec == self._charset and (is_seven_bit or takes_any_byte)


def _would_join(head: bytes, body: bytes) -> bool:
    """Whether an empty line after the body would make it more of the headers."""
    return bool(head) and header_length(head + body + b"\n\n") > len(head)


def _decoded(data: bytes, charset: str) -> tuple[str, str]:
    """The text, and a codec that writes it back with any undecodable bytes as they were."""
    # A mark overrules the charset in reading. Here alone, bad bytes are replaced.
    if data.startswith(UTF16_MARKS) and not charset.startswith(("utf-16", "utf-32")):
        return data.decode("utf-16", "replace"), "utf-16"
    # Mail that wrongly claims these is read as cp1252, and so must be edited as that.
    lenient = "surrogateescape"
    with suppress(ValueError, LookupError):
        lenient = "strict" if codecs.lookup(charset).name in ("ascii", "utf-8") else lenient
    attempts = (charset, "strict"), ("utf-8", "strict"), (charset, lenient), ("cp1252", "strict")
    for codec, errors in attempts:
        with suppress(ValueError, LookupError):
            text = data.decode(codec, errors)
            if (text + "\nx").encode(codec, errors).decode(codec, errors) == text + "\nx":
                return text, codec
    return data.decode("latin-1"), "latin-1"


def _encoded(data: bytes, transfer: str, newline: bytes) -> bytes:
    if transfer == "base64":
        return base64.encodebytes(data).replace(b"\n", newline)
    if transfer == "quoted-printable":
        is_text = b"\0" not in data  # In UTF-16, the byte of a line break may be half a letter.
        lines = data.replace(newline, b"\n") if is_text else data
        quoted = binascii.b2a_qp(lines, istext=is_text)
        # At the start of a line these would end the part, or in an mbox the message.
        quoted = re.sub(rb"(?m)^(?:-(?=-)|F(?=rom ))", lambda it: b"=%02X" % it[0][0], quoted)
        return quoted.replace(b"\r\n", b"\n").replace(b"\n", newline)
    return data
