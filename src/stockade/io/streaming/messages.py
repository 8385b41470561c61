"""Mail, and text files that hold one message each, as a stream."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.io.formats.plain_text import whole_message
from stockade.io.sources.files import File
from stockade.io.streaming.batch import Batch, Record, StreamOptions, places
from stockade.io.streaming.feed import Feed
from stockade.mail.parsing import last_message_start, mail_text, split_messages, unmarked


def mail_batches(feed: Feed, reading: StreamOptions) -> Iterator[Batch]:
    """Only the start of the next message, or the end of the feed, shows that one is whole."""
    name, numbers, rest = feed.source.name, count(1), b""
    is_mbox = unmarked(feed.head).lstrip().startswith(b"From ")

    def records(data: bytes) -> list[Record]:
        return [
            Record(f"{name}, message {next(numbers)}" if is_mbox else name, raw, _headers(raw))
            for raw in split_messages(data)
        ]

    for chunk in feed:
        rest += chunk
        start = last_message_start(rest) if is_mbox else 0
        if rest[:start].strip():
            yield Batch(records(rest[:start]), message_texts)
            rest = rest[start:]
        _check_size(rest, name)
    last = records(rest)
    if not is_mbox or rest.endswith((b"\n", b"\r")) or reading.takes_unended(last[-1].place):
        yield Batch(last, message_texts)


def text_file_batches(feed: Feed) -> Iterator[Batch]:
    data = b""
    for chunk in feed:
        data += chunk
        _check_size(data, feed.source.name)
    text = whole_message(File(feed.source, data)).text
    yield Batch([Record(feed.source.name, text, text)], message_texts)


def message_texts(records: list[Record]) -> tuple[Any, list[str]]:
    texts = [
        it.content if isinstance(it.content, str) else mail_text(it.content, it.place)
        for it in records
    ]
    return texts, places(records)


def _headers(raw: bytes) -> str:
    return raw.replace(b"\r", b"").partition(b"\n\n")[0].strip().decode("latin-1")


def _check_size(message: bytes, name: str) -> None:
    if len(message) > size_limits.STREAM_MESSAGE:
        most = size_limits.STREAM_MESSAGE // size_limits.MIB
        raise InputError(f"{name} has a message of more than {most} MiB; remove it")
