"""From paths to batches: finds the files, and the reader for each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.privacy import Quoting
from stockade.io.formats.plain_text import is_table_of_texts
from stockade.io.formats.records import is_one_sample
from stockade.io.schema import Each
from stockade.io.sources.files import File, Location, explained, is_clutter, is_packed, source_at
from stockade.io.sources.kinds import Kind, is_bare_svmlight, kind_of
from stockade.io.streaming.batch import Batch, Record, StreamOptions
from stockade.io.streaming.by_line import json_batches, svmlight_batches, text_batches
from stockade.io.streaming.delimited import delimited_batches
from stockade.io.streaming.feed import CHUNK, Feed, opened
from stockade.io.streaming.lines import lines_of
from stockade.io.streaming.messages import mail_batches, message_texts, text_file_batches
from stockade.io.streaming.resuming import unread
from stockade.io.streaming.whole import whole_batches

_BY_LINE = {
    Kind.DELIMITED: delimited_batches,
    Kind.JSON: json_batches,
    Kind.SVMLIGHT: svmlight_batches,
    Kind.TEXT: text_batches,
}


def read_stream(
    paths: Sequence[Path], reading: StreamOptions, progress: Mapping[str, Sequence[int]]
) -> Iterator[Batch]:
    """The samples that come after the marks in `progress`. All before a fault are given first."""
    is_lone_file = len(paths) == 1 and not paths[0].is_dir()
    by_line = reading.each is Each.LINE if reading.each else is_lone_file
    files = (it for path in dict.fromkeys(paths) for it in _files(path, source_at(path), ()))
    return _gathered(
        batch for file in files for batch in _unread(*file, reading, by_line, progress)
    )


def _files(
    path: Path, source: Location, above: tuple[Path, ...]
) -> Iterator[tuple[Path, Location]]:
    if str(path) == "-" or not path.is_dir():
        if source.is_given or path.is_file():
            yield path, source
    elif path.resolve() not in above:
        with explained(source):
            names = sorted(child.name for child in path.iterdir())
        for name in names:
            if not is_clutter(inner := source.inside(name)):
                yield from _files(path / name, inner, (*above, path.resolve()))


def _unread(
    path: Path,
    source: Location,
    reading: StreamOptions,
    by_line: bool,
    progress: Mapping[str, Sequence[int]],
) -> Iterator[Batch]:
    with opened(path, source) as feed:
        resumes = reading.resumes and not feed.is_pipe and str(path) != "-"
        batches = _batches(path, feed, replace(reading, resumes=resumes), by_line)
        if resumes:
            file, note = str(path.resolve()), f"{source.name} was replaced; read it from its start."
            batches = unread(batches, file, progress.get(file, (0, 0)), partial(reading.tell, note))
        for batch in batches:
            yield replace(batch, is_live=feed.is_pipe)


def _batches(path: Path, feed: Feed, reading: StreamOptions, by_line: bool) -> Iterator[Batch]:
    kind, source = _kind(feed, reading), feed.source
    if kind is Kind.EMPTY:
        return iter(())
    if kind is None:
        return whole_batches(path, feed, reading)
    if fault := _misfit(kind, reading):
        if source.is_given:
            raise InputError(f"{source.name} {fault}")
        reading.tell(Quoting("Passed over a file", f", {source.name},", f" which {fault}."))
        return iter(())
    if kind is Kind.MAIL:
        return mail_batches(feed, reading)
    if kind is Kind.TEXT and reading.each is None and b"\n" in feed.head.strip():
        taken, other = ("line", "file") if by_line else ("text file", "line")
        reading.tell(f"Took each {taken} as one message; --each {other} changes that.")
    if kind is Kind.TEXT and not by_line:
        return text_file_batches(feed)
    if kind in _BY_LINE:
        return _BY_LINE[kind](lines_of(feed), source, reading)
    return whole_batches(path, feed, reading)


def _kind(feed: Feed, reading: StreamOptions) -> Kind | None:
    """None for what has to be read whole to be known."""
    head, schema = File(feed.source, feed.head), reading.schema
    if is_packed(feed.head) or feed.head.startswith(b"PAR1"):
        return None
    kind = kind_of(head)
    if kind is Kind.JSON:
        return kind if is_one_sample(to_text(feed.head).lstrip().partition("\n")[0]) else None
    if kind is not Kind.TEXT:
        return kind
    if not schema.columns:
        is_table = not reading.each and is_table_of_texts(feed.head, schema)
        return Kind.DELIMITED if is_table else kind
    if is_bare_svmlight(head):
        return Kind.SVMLIGHT
    # A text in a folder may be somebody's notes.
    is_table = feed.source.is_given or any(it in to_text(feed.head) for it in schema.names)
    return Kind.DELIMITED if is_table else Kind.OTHER


def _misfit(kind: Kind, reading: StreamOptions) -> str | None:
    schema = reading.schema
    if kind is Kind.OTHER:
        return "is not mail, a PDF or a table"
    if kind is Kind.MAIL and schema.columns:
        return "is mail, but the model takes columns; save it in one pipeline with its vectoriser"
    if kind is Kind.SVMLIGHT and schema.is_text:
        return "is svmlight, but the model reads texts"
    if kind is Kind.PDF and not schema.counts_keywords:
        return "is a PDF, but the model counts no keywords"
    return None


def _gathered(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Joins the messages of small files, since a model takes as long over one as over many."""
    held: list[Record] = []
    size, fault = 0, None
    try:
        for batch in batches:
            is_held = batch.parse is message_texts and not batch.is_live
            if is_held:
                held += batch.records
                size += sum(len(record.content) for record in batch.records)
            if held and (size >= CHUNK or not is_held):
                yield Batch(held, message_texts)
                held, size = [], 0
            if not is_held:
                yield batch
    except InputError as error:
        fault = error
    if held:
        yield Batch(held, message_texts)
    if fault:
        raise fault
