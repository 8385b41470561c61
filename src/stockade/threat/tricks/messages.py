"""Replaces the text of each part of a raw message."""

import re
from collections.abc import Callable
from contextlib import suppress

from stockade.mail.editing.message import RawMail
from stockade.mail.editing.structure import newline_of, with_fields, with_first_part
from stockade.mail.parts import Part, text_parts
from stockade.mail.transfer_encodings import UUENCODED, encode_body

# From a part's text and whether that is HTML, to the same of the new part.
PartRewrite = Callable[[str, bool], tuple[str, bool]]

_LONGEST_LINE = 998
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def with_parts_rewritten(raw: bytes, rewrite: PartRewrite) -> bytes:
    """Rewrite each part that a reader may be shown. A message without any gains one."""
    message, newline = Part(raw := RawMail.of(raw)), newline_of(raw)
    pieces, done = [], 0
    for part in text_parts(message, "a message", only_shown=True):
        pieces += [raw[done : part.start], _rewritten(part, rewrite, newline)]
        done = part.end
    if not pieces and (new := rewrite("", False))[0]:
        return with_first_part(message, _in_utf8(Part(b""), *new, newline), newline)
    return b"".join([*pieces, raw[done:]])


def _rewritten(part: Part, rewrite: PartRewrite, newline: bytes) -> bytes:
    """The new part. It keeps its headers if they can hold it, as filters weigh those too."""
    content, transfer = part.content(), part.headers.transfer_encoding
    codec = part.codec_of(content)
    source = content.decode(codec, "replace").replace(newline.decode(), "\n")
    text, is_html = rewrite(source, part.is_html)
    is_alike = is_html == part.is_html and set(_NOT_ASCII.findall(text)) <= set(source)
    if is_alike and part.gap and not part.epilogue and transfer not in UUENCODED:
        with suppress(UnicodeError):
            body = encode_body(_encoded(text, codec, newline), transfer, newline)
            if max(map(len, body.splitlines()), default=0) <= _LONGEST_LINE:
                return part.head + part.gap + body
    return _in_utf8(part, text, is_html, newline)


def _in_utf8(part: Part, text: str, is_html: bool, newline: bytes) -> bytes:
    flowed = "; format=flowed; delsp=yes" if part.headers.breaks_words and not is_html else ""
    fields = {
        "Content-Type": f"text/{'html' if is_html else 'plain'}; charset=utf-8{flowed}",
        "Content-Transfer-Encoding": "quoted-printable",
    }
    body = encode_body(_encoded(text, "utf-8", newline, "replace"), "quoted-printable", newline)
    return with_fields(part.head, fields, newline) + newline + body


def _encoded(text: str, codec: str, newline: bytes, errors: str = "strict") -> bytes:
    return text.replace("\n", newline.decode()).encode(codec, errors)
