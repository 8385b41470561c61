"""Settles which files are samples for a model, and in which format, without reading them all."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.io.formats.catalogue import (
    DELIMITED,
    EMPTY,
    MAIL,
    PDF,
    SVMLIGHT,
    TEXT,
    UNKNOWN,
    Format,
    format_of,
    is_bare_svmlight,
    is_lost_pdf,
    why_unreadable,
)
from stockade.io.formats.plain_text import is_table_of_texts
from stockade.io.schema import Schema
from stockade.io.sources.files import File
from stockade.io.sources.lines import text_start

# The first so many small files show what the data is, and what only lies beside it.
_FILES_SURVEYED = 200
_BYTES_SURVEYED = 2**22

Found = tuple[File, Format]


def data_files(
    files: Iterator[File],
    schema: Schema,
    may_be_tables: bool,
    pass_over: Callable[[File, str], None],
) -> Iterator[Found]:
    """The files to read. Each other one goes to `pass_over`, with what is wrong with it.

    A file that the user named is refused instead, unless it is empty or a stray among messages.
    Unless plain text `may_be_tables`, it holds messages.
    """
    found = ((file, format_of(file)) for file in files)
    first, fault = _first_files(found)
    formats = Counter(form for _, form in first)
    mails = sum(1 + file.head.count(b"\nFrom ") for file, form in first if form is MAIL)
    tables = sum(count for form, count in formats.items() if form.is_table)
    has_pdfs = schema.counts_keywords and PDF in formats
    has_messages = not schema.columns and mails + formats[TEXT] > tables
    texts = (file for file, form in first if form is TEXT)
    are_tables = may_be_tables and not mails and all(is_table_of_texts(it, schema) for it in texts)
    for file, form in chain(first, () if fault else found):
        if has_pdfs and is_lost_pdf(file.source, form):
            yield file, PDF
            continue
        if file.source.is_given:
            is_beside = False
        elif form is TEXT:
            is_outnumbered = has_pdfs or (tables > 0 and not has_messages)
            is_beside = (is_outnumbered and not _names_inputs(file, schema)) or _is_attachment(file)
        else:
            is_beside = form.is_table and (has_pdfs or (has_messages and not are_tables))
        if form is TEXT and schema.columns:
            form = SVMLIGHT if is_bare_svmlight(file) else UNKNOWN if has_pdfs else DELIMITED
        elif form is TEXT and are_tables and is_table_of_texts(file, schema):
            form = DELIMITED
        misfit = "is not part of the data" if is_beside else _misfit(file, form, schema)
        is_stray = form is EMPTY or (form in (UNKNOWN, PDF) and (has_pdfs or has_messages))
        if misfit is None:
            yield file, form
        elif file.source.is_given and not is_stray:
            raise InputError(f"{file.source.name} {misfit}")
        else:
            pass_over(file, misfit)
    if fault:
        raise fault


def _first_files(found: Iterator[Found]) -> tuple[list[Found], InputError | None]:
    """They end with one that is still open, or before a fault, which must wait for its turn."""
    first, size = [], 0
    try:
        for file, form in found:
            first.append((file, form))
            size += len(file.head)
            if not file.is_whole or len(first) == _FILES_SURVEYED or size > _BYTES_SURVEYED:
                break
    except InputError as fault:
        return first, fault
    return first, None


def _names_inputs(file: File, schema: Schema) -> bool:
    """Whether a text has a header for the model, and so is not somebody's notes."""
    start, needed = text_start(file), [it for it in schema.names if it not in schema.optional]
    return schema.has_header and bool(needed) and all(name in start for name in needed)


def _is_attachment(file: File) -> bool:
    """Apple Mail keeps attachments as files, below the folder of their mailbox."""
    path = file.source.path
    return "Attachments" in path and any(name.endswith(".mbox") for name in path[:-1])


def _misfit(file: File, form: Format, schema: Schema) -> str | None:
    """Why the model cannot take a file of this format, if it cannot."""
    if form is MAIL and schema.columns:
        return (
            "is mail, so the samples are texts, but the model takes "
            f"{counted(len(schema.columns), 'column')}; save it in one pipeline with its vectoriser"
        )
    if form is PDF and not schema.counts_keywords:
        return (
            "is a PDF, which gives counts of keywords, but the model names none or other columns "
            "too; fit it on a data frame with columns such as '/JavaScript'"
        )
    return why_unreadable(file.source.suffix, form)
