"""Finds the files under a path: in folders, and in archives, which are read in place."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade._util.size_limits import ExpansionLimit

_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_COMPRESSED = tuple(_DECOMPRESSORS)
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_CHUNK = 2**18
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# Office documents are zip archives too, but each is one file to us.
_DOCUMENT_MEMBERS = frozenset({"[Content_Types].xml", "META-INF/manifest.xml"})
_TOOL_FOLDERS = frozenset({".git", ".svn", ".ipynb_checkpoints", "__MACOSX"})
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

    def inside(self, member: str) -> "Location":
        """The source of something that this folder, archive or workbook holds."""
        parts = [part for part in member.replace("\\", "/").split("/") if part not in ("", ".")]
        name = printable("/".join((self.name, *parts)))
        return Location(name, (*self.path, *parts), self.is_test, is_given=False)


@dataclass(frozen=True)
class File:
    """A file's bytes, decompressed. What is not worth opening, such as a link, has none."""

    source: Location
    data: bytes = b""
    is_repeat: bool = False


def find_files(path: Path, seen: set[Path], is_test: bool = False) -> Iterator[File]:
    """Every file at or under `path`. One that is in `seen` comes marked as a repeat, unread.

    The path `-` is standard input.
    """
    if str(path) == "-":
        return _standard_input(source_at(path, is_test), seen)
    return _visit(path, source_at(path, is_test), seen)


def source_at(path: Path, is_test: bool = False) -> Location:
    if str(path) == "-":
        return Location("standard input", ("-",), is_test)
    return Location(printable(str(path)), Path(os.path.normpath(path.absolute())).parts, is_test)


def decompressor_for(head: bytes) -> Any:
    """What opens a stream that starts with these bytes, or None if it is not compressed."""
    return next((it for magic, it in _DECOMPRESSORS.items() if head.startswith(magic)), None)


def decompressed(source: Location) -> Location:
    *folders, name = source.path
    return replace(source, path=(*folders, _COMPRESSION_SUFFIX.sub("", name)))


def is_packed(head: bytes) -> bool:
    return head.startswith(_COMPRESSED + _ZIP) or _is_tar(head)


def _standard_input(source: Location, seen: set[Path]) -> Iterator[File]:
    if Path("-") in seen:
        yield File(source, is_repeat=True)
        return
    seen.add(Path("-"))
    if sys.stdin is None:
        raise InputError("standard input is closed")
    with explained(source):
        data = _read_once(sys.stdin.buffer, source)
        yield from _unpack(
            io.BytesIO(data), source, ExpansionLimit(source.name, len(data)), depth=0
        )


@lru_cache(maxsize=1)
def _read_once(stream: IO[bytes], source: Location) -> bytes:
    """A command may read its data again with other options, and a pipe cannot be rewound."""
    return _read_all(stream, source)


def _visit(path: Path, source: Location, seen: set[Path]) -> Iterator[File]:
    with explained(source):
        if not source.is_given and (is_clutter(source) or not (path.is_file() or path.is_dir())):
            yield File(source)
        elif (real := path.resolve()) in seen:
            yield File(source, is_repeat=True)
        else:
            seen.add(real)
            yield from _folder(path, source, seen) if path.is_dir() else _opened(path, source)


def _folder(path: Path, source: Location, seen: set[Path]) -> Iterator[File]:
    for child in sorted(path.iterdir()):
        yield from _visit(child, source.inside(child.name), seen)


def is_clutter(source: Location) -> bool:
    name = source.path[-1]
    # macOS and Windows keep a file's attributes in a twin when it is copied to another system.
    return name in _TOOL_FOLDERS or name.startswith("._") or name.endswith("Zone.Identifier")


def _opened(path: Path, source: Location) -> Iterator[File]:
    with path.open("rb") as file:
        stream = file if file.seekable() else io.BytesIO(_read_all(file, source))
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        yield from _unpack(stream, source, ExpansionLimit(source.name, size), depth=0, size=size)


def _unpack(
    stream: IO[bytes], source: Location, allowance: ExpansionLimit, depth: int, size: int = 0
) -> Iterator[File]:
    if depth > size_limits.ARCHIVE_DEPTH:
        raise InputError(
            f"{source.name} is packed more than {size_limits.ARCHIVE_DEPTH} levels deep"
        )
    head = stream.read(tarfile.BLOCKSIZE)
    stream.seek(0)
    if _is_tar(head):
        yield from _tar_members(stream, source, allowance, depth)
    elif decompress := decompressor_for(head):
        with decompress(stream) as plain:
            metered = io.BufferedReader(_Metered(plain, allowance), _CHUNK)
            yield from _unpack(metered, decompressed(source), allowance, depth + 1)
    elif head.startswith(_ZIP):
        yield from _zip_members(stream, source, allowance, depth)
    else:
        size_limits.check_file_size(source.name, size)
        yield File(source, _read_all(stream, source))


def _member(data: bytes, source: Location, allowance: ExpansionLimit, depth: int) -> Iterator[File]:
    if is_packed(data):
        with explained(source):
            yield from _unpack(io.BytesIO(data), source, allowance, depth + 1)
    else:
        yield File(source, data)


def _tar_members(
    stream: IO[bytes], source: Location, allowance: ExpansionLimit, depth: int
) -> Iterator[File]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            inner = source.inside(member.name)
            if member.isfile() and not member.issparse() and not is_clutter(inner):
                size_limits.check_file_size(inner.name, member.size)
                # Straight from the stream: tarfile's own file objects take longer than the read.
                stream.seek(member.offset_data)
                yield from _member(stream.read(member.size), inner, allowance, depth)
            elif not member.isdir():
                yield File(inner)
        # tarfile takes a cut or garbled header for the end. A true end is followed by zeros only.
        is_cut = stream.tell() < archive.offset + tarfile.BLOCKSIZE
        if is_cut or stream.read(size_limits.MIB).strip(b"\0"):
            raise EOFError("the archive breaks off")


def _zip_members(
    stream: IO[bytes], source: Location, allowance: ExpansionLimit, depth: int
) -> Iterator[File]:
    with zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        allowance.spend(sum(member.file_size for member in members))
        if _DOCUMENT_MEMBERS.intersection(archive.namelist()):
            stream.seek(0)
            yield File(source, _read_all(stream, source))
            return
        for member in members:
            inner = source.inside(member.filename)
            size_limits.check_file_size(inner.name, member.file_size)
            if is_clutter(inner):
                yield File(inner)
                continue
            with archive.open(member) as file:
                yield from _member(file.read(member.file_size), inner, allowance, depth)


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


def _read_all(stream: IO[bytes], source: Location) -> bytes:
    whole = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        whole.write(chunk)
        size_limits.check_file_size(source.name, whole.tell())
    return whole.getvalue()


class _Metered(io.RawIOBase):
    """A decompressing stream that pays for each byte that it unpacks."""

    def __init__(self, stream: IO[bytes], allowance: ExpansionLimit) -> None:
        self._stream, self._allowance, self._paid = stream, allowance, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), _CHUNK))
        self._pay_up_to(self._stream.tell())
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # Seeking forward unpacks all that it passes.
        if whence == io.SEEK_SET:
            self._pay_up_to(offset)
        while whence == io.SEEK_END and self.read(_CHUNK):
            pass
        return self._stream.seek(offset, whence)

    def _pay_up_to(self, position: int) -> None:
        if position > self._paid:
            self._allowance.spend(position - self._paid)
            self._paid = position


@contextmanager
def explained(source: Location) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE + _FORMAT_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {source.name}: {error.strerror.lower()}") from error
        cause = printable(str(error))
        raise InputError(f"cannot unpack {source.name}; is it truncated? ({cause})") from error
