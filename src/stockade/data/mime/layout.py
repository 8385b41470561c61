"""Where the parts of a message lie in its bytes. The standard parser does not keep positions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message

from stockade.data import limits
from stockade.data.mail import header_length, parse_headers

# Only the start counts: spam often omits the semicolon after the type.
_SHOWN = ("text/plain", "text/html")
_LINE_END = re.compile(rb"\r\n?|\n")
_CONTENT_FIELD = re.compile(rb"^content-[!-9;-~]*:.*\n?(?:[ \t].*\n?)*", re.I | re.M)
_MIME_VERSION = re.compile(rb"^mime-version:", re.I | re.M)


@dataclass(frozen=True)
class Entity:
    """A message or one of its parts. `head` lacks the empty line, which is the `gap`, if any."""

    start: int
    head: bytes
    gap: bytes
    body: bytes
    headers: Message

    @classmethod
    def of(cls, data: bytes, start: int = 0) -> "Entity":
        length = header_length(data)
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
        boundary = self.headers.get_boundary()
        if boundary is None or self.headers.get_content_maintype() != "multipart":
            return []
        name = re.escape(boundary.encode("utf-8", "surrogateescape"))
        line = rb"(?:\A|\r\n|[\r\n])--%s(--)?[ \t]*(?=(\r\n|[\r\n]|\Z))" % name
        found = list(re.finditer(line, self.body))
        closing = next((at for at, it in enumerate(found) if it[1]), len(found))
        return found[: closing + 1] if closing else []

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
    if headers.get_content_disposition() == "attachment" or depth > limits.MIME_DEPTH:
        return
    if entity.delimiters():
        for child in entity.children():
            yield from shown_texts(child, depth + 1)
    elif headers.get_content_maintype() == "multipart" or (
        headers.get_content_type().startswith(_SHOWN) and not headers.get_filename()
    ):  # A multipart with no boundary is shown as text.
        yield entity


def line_break(raw: bytes) -> bytes:
    return found[0] if (found := _LINE_END.search(raw)) else b"\n"


def with_fields(head: bytes, fields: dict[str, str], newline: bytes) -> bytes:
    """The header block with these `Content-` fields in place of any of the same name."""
    names = tuple(f"{name.lower()}:".encode() for name in fields)
    kept = _CONTENT_FIELD.sub(lambda it: b"" if it[0].lower().startswith(names) else it[0], head)
    if not _MIME_VERSION.search(head):
        fields = {"MIME-Version": "1.0", **fields}
    lines = (f"{name}: {value}".encode() + newline for name, value in fields.items())
    return ended(kept, newline) + b"".join(lines)


def ended(head: bytes, newline: bytes) -> bytes:
    return head + newline if head and not head.endswith((b"\n", b"\r")) else head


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
