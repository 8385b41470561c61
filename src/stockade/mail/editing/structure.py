"""Changes to a message's MIME structure: other Content- headers, and one more part."""

import re

from stockade.mail.headers import FIELD_NAME
from stockade.mail.parts import Part

_REST = rb"[^\r\n]*\r?\n?"
_CONTENT_FIELD = re.compile(rb"(?<![^\r\n])content-[!-9;-~]*:%s(?:[ \t]%s)*" % (_REST, _REST), re.I)
_MIME_VERSION = re.compile(rb"(?<![^\r\n])mime-version:", re.I)
_BEFORE_BROKEN_LINE = re.compile(rb"(?:\n|\r(?!\n))(?!%s|[ \t])" % FIELD_NAME)
_SPACED_NAME = re.compile(rb"(?<![^\r\n])(content-[!-9;-~]++)[ \t]++:", re.I)


def newline_of(raw: bytes) -> bytes:
    """The message's line break. A bare CR counts only in one without any LF."""
    found = re.search(rb"\r?\n", raw) or re.search(rb"\r", raw)
    return found[0] if found else b"\n"


def with_newline(head: bytes, newline: bytes) -> bytes:
    """The headers with their last line ended."""
    # A last CR would fuse with the LF of the empty line that follows.
    is_ended = head.endswith(b"\n" if newline == b"\n" else (b"\n", b"\r"))
    return head if is_ended or not head else head + newline


def with_fields(head: bytes, fields: dict[str, str], newline: bytes) -> bytes:
    """The headers with these `Content-` fields in place of any of the same name."""
    names = tuple(f"{name.lower()}:".encode() for name in fields)
    head = _mended(head)
    kept = _CONTENT_FIELD.sub(lambda it: b"" if it[0].lower().startswith(names) else it[0], head)
    if not _MIME_VERSION.search(head):
        fields = {"MIME-Version": "1.0", **fields}
    lines = (f"{name}: {value}".encode() + newline for name, value in fields.items())
    return with_newline(kept, newline) + b"".join(lines)


def with_first_part(message: Part, part: bytes, newline: bytes) -> bytes:
    """The message with one more part. Unless it is multipart/mixed, it is wrapped in that."""
    if message.has_parts and message.headers.subtype == "mixed":
        start, end, _ = message.delimiters[0]
        before, rest = message.body[:end].rstrip(b"\r\n"), message.body[start:].lstrip(b"\r\n")
        return message.head + message.gap + newline.join([before, part, rest])
    boundary = b"=_part"
    while boundary in message.body:
        boundary += b"_"
    head = _mended(message.head)
    inner_head = with_newline(b"".join(_CONTENT_FIELD.findall(head)), newline)
    kind = {"Content-Type": f'multipart/mixed; boundary="{boundary.decode()}"'}
    head = with_fields(_CONTENT_FIELD.sub(b"", head), kind, newline)
    line = b"--" + boundary
    return newline.join([head, line, part, line, inner_head, message.body, line + b"--", b""])


def _mended(head: bytes) -> bytes:
    """The headers with each broken line indented. A strict parser would stop at one."""
    head = _SPACED_NAME.sub(rb"\1:", head)
    lines = head.rstrip(b"\r\n")
    return _BEFORE_BROKEN_LINE.sub(rb"\g<0> ", lines) + head[len(lines) :]
