"""CSV and its kin. We check the shape of every row, and pandas parses the cells.

pandas alone would pad short rows and join lines at a stray quote, both without a word.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, islice, repeat

import pandas as pd

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted
from stockade._util.privacy import Quoting
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.formats.dialects import (
    PLAIN_NUMBER,
    QUOTING,
    SEPARATORS,
    find_dialect,
    fits,
    is_blank,
    usual_width,
    with_quoting_of,
)
from stockade.io.formats.layout import Row, find_layout
from stockade.io.schema import Schema
from stockade.io.sources.files import HEAD_ROWS, File, Location
from stockade.io.sources.lines import Lines, lines_of
from stockade.io.tables.filler import is_total_row
from stockade.io.tables.numbers import decimal_mark
from stockade.io.tables.raw_table import RawTable
from stockade.io.tables.roles import is_identifier_name

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
_USUAL_GAPS = ["", "NA", "NaN", "nan", "N/A", "NULL", "null", "?"]
_AMBIGUOUS_NUMBER = re.compile(r"[.,](?<=\d.)\d{3}(?!\d)")
_OPEN_QUOTE = "has a quoted cell that does not end properly"
_HEAD_CHARACTERS = 2**18


def delimited_batches(file: File, context: ParseContext) -> Iterator[Batch]:
    """The table in a text file with one of the usual separators."""
    csv.field_size_limit(size_limits.FILE_BYTES - 1)
    blocks = lines_of(file, context.file_notes, ignored="\0")
    head = next(blocks)
    parser = _Parser(head, file.source, context)
    for block in chain([head], blocks):
        rows, fault = parser.split(block)
        if rows.texts:
            yield Batch(parser.table(rows), rows.openings)
        if fault:
            raise fault


@dataclass
class _Rows:
    """Whole rows in the usual quoting, and for each its first line and that line's index."""

    texts: list[str] = field(default_factory=list)
    openings: list[str] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)


class _Parser:
    """Holds what the head showed of a file, and the lines of a row that has not ended yet."""

    def __init__(self, block: Lines, source: Location, context: ParseContext) -> None:
        lines, schema = _head_of(block), context.schema
        if declared := _SEPARATOR_LINE.fullmatch("".join(lines[:1])):
            lines[0] = ""
        is_text = schema is not None and schema.is_text
        dialect = find_dialect(lines, declared[1] if declared else SEPARATORS, is_text)
        head = dialect.head(lines)
        if not any(cell.strip().strip(SEPARATORS) for row in head for cell in row):
            raise InputError(f"{source.name} holds no rows")
        layout = find_layout(head, usual_width(head)[0], source.name, schema)
        above = dialect.rows(lines)
        list(islice(above, layout.start))
        sample, self._width = head[layout.start :], len(layout.names)
        self._source, self._context, self._layout = source, context, layout
        self._dialect = with_quoting_of(lines[above.line_num :], dialect, self._width)
        self._mark = decimal_mark(cell for row in sample for cell in row)
        self._verbatim = _verbatim(layout.names, schema) if schema else set()
        self._gaps = _gaps(layout.names, sample, self._verbatim)
        self._next_line: int = above.line_num + 1
        self._waiting: list[str] = []

    def table(self, rows: _Rows) -> RawTable:
        names, separator, mark = self._layout.names, self._dialect.separator, self._mark
        # A first row of the right width keeps pandas from judging the width by an odd one.
        text = "\n".join([separator.join(map(str, range(len(names)))), *rows.texts])
        # pandas would take 1.234 for a fraction, where the rest of the file must decide.
        may_group_by_point = (separator, mark) in ((";", None), (",", ","))
        is_unsure = may_group_by_point and _AMBIGUOUS_NUMBER.search(text)
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            header=0,
            names=names,
            usecols=range(len(names)),
            index_col=False,
            dtype=str if is_unsure else dict.fromkeys(self._verbatim, str) or None,
            decimal="," if mark == "," and separator != "," else ".",
            keep_default_na=False,
            na_values=self._gaps,
            low_memory=False,
            **replace(self._dialect, quoting={}).options,
        )
        first, last = rows.indices[0], rows.indices[-1]
        cells.index = range(first, last + 1) if last - first + 1 == len(cells) else rows.indices
        # A later batch must not turn the category 007 into a number for lack of words beside it.
        self._verbatim |= {name for name, dtype in cells.dtypes.items() if dtype == "str"}
        layout = self._layout
        return RawTable(
            self._source, cells, layout.has_header, False, separator, mark, layout.notes, "line"
        )

    def split(self, block: Lines) -> tuple[_Rows, InputError | None]:
        """The rows that are whole, up to the first bad one."""
        lines = self._waiting + block.texts[max(self._next_line - block.first, 0) :]
        first, rows, fault = self._next_line, _Rows(), None
        end = filled = len(lines)
        while end and self._is_empty(lines[end - 1]):
            end = filled = end - 1
        is_cut = block.is_unended and 0 < end == len(lines)
        if end and self._may_close(lines[end - 1], is_cut):
            end -= 1
        at = self._take_plain(lines, max(end - is_cut, 0), rows)
        try:
            while (at := self._take_usual(lines, at, end, rows)) < end:
                if (span := self._take_odd(lines, at, block.is_last, rows)) is None:
                    break
                at += span
        except InputError as error:
            fault = block.bad_line(self._source, first + at, str(error))
        if block.is_last and not fault:
            self._close(lines[at:filled], is_cut, first + at, rows)
        # Only a row in the making waits, so that blank lines cannot pile up.
        at = at if at < filled else len(lines)
        self._waiting, self._next_line = lines[at:], first + at
        return rows, fault

    def _close(self, closing: list[str], is_cut: bool, number: int, rows: _Rows) -> None:
        """Note a closing line, or leave out a last row that may be half-written."""
        name = self._source.name
        if closing:
            what = "row of totals" if self._dialect.separator in closing[0] else "line"
            passed = f"{name}, line {number}: passed over the closing {what}"
            self._context.tell(Quoting(passed, f" {quoted(closing[0].strip())}", "."))
        elif is_cut and rows.texts:
            place = f"{name}, line {rows.indices[-1] + 1}"
            if not self._context.takes_unended(place):
                del rows.texts[-1], rows.openings[-1], rows.indices[-1]

    def _is_empty(self, line: str) -> bool:
        return not line.replace(self._dialect.separator, "").strip()

    def _may_close(self, line: str, is_cut: bool) -> bool:
        """Totals, or a whole line such as `(40 rows)`, are no sample if nothing follows them."""
        separator = self._dialect.separator
        is_footer = self._width > 1 and not is_cut and not {separator, '"'} & set(line)
        return is_footer or is_total_row(line.replace('"', "").split(separator))

    def _take_plain(self, lines: list[str], end: int, rows: _Rows) -> int:
        """The fast way, if every line is a row without quotes. Returns how many were taken."""
        body, separator = lines[:end], self._dialect.separator
        text = "\n".join(body)
        skeleton = separator.encode() * (self._width - 1) + b"\n"
        others = bytes({*range(256)} - {*skeleton, *(b'"\\' if self._dialect.quoting else b'"')})
        is_regular = text.encode().translate(None, others) + b"\n" == skeleton * end
        blanks = repeat(separator + " \t\xa0\f\v\u3000")
        if separator == " " or not is_regular or not all(map(str.strip, body, blanks)):
            return 0
        rows.texts, rows.openings = [text], body
        rows.indices = list(range(self._next_line - 1, self._next_line - 1 + end))
        return end

    def _take_usual(self, lines: list[str], start: int, end: int, rows: _Rows) -> int:
        """Take rows for as long as the file's quoting reads them. Returns where it stopped."""
        dialect, width, base, at = self._dialect, self._width, self._next_line - 1, start
        reader = dialect.rows(map(lines.__getitem__, range(start, end)))
        with suppress(csv.Error):
            for cells in reader:
                after = start + reader.line_num
                is_odd = after > at + 1 and self._joins_rows(lines[at:after], is_open=False)
                if is_odd or (len(cells) != width and not fits(cells, width)):
                    break
                if cells and (cells[0].strip() or not is_blank(cells)):
                    text = lines[at] if after == at + 1 else "\n".join(lines[at:after])
                    rows.texts.append(self._joined(cells) if dialect.quoting else text)
                    rows.openings.append(lines[at])
                    rows.indices.append(base + at)
                at = after
        return at

    def _take_odd(self, lines: list[str], at: int, is_last: bool, rows: _Rows) -> int | None:
        """Try each way of quoting on one row. Returns its number of lines, None if it goes on."""
        faults = []
        for quoting in (self._dialect.quoting, *QUOTING):
            following = chain(map(lines.__getitem__, range(at, len(lines))), [""])
            reader = replace(self._dialect, quoting=quoting).rows(following)
            try:
                cells = next(reader)
            except csv.Error:
                cells = None
            span: int = reader.line_num
            is_open = at + span > len(lines)
            if is_open and not is_last and sum(map(len, lines[at:])) <= size_limits.ROW_BYTES:
                return None
            if span > 1 and self._joins_rows(lines[at : at + span], is_open):
                continue
            if cells is not None and fits(cells, self._width):
                if not is_blank(cells):
                    rows.texts.append(self._joined(cells))
                    rows.openings.append(lines[at])
                    rows.indices.append(self._next_line - 1 + at)
                return span
            count = None if cells is None else counted(len(cells), "cell")
            faults.append(f"has {count} where {self._width} are expected" if count else _OPEN_QUOTE)
            if is_open and self._dialect.separator != "\t":
                break
        raise InputError(faults[0])

    def _joins_rows(self, lines: list[str], is_open: bool) -> bool:
        """Whether a quotation mark that runs over these lines is only part of a text.

        Between tabs that is usual. Elsewhere it takes a quote that never ends.
        """
        separator = self._dialect.separator
        is_likely = separator == "\t" or (is_open and len(lines) > 1)
        return is_likely and all(0 < it.count(separator) == self._width - 1 for it in lines if it)

    def _joined(self, cells: Row) -> str:
        escaped = (cell.replace('"', '""') for cell in cells[: self._width])
        return self._dialect.separator.join([f'"{cell}"' for cell in escaped])


def _head_of(block: Lines) -> list[str]:
    """The first lines, but for a last row that breaks off in quotes and so hides the dialect."""
    sizes = enumerate(accumulate(map(len, block.texts)), 1)
    count = next((at for at, size in sizes if size > _HEAD_CHARACTERS and at > HEAD_ROWS), None)
    lines = block.texts[:count]
    if block.is_last and count is None and not block.is_unended:
        return lines
    quotes = enumerate(accumulate(line.count('"') for line in lines), 1)
    even = max((at for at, total in quotes if total % 2 == 0), default=0)
    # Lines that each have as many separators are rows, whatever quotes are in them.
    are_rows = len(lines) > even + 2 and any(
        len(counts := {line.count(it) for line in lines[even:]}) == 1 and 0 not in counts
        for it in SEPARATORS
    )
    return lines if are_rows or not even else lines[:even]


def _verbatim(header: list[str], schema: Schema) -> set[str]:
    """The columns that must stay as written, so that "007" does not become 7."""
    strings = {*schema.texts, *schema.categories}
    if schema.has_header and (found := schema.found_in(header)):
        identifiers = {*filter(is_identifier_name, header)} - {*found.values()}
        return identifiers | {theirs for ours, theirs in found.items() if ours in strings}
    return {*header} if schema.is_text or strings else set()


def _gaps(names: list[str], sample: list[Row], verbatim: set[str]) -> dict[str, list[str]]:
    """For each column, the cells that are gaps. Words such as NA are so only among numbers."""
    gaps = {name: [""] for name in names}
    columns = zip(*(row for row in sample if len(row) == len(names)), strict=True)
    for name, cells in zip(names, columns, strict=False):
        numbers = sum(bool(PLAIN_NUMBER.fullmatch(cell)) for cell in cells)
        if numbers > len(cells) / 2 and name not in verbatim:
            gaps[name] = _USUAL_GAPS
    return gaps
