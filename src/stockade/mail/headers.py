"""Reads the headers of a message or part, as leniently as a mail client does."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from typing import Any

from stockade._util.patterns import possessive
from stockade.mail.charsets import decoded_text

# A forwarded mail shows its From, To and Date in the body, but not these.
UNSHOWN_FIELD = re.compile(rb"(?<![^\r\n])(?:Received:|X-|(?i:message-id|mime-|content-))")
TRUE_FIELD = re.compile(rb"(?<![^\r\n])(?:From|To|Date):|%s" % UNSHOWN_FIELD.pattern)

# RFC 822 allows spaces before the colon. In any but these fields, that is more likely prose.
FIELD_NAME = rb"(?:(?i:content-)[!-9;-~]++[ \t]*+|[!-9;-~]*+):"

_HEADER_LINES = possessive(rb"(?:(?:>?From |%s|[ \t])[^\r\n]*+(?:\r\n?|\n|\Z))*+" % FIELD_NAME)
_BLANK_LINES = (b"\n\n", b"\n\r", b"\r\r")
# A line that starts no field continues the one before it, even if it is not indented.
_FIELD = possessive(rb"^(%s)(.*+(?:\n(?!%s).*+)*+)" % (FIELD_NAME, FIELD_NAME), re.M)
_ENCODED_WORD = r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*")
_MEDIA_TYPE = re.compile(r"\s*([\w.+-]+)\s*/\s*([^\s;]*)")
_COMMENT_TOKEN = re.compile(r'\\.?|[()"]|[^\\()"]+')


class Headers:
    """A block of headers, and what its MIME fields say. Of two with one name, the first counts."""

    def __init__(self, head: bytes, default_type: str = "text/plain") -> None:
        fields = _FIELD.findall(head.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        self._values = {name.lower().rstrip(b": \t"): value for name, value in reversed(fields)}
        content_type = self._structured(b"content-type")
        found = _MEDIA_TYPE.match(content_type)
        media_type = "/".join(found.groups()).lower() if found else default_type
        self.maintype, _, self.subtype = media_type.partition("/")
        # Spam often omits the semicolon after the type.
        self._parameters = _Parameters(content_type[found.end() :] if found else content_type)

    def value(self, name: bytes) -> bytes:
        """The unfolded value of the field with this lower-case name; empty if there is none."""
        return re.sub(rb"\n(?:[ \t]|\Z)?", b" ", self._values.get(name, b"")).strip()

    @property
    def charset(self) -> str | None:
        return self._parameters.get_content_charset()

    @property
    def transfer_encoding(self) -> str:
        name = re.search(r"[\w-]+", self._structured(b"content-transfer-encoding"))
        return name[0].lower() if name else ""

    @property
    def boundaries(self) -> set[bytes]:
        """The boundary. Brackets in one without quotes may be a comment or not, which makes two."""
        as_written = _Parameters(self.value(b"content-type").decode("latin-1"))
        names = (self._parameters.get_boundary(), as_written.get_boundary())
        return {name.encode("latin-1") for name in names if name is not None}

    @property
    def is_attachment(self) -> bool:
        return self._structured(b"content-disposition").lstrip().lower().startswith("attachment")

    @property
    def file_name(self) -> str:
        disposition = _Parameters(self._structured(b"content-disposition"))
        name = disposition.get_param("filename") or self._parameters.get_param("name") or ""
        return decode_words(name)

    @property
    def breaks_words(self) -> bool:
        """Whether a space and a line break may stand inside a word, by RFC 3676."""
        wanted = {"delsp": "yes", "format": "flowed"}
        return all(self._parameters.get_param(it, "").lower() == wanted[it] for it in wanted)

    def _structured(self, name: bytes) -> str:
        return _without_comments(self.value(name).decode("latin-1"))


def header_length(raw: bytes) -> int:
    """How many bytes of a message or part are headers, with any broken line among them."""
    length = lines.end() if (lines := _HEADER_LINES.match(raw)) else 0
    if not length or raw.startswith((b"\r", b"\n", b"--"), length):
        return length
    blank = len(raw)
    for it in _BLANK_LINES:
        blank = found if (found := raw.find(it, length - 1, blank + 1)) >= 0 else blank
    return blank + 1 if blank < len(raw) and TRUE_FIELD.search(raw, length, blank) else length


def decode_words(value: str) -> str:
    """A header's value with its RFC 2047 encoded words decoded, on one line."""
    return " ".join(_ENCODED_WORDS.sub(_decoded_run, value).split())


def _decoded_run(words: re.Match[str]) -> str:
    try:
        chunks = decode_header(words[0])
    except (HeaderParseError, ValueError):
        return words[0]
    return "".join(it if isinstance(it, str) else decoded_text(it, label) for it, label in chunks)


def _without_comments(value: str) -> str:
    """The value without RFC 822's comments, which nest. One that never closes is no comment."""
    kept, depth, is_quoted = [], 0, False
    for token in _COMMENT_TOKEN.findall(value):
        if token == "(" and not is_quoted:
            depth += 1
        elif depth:
            depth -= token == ")"
        else:
            is_quoted ^= token == '"'
            kept.append(token)
    return value if depth else "".join(kept)


class _Parameters(Message):
    """The library's reader of `name=value; ...`, made to survive malformed ones."""

    def __init__(self, parameters: str) -> None:
        super().__init__()
        self["content-type"] = f";{parameters}"

    def get_param(
        self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True
    ) -> Any:
        try:
            value = super().get_param(param, failobj, header, unquote)
        except (TypeError, ValueError):
            return failobj
        # Boundaries and charsets are ASCII, so the charset that RFC 2231 puts first is of no use.
        return value[2] if isinstance(value, tuple) else value
