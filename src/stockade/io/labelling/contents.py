"""Settles which of the files under some paths are the data, and gathers their batches."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stockade._util import progress
from stockade._util.errors import InputError
from stockade._util.formatting import listed
from stockade.io.formats.batch import ParseContext
from stockade.io.formats.catalogue import (
    DELIMITED,
    EMPTY,
    FORMATS,
    MAIL,
    PDF,
    SVMLIGHT,
    TEXT,
    UNKNOWN,
    Format,
    format_of,
    is_lost_pdf,
    why_unreadable,
)
from stockade.io.formats.pdf.parser import Pdf
from stockade.io.labelling.from_mail import MailSample
from stockade.io.labelling.path_labels import is_malicious_name, labels_by_name
from stockade.io.options import Malicious, ReadOptions
from stockade.io.schema import Schema
from stockade.io.sources.files import File, Location
from stockade.io.sources.finding import Finder, listed_paths

_NO_DATA = (EMPTY, UNKNOWN)
_TABLES = {TEXT, *(it for it in FORMATS if it.is_table)}
_PDFS_PER_STRAY = 10


@dataclass(frozen=True)
class _Found:
    """A file. Mail and PDFs become `samples` at once, to save memory; the rest waits as bytes."""

    file: File
    format: Format
    samples: list[Any]

    @property
    def source(self) -> Location:
        return self.file.source


def read_contents(
    paths: Sequence[Path], test: Sequence[Path], options: ReadOptions, schema: Schema | None
) -> tuple[list[Any], list[str]]:
    """Everything under `paths` and then `test`, in an order that depends only on names, and notes.

    The contents are all of one type: `MailSample`, `Pdf`, `RawTable` or `SparseRows`.
    """
    notes: list[str] = []
    context = ParseContext(notes.append, schema)
    file_notes, finder = context.file_notes, Finder(streams=False, notes=context.file_notes)
    with progress.task("Reading files") as advance, closing(context.pdf_parser):

        def survey(path: Path, is_test: bool) -> list[_Found]:
            found = []
            for file in finder.files(path, is_test):
                form = format_of(file)
                samples = _samples(file, form, context, options) if form in (MAIL, PDF) else []
                kept = File(file.source) if form in (MAIL, PDF, UNKNOWN) else file
                found.append(_Found(kept, form, samples))
                advance(1)
            return sorted(found, key=lambda it: it.source.path)

        # Test files go first, so that one which lies in a training folder counts as test data.
        tested = [it for path in test for it in survey(path, True)]
        found = [it for path in paths for it in survey(path, False)] + tested
        wanted = _wanted_formats(found, options.malicious)
        chosen, others = _choose(found, wanted)
        _require_data(chosen, others, paths, is_test=False)
        _require_data(chosen, others, test, is_test=True)
        if PDF in wanted:
            context.pdf_parser.check()
        if wanted is _TABLES:
            contents = _tables(chosen, context)
        else:
            contents = [
                sample
                for it in chosen
                for sample in it.samples or _samples(it.file, it.format, context, options)
            ]
    file_notes.passed_over = [it.source for it in others]
    return contents, [*notes, *file_notes.on_code_pages(), *file_notes.on_unread_files()]


def _samples(file: File, form: Format, context: ParseContext, options: ReadOptions) -> list[Any]:
    found = (it for batch in form.batches(file, context) for it in batch.content)
    return [it if form is PDF else MailSample.of(it, options) for it in found]


def _tables(chosen: list[_Found], context: ParseContext) -> list[Any]:
    sparse = [it.source.name for it in chosen if it.format is SVMLIGHT]
    dense = [it.source.name for it in chosen if it.format is not SVMLIGHT]
    if sparse and dense:
        raise InputError(
            f"{sparse[0]} is svmlight and {dense[0]} is not, so they cannot be read together"
        )
    tables = []
    for it in chosen:
        form = DELIMITED if it.format is TEXT else it.format
        if not (found := [batch.content for batch in form.batches(it.file, context)]):
            raise InputError(f"{it.source.name} holds no rows of data")
        tables += found
    return tables


def _wanted_formats(found: list[_Found], malicious: Malicious) -> set[Format]:
    mails = sum(len(it.samples) for it in found if it.format is MAIL)
    tables = sum(it.format.is_table for it in found)
    if _pdfs_are_samples(found, malicious):
        return {PDF}
    if _texts_are_samples(found, mails + tables, malicious):
        return {MAIL, TEXT}
    return {MAIL} if mails > tables else _TABLES


def _choose(found: list[_Found], wanted: set[Format]) -> tuple[list[_Found], list[_Found]]:
    """The files that are the data, and those that merely lie beside it."""
    has_tables = any(it.format.is_table for it in found)
    if PDF in wanted:
        found = [
            replace(it, format=PDF, samples=[Pdf(it.source, fault="not a PDF")])
            if is_lost_pdf(it.source, it.format)
            else it
            for it in found
        ]
    chosen: list[_Found] = []
    others: list[_Found] = []
    for it in found:
        is_stray_text = it.format is TEXT and has_tables and not it.source.is_given
        is_data = it.format in wanted and (MAIL in wanted or not is_stray_text)
        (chosen if is_data else others).append(it)
    for it in others:
        if it.source.is_given and (wanted is _TABLES or not _is_stray(it)):
            fault = why_unreadable(it.source.suffix, it.format) or (
                f"and {chosen[0].source.name} are not both mail, PDFs or tables, so cannot be mixed"
            )
            raise InputError(f"{it.source.name} {fault}")
    return chosen, others


def _is_stray(it: _Found) -> bool:
    """A shell pattern such as `spam/*` names stray files too. An empty `spam.mbox` is no stray."""
    is_unnamed = labels_by_name([it.source.path[-1:]]) == [None]
    return it.format in (TEXT, PDF, *_NO_DATA) and is_unnamed


def _pdfs_are_samples(found: list[_Found], malicious: Malicious) -> bool:
    """Whether there is nothing else, or the folders of both classes hold hardly anything else."""
    found = [it for it in found if it.format not in _NO_DATA]
    if len(formats := {it.format for it in found}) < 2 or PDF not in formats:
        return PDF in formats
    labels = labels_by_name([it.source.path for it in found], malicious)
    labelled = [(it, label) for it, label in zip(found, labels, strict=True) if label]
    classes = [is_malicious_name(label) for it, label in labelled if it.format is PDF]
    strays = sum(
        len(it.samples) or 1 for it, label in labelled if it.format is not PDF and label != "other"
    )
    return len(set(classes)) == 2 and len(classes) >= _PDFS_PER_STRAY * strays


def _texts_are_samples(found: list[_Found], rivals: int, malicious: Malicious) -> bool:
    """Whether these are folders such as ham/ and spam/ with one bare text in each file.

    Or whether `malicious` picks several files by their names, as `junk*` does.
    """
    paths = [it.source.path for it in found if it.format is TEXT]
    in_folders = sum(map(bool, labels_by_name([(*path[:-1], "") for path in paths])))
    is_picked = isinstance(malicious, str) and labels_by_name(paths, malicious).count(malicious) > 2
    return (len(paths) if is_picked and "*" in str(malicious) else in_folders) > max(rivals, 2)


def _require_data(
    chosen: list[_Found], others: list[_Found], paths: Sequence[Path], is_test: bool
) -> None:
    if paths and not any(it.source.is_test == is_test for it in chosen):
        where = listed_paths(paths)
        names = [it.source.name for it in others if it.source.is_test == is_test]
        detail = f", only {listed(names, 3)}" if names else ""
        besides = " besides the --test data" if chosen and not is_test else ""
        raise InputError(f"{where}: found no mail, PDF or table to read{besides}{detail}")
