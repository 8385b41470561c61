"""A file as blocks of decoded lines."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice

from stockade._util import size_limits
from stockade._util.decoding import UTF16_MARKS, charset_of, to_text
from stockade._util.errors import InputError
from stockade.io.sources.files import File, Location
from stockade.io.sources.notes import FileNotes

# The encoding is judged by so many lines that are not ASCII, within so many bytes of the first.
_EVIDENCE_LINES = 500
_LOOKAHEAD_BYTES = 2**22


@dataclass(frozen=True)
class Lines:
    """Consecutive lines without their ends, from line number `first`.

    A file's last block `is_last`, and may be empty. If it `is_unended`, so is its last line.
    """

    first: int
    texts: list[str]
    is_last: bool
    is_unended: bool

    def filled(self) -> tuple[list[int], list[str]]:
        """The numbers and texts of the lines that are not blank."""
        numbers = [at for at, text in enumerate(self.texts, self.first) if text.strip()]
        return numbers, [self.texts[at - self.first] for at in numbers]

    def bad_line(self, source: Location, number: int, fault: str) -> InputError:
        """The error for a line of this file, given what is wrong with it."""
        is_cut = self.is_unended and number == self.first + len(self.texts) - 1
        cure = "it may be half-written, or the file truncated" if is_cut else "correct or remove it"
        return InputError(f"{source.name}: line {number} {fault}; {cure}")


def lines_of(file: File, notes: FileNotes, ignored: str = "") -> Iterator[Lines]:
    """A block for each chunk, without the character `ignored`. A file in memory is one block."""
    number = 1
    for text, is_last in _decoded(file, notes):
        # Windows' `copy` ends the files that it joins with Ctrl-Z.
        texts = text.replace(ignored, "").removesuffix("\x1a").split("\n")
        is_unended = bool(texts[-1].strip())
        if not is_unended:
            texts.pop()
        yield Lines(number, texts, is_last, is_unended)
        number += len(texts)


def text_of(data: bytes, source: Location, notes: FileNotes) -> str:
    """The text of bytes that are decoded at once, with a note on their code page."""
    charset = charset_of(data.removeprefix(codecs.BOM_UTF8))
    notes.add_encoding(source, charset)
    return to_text(data, charset)


def text_start(file: File, size: int = 16384) -> str:
    """Enough of a file's text to know its format by. Only the ASCII in it can be relied on."""
    return to_text(file.head[:size], _wide_charset(file.head) or "utf-8")


def _wide_charset(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if a byte-order mark says so."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    return "utf-16" if head.startswith(UTF16_MARKS) else None


def _decoded(file: File, notes: FileNotes) -> Iterator[tuple[str, bool]]:
    """Each block's text, and whether it is the last. A pipe cannot wait for more evidence."""
    charset = "utf-8"
    evidence: list[bytes] = []
    blocks = _whole_lines(file)
    for block in blocks:
        held, fault = [block], None
        if len(evidence) < _EVIDENCE_LINES and (found := _evidence_in(block[0])):
            evidence, ahead = evidence + found, 0
            try:
                while not file.is_live and len(evidence) < _EVIDENCE_LINES:
                    if ahead > _LOOKAHEAD_BYTES or (more := next(blocks, None)) is None:
                        break
                    held.append(more)
                    evidence, ahead = evidence + _evidence_in(more[0]), ahead + len(more[0])
            except InputError as error:
                fault = error
            charset = _charset_shown(evidence[:_EVIDENCE_LINES])
            if charset != "utf-8":
                file.code_page = charset
        for data, is_last in held:
            text, used = _text(data, charset)
            notes.add_encoding(file.source, used)
            yield text, is_last
        if fault:
            raise fault


def _charset_shown(lines: list[bytes]) -> str:
    """A few lines from elsewhere do not turn a file in UTF-8 into another encoding."""
    others = sum(not _fits(line, "utf-8") for line in lines)
    return "utf-8" if others <= len(lines) / 10 else charset_of(b"\n".join(lines))


def _text(data: bytes, charset: str) -> tuple[str, str]:
    """The text, and the encoding of any lines not in UTF-8. Files that were joined may mix two."""
    other = charset
    try:
        text = data.decode(charset)
    except UnicodeDecodeError:
        lines = data.splitlines(keepends=True)
        others = dict.fromkeys(line for line in lines if not _fits(line, charset))
        other = charset_of(b"".join(others)) if charset == "utf-8" else charset
        text = "".join(it.decode(other if it in others else charset, "replace") for it in lines)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, other


def _fits(line: bytes, charset: str) -> bool:
    try:
        line.decode(charset)
    except UnicodeDecodeError:
        return False
    return True


def _evidence_in(data: bytes) -> list[bytes]:
    """The first lines that are not ASCII."""
    lines = () if data.isascii() else data.splitlines()
    return list(islice(filterfalse(bytes.isascii, lines), _EVIDENCE_LINES))


def _whole_lines(file: File) -> Iterator[tuple[bytes, bool]]:
    """The chunks, cut at line ends, and for each whether it is the last."""
    if file.is_whole:
        yield b"".join(_narrowed(file)), True
        return
    rest, after_return = bytearray(), False
    for chunk in _narrowed(file):
        rest += chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        new = max(len(rest) - len(chunk), 0)
        if end := max(rest.rfind(b"\n", new), rest.rfind(b"\r", new)) + 1:
            yield bytes(rest[:end]), False
            del rest[:end]
        size_limits.check_file_size(file.source.name, len(rest))
    yield bytes(rest), True


def _narrowed(file: File) -> Iterator[bytes]:
    """The chunks without a byte-order mark. UTF-16 and UTF-32 become UTF-8."""
    chunks = file.chunks()
    if charset := _wide_charset(file.head):
        chunks = (it.encode() for it in codecs.iterdecode(chunks, charset, "replace"))
    yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    yield from chunks
