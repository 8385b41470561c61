"""A raw message that can be edited many times and is parsed once."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from stockade.mail.editing.places import END
from stockade.mail.editing.structure import newline_of, with_first_part, with_newline
from stockade.mail.editing.text_part import EditableText, Insertions, Respell
from stockade.mail.parsing import has_only_a_subject, mail_text, unmarked
from stockade.mail.parts import Part, text_parts

_VERSION = b"MIME-Version: 1.0\n"
_PLAIN_HEAD = b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n"


class MessageTemplate:
    """A message taken apart, from which edited copies are written."""

    def __init__(self, raw: bytes) -> None:
        message, self._newline = Part(raw), newline_of(raw)
        if message.is_multipart and message.body and not message.gap:
            # Headers that a part gains would pass for the message's own.
            raw = with_newline(message.head, self._newline) + self._newline + message.body
            message = Part(raw)
        self._raw = raw
        parts = text_parts(message, "a message", only_shown=True)
        self._texts = [EditableText(part, self._newline) for part in parts]

    def written(
        self, respell: Respell | None = None, added: Sequence[str] | Insertions = ()
    ) -> bytes:
        """The message with these edits in each text part, as a reader may be shown any of them.

        Words are `added` at the end, unless they are given by their places.
        """
        if not isinstance(added, Mapping):
            added = {END: added} if added else {}
        raw, newline = self._raw, self._newline
        if added and not self._texts:
            empty = EditableText(Part(_PLAIN_HEAD.replace(b"\n", newline)), newline)
            return with_first_part(Part(raw), empty.written(None, added), newline)
        pieces, done = [], 0
        for text in self._texts:
            pieces += [raw[done : text.part.start], text.written(respell, added)]
            done = text.part.end
        return b"".join([*pieces, raw[done:]])


class RawMail(bytes):
    """A message as written back with no edits, so that encoding it anew is never an evasion."""

    template: MessageTemplate

    @classmethod
    def of(cls, raw: bytes) -> "RawMail":
        """The message written back from its template."""
        if isinstance(raw, RawMail):
            return raw
        template = MessageTemplate(_unambiguous(unmarked(raw)))
        mail = cls(template.written())
        mail.template = template
        return mail

    @cached_property
    def text(self) -> str:
        """The subject and decoded body."""
        return mail_text(self, "a message")


def message_around(text: str) -> bytes:
    """A message with this text as its body, and only the headers that MIME needs."""
    return _VERSION + _PLAIN_HEAD + text.strip().encode(errors="replace") + b"\n"


def _unambiguous(raw: bytes) -> bytes:
    """The message in MIME, if it is a bare text that would read otherwise once it has headers."""
    if has_only_a_subject(raw):
        text = mail_text(raw, "a message")
        if text != mail_text(_VERSION + raw, "a message"):
            subject, _, body = text.partition("\n")
            return f"Subject: {subject}\n".encode(errors="replace") + message_around(body)
    return raw
