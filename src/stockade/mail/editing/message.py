"""A raw message that can be edited many times and is parsed once."""

from collections.abc import Sequence
from functools import cached_property

from stockade.mail.editing.layout import Entity, ended, line_break, shown_texts, with_first_part
from stockade.mail.editing.text_part import Respell, TextPart
from stockade.mail.parsing import mail_text, unmarked

_PLAIN_HEAD = b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n"


class Template:
    def __init__(self, raw: bytes) -> None:
        message, self._newline = Entity.of(raw), line_break(raw)
        if (
            not message.gap
            and message.body
            and message.headers.get_content_maintype() == "multipart"
        ):
            # Headers that a part gains would pass for the message's own.
            raw = ended(message.head, self._newline) + self._newline + message.body
        self._raw = raw
        self._parts = [TextPart(it, self._newline) for it in shown_texts(Entity.of(raw))]

    def written(self, respell: Respell | None = None, added: Sequence[str] = ()) -> bytes:
        """Every text part gets the edits, as a reader may be shown any of the alternatives."""
        raw, newline = self._raw, self._newline
        if added and not self._parts:
            empty = TextPart(Entity.of(_PLAIN_HEAD.replace(b"\n", newline)), newline)
            return with_first_part(Entity.of(raw), empty.written(None, added), newline)
        pieces, done = [], 0
        for part in self._parts:
            pieces += [raw[done : part.entity.start], part.written(respell, added)]
            done = part.entity.end
        return b"".join([*pieces, raw[done:]])


class RawMail(bytes):
    """A message as written back with no edits, so that encoding it anew is never an evasion."""

    template: Template

    @classmethod
    def of(cls, raw: bytes) -> "RawMail":
        if isinstance(raw, RawMail):
            return raw
        template = Template(unmarked(raw))
        mail = cls(template.written())
        mail.template = template
        return mail

    @cached_property
    def text(self) -> str:
        return mail_text(self, "a message")


def message_around(text: str) -> bytes:
    """A message with this text as its body, and only the headers that MIME needs."""
    return b"MIME-Version: 1.0\n" + _PLAIN_HEAD + text.strip().encode(errors="replace") + b"\n"
