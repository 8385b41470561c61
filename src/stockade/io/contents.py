"""Parses the files under some paths and settles which of them are the data. No labels yet."""

import csv
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from stockade._util import progress
from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed, printable
from stockade._util.privacy import Quoting
from stockade.io.formats.arff import read_arff
from stockade.io.formats.delimited import read_delimited
from stockade.io.formats.mail import StoredMessage, read_mail
from stockade.io.formats.parquet import read_parquet
from stockade.io.formats.pdf.parser import Parser, Pdf
from stockade.io.formats.plain_text import is_table_of_texts, line_messages, whole_message
from stockade.io.formats.records import read_json
from stockade.io.formats.svmlight import SparseRows, read_svmlight
from stockade.io.formats.workbook import read_workbook
from stockade.io.labelling.path_labels import is_malicious_name, labels_by_name
from stockade.io.schema import Each, Schema
from stockade.io.sources.files import File, Location, find_files
from stockade.io.sources.kinds import Kind, is_bare_svmlight, kind_of, why_unreadable
from stockade.io.tables.raw_table import RawTable
from stockade.samples.dataset import Categories

_TABLE_READERS: dict[Kind, Callable[[File], list[RawTable]]] = {
    Kind.JSON: read_json,
    Kind.PARQUET: read_parquet,
    Kind.ARFF: read_arff,
}
# How the parsers that we call report a file that is not what it claims to be.
_PARSE_ERRORS = (ValueError, TypeError, OverflowError, RecursionError, OSError, EOFError)
_FORMAT_ERRORS = (csv.Error, zipfile.BadZipFile, zlib.error)
_NO_DATA = (Kind.EMPTY, Kind.OTHER)
_TABLE_KINDS = set(Kind) - {Kind.MAIL, Kind.PDF, *_NO_DATA}
_PDFS_PER_STRAY = 10
_HASH = re.compile(r"[0-9a-fA-F]{6,}")


@dataclass(frozen=True)
class FileContents:
    """What the files hold. Exactly one of `mails`, `pdfs`, `tables` and `sparse` is not empty."""

    notes: tuple[str, ...]
    mails: list[StoredMessage] = field(default_factory=list)
    pdfs: list[Pdf] = field(default_factory=list)
    tables: list[RawTable] = field(default_factory=list)
    sparse: list[SparseRows] = field(default_factory=list)


@dataclass(frozen=True)
class _Found:
    """A file. Mail and PDFs are parsed at once, to save memory; the rest waits as bytes."""

    file: File
    kind: Kind
    mails: list[StoredMessage]
    pdf: Pdf | None = None

    @property
    def source(self) -> Location:
        return self.file.source


def read_contents(
    paths: Sequence[Path],
    test: Sequence[Path] = (),
    malicious: str | None = None,
    schema: Schema | None = None,
    each: Each | None = None,
    raw_mail: bool = False,
    known: Categories | None = None,
) -> FileContents:
    """Read everything under `paths` and then `test`, in an order that depends only on names.

    With a `schema`, that says what the samples are, and not the labels in the names of folders.
    """
    seen: set[Path] = set()
    with progress.task("Reading files") as advance, closing(Parser()) as parser:
        # Test files go first, so that one which lies in a training folder counts as test data.
        tested = [
            it for path in test for it in _survey(path, seen, True, parser, advance, raw_mail)
        ]
        found = [
            it for path in paths for it in _survey(path, seen, False, parser, advance, raw_mail)
        ] + tested
        repeats = [it.source.name for it in found if it.file.is_repeat]
        found = [it for it in found if not it.file.is_repeat]
        if schema is None:
            wanted = _labelled_kinds(found, malicious)
        else:
            found = _reconsidered(found, schema, each)
            wanted = _kinds_for(schema, found)
        chosen, others = _choose(found, wanted)
        _require_data(chosen, others, paths, is_test=False)
        _require_data(chosen, others, test, is_test=True)
        if chosen[0].kind is Kind.PDF:
            parser.check()
        notes = tuple(_notes(others, repeats))
        if Kind.MAIL in wanted:
            return _messages(chosen, each if schema else Each.FILE, notes)
        return _parse(chosen, notes, schema, known or {})


def _survey(
    path: Path,
    seen: set[Path],
    is_test: bool,
    parser: Parser,
    advance: progress.Advance,
    raw_mail: bool,
) -> list[_Found]:
    found = []
    for file in find_files(path, seen, is_test):
        kind = kind_of(file)
        mails = read_mail(file, raw_mail) if kind is Kind.MAIL else []
        pdf = parser.read(file) if kind is Kind.PDF else None
        if kind in (Kind.MAIL, Kind.PDF, Kind.OTHER):
            file = File(file.source)
        found.append(_Found(file, kind, mails, pdf))
        advance(1)
    return sorted(found, key=lambda it: it.source.path)


def _labelled_kinds(found: list[_Found], malicious: str | None) -> set[Kind]:
    mail, tables = sum(len(it.mails) for it in found), _table_count(found)
    if _pdfs_are_samples(found, malicious):
        return {Kind.PDF}
    if _texts_are_samples(found, mail + tables):
        return {Kind.MAIL, Kind.TEXT}
    return {Kind.MAIL} if mail > tables else _TABLE_KINDS


def _kinds_for(schema: Schema, found: list[_Found]) -> set[Kind]:
    kinds = {it.kind for it in found} - {*_NO_DATA}
    if Kind.PDF in kinds and (schema.counts_keywords or len(kinds) == 1):
        return {Kind.PDF}
    if schema.columns:
        return {Kind.MAIL} if kinds == {Kind.MAIL} else _TABLE_KINDS
    messages = sum(len(it.mails) or it.kind is Kind.TEXT for it in found)
    return {Kind.MAIL, Kind.TEXT} if messages > _table_count(found) else _TABLE_KINDS


def _reconsidered(found: list[_Found], schema: Schema, each: Each | None) -> list[_Found]:
    """The files, with those texts of no known form that the schema shows to be tables."""
    texts = [it.file for it in found if it.kind is Kind.TEXT]
    if schema.columns:
        kind = Kind.SVMLIGHT if all(map(is_bare_svmlight, texts)) else Kind.TEXT
    elif each or any(it.mails for it in found):
        return found
    else:
        are_tables = all(is_table_of_texts(file.data, schema) for file in texts)
        kind = Kind.DELIMITED if are_tables else Kind.TEXT
    return [replace(it, kind=kind) if it.kind is Kind.TEXT else it for it in found]


def _table_count(found: list[_Found]) -> int:
    return sum(it.kind in _TABLE_KINDS and it.kind is not Kind.TEXT for it in found)


def _choose(found: list[_Found], wanted: set[Kind]) -> tuple[list[_Found], list[_Found]]:
    """The files that are the data, and those that merely lie beside it."""
    tables = _table_count(found)
    if Kind.PDF in wanted:
        found = _with_unnamed_as_lost(found)

    def is_data(it: _Found) -> bool:
        is_stray_text = it.kind is Kind.TEXT and tables and not it.source.is_given
        return it.kind in wanted and (Kind.MAIL in wanted or not is_stray_text)

    chosen = [it for it in found if is_data(it)]
    others = [it for it in found if not is_data(it)]
    is_file_a_sample = Kind.MAIL in wanted or Kind.PDF in wanted
    for it in others:
        if it.source.is_given and not (is_file_a_sample and _is_stray(it)):
            raise InputError(f"{it.source.name} {_fault(it, chosen)}")
    return chosen, others


def _is_stray(it: _Found) -> bool:
    """A shell pattern such as `spam/*` names stray files too. An empty `spam.mbox` is no stray."""
    is_unnamed = labels_by_name([it.source.path[-1:]]) == [None]
    return it.kind in (Kind.TEXT, Kind.PDF, *_NO_DATA) and is_unnamed


def _pdfs_are_samples(found: list[_Found], malicious: str | None) -> bool:
    """Whether there is nothing else, or the folders of both classes hold hardly anything else."""
    found = [it for it in found if it.kind not in _NO_DATA]
    if len(kinds := {it.kind for it in found}) < 2 or Kind.PDF not in kinds:
        return Kind.PDF in kinds
    labels = labels_by_name([it.source.path for it in found], malicious)
    labelled = [(it, label) for it, label in zip(found, labels, strict=True) if label]
    classes = [is_malicious_name(label) for it, label in labelled if it.pdf]
    strays = sum(len(it.mails) or 1 for it, label in labelled if not it.pdf and label != "other")
    return len(set(classes)) == 2 and len(classes) >= _PDFS_PER_STRAY * strays


def _with_unnamed_as_lost(found: list[_Found]) -> list[_Found]:
    """Malware is often filed under its hash, so such a name among PDFs is a damaged one."""
    return [
        _Found(it.file, Kind.PDF, [], Pdf(it.source, {}, "not a PDF"))
        if it.kind in (Kind.TEXT, *_NO_DATA) and _HASH.fullmatch(it.source.path[-1])
        else it
        for it in found
    ]


def _texts_are_samples(found: list[_Found], rivals: int) -> bool:
    """Whether these are folders such as ham/ and spam/ with one bare text in each file."""
    folders = [(*it.source.path[:-1], "") for it in found if it.kind is Kind.TEXT]
    return sum(map(bool, labels_by_name(folders))) > max(rivals, 2)


def _messages(chosen: list[_Found], each: Each | None, notes: tuple[str, ...]) -> FileContents:
    is_lone_file = len(chosen) == 1 and chosen[0].source.is_given
    is_by_line = is_lone_file if each is None else each is Each.LINE
    mails = []
    for it in chosen:
        if it.kind is Kind.MAIL:
            mails += it.mails
        else:
            mails += line_messages(it.file) if is_by_line else [whole_message(it.file)]
    if not mails:
        raise InputError(f"{chosen[0].source.name} is empty")
    texts = (it.file.data for it in chosen if it.kind is Kind.TEXT)
    if each is None and any(b"\n" in text.strip() for text in texts):
        taken, other = ("line", "file") if is_by_line else ("text file", "line")
        notes = (*notes, f"Took each {taken} as one message; --each {other} changes that.")
    return FileContents(notes, mails=mails)


def _fault(it: _Found, chosen: list[_Found]) -> str:
    if it.kind is Kind.EMPTY:
        return "is empty"
    if it.kind is Kind.OTHER:
        return why_unreadable(it.source.suffix)
    return f"and {chosen[0].source.name} are not both mail, PDFs or tables, so cannot be mixed"


def _require_data(
    chosen: list[_Found], others: list[_Found], paths: Sequence[Path], is_test: bool
) -> None:
    if paths and not any(it.source.is_test == is_test for it in chosen):
        where = printable(listed([str(path) for path in paths], 3))
        names = [it.source.name for it in others if it.source.is_test == is_test]
        detail = f", only {listed(names, 3)}" if names else ""
        besides = " besides the --test data" if chosen and not is_test else ""
        raise InputError(f"{where}: found no mail, PDF or table to read{besides}{detail}")


def _notes(others: list[_Found], repeats: list[str]) -> Iterator[str]:
    if others:
        counts = Counter(printable(it.source.path[-1]) for it in others)
        names = [name if count == 1 else f"{name} ({count:,})" for name, count in counts.items()]
        files = counted(len(others), "file that is", "files that are")
        yield Quoting(f"Passed over {files} not part of the data", f": {listed(names, 10)}", ".")
    if repeats:
        yield Quoting("Read only once what was given twice", f": {listed(repeats)}", ".")


def _parse(
    chosen: list[_Found], notes: tuple[str, ...], schema: Schema | None, known: Categories
) -> FileContents:
    if chosen[0].kind is Kind.PDF:
        return FileContents(notes, pdfs=[it.pdf for it in chosen if it.pdf])
    sparse = [it for it in chosen if it.kind is Kind.SVMLIGHT]
    dense = [it for it in chosen if it.kind is not Kind.SVMLIGHT]
    if sparse and dense:
        raise InputError(
            f"{sparse[0].source.name} is svmlight and {dense[0].source.name} is not, "
            "so they cannot be read together"
        )
    return FileContents(
        notes,
        tables=[table for it in dense for table in _tables(it, schema, known)],
        sparse=[read_svmlight(it.file, needs_labels=schema is None) for it in sparse],
    )


def _tables(it: _Found, schema: Schema | None, known: Categories) -> list[RawTable]:
    try:
        if it.kind in (Kind.DELIMITED, Kind.TEXT):
            return read_delimited(it.file, schema, known)
        if it.kind is Kind.WORKBOOK:
            return read_workbook(it.file, schema)
        return _TABLE_READERS[it.kind](it.file)
    except InputError:
        raise
    except _PARSE_ERRORS + _FORMAT_ERRORS as error:
        cause = printable(str(error).strip())[:150]
        raise InputError(f"{it.source.name} is truncated or damaged ({cause})") from error
