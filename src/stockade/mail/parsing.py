"""A mail's text: its subject and decoded body. Other headers would give the label away."""

import re
from collections.abc import Iterator
from email import message_from_bytes
from email.errors import HeaderParseError, MissingHeaderBodySeparatorDefect
from email.header import decode_header
from email.message import Message
from email.parser import BytesHeaderParser
from typing import Any

from stockade._util import size_limits
from stockade._util.decoding import BYTE_ORDER_MARKS, normalized, to_text
from stockade._util.errors import InputError
from stockade.mail.html_text import visible_text

_FIELD = rb"[!-9;-~]++:[^\r\n]*+(?:(?:\r\n?|\n)[ \t][^\r\n]*+)*+(?:\r\n?|\n|\Z)"
_MAIL_FIELD = rb"(?i:subject|from|to|received|return-path|message-id|mime-version|content-type):"
_ENVELOPE = rb"From [^\r\n]*+(?:\r\n?|\n)"
_MAIL_START = re.compile(rb"\s*+(?:>?%s)*+(?:%s)*?%s" % (_ENVELOPE, _FIELD, _MAIL_FIELD))
# Many programs leave "From " unescaped in bodies, so a separator must have headers after it.
_SEPARATOR = re.compile(
    rb"From (?<![^\r\n]From )[^\r\n]*+(?:\r\n?|\n)(?=(?:%s){0,200}?%s)" % (_FIELD, _MAIL_FIELD)
)
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")
_HEADER_BLOCK = re.compile(rb"(%s)((?:%s)*+)(?:[\r\n]|\Z)" % (_FIELD, _FIELD))
# A forwarded mail shows its From, To and Date in the body, but not these.
_UNSHOWN_FIELD = re.compile(rb"^(?:Received:|X-|(?i:message-id|mime-|content-))", re.M)
_TRUE_FIELD = re.compile(rb"^(?:From|To|Date):|%s" % _UNSHOWN_FIELD.pattern, re.M)
_HEADER_LINES = re.compile(rb"(?:(?:From |[!-9;-~]*+:|[ \t])[^\r\n]*+(?:\r\n?|\n|\Z))*+")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_STRAY_LINE = re.compile(rb"(?:\n|\r(?!\n))(?![!-9;-~]*:|[ \t])")
_ENCODED_WORD = r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*")
# These parts hold nothing but the headers of another message.
_HEADERS_ONLY = frozenset(
    {"rfc822-headers", "delivery-status", "disposition-notification", "feedback-report"}
)


def looks_like_mail(data: bytes) -> bool:
    """Whether these bytes start as a message or an mbox does."""
    return _MAIL_START.match(unmarked(data[:65536])) is not None


def split_messages(data: bytes) -> list[bytes]:
    """The bytes of each message: several for an mbox, else one."""
    data = unmarked(data).lstrip()
    if not data.startswith(b"From "):
        return [data]
    return [_ESCAPED_FROM.sub(rb"\n\1", message) for message in _SEPARATOR.split(data) if message]


def last_message_start(mbox: bytes) -> int:
    """All messages before this offset are whole, however the mbox goes on."""
    return max((separator.start() for separator in _SEPARATOR.finditer(mbox)), default=0)


def mail_text(raw: bytes, name: str) -> str:
    """The subject, an empty line and the body. Whatever decodes badly is kept as best we can."""
    if b"\n" not in raw:  # The library drops all that follows a soft line break in a bare CR.
        raw = raw.replace(b"\r", b"\n")
    if _has_only_a_subject(raw):
        subject, _, body = to_text(raw)[len("Subject:") :].partition("\n")
    else:
        try:
            message = _parse(raw)
            subject, body = _subject(message), "\n\n".join(_texts(message))
        except RecursionError:
            raise InputError(
                f"{name} nests its MIME parts more than {size_limits.MIME_DEPTH} deep; remove it"
            ) from None
    subject = " ".join(decode_words(subject).split())
    return normalized(f"{subject}\n\n{body.strip()}")


def decode_words(value: str) -> str:
    """A header's value with its RFC 2047 encoded words decoded."""
    return _ENCODED_WORDS.sub(_decoded, value)


def strict_header_length(raw: bytes) -> int:
    """How many bytes the standard parser takes for headers: it stops at a broken line."""
    return lines.end() if (lines := _HEADER_LINES.match(raw)) else 0


def header_length(raw: bytes) -> int:
    """How many bytes of a message or part are headers, with any broken line among them."""
    length = strict_header_length(raw)
    if not length or raw.startswith((b"\r", b"\n"), length):
        return length
    blank = _BLANK_LINE.search(raw, length - 1)
    if blank and _TRUE_FIELD.search(raw, length, blank.start()):
        return blank.start() + 1
    return length


def parse_headers(head: bytes) -> Message:
    return BytesHeaderParser(_Part).parsebytes(mended(head.rstrip()))


def mended(head: bytes) -> bytes:
    """Headers in which each broken line continues the one before it."""
    lines = head.rstrip(b"\r\n")
    return _STRAY_LINE.sub(rb"\g<0> ", lines) + head[len(lines) :]


def unmarked(data: bytes) -> bytes:
    """Mail saved by an editor may start with a byte-order mark, which hides its first header."""
    return to_text(data).encode() if data.startswith(BYTE_ORDER_MARKS) else data


def _has_only_a_subject(raw: bytes) -> bool:
    """Whether all after the first line is body, even if some of it looks like headers."""
    if raw[:8].lower() != b"subject:" or _UNSHOWN_FIELD.search(raw, 0, header_length(raw)):
        return False
    block = _HEADER_BLOCK.match(raw)
    return block is None or bool(block[2] and not _TRUE_FIELD.search(block[2]))


class _Part(Message):
    """A part that survives malformed parameters, and stops the parser at the nesting limit."""

    depth = 0

    def get_param(
        self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True
    ) -> Any:
        try:
            value = super().get_param(param, failobj, header, unquote)
        except (TypeError, ValueError):
            return failobj
        # Boundaries and charsets are ASCII, so the charset that RFC 2231 puts first is of no use.
        return value[2] if isinstance(value, tuple) else value

    def attach(self, payload: "Message | str") -> None:
        if self.depth >= size_limits.MIME_DEPTH:
            raise RecursionError
        if isinstance(payload, _Part):
            payload.depth = self.depth + 1
        super().attach(payload)


def _parse(raw: bytes) -> Message:
    message = message_from_bytes(raw, _Part)
    if any(isinstance(defect, MissingHeaderBodySeparatorDefect) for defect in message.defects):
        # One broken line ends the headers for the parser, and the rest would leak into the body.
        end = blank.start() if (blank := _BLANK_LINE.search(raw)) else 0
        stray = _STRAY_LINE.search(raw, 0, end)
        if stray and _TRUE_FIELD.search(raw, stray.end(), end):
            return message_from_bytes(mended(raw[:end]) + raw[end:], _Part)
    return message


def _subject(message: Message) -> str:
    raw = next((value for key, value in message.raw_items() if key.lower() == "subject"), "")
    data = raw.encode("ascii", "surrogateescape")
    return (
        raw
        if data.isascii() and b"\x1b" not in data
        else to_text(data, message.get_content_charset())
    )


def _decoded(words: re.Match[str]) -> str:
    try:
        chunks = decode_header(words[0])
    except (HeaderParseError, ValueError):
        return words[0]
    return "".join(it if isinstance(it, str) else to_text(it, charset) for it, charset in chunks)


def _texts(part: Message) -> Iterator[str]:
    subtype = part.get_content_subtype()
    if subtype in _HEADERS_ONLY:
        return
    if part.is_multipart():
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        texts = [text for child in children for text in _texts(child)]
        # Alternatives mostly repeat each other, but spam hides different words in each.
        yield from {" ".join(text.split()): text for text in texts}.values()
    elif part.get_content_maintype() in ("text", "multipart"):  # A multipart with no boundary.
        payload = part.get_payload(decode=True)
        text = to_text(payload, part.get_content_charset()) if isinstance(payload, bytes) else ""
        if text := (visible_text(text) if subtype.startswith("html") else text).strip():
            yield text
