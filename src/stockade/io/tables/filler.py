"""Rows that hold no sample: empty ones, repeats of the header, and totals."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools
from stockade.io.tables.columns import without_rows
from stockade.io.tables.raw_table import MISSING, UNNAMED, CellError, RawTable, holds_text

FIGURE = re.compile(r"[-+($€£]*[.,]?\d[-+\d\s.,:/'e%)$€£]*|-?inf|true|false")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


def without_filler_rows(table: RawTable, may_end_in_totals: bool) -> RawTable:
    """The table's samples, with a note on what else it had. The index keeps their places."""
    cells, notes = table.cells, table.notes
    is_empty = np.ones(len(cells), dtype=bool)
    for position in range(cells.shape[1]):
        if not is_empty.any():
            break
        is_empty[is_empty] = _is_blank(cells.iloc[:, position][is_empty])
    cells = without_rows(cells, is_empty)
    if table.has_header and (is_header := _repeats_header(cells)).any():
        cells = without_rows(cells, is_header)
        notes = (*notes, f"{table.source.name}: passed over rows that repeat the header.")
    if table.has_header:
        _refuse_reordered_header(table, cells)
    if may_end_in_totals and len(cells) > 1 and is_total_row(cells.iloc[-1].tolist()):
        cells = without_rows(cells, np.arange(len(cells)) == len(cells) - 1)
        notes = (*notes, f"{table.source.name}: passed over the closing row of totals.")
    return replace(table, cells=cells, notes=notes)


def is_total_row(cells: Sequence[object]) -> bool:
    """Whether a table's last row is a spreadsheet's totals: that word, and then only figures."""
    filled = [text for cell in cells if (text := str(cell).strip().casefold()) not in MISSING]
    return (
        len(filled) > 1
        and _TOTAL.fullmatch(filled[0]) is not None
        and all(FIGURE.fullmatch(text) for text in filled[1:])
    )


def _repeats_header(cells: Any) -> Bools:
    """Files that were joined keep their headers, each perhaps behind a byte-order mark."""
    named = [name for name in cells if not name.startswith(UNNAMED)]
    repeats = np.full(len(cells), len(named) > 1 and all(holds_text(cells[it]) for it in named))
    for name in named:
        if repeats.any():
            repeats[repeats] = cells[name][repeats].astype(str).str.strip('\ufeff" ') == name
    return repeats


def _refuse_reordered_header(table: RawTable, cells: Any) -> None:
    """The rows after such a header would be read into the wrong columns."""
    names = [name for name in cells if not name.startswith(UNNAMED)]
    if len(names) < 2 or not all(holds_text(cells[it]) for it in names):
        return
    for index, row in cells.loc[cells[names[0]].isin(names), names].iterrows():
        if set(map(str, row)) == set(names):
            raise CellError(
                f"{table.place(index)} repeats the header in another order; "
                "give the files that were joined one by one",
                index,
            )


def _is_blank(column: Any) -> Any:
    is_blank = column.isna()
    return (is_blank | (column.astype(str).str.strip() == "")) if holds_text(column) else is_blank
