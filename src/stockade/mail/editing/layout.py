"""Where the parts of a message lie in its bytes. The standard parser does not keep positions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message

from stockade._util import size_limits
from stockade.mail.parsing import header_length, mended, parse_headers, strict_header_length

# Only the start counts: spam often omits the semicolon after the type.
_SHOWN = ("text/plain", "text/html")
_LINE_END = re.compile(rb"\r\n?|\n")
_REST = rb"[^\r\n]*\r?\n?"
_CONTENT_FIELD = re.compile(rb"(?<![^\r\n])content-[!-9;-~]*:%s(?:[ \t]%s)*" % (_REST, _REST), re.I)
_MIME_VERSION = re.compile(rb"(?<![^\r\n])mime-version:", re.I)


@dataclass(frozen=True)
class Entity:
    """A message or one of its parts. `head` lacks the empty line, which is the `gap`, if any."""

    start: int
    head: bytes
    gap: bytes
    body: bytes
    headers: Message

    @classmethod
    def of(cls, data: bytes, start: int = 0, is_strict: bool = False) -> "Entity":
        length = strict_header_length(data) if is_strict else header_length(data)
        gap = found[0] if (found := _LINE_END.match(data, length)) else b""
        head = data[:length]
        return cls(start, head, gap, data[length + len(gap) :], parse_headers(head))

    @property
    def body_start(self) -> int:
        return self.start + len(self.head) + len(self.gap)

    @property
    def end(self) -> int:
        return self.body_start + len(self.body)

    def delimiters(self) -> list[re.Match[bytes]]:
        """The lines that open each part and close the last, with the line break before them."""
        found = self._boundary_lines()
        closing = next((at for at, it in enumerate(found) if it[1]), len(found))
        return found[: closing + 1] if closing else []

    def as_text(self, is_nested: bool) -> "Entity":
        """The stretch that the standard parser reads, so that no edit lands outside it.

        It stops at a closing boundary, and ends a part's headers at the first broken line.
        """
        end = next((it.start() for it in self._boundary_lines()), len(self.body))
        return Entity.of(self.head + self.gap + self.body[:end], self.start, is_strict=is_nested)

    def _boundary_lines(self) -> list[re.Match[bytes]]:
        boundary = self.headers.get_boundary()
        if boundary is None or self.headers.get_content_maintype() != "multipart":
            return []
        name = re.escape(boundary.encode("utf-8", "surrogateescape"))
        line = rb"(?:\A|\r\n|[\r\n])--%s(--)?[ \t]*(?=(\r\n|[\r\n]|\Z))" % name
        return list(re.finditer(line, self.body))

    def children(self) -> Iterator["Entity"]:
        delimiters = self.delimiters()
        ends = [*(it.start() for it in delimiters[1:]), len(self.body)]
        for opening, end in zip(delimiters, ends, strict=False):
            if not opening[1] and (start := opening.end(2)) < end:
                child = Entity.of(self.body[start:end], self.body_start + start)
                if self.headers.get_content_subtype() == "digest":
                    child.headers.set_default_type("message/rfc822")
                yield child


def shown_texts(entity: Entity, depth: int = 0) -> Iterator[Entity]:
    """The plain and HTML parts of the message itself: no attachments or enclosed messages."""
    headers = entity.headers
    if headers.get_content_disposition() == "attachment" or depth > size_limits.MIME_DEPTH:
        return
    if entity.delimiters():
        for child in entity.children():
            yield from shown_texts(child, depth + 1)
    elif _is_text(headers) and _is_text((text := entity.as_text(is_nested=depth > 0)).headers):
        yield text


def _is_text(headers: Message) -> bool:
    """A multipart with no boundary is shown as text too."""
    return headers.get_content_maintype() == "multipart" or (
        headers.get_content_type().startswith(_SHOWN) and not headers.get_filename()
    )


def line_break(raw: bytes) -> bytes:
    """A bare CR counts only in a message without any LF. Elsewhere it is a stray."""
    found = re.search(rb"\r?\n", raw) or _LINE_END.search(raw)
    return found[0] if found else b"\n"


def with_fields(head: bytes, fields: dict[str, str], newline: bytes) -> bytes:
    """The header block with these `Content-` fields in place of any of the same name."""
    names = tuple(f"{name.lower()}:".encode() for name in fields)
    head = mended(head)  # A parser would stop at a broken line, short of the new fields.
    kept = _CONTENT_FIELD.sub(lambda it: b"" if it[0].lower().startswith(names) else it[0], head)
    if not _MIME_VERSION.search(head):
        fields = {"MIME-Version": "1.0", **fields}
    lines = (f"{name}: {value}".encode() + newline for name, value in fields.items())
    return ended(kept, newline) + b"".join(lines)


def ended(head: bytes, newline: bytes) -> bytes:
    # A last CR would fuse with the LF of the empty line that follows.
    is_ended = head.endswith(b"\n" if newline == b"\n" else (b"\n", b"\r"))
    return head if is_ended or not head else head + newline


def with_first_part(message: Entity, part: bytes, newline: bytes) -> bytes:
    """The message with one more part. Unless it is multipart/mixed, it is wrapped in that."""
    delimiters = message.delimiters()
    if delimiters and message.headers.get_content_subtype() == "mixed":
        first = delimiters[0]
        before, after = message.body[: first.end()], first[0].lstrip() + message.body[first.end() :]
        return message.head + message.gap + newline.join([before, part, after])
    boundary = b"=_part"
    while boundary in message.body:
        boundary += b"_"
    content = ended(b"".join(_CONTENT_FIELD.findall(message.head)), newline)
    kind = {"Content-Type": f'multipart/mixed; boundary="{boundary.decode()}"'}
    head = with_fields(_CONTENT_FIELD.sub(b"", message.head), kind, newline)
    line = b"--" + boundary
    return newline.join([head, line, part, line, content, message.body, line + b"--", b""])
