"""One file or pipe: where it is, and its bytes, whole or in chunks as they arrive."""

import io
import lzma
import select
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import printable

# A file's head settles how the rest is read. It has at least so many bytes and lines.
HEAD_BYTES = 2**18
HEAD_ROWS = 200
CHUNK_BYTES = 2**20
# A pipe's head is what has come after so many seconds, if that is a header and a row.
_PATIENCE = 1.0
_FEWEST_LINES = 2
# zipfile raises RuntimeError for a password or for a method that it lacks.
_DAMAGE = (EOFError, MemoryError, OverflowError, RuntimeError, ValueError, OSError)
_FORMAT_ERRORS = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


@dataclass(frozen=True)
class Location:
    """Where a file is.

    Attributes
    ----------
    name
        As a person would find it, starting from the path that they gave.
    path
        The name of every folder and archive that leads to it, and then its own.
    is_test
        Whether it was given as test data.
    is_given
        Whether the user named this very file, and not a folder or archive that holds it.
    """

    name: str
    path: tuple[str, ...]
    is_test: bool = False
    is_given: bool = True

    @property
    def suffix(self) -> str:
        _, dot, suffix = self.path[-1].rpartition(".")
        return suffix.casefold() if dot else ""

    def row_names(self, count: int, done: int = 0) -> list[str]:
        """Names for the `count` rows of data that follow the first `done`."""
        return [f"{self.name}, row {done + row}" for row in range(1, count + 1)]

    def inside(self, member: str) -> "Location":
        """The location of something that this folder, archive or workbook holds."""
        parts = [part for part in member.replace("\\", "/").split("/") if part not in ("", ".")]
        name = printable("/".join((self.name, *parts)))
        return Location(name, (*self.path, *parts), self.is_test, is_given=False)


class File:
    """A file's decompressed bytes, in memory. What is not worth opening, as a link, has none.

    Attributes
    ----------
    head
        The first bytes, which can be looked at any number of times.
    is_whole
        Whether `head` is all of the file.
    is_live
        Whether it comes through a pipe, so that more may be long in coming.
    on_disk
        The file that it is, or the archive that holds it. None for a pipe or standard input.
    is_member
        Whether an archive holds it.
    code_page
        The encoding that its lines were found to have, unless that is Unicode.
    """

    is_whole = True
    is_live = is_member = False
    on_disk: Path | None = None
    code_page: str | None = None

    def __init__(self, source: Location, data: bytes = b"") -> None:
        self.source, self.head = source, data

    def chunks(self) -> Iterator[bytes]:
        """All the bytes, starting with `head`. Iterate only once."""
        yield self.head

    @cached_property
    def data(self) -> bytes:
        """All the bytes at once, in place of `chunks`."""
        if self.is_whole:
            return self.head
        whole = io.BytesIO()
        for chunk in self.chunks():
            whole.write(chunk)
            size_limits.check_file_size(self.source.name, whole.tell())
        return whole.getvalue()


class OpenFile(File):
    """A file of which only the head is in memory. The rest is read while its stream is open."""

    def __init__(self, source: Location, stream: Any, is_live: bool) -> None:
        self.source, self.is_live, self._stream = source, is_live, stream
        self._damage: InputError | None = None
        self.is_whole = self._has_ended = False
        self.head = self._read_head()
        self.is_whole = self._has_ended

    def chunks(self) -> Iterator[bytes]:
        """Damage is reported after all that came before it."""
        chunk = self.head
        while chunk:
            yield chunk
            chunk = self._read(CHUNK_BYTES)
        if self._damage:
            raise self._damage

    def _read_head(self) -> bytes:
        head, deadline = self._read(HEAD_BYTES), time.monotonic() + _PATIENCE
        while not self._has_ended and len(head) < size_limits.ROW_BYTES:
            lines = max(head.count(b"\n"), head.count(b"\r"))
            is_late = lines >= _FEWEST_LINES and not self._is_ready(deadline - time.monotonic())
            if lines > HEAD_ROWS or is_late or not (more := self._read(HEAD_BYTES)):
                break
            head += more
        if self._damage and not head:
            raise self._damage
        return head

    def _read(self, size: int) -> bytes:
        """Up to `size` bytes. Waits for the first one only."""
        chunk = bytearray()
        try:
            with explained(self.source):
                while not (self._damage or self._has_ended):
                    more = self._stream.read1(min(size - len(chunk), HEAD_BYTES))
                    chunk += more
                    self._has_ended = not more
                    if len(chunk) == size or not self._is_ready(0):
                        break
        except InputError as damage:
            self._damage = damage
        return bytes(chunk)

    def _is_ready(self, seconds: float) -> bool:
        if not self.is_live:
            return True
        # Windows cannot ask this of a pipe.
        with suppress(OSError, ValueError):
            return bool(select.select([self._stream], [], [], max(seconds, 0))[0])
        return False


@contextmanager
def explained(source: Location) -> Iterator[None]:
    """Turn a failure to read or unpack a file into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE + _FORMAT_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {source.name}: {error.strerror.lower()}") from error
        cause = printable(str(error))
        raise InputError(f"cannot unpack {source.name}; is it truncated? ({cause})") from error
