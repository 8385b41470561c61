"""The bytes of a file or pipe, decompressed, in bounded chunks and as they arrive."""

import io
import select
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.io.formats.layout import HEAD_ROWS
from stockade.io.sources.files import Location, decompressed, decompressor_for, explained

CHUNK = 2**18
_MAGIC_BYTES = 10
# A pipe's format is judged by what has come after so many seconds, if that is a header and a row.
_PATIENCE = 1.0
_FEWEST_LINES = 2


class Feed:
    """Iterates once over all chunks. The first is `head`, which settles how the rest is read."""

    def __init__(self, stream: Any, source: Location, is_pipe: bool) -> None:
        self.source, self.is_pipe, self._stream = source, is_pipe, stream
        self._damage: InputError | None = None
        self.head = self._head()

    def __iter__(self) -> Iterator[bytes]:
        chunk = self.head
        while chunk:
            yield chunk
            chunk = self._chunk()
        if self._damage:
            raise self._damage

    def _head(self) -> bytes:
        head, deadline = self._chunk(), time.monotonic() + _PATIENCE
        while head and len(head) < size_limits.STREAM_ROW:
            lines = max(head.count(b"\n"), head.count(b"\r"))
            is_late = lines >= _FEWEST_LINES and not self._is_ready(deadline - time.monotonic())
            if lines > HEAD_ROWS or is_late or not (more := self._chunk()):
                break
            head += more
        if self._damage and not head:
            raise self._damage
        return head

    def _chunk(self) -> bytes:
        """Waits for the first byte only. Damage is reported after all that came before it."""
        chunk = bytearray()
        try:
            with explained(self.source):
                while not self._damage and (more := self._stream.read1(CHUNK - len(chunk))):
                    chunk += more
                    if len(chunk) == CHUNK or not self._is_ready(0):
                        break
        except InputError as damage:
            self._damage = damage
        return bytes(chunk)

    def _is_ready(self, seconds: float) -> bool:
        if not self.is_pipe:
            return True
        # Windows cannot ask this of a pipe.
        with suppress(OSError, ValueError):
            return bool(select.select([self._stream], [], [], max(seconds, 0))[0])
        return False


@contextmanager
def opened(path: Path, source: Location) -> Iterator[Feed]:
    """The path `-` is standard input."""
    with ExitStack() as stack:
        with explained(source):
            stream: Any = _stdin() if str(path) == "-" else stack.enter_context(path.open("rb"))
            is_pipe = not stream.seekable()
            if decompress := decompressor_for(stream.peek(_MAGIC_BYTES)):
                stream, source = stack.enter_context(decompress(stream)), decompressed(source)
        yield Feed(stream, source, is_pipe)


def _stdin() -> Any:
    if sys.stdin is None:
        raise InputError("standard input is closed")
    stream: Any = sys.stdin.buffer
    return stream if hasattr(stream, "peek") else io.BufferedReader(stream)
