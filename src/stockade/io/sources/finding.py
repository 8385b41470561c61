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
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import listed, printable
from stockade._util.size_limits import ExpansionLimit
from stockade.io.sources.files import File, Location, OpenFile, explained
from stockade.io.sources.notes import FileNotes

_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_CHUNK = 2**18
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# Office documents are zip archives too, but each is one file to us.
_DOCUMENT_MEMBERS = frozenset({"[Content_Types].xml", "META-INF/manifest.xml"})
_TOOL_FOLDERS = frozenset({".git", ".svn", ".ipynb_checkpoints", "__MACOSX"})


@dataclass
class Finder:
    """Finds the files under paths, each only once. The path `-` is standard input.

    Attributes
    ----------
    streams
        Whether files stay open, so that each must be read before the next is asked for, and an
        archive's members come in the order of their names. Otherwise each is read into memory.
    notes
        Takes the names of the files that are found a second time.
    """

    streams: bool
    notes: FileNotes
    _seen: set[Path] = field(default_factory=set)

    def files(self, path: Path, is_test: bool = False) -> Iterator[File]:
        """Every file at or under `path` that was not found before."""
        if str(path) == "-":
            return self._standard_input(Location("standard input", ("-",), is_test))
        parts = Path(os.path.normpath(path.absolute())).parts
        return self._visit(path, Location(printable(str(path)), parts, is_test))

    def _standard_input(self, source: Location) -> Iterator[File]:
        if Path("-") in self._seen:
            self.notes.repeats.append(source.name)
            return
        self._seen.add(Path("-"))
        if sys.stdin is None:
            raise InputError("standard input is closed")
        stream: Any = sys.stdin.buffer
        with explained(source):
            if not self.streams:
                stream = io.BytesIO(_read_once(stream, source))
            stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            yield from self._unpack(stream, source, self._limit_for(stream, source))

    def _visit(self, path: Path, source: Location) -> Iterator[File]:
        """Below a path that was given, `path` has links only as its last part."""
        with explained(source):
            if not source.is_given and (
                _is_clutter(source) or not (path.is_file() or path.is_dir())
            ):
                yield File(source)
            elif (
                real := path.resolve() if source.is_given or path.is_symlink() else path
            ) in self._seen:
                self.notes.repeats.append(source.name)
            elif path.is_dir():
                self._seen.add(real)
                for child in sorted(real.iterdir()):
                    yield from self._visit(child, source.inside(child.name))
            else:
                self._seen.add(real)
                with path.open("rb") as stream:
                    for file in self._unpack(stream, source, self._limit_for(stream, source)):
                        file.on_disk = real if stream.seekable() else None
                        yield file

    def _limit_for(self, stream: IO[bytes], source: Location) -> ExpansionLimit | None:
        """None for a pipe, whose size is unknown."""
        if not stream.seekable():
            return None
        start = stream.tell()
        size = stream.seek(0, io.SEEK_END)
        stream.seek(start)
        return ExpansionLimit(source.name, size, has_ceiling=not self.streams)

    def _unpack(
        self, stream: Any, source: Location, limit: ExpansionLimit | None, depth: int = 0
    ) -> Iterator[File]:
        if depth > size_limits.ARCHIVE_DEPTH:
            raise InputError(
                f"{source.name} is packed more than {size_limits.ARCHIVE_DEPTH} levels deep"
            )
        if decompress := _decompressor_for(stream.peek(tarfile.BLOCKSIZE)):
            name = _COMPRESSION_SUFFIX.sub("", source.path[-1])
            source = replace(source, path=(*source.path[:-1], name))
            with decompress(stream) as plain:
                metered = io.BufferedReader(_Metered(plain, limit), _CHUNK) if limit else plain
                yield from self._unpack(metered, source, limit, depth + 1)
            return
        file = OpenFile(source, stream, is_live=limit is None)
        if not _is_archive(file.head):
            if self.streams:
                yield file
            elif limit and not depth:
                size_limits.check_file_size(source.name, limit.packed_size)
                stream.seek(0)
                yield File(source, stream.read())
            else:
                yield File(source, file.data)
            return
        if limit is None:
            stream, limit = io.BytesIO(file.data), ExpansionLimit(source.name, len(file.data))
        limit.has_ceiling = True
        stream.seek(0)
        members = self._members(stream, source, limit, depth, _is_tar(file.head))
        # Members lie in any order, and a compressed archive is slow to seek in.
        for member in sorted(members, key=lambda it: it.source.path) if self.streams else members:
            member.is_member = True
            yield member

    def _members(
        self, stream: IO[bytes], source: Location, limit: ExpansionLimit, depth: int, is_tar: bool
    ) -> Iterator[File]:
        for file in _tar_members(stream, source) if is_tar else _zip_members(stream, source, limit):
            is_packed = _is_archive(file.head) or _decompressor_for(file.head)
            if not is_packed or file.source == source:
                yield file
                continue
            with explained(file.source):
                packed: Any = io.BytesIO(file.head)
                for inner in self._unpack(io.BufferedReader(packed), file.source, limit, depth + 1):
                    yield File(inner.source, inner.data)


def listed_paths(paths: Sequence[Path]) -> str:
    """The first few paths, to open a message with."""
    return printable(listed([str(path) for path in paths], 3))


@lru_cache(maxsize=1)
def _read_once(stream: IO[bytes], source: Location) -> bytes:
    """A command may read its data again with other options, and a pipe cannot be rewound."""
    return OpenFile(source, stream, is_live=False).data


def _decompressor_for(head: bytes) -> Any:
    """What opens a stream that starts with these bytes, or None if it is not compressed."""
    if not head.startswith(tuple(_DECOMPRESSORS)) or _is_tar(head):
        return None
    return next(it for magic, it in _DECOMPRESSORS.items() if head.startswith(magic))


def _is_clutter(source: Location) -> bool:
    name = source.path[-1]
    # macOS and Windows keep a file's attributes in a twin when it is copied to another system.
    return name in _TOOL_FOLDERS or name.startswith("._") or name.endswith("Zone.Identifier")


def _is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP) or _is_tar(head)


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


def _tar_members(stream: IO[bytes], source: Location) -> Iterator[File]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            inner = source.inside(member.name)
            if member.isfile() and not member.issparse() and not _is_clutter(inner):
                size_limits.check_file_size(inner.name, member.size)
                # Straight from the stream: tarfile's own file objects take longer than the read.
                stream.seek(member.offset_data)
                yield File(inner, stream.read(member.size))
            elif not member.isdir():
                yield File(inner)
        # tarfile takes a cut or garbled header for the end. A true end is followed by zeros only.
        is_cut = stream.tell() < archive.offset + tarfile.BLOCKSIZE
        if is_cut or stream.read(size_limits.MIB).strip(b"\0"):
            raise EOFError("the archive breaks off")


def _zip_members(stream: IO[bytes], source: Location, limit: ExpansionLimit) -> Iterator[File]:
    with zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        limit.spend(sum(member.file_size for member in members))
        if _DOCUMENT_MEMBERS.intersection(archive.namelist()):
            stream.seek(0)
            yield File(source, OpenFile(source, stream, is_live=False).data)
            return
        for member in members:
            inner = source.inside(member.filename)
            size_limits.check_file_size(inner.name, member.file_size)
            if _is_clutter(inner):
                yield File(inner)
                continue
            with archive.open(member) as file:
                yield File(inner, file.read(member.file_size))


class _Metered(io.RawIOBase):
    """A decompressing stream that pays for each byte that it unpacks."""

    def __init__(self, stream: Any, limit: ExpansionLimit) -> None:
        self._stream, self._limit, self._paid = stream, limit, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read1(min(len(buffer), _CHUNK))
        self._pay_up_to(self._stream.tell())
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # Seeking forward unpacks all that it passes.
        if whence == io.SEEK_SET:
            self._pay_up_to(offset)
        while whence == io.SEEK_END and self.read(_CHUNK):
            pass
        return int(self._stream.seek(offset, whence))

    def _pay_up_to(self, position: int) -> None:
        if position > self._paid:
            self._limit.spend(position - self._paid)
            self._paid = position
