"""CSV and its kin. We find the dialect and check the shape of every row; pandas does the rest."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pandas as pd

from stockade._util import size_limits
from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted
from stockade._util.privacy import Quoting
from stockade.io.formats.layout import HEAD_ROWS, Row, TableStart, find_layout
from stockade.io.schema import Schema
from stockade.io.sources.files import File, Location
from stockade.io.tables.numbers import decimal_mark, is_ambiguous
from stockade.io.tables.raw_table import RawTable, folded
from stockade.io.tables.roles import is_column_name
from stockade.samples.dataset import Categories
from stockade.samples.labels import meaning

# The rarer a character is in values, the more it means that every row has as many of it.
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"\s*+[-+]?(?:\d*+[.,])?\d++\s*+")
# In a sentence, a separator comes before a space or a line's end, or between thousands.
_UNLIKE_PROSE = re.compile(rb'[,;|](?:[^\s\d]| "|(?!\d{3}\b)\d)')
_USUAL_GAPS = ["", "NA", "NaN", "nan", "N/A", "NULL", "null", "?"]
OPEN_QUOTE = "has a quoted cell that does not end properly"
QUOTING: tuple[dict[str, Any], ...] = (
    {},
    {"escapechar": "\\"},
    {"quoting": csv.QUOTE_NONE},  # For files whose quotation marks are just part of the text.
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: dict[str, Any]
    is_padded: bool = True

    @property
    def options(self) -> dict[str, Any]:
        return {"delimiter": self.separator, "skipinitialspace": self.is_padded, **self.quoting}

    def rows(self, data: bytes) -> Any:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")
        return csv.reader(lines, strict=True, **self.options)


@dataclass(frozen=True)
class Grid:
    """What the first rows show of a file. Its rows of data start on `first_line`."""

    source: Location
    dialect: Dialect
    layout: TableStart
    sample: list[Row]
    mark: str | None
    first_line: int

    def checked(self, body: bytes) -> "Grid":
        """The same, with a way of quoting under which all of these rows are whole."""
        width, name = len(self.layout.names), self.source.name
        return replace(self, dialect=_checked(body, self.dialect, width, name, self.first_line))

    def table(self, body: bytes, verbatim: list[str]) -> RawTable:
        return RawTable(
            self.source,
            _parse(body, self.dialect, self.layout.names, self.sample, self.mark, verbatim),
            has_header=self.layout.has_header,
            separator=self.dialect.separator,
            decimal_mark=self.mark,
            notes=self.layout.notes,
        )


def read_delimited(file: File, schema: Schema | None, known: Categories) -> list[RawTable]:
    """The table in a text file with one of the usual separators.

    A category that is `known` stays one, even if it looks like a gap, as `NA` does.
    """
    # Windows' `copy` ends the files that it joins with Ctrl-Z.
    text = to_text(file.data).replace("\0", "").removesuffix("\x1a")
    grid, body = find_grid(text, file.source, schema)
    body, footer = _without_footer(body, grid.dialect, grid.layout, is_whole=text.endswith("\n"))
    names = grid.layout.names
    gaplike = {folded(name) for name, strings in known.items() if strings & {*_USUAL_GAPS}}
    verbatim = schema.verbatim(names) if schema else [it for it in names if folded(it) in gaplike]
    table = grid.checked(body).table(body, verbatim)
    note = Quoting(f"{file.source.name}: passed over the closing line", f" {quoted(footer)}", ".")
    return [replace(table, notes=(*table.notes, note)) if footer else table]


def find_grid(text: str, source: Location, schema: Schema | None) -> tuple[Grid, bytes]:
    """How a file that starts with this text is written, and the text's rows of data."""
    csv.field_size_limit(size_limits.FILE_BYTES - 1)
    declared = _SEPARATOR_LINE.match(text)
    data = (text[declared.end() - 1 :] if declared else text).rstrip("\n").encode() + b"\n"
    dialect = _find_dialect(data, declared[1] if declared else _SEPARATORS)
    if schema and schema.is_text and _splits_sentences(data, dialect):
        dialect = _find_dialect(data, _NO_SEPARATOR)
    head = _head(data, dialect)
    if not any(cell.strip().strip(_SEPARATORS) for row in head for cell in row):
        raise InputError(f"{source.name} holds no rows")
    layout = find_layout(head, _usual_width(head)[0], source.name, schema)
    body, first_line = _from_row(data, dialect, layout.start)
    sample = head[layout.start :]
    mark = decimal_mark(cell for row in sample for cell in row)
    return Grid(source, dialect, layout, sample, mark, first_line), body


def misfit(row: Row, width: int) -> str | None:
    """What is wrong with a row's number of cells, if anything."""
    if len(row) == width or is_blank(row) or _ends_in_gaps(row, width):
        return None
    return f"has {counted(len(row), 'cell')} where {width} are expected"


def _head(data: bytes, dialect: Dialect) -> list[Row]:
    try:
        return list(islice(dialect.rows(data), HEAD_ROWS))
    except csv.Error:
        return []


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = [len(row) for row in rows if not is_blank(row)]
    if not widths:
        return 0, 0
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1])
    return width, count / len(widths)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def _find_dialect(data: bytes, separators: str) -> Dialect:
    """The dialect that gives the most rows the same number of cells."""
    best, best_share = Dialect(_NO_SEPARATOR, {}), 0.5
    for dialect in (Dialect(it, quoting) for it in separators for quoting in QUOTING):
        width, share = _usual_width(_head(data, dialect))
        if width > 1 and share > best_share:
            best, best_share = dialect, share
    if best.separator == _NO_SEPARATOR:
        spaced = Dialect(" ", {})
        cells = [cell for row in _head(data, spaced) for cell in row]
        if sum(bool(_PLAIN_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            return spaced
        best = best if _head(data, best) else replace(best, quoting=QUOTING[-1])
    # Spaces after separators are padding if most have them, and otherwise belong to the values.
    start, separator = data[:65536], best.separator.encode()
    is_padded = start.count(separator + b" ") > start.count(separator) * 0.9
    return replace(best, is_padded=is_padded or separator + b' "' in start)


def _splits_sentences(data: bytes, dialect: Dialect) -> bool:
    """Whether the separators are only the punctuation in one column of texts."""
    rows = [row for row in _head(data, dialect) if not is_blank(row)]
    if not rows or dialect.separator == "\t":
        return False
    if _usual_width(_head(data, replace(dialect, quoting={})))[0] == 1:
        return True
    if any(map(is_column_name, rows[0])):
        return len(rows[0]) == 1
    is_labelled = any(
        all(len(row) > 1 and meaning(row[end]) is not None for row in rows[1:]) for end in (0, -1)
    )
    is_prose = not _UNLIKE_PROSE.search(data[:65536])
    return dialect.separator == " " or (is_prose and not (is_labelled and len(rows) > 1))


def _from_row(data: bytes, dialect: Dialect, start: int) -> tuple[bytes, int]:
    """The bytes from this row on, and the number of their first line."""
    rows = dialect.rows(data)
    for _ in islice(rows, start):
        pass
    stream = io.BytesIO(data)
    for _ in range(rows.line_num):
        stream.readline()
    return stream.read(), rows.line_num + 1


def _without_footer(
    body: bytes, dialect: Dialect, layout: TableStart, is_whole: bool
) -> tuple[bytes, str]:
    """Split off a last line such as `(40 rows)`. If that line never ended, the file was cut."""
    start = body.rfind(b"\n", 0, -1) + 1
    last = body[start:].decode()
    if is_whole and len(layout.names) > 1 and not {dialect.separator, '"'} & set(last):
        return body[:start], last.strip()
    return body, ""


def _checked(body: bytes, dialect: Dialect, width: int, name: str, first_line: int) -> Dialect:
    """The dialect, with the first way of quoting under which every row is whole.

    pandas would pad short rows and join lines at a stray quote, both without a word.
    """
    lines = body.count(b"\n")
    skeleton = dialect.separator.encode() * (width - 1) + b"\n"
    has_a_row_a_line = body.translate(None, bytes({*range(256)} - {*skeleton})) == skeleton * lines
    if has_a_row_a_line and b'"' not in body:
        return dialect
    faults = []
    for quoting in QUOTING:
        candidate = replace(dialect, quoting=quoting)
        rows, fault = _count_rows(body, candidate, width, first_line)
        joins_rows = has_a_row_a_line and width > 1 and rows < lines
        if fault is None and not joins_rows:
            return candidate
        faults.append(fault)
    raise InputError(f"{name}: {next(filter(None, faults))}; is the file truncated or damaged?")


def _count_rows(
    body: bytes, dialect: Dialect, width: int, first_line: int
) -> tuple[int, str | None]:
    """How many rows are whole, and what is wrong with the next one."""
    rows = dialect.rows(body)
    count = done = 0
    try:
        for row in rows:
            if len(row) != width and (fault := misfit(row, width)):
                return count, f"line {first_line + done} {fault}"
            count, done = count + 1, rows.line_num
    except csv.Error:
        return count, f"line {first_line + done} {OPEN_QUOTE}"
    return count, None


def _ends_in_gaps(row: Row, width: int) -> bool:
    return len(row) > width and is_blank(row[width:])


def _parse(
    body: bytes,
    dialect: Dialect,
    names: list[str],
    sample: list[Row],
    mark: str | None,
    verbatim: list[str],
) -> Any:
    if not body.strip():
        return pd.DataFrame(columns=names)
    # pandas would take 1.234 for a fraction, where the rest of the file must decide.
    is_unsure = dialect.separator == ";" and mark is None
    is_unsure = is_unsure and any(is_ambiguous(cell) for row in sample for cell in row)
    gaps = {name: [""] for name in names}
    columns = zip(*(row for row in sample if len(row) == len(names)), strict=True)
    for name, cells in zip(names, columns, strict=False):
        if sum(bool(_PLAIN_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            gaps[name] = [""] if name in verbatim else _USUAL_GAPS
    # A first row of the right width keeps pandas from judging the width by an odd one.
    header = dialect.separator.join(map(str, range(len(names)))).encode() + b"\n"
    return pd.read_csv(
        io.BytesIO(header + body),
        header=0,
        names=names,
        usecols=range(len(names)),
        index_col=False,
        dtype=str if is_unsure else dict.fromkeys(verbatim, str),
        decimal="," if mark == "," and dialect.separator != "," else ".",
        keep_default_na=False,
        na_values=gaps,
        low_memory=False,
        **dialect.options,
    )
