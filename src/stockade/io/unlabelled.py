"""Files to samples for a model to score. They need no labels, and any that they have is ignored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed, printable
from stockade._util.privacy import Quoting
from stockade.io.contents import read_contents
from stockade.io.formats.mail import check_mail_options
from stockade.io.formats.pdf.parser import Pdf
from stockade.io.formats.svmlight import rows_at_width
from stockade.io.labelling.from_pdfs import check_pdf_options
from stockade.io.options import ReadOptions
from stockade.io.schema import Each, Schema
from stockade.io.tables.matching import rows_for
from stockade.samples.keywords import count_table

_NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Unlabelled:
    """Samples in the order of the input.

    Attributes
    ----------
    samples
        A list of texts, a data frame or a sparse matrix. It lacks the unreadable samples.
    names
        What a person would find each sample by, the unreadable ones included.
    notes
        Sentences on what was assumed, and on all that was left out.
    faults
        By position in `names`, why a sample could not be read.
    """

    samples: Any
    names: list[str]
    notes: tuple[str, ...] = ()
    faults: dict[int, str] = field(default_factory=dict)

    @property
    def fault_notes(self) -> list[str]:
        return [
            Quoting("Passed over a file", f", {self.names[at]}", f": {fault}")
            for at, fault in self.faults.items()
        ]


def read_unlabelled(
    paths: Sequence[Path],
    schema: Schema,
    options: ReadOptions = _NO_OPTIONS,
    each: Each | None = None,
    first_column: int | None = None,
) -> Unlabelled:
    r"""Read samples as `schema` describes them, so that none is read by the look of its neighbours.

    Parameters
    ----------
    paths
        What `read_dataset` takes, plain text files, or `-` for standard input.
    schema
        The model's input.
    options
        The column of text, and the label and other columns to ignore.
    each
        By default, a lone text file has a message on each line, and several have one each.
    first_column
        Whether svmlight files count from 0 or 1, where they do not show it.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> schema = Schema(columns=("zip",), categories={"zip": frozenset({"01234", "W1"})})
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "new.csv").write_text("id,zip\na7,01234\n")
    ...     read = read_unlabelled([Path(folder)], schema)
    >>> read.names, read.samples["zip"].tolist()
    (['a7'], ['01234'])
    """
    if not paths:
        raise InputError("no data was given; name a file or folder, or - for standard input")
    contents = read_contents(paths, schema=schema, each=each)
    where = printable(listed([str(path) for path in paths], 3))
    if contents.mails:
        check_mail_options(options, where)
        if schema.columns:
            raise InputError(
                f"the model takes {counted(len(schema.columns), 'column')}, but the samples are "
                "texts; save it in one pipeline with its vectoriser"
            )
        read = Unlabelled([it.text for it in contents.mails], [it.name for it in contents.mails])
    elif contents.pdfs:
        read = _from_pdfs(contents.pdfs, schema, options, where)
    elif contents.tables:
        read = Unlabelled(*rows_for(schema, contents.tables, options))
    elif schema.is_text:
        raise InputError(f"{where} is svmlight, but the model reads texts")
    else:
        read = Unlabelled(
            *rows_at_width(contents.sparse, len(schema.columns), first_column, options)
        )
    return replace(read, notes=read.notes + contents.notes)


def _from_pdfs(pdfs: list[Pdf], schema: Schema, options: ReadOptions, where: str) -> Unlabelled:
    if not schema.names:
        raise InputError(
            f"{where}: PDFs give counts of keywords, but the model names none; "
            "fit it on a data frame with columns such as '/JavaScript'"
        )
    check_pdf_options(pdfs, replace(options, keep=tuple(schema.names)), where)
    return Unlabelled(
        count_table([pdf.keywords for pdf in pdfs if pdf.fault is None], schema.names),
        [pdf.source.name for pdf in pdfs],
        faults={at: pdf.fault for at, pdf in enumerate(pdfs) if pdf.fault},
    )
