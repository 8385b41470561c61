"""Mail: single messages, mbox files and Apple's emlx."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.sources.files import File, Location
from stockade.mail.parsing import (
    last_message_start,
    looks_like_mail,
    mail_text,
    split_messages,
    unmarked,
)
from stockade.mail.stores import is_discarded

# Apple Mail puts the message's length before it, and a list of properties after it.
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\r?\n")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})</integer>")
_EMLX_DELETED = 0b10
_BLANK_LINE = re.compile(rb"\n\r*\n")


@dataclass(frozen=True)
class StoredMessage:
    """One message, as the bytes of a mail or as a text, and where it is.

    One that `is_discarded` was deleted, moved away or half delivered, and is no sample.
    """

    source: Location
    name: str
    content: bytes | str
    is_discarded: bool = False

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else mail_text(self.content, self.name)


def is_mail(file: File) -> bool:
    return looks_like_mail(file.head) or file.source.suffix == "emlx"


def mail_batches(file: File, context: ParseContext) -> Iterator[Batch]:
    """Only the start of the next message, or the end of the file, shows that one is whole."""
    name, numbers, rest = file.source.name, count(1), b""
    is_mbox = unmarked(file.head[:65536]).lstrip().startswith(b"From ")
    is_lone = True
    for chunk in file.chunks():
        rest += chunk
        if file.is_whole:
            break
        start = last_message_start(rest) if is_mbox else 0
        if rest[:start].strip():
            yield _batch(file, split_messages(rest[:start]), numbers)
            rest, is_lone = rest[start:], False
        if len(rest) > size_limits.MESSAGE_BYTES:
            most = size_limits.MESSAGE_BYTES // size_limits.MIB
            raise InputError(f"{name} has a message of more than {most} MiB; remove it")
    if file.source.suffix == "emlx" and (length := _EMLX_LENGTH.match(rest)):
        end = length.end() + int(length[1])
        flags = _EMLX_FLAGS.search(rest, end)
        is_deleted = bool(flags and int(flags[1]) & _EMLX_DELETED)
        yield Batch([StoredMessage(file.source, name, rest[length.end() : end], is_deleted)])
        return
    messages = split_messages(rest)
    batch = _batch(file, messages, None if is_lone and len(messages) == 1 else numbers)
    is_cut = is_mbox and not rest.endswith((b"\n", b"\r"))
    if is_cut and not context.takes_unended(batch.content[-1].name):
        batch = Batch(batch.content[:-1], batch.openings and batch.openings[:-1])
    yield batch


def discarded_note(count: int) -> str:
    mails = counted(count, "mail that was", "mails that were")
    return f"Left out {mails} deleted, moved away or half delivered."


def _batch(file: File, messages: list[bytes], numbers: Iterator[int] | None) -> Batch:
    source, stored = file.source, []
    for raw in messages:
        name = f"{source.name}, message {next(numbers)}" if numbers else source.name
        # Old Macs end lines with a bare carriage return, which would hide the headers.
        plain = raw if b"\n" in raw else raw.replace(b"\r", b"\n")
        stored.append(StoredMessage(source, name, plain, is_discarded(source.path, plain)))
    return Batch(stored, [_opening(raw) for raw in messages])


def _opening(raw: bytes) -> str:
    """A message's headers."""
    head = raw[: end.start()] if (end := _BLANK_LINE.search(raw)) else raw
    return head.replace(b"\r", b"").strip().decode("latin-1")
