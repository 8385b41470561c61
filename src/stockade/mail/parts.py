"""The MIME parts of a message and where they lie in it, which the standard parser forgets."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.mail.charsets import codec_for
from stockade.mail.headers import Headers, header_length
from stockade.mail.transfer_encodings import decode_body

_LINE_END = re.compile(rb"\r\n?|\n")
_DASHED_LINE = re.compile(rb"--(?<![^\r\n]--)([^\r\n]*+)(?:\r\n?|\n)?")
_META_CHARSET = re.compile(rb"""<meta\s[^<>]{0,200}?charset\s*=\s*["']?([\w:.-]+)""", re.I)
_TEXT_FILE = re.compile(r"\.(txt|[sx]?html?)$", re.I)
# These subtypes hold nothing but the headers of another message.
_HEADERS_ONLY = ("headers", "delivery-status", "disposition-notification", "feedback-report")


class Delimiter(NamedTuple):
    """A boundary's line in a body. It includes the line breaks before and after it."""

    start: int
    end: int
    is_closing: bool


class Part:
    """A message or one of its parts, which begins `start` bytes into the message.

    Its bytes are the `head`, the `gap` and the `body`. The gap is the empty line, if there is one.
    """

    def __init__(self, data: bytes, start: int = 0, default_type: str = "text/plain") -> None:
        length = header_length(data)
        self.start, self.end = start, start + len(data)
        self.gap = found[0] if (found := _LINE_END.match(data, length)) else b""
        self.head, self.body = data[:length], data[length + len(self.gap) :]
        self.headers = Headers(self.head, default_type)
        self.is_multipart = self.headers.maintype == "multipart"
        self.is_text = self.headers.maintype in ("text", "multipart")
        self.is_html = self.headers.subtype.startswith("html")
        # A file opens by its name, whatever type its sender gave it.
        if not self.is_text and (suffix := _TEXT_FILE.search(self.headers.file_name)):
            self.is_text, self.is_html = True, suffix[1].lower() != "txt"

    @cached_property
    def delimiters(self) -> list[Delimiter]:
        """The lines that open each part of a multipart, and the one that closes the last."""
        boundaries = self.headers.boundaries if self.is_multipart else set()
        closings = {name + b"--" for name in boundaries}
        found = []
        for line in _DASHED_LINE.finditer(self.body) if boundaries else ():
            name, at = line[1].rstrip(b" \t"), line.start()
            if name in boundaries or name in closings:
                start = at - 2 if self.body.endswith(b"\r\n", 0, at) else max(at - 1, 0)
                found.append(Delimiter(start, line.end(), name in closings))
                if name in closings:
                    break
        return found

    @property
    def has_parts(self) -> bool:
        """Whether this is a multipart in which a boundary opens at least one part."""
        return bool(self.delimiters) and not self.delimiters[0].is_closing

    @property
    def epilogue(self) -> bytes:
        """The closing boundary and all after it, in a multipart that has only text before that."""
        return self.body[self.delimiters[0].start :] if self.delimiters else b""

    def content(self) -> bytes:
        """The body of a part that has no parts, with its transfer encoding undone."""
        return decode_body(self.body.removesuffix(self.epilogue), self.headers.transfer_encoding)

    def codec_of(self, content: bytes) -> str:
        """The codec for the part's content. HTML may name the charset that the headers do not."""
        label = self.headers.charset
        if not label and self.is_html and (meta := _META_CHARSET.search(content)):
            # A program that converts a page to UTF-8 often leaves the old tag in it.
            is_utf8 = content.decode(errors="ignore").encode() == content
            label = None if is_utf8 else meta[1].decode()
        return codec_for(content, label)

    def children(self) -> Iterator["Part"]:
        """The parts of a multipart that has some."""
        default_type = "message/rfc822" if self.headers.subtype == "digest" else "text/plain"
        body_start = self.end - len(self.body)
        ends = [*(it.start for it in self.delimiters[1:]), len(self.body)]
        for opening, end in zip(self.delimiters, ends, strict=True):
            if not opening.is_closing and opening.end < end:
                yield Part(self.body[opening.end : end], body_start + opening.end, default_type)


Choose = Callable[[list[list[Part]]], list[list[Part]]]


def text_parts(
    part: Part, name: str, only_shown: bool = False, depth: int = 0, choose: Choose | None = None
) -> Iterator[Part]:
    """The parts that hold text. A multipart without parts is one, since clients show it so.

    `only_shown` leaves out attachments, enclosed messages, and text that is not plain or HTML.
    `choose` is given the text parts of each of some alternatives, and returns those to keep.
    """
    if depth > size_limits.MIME_DEPTH:
        raise InputError(
            f"{name} nests its MIME parts more than {size_limits.MIME_DEPTH} deep; remove it"
        )
    headers = part.headers
    if headers.subtype.endswith(_HEADERS_ONLY) or (only_shown and headers.is_attachment):
        return
    if part.has_parts:
        found = [
            list(text_parts(it, name, only_shown, depth + 1, choose)) for it in part.children()
        ]
        is_choice = headers.subtype == "alternative"
        yield from chain.from_iterable(choose(found) if choose and is_choice else found)
    elif headers.maintype == "message" and not only_shown:
        yield from text_parts(Part(part.content()), name, only_shown, depth + 1, choose)
    elif part.is_text and (not only_shown or _is_shown(part)):
        yield part


def _is_shown(text: Part) -> bool:
    is_readable = text.is_multipart or text.is_html or text.headers.subtype.startswith("plain")
    return is_readable and not text.headers.file_name
