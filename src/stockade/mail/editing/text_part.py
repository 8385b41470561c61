"""One text part: decoded, edited and encoded again."""

import html
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from stockade.mail.editing.places import END, START, offset_of
from stockade.mail.editing.structure import with_fields, with_newline
from stockade.mail.headers import header_length
from stockade.mail.html_text import legible, top_of_page, without_markup
from stockade.mail.parts import Part
from stockade.mail.transfer_encodings import UUENCODED, encode_body

# Given a text, it says which stretches to replace, in order: start, end and new spelling.
Respell = Callable[[str], Iterable[tuple[int, int, str]]]
# Words to add, by their place.
Insertions = Mapping[float, Sequence[str]]

# Mail allows 998 bytes in a line.
_WORDS_IN_A_LINE = 8
_UNDECODED_BYTE = re.compile(r"[\ud800-\udfff]")


class EditableText:
    """A text part. It keeps its charset and transfer encoding, unless they cannot hold an edit."""

    def __init__(self, part: Part, newline: bytes) -> None:
        self.part, self._newline = part, newline
        self._label, self._transfer = part.headers.charset, part.headers.transfer_encoding
        data = part.content()
        self._codec = part.codec_of(data)
        lossless = _lossless_text(data, self._codec)
        self._source = data.decode(self._codec, "replace") if lossless is None else lossless
        self._can_write_back = lossless is not None and self._transfer not in UUENCODED

    def written(self, respell: Respell | None, added: Insertions) -> bytes:
        """The part with its headers, after these edits."""
        changes = list(respell(self._words)) if respell else []
        # A disguise may bring in a letter that the part's charset lacks.
        addition = "".join(
            it for *_, new in changes if not new.isascii() for it in new if it not in self._source
        )
        for place, words in added.items():
            at, lines = self._offset(place), self._addition(words)
            lines = legible(self._source[:at], lines) if self.part.is_html else lines
            changes.append((at, at, lines))
            addition += lines
        pieces, done = [], 0
        for start, end, new in sorted(changes):
            pieces += [self._source[done:start], new]
            done = max(done, end)
        text = "".join([*pieces, self._source[done:]])
        if not (self._can_write_back and self._can_hold(addition)):
            return self._in_utf8(text)

        head, gap, body, newline = self.part.head, self.part.gap, self.part.body, self._newline
        # Without the empty line, a body that is new or encoded anew could pass for headers.
        if not gap and (self._transfer or not body or START in added or _would_join(head, body)):
            head, gap = with_newline(head, newline), newline
        data = text.encode(self._codec, "surrogateescape")
        return head + gap + encode_body(data, self._transfer, newline) + self._epilogue

    def _in_utf8(self, text: str) -> bytes:
        head, newline = self.part.head, self._newline
        subtype = "html" if self.part.is_html else "plain"
        flowed = "; format=flowed; delsp=yes" if self.part.headers.breaks_words else ""
        fields = {
            "Content-Type": f"text/{subtype}; charset=utf-8{flowed}",
            "Content-Transfer-Encoding": "base64",
        }
        data = _UNDECODED_BYTE.sub("\ufffd", text).encode()
        body = newline + encode_body(data, "base64", newline)
        if not self._epilogue:
            return with_fields(head, fields, newline) + body
        # The epilogue would spoil the text, so the text becomes the part that the multipart lacks.
        opening = self._epilogue.strip(b"\r\n").splitlines()[0].rstrip()[:-2]
        head = with_fields(head, {"Content-Transfer-Encoding": "8bit"}, newline)
        inner = with_fields(b"", fields, newline) + body
        return newline.join([head, opening, inner]) + self._epilogue

    @cached_property
    def _epilogue(self) -> bytes:
        epilogue = self.part.epilogue
        return self._newline + epilogue if epilogue.startswith(b"--") else epilogue

    @cached_property
    def _words(self) -> str:
        return without_markup(self._source) if self.part.is_html else self._source

    @cached_property
    def _top(self) -> int:
        top = top_of_page(self._source) if self.part.is_html else 0
        return top or int(self._source.startswith("\ufeff"))

    def _offset(self, place: float) -> int:
        """Where in the source words are added. At the end of a page they could be hidden."""
        at = len(self._source) if place == END else offset_of(place, self._words)
        return self._top if self.part.is_html and at == len(self._source) else max(at, self._top)

    def _addition(self, words: Sequence[str]) -> str:
        newline = self._newline.decode()
        starts = range(0, len(words), _WORDS_IN_A_LINE)
        lines = newline.join(" ".join(words[at : at + _WORDS_IN_A_LINE]) for at in starts)
        if self.part.is_html:
            lines = html.escape(lines, quote=False).encode("ascii", "xmlcharrefreplace").decode()
        elif self._source.endswith(" ") and self.part.headers.breaks_words:
            lines = newline + lines
        return newline + lines + newline

    def _can_hold(self, addition: str) -> bool:
        """Whether even a filter that takes the part's headers literally would read these words."""
        if addition.isascii():
            return True
        with suppress(ValueError, LookupError):
            data = addition.encode(self._codec)
            takes_any_byte = self._transfer in ("base64", "quoted-printable", "8bit", "binary")
            is_as_labelled = data.decode(self._label or "ascii") == addition
            return is_as_labelled and (data.isascii() or takes_any_byte)
        return False


def _would_join(head: bytes, body: bytes) -> bool:
    """Whether an empty line after the body would make it more of the headers."""
    return bool(head) and header_length(head + body + b"\n\n") > len(head)


def _lossless_text(data: bytes, codec: str) -> str | None:
    """The text with its undecodable bytes kept, or None if the codec cannot write that back."""
    with suppress(UnicodeError):
        text = data.decode(codec, "surrogateescape")
        longer = text + "\nx"
        if longer.encode(codec, "surrogateescape").decode(codec, "surrogateescape") == longer:
            return text
    return None
