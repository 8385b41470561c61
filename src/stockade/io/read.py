"""Reads labelled files as a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stockade._util.errors import InputError
from stockade.io.formats.pdf.parser import Pdf
from stockade.io.formats.svmlight import SparseRows
from stockade.io.labelling.contents import read_contents
from stockade.io.labelling.from_mail import MailSample, dataset_from_mail
from stockade.io.labelling.from_pdfs import dataset_from_pdfs
from stockade.io.labelling.from_svmlight import dataset_from_svmlight
from stockade.io.labelling.from_tables import dataset_from_tables
from stockade.io.options import ReadOptions
from stockade.io.schema import Schema
from stockade.io.sources.finding import listed_paths
from stockade.io.tables.raw_table import RawTable
from stockade.samples.dataset import Dataset

_NO_OPTIONS = ReadOptions()


def read_dataset(
    paths: Sequence[Path],
    options: ReadOptions = _NO_OPTIONS,
    test: Sequence[Path] = (),
    schema: Schema | None = None,
) -> Dataset:
    """Read samples of two classes from files, folders and archives.

    Parameters
    ----------
    paths
        Mail, PDFs, tables or svmlight files, or folders and archives of one of those.
    options
        What the user settled about labels and columns.
    test
        The user's own test data. It is read with the rest, so that the label, the columns and
        their types agree, and it is marked in `is_test`.
    schema
        The input of the user's model, whose columns are then read as they are for scoring.

    Raises
    ------
    InputError
        If a file is unreadable or its meaning is unclear. The message names the cure.
    """
    if not paths:
        raise InputError("no data was given; name a file or folder, or try --example mail")
    contents, notes = read_contents(paths, test, options, schema)
    where = listed_paths([*paths, *test])
    if options.split_columns and not isinstance(contents[0], RawTable):
        raise InputError(
            f"{where}: --time and --group name columns of a table, and this data has none; "
            "split it yourself, and give the held-out files with --test"
        )
    match contents[0]:
        case MailSample():
            dataset = dataset_from_mail(contents, options, where)
        case Pdf():
            dataset = dataset_from_pdfs(contents, options, schema.names if schema else (), where)
        case SparseRows():
            dataset = dataset_from_svmlight(contents, options, schema)
        case _:
            dataset = dataset_from_tables(contents, options, schema)
    return replace(dataset, notes=(*dataset.notes, *dict.fromkeys(notes)))
