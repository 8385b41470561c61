"""CSV and its kin, as a stream. A row may span lines, and so blocks."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade._util.privacy import Quoting
from stockade.io.formats.delimited import OPEN_QUOTE, QUOTING, find_grid, is_blank, misfit
from stockade.io.formats.layout import HEAD_ROWS, Row, is_total_row
from stockade.io.sources.files import Location
from stockade.io.streaming.batch import Batch, Record, StreamOptions
from stockade.io.streaming.columns import MatchedColumns
from stockade.io.streaming.lines import Lines
from stockade.io.tables.raw_table import RawTable, holds_text


def delimited_batches(
    blocks: Iterator[Lines], source: Location, reading: StreamOptions
) -> Iterator[Batch]:
    head = next(blocks)
    rows = _Rows(head.texts, source, reading)
    for block in chain([head], blocks):
        records, fault = rows.split(block)
        if records:
            rows.settle(records[:HEAD_ROWS])
            yield Batch(records, rows.parse)
        if fault:
            raise fault


class _Rows:
    def __init__(self, head: list[str], source: Location, reading: StreamOptions) -> None:
        text = "\n".join(_outside_quotes(head)).replace("\0", "")
        grid, body = find_grid(text, source, reading.schema)
        with suppress(InputError):  # A bad row is reported when its turn comes.
            grid = grid.checked(body)
        self._reading, self._name, self._dialect = reading, source.name, grid.dialect
        self._width, self._next_line = len(grid.layout.names), grid.first_line
        # Records are quoted in the usual way, whichever way the file has.
        self._grid = replace(grid, dialect=replace(grid.dialect, quoting={}))
        self._verbatim = reading.schema.verbatim(grid.layout.names)
        self._columns: MatchedColumns | None = None
        self._waiting: list[str] = []

    def settle(self, first: list[Record]) -> None:
        if self._columns is None:
            start, grid = self._table(first), self._grid
            self._columns = MatchedColumns(start, self._reading)
            # pandas would read 1.234 as a fraction only in those batches that have no 1,5.
            is_unsure = (grid.dialect.separator, grid.mark) in ((";", None), (",", ","))
            self._verbatim = [it for it in start.cells if is_unsure or holds_text(start.cells[it])]

    def parse(self, records: list[Record]) -> tuple[Any, list[str]]:
        assert self._columns is not None
        return self._columns.samples(self._table(records), records)

    def split(self, block: Lines) -> tuple[list[Record], InputError | None]:
        """The rows that are whole, up to the first bad one."""
        new = block.texts[max(self._next_line - block.first, 0) :]
        lines = self._waiting + [line.replace("\0", "") for line in new]
        is_unended = block.is_last and bool(new)
        end = max((at + 1 for at, line in enumerate(lines) if line.strip()), default=0)
        records: list[Record] = []
        at = 0
        while at < end:
            place = f"{self._name}, line {self._next_line + at}"
            if at == end - 1 and not is_unended and self._may_close(lines[at]):
                if block.is_last:
                    passed = f"{place}: passed over the closing line"
                    self._reading.tell(Quoting(passed, f" {quoted(lines[at])}", "."))
                break
            try:
                row = self._row(lines, at, block.is_last)
            except InputError as fault:
                cure = "it may be half-written" if is_unended else "correct or remove it"
                where = f"{self._name}: line {self._next_line + at}"
                return records, InputError(f"{where} {fault}; {cure}")
            if row is None:
                break
            content, span = row
            is_cut = is_unended and at + span == len(lines)
            if content and (not is_cut or self._reading.takes_unended(place)):
                records.append(Record(place, content, lines[at]))
            at += span
        # Only a row in the making waits, so that blank lines cannot pile up.
        at = at if at < end else len(lines)
        self._waiting, self._next_line = lines[at:], self._next_line + at
        return records, None

    def _may_close(self, line: str) -> bool:
        """Totals, or a line such as `(40 rows)`, are no sample if nothing follows them."""
        separator = self._dialect.separator
        is_footer = self._width > 1 and not {separator, '"'} & set(line)
        return is_footer or is_total_row(line.replace('"', "").split(separator))

    def _row(self, lines: list[str], at: int, is_last: bool) -> tuple[str, int] | None:
        """The row that starts here, empty if blank, and its number of lines. None if it goes on."""
        line, separator = lines[at], self._dialect.separator
        is_plain = '"' not in line and "\\" not in line and separator != " "
        if is_plain and line.count(separator) == self._width - 1:
            return line if line.replace(separator, "").strip() else "", 1
        faults = []
        for quoting in (self._dialect.quoting, *QUOTING):
            cells, span = self._cells(lines, at, quoting)
            # Between tabs, a quotation mark is more often part of a text than around one.
            is_open = at + span > len(lines)
            joins_rows = (
                span > 1
                and not is_open
                and all(0 < it.count("\t") == self._width - 1 for it in lines[at : at + span])
            )
            if joins_rows:
                continue
            if cells is not None and not misfit(cells, self._width):
                return "" if is_blank(cells) else self._joined(cells), span
            faults.append(OPEN_QUOTE if cells is None else misfit(cells, self._width))
            if is_open:
                if not is_last and sum(map(len, lines[at:])) <= size_limits.STREAM_ROW:
                    return None
                if separator != "\t":
                    break
        raise InputError(faults[0])

    def _cells(self, lines: list[str], at: int, quoting: dict[str, Any]) -> tuple[Row | None, int]:
        """None if the quoting is broken. The span goes past the lines if a quote is still open."""
        following = chain((lines[it] + "\n" for it in range(at, len(lines))), [""])
        reader = csv.reader(
            following, strict=True, **replace(self._dialect, quoting=quoting).options
        )
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return None, reader.line_num

    def _joined(self, cells: Row) -> str:
        escaped = (cell.replace('"', '""') for cell in cells[: self._width])
        return self._dialect.separator.join(f'"{cell}"' for cell in escaped)

    def _table(self, records: list[Record]) -> RawTable:
        body = "".join(f"{record.content}\n" for record in records)
        return self._grid.table(body.encode(), self._verbatim)


def _outside_quotes(lines: list[str]) -> list[str]:
    """Without a last row that breaks off in a quoted cell, which would hide the dialect."""
    totals = accumulate(line.count('"') for line in lines)
    return lines[: max((at for at, total in enumerate(totals, 1) if total % 2 == 0), default=None)]
