"""What the parser of a format is given, and the batches that it yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from stockade.io.formats.pdf.parser import PdfParser
from stockade.io.schema import Schema
from stockade.io.sources.notes import FileNotes


@dataclass(frozen=True)
class Batch:
    """Consecutive samples of one file. A file in memory gives one batch for each table.

    Attributes
    ----------
    content
        A `RawTable`, `SparseRows`, or a list of `StoredMessage` or `Pdf`.
    openings
        For each sample, how it starts in the file, which stays the same when the file grows.
        None for the formats that are read whole.
    """

    content: Any
    openings: Sequence[str] | None = None


@dataclass(frozen=True)
class ParseContext:
    """What parsers share while files are read.

    Attributes
    ----------
    tell
        Takes notes as they arise.
    schema
        The input of the model that the samples are for, if there is one.
    file_notes
        Gathers what is said once of all files.
    by_line
        Whether plain text has a message on each line, and not one in each file.
    takes_unended
        Given the place of a last line without an end, says whether to read it.
    """

    tell: Callable[[str], None]
    schema: Schema | None = None
    file_notes: FileNotes = field(default_factory=FileNotes)
    by_line: bool = False
    takes_unended: Callable[[str], bool] = lambda _: True
    pdf_parser: PdfParser = field(default_factory=PdfParser)
