"""A table as one file holds it, before anything is known about what its columns are for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade.io.sources.files import Location

# How people and programs write "no value", in lower case. In a text column these are texts.
MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"})
UNNAMED = "Unnamed: "
_SAMPLE_CELLS = 500


@dataclass(frozen=True)
class RawTable:
    """Cells under distinct column names.

    Attributes
    ----------
    cells
        A data frame. Columns may be typed already, or hold texts, or a mix. Empty cells are NaN.
    has_header
        If not, the columns are named by position.
    label_is_last
        Whether the format has the convention that the last column is the class.
    unit
        What the index of `cells` counts, from 0: lines of the file, where they are known.
    separator, decimal_mark
        What a text file was seen to use, as evidence on how it writes numbers.
    """

    source: Location
    cells: Any
    has_header: bool = True
    label_is_last: bool = False
    separator: str | None = None
    decimal_mark: str | None = None
    notes: tuple[str, ...] = ()
    unit: str = "row"

    def place(self, index: int) -> str:
        """Where a person would find the row that has this index."""
        return f"{self.source.name}, {self.unit} {index + 1}"

    def is_nameless(self, column: str) -> bool:
        return not self.has_header or column.startswith(UNNAMED)


class CellError(InputError):
    """A cell that cannot be read. `index` is that of its row, before which all is well."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


def column_names(header: Iterable[object]) -> list[str]:
    """Distinct names for a header's cells, with gaps and repeats named as pandas names them."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = base = printable(" ".join(str(cell).split())) or f"{UNNAMED}{position}"
        repeats = 0
        while name in names:
            repeats += 1
            name = f"{base}.{repeats}"
        names[name] = None
    return list(names)


def holds_text(column: Any) -> bool:
    """Whether a column is still texts, or texts mixed with other cells."""
    return bool(pd.api.types.is_string_dtype(column.dtype))


def spread_sample(column: Any) -> list[Any]:
    """Some of a column's cells that are not empty, from all along it."""
    present = column.dropna()
    return list(present.iloc[:: max(len(present) // _SAMPLE_CELLS, 1)].tolist())


def filled_sample(column: Any) -> list[Any]:
    """As `spread_sample`, without the words for "no value"."""
    return [cell for cell in spread_sample(column) if not is_missing(cell)]


def is_missing(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in MISSING


def mostly(hits: int, total: int) -> bool:
    """Whether so few cells differ from the rest that they are strays, and not another type."""
    return hits > 0 and (hits >= 0.9 * total or (hits >= 4 and total - hits == 1))
