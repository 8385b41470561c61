"""Spreadsheets: the largest sheet, and any other with the same columns."""

import io
import re
import zipfile
from dataclasses import replace
from typing import Any

import pandas as pd

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import quoted_list
from stockade._util.privacy import Quoting
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.formats.layout import find_layout
from stockade.io.schema import Schema, folded
from stockade.io.sources.files import HEAD_ROWS, File, Location
from stockade.io.tables.raw_table import RawTable

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


def workbook_batches(file: File, context: ParseContext) -> list[Batch]:
    """The tables in an xlsx, xls or ods file."""
    from python_calamine import CalamineError, CalamineWorkbook

    name, schema = file.source.name, context.schema
    _check_dimensions(file)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(file.data)) as book:
            titles = book.sheet_names
            sheets = {it: book.get_sheet_by_name(it, load_merged_cells=False) for it in titles}
            grids = {title: sheet.to_python() for title, sheet in sheets.items()}
    except CalamineError as error:
        raise ValueError(error) from error
    tables = {}
    for title, grid in grids.items():
        if any(str(cell).strip() for row in grid[:HEAD_ROWS] for cell in row):
            source = file.source.inside(title) if len(grids) > 1 else file.source
            top, _ = sheets[title].start or (0, 0)
            tables[title] = _table(grid, source, schema, top)
    if not tables:
        raise InputError(f"{name} holds no rows")
    columns = _columns(max(tables.values(), key=lambda table: table.cells.size))
    first, *rest = (table for table in tables.values() if _columns(table) == columns)
    if others := [title for title, table in tables.items() if _columns(table) != columns]:
        passed = f"{name}: passed over smaller sheets with other columns"
        note = Quoting(passed, f": {quoted_list(others)}", ".")
        first = replace(first, notes=(*first.notes, note))
    return [Batch(table) for table in (first, *rest)]


def _check_dimensions(file: File) -> None:
    """One stray cell in a far corner would have the reader allocate all the space up to it."""
    if not file.data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        for member in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(member) as sheet:
                corner = _DIMENSION.search(sheet.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
                size_limits.check_cells(
                    file.source.name, int(corner[2]), width, size_limits.SHEET_CELLS
                )


def _columns(table: RawTable) -> set[str]:
    return set(map(folded, table.cells.columns))


def _table(grid: list[list[Any]], source: Location, schema: Schema | None, top: int) -> RawTable:
    """The grid leaves out the `top` empty rows of its sheet."""
    rows = [[_value(cell) for cell in row] for row in grid]
    head = [["" if cell is None else str(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    layout = find_layout(head, len(rows[0]), source.name, schema)
    cells = pd.DataFrame(rows[layout.start :], columns=layout.names)
    cells.index += top + layout.start
    return RawTable(source, cells, layout.has_header, notes=layout.notes, unit="sheet row")


def _value(cell: object) -> str | float | None:
    """A sheet has only floats, so whole ones are integers. Dates and truth values become text."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return cell if type(cell) is int else str(cell) or None
