"""A feed as lines of text, in the encoding that its start shows."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from stockade._util import size_limits
from stockade._util.decoding import UTF16_MARKS, charset_of, to_text
from stockade._util.errors import InputError
from stockade.io.streaming.feed import Feed


@dataclass(frozen=True)
class Lines:
    """Consecutive lines without their ends, from line number `first`.

    The last block of a feed is `is_last`. It holds only the line that never ended, if there is one.
    """

    first: int
    texts: list[str]
    is_last: bool = False

    def filled(self) -> list[tuple[int, str]]:
        return [(at, text) for at, text in enumerate(self.texts, self.first) if text.strip()]


def lines_of(feed: Feed) -> Iterator[Lines]:
    is_wide = feed.head.startswith(UTF16_MARKS)
    # Latin-1 keeps the bytes, so that each line can be decoded whole.
    decoder = codecs.getincrementaldecoder("utf-16" if is_wide else "latin-1")("replace")
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    charset = charset_of(feed.head[: max(map(feed.head.rfind, b"\r\n")) + 1])
    number, rest = 1, ""

    def block(texts: list[str], is_last: bool = False) -> Lines:
        if not is_wide:
            texts = [it if it.isascii() else _decoded(it, charset) for it in texts]
        if number == 1 and texts:
            texts[0] = texts[0].removeprefix("\ufeff")
        return Lines(number, texts, is_last)

    for chunk in chain(feed, [b""]):
        *texts, rest = (rest + newlines.decode(chunk, final=not chunk)).split("\n")
        if texts:
            yield block(texts)
            number += len(texts)
        if len(rest) > size_limits.STREAM_ROW:
            raise InputError(
                f"{feed.source.name}: line {number} is longer than the limit of "
                f"{size_limits.STREAM_ROW // size_limits.MIB} MiB; give one sample on each line"
            )
    yield block([rest] if rest.strip() else [], is_last=True)


def _decoded(line: str, charset: str) -> str:
    data = line.encode("latin-1")
    try:
        return data.decode(charset)
    except UnicodeDecodeError:
        return to_text(data)
