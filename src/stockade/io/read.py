"""Labelled files to a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stockade._util.errors import InputError
from stockade._util.formatting import listed, printable
from stockade.io.contents import read_contents
from stockade.io.formats.mail import dataset_from_mail
from stockade.io.formats.svmlight import dataset_from_svmlight
from stockade.io.labelling.from_pdfs import dataset_from_pdfs
from stockade.io.labelling.from_tables import dataset_from_tables
from stockade.io.options import ReadOptions
from stockade.samples.dataset import Dataset

_NO_OPTIONS = ReadOptions()


def read_dataset(
    paths: Sequence[Path], options: ReadOptions = _NO_OPTIONS, test: Sequence[Path] = ()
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

    Raises
    ------
    InputError
        If a file is unreadable or its meaning is unclear. The message names the cure.
    """
    if not paths:
        raise InputError("no data was given; name a file or folder, or try --example mail")
    contents = read_contents(
        paths, test, options.malicious, raw_mail=options.raw_mail, known=options.known
    )
    where = printable(listed([str(path) for path in (*paths, *test)], 3))
    if contents.mails:
        dataset = dataset_from_mail(contents.mails, options, where)
    elif contents.pdfs:
        dataset = dataset_from_pdfs(contents.pdfs, options, where)
    elif contents.tables:
        dataset = dataset_from_tables(contents.tables, options)
    else:
        dataset = dataset_from_svmlight(contents.sparse, options)
    return replace(dataset, notes=dataset.notes + contents.notes)
