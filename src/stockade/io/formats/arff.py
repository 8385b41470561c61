"""Weka's ARFF, dense or sparse. scipy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted
from stockade._util.patterns import possessive
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.sources.files import File
from stockade.io.sources.lines import text_of
from stockade.io.tables.raw_table import RawTable, column_names, is_missing

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# To Weka a comma is one more kind of space, and % starts a comment anywhere outside quotes.
_TOKEN = possessive(rf"{_QUOTED}|[{{}}]|%.*|[^\x00- ,{{}}%]+")
_SPECIAL = re.compile(r"""['"{%]""")
_BETWEEN_COMMAS = possessive(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|.)")
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_DATE_FIELD = re.compile(r"'([^']*)'|([a-zA-Z])\2*|%")
# From Java's SimpleDateFormat to strptime. One letter stands for any run of it that is not listed.
_DATE_CODES = dict(
    pair.split("=")
    for pair in "y=%Y yy=%y M=%m MMM=%b MMMM=%B d=%d D=%j E=%a EEEE=%A H=%H h=%I m=%M s=%S S=%f "
    "a=%p z=%Z Z=%z X=%z %=%%".split()
)

Cell = str | None


class _Attribute(NamedTuple):
    """A declared column. `nominal_values` and `date_format` are empty for the other types."""

    name: str
    nominal_values: list[str]
    date_format: str
    # What a sparse row means by leaving it out.
    default: Cell


def arff_batches(file: File, context: ParseContext) -> list[Batch]:
    """The table in an ARFF file. Nominal attributes whose values are all numbers stay numbers."""
    name, text = file.source.name, text_of(file.data, file.source, context.file_notes)
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    attributes = list(_attributes(lines, name))
    body = [(at, line) for at, line in lines if line.strip(",\x1a") and not line.startswith("%")]
    if not attributes or not body:
        raise InputError(f"{name} has no @attribute lines, or no rows after @data")
    size_limits.check_cells(name, len(body), len(attributes), size_limits.TABLE_CELLS)
    defaults = [it.default for it in attributes]
    rows, weights = zip(
        *(_row(line, defaults, f"{name}: line {at}") for at, line in body), strict=True
    )
    names = column_names(it.name for it in attributes)
    cells = pd.DataFrame(rows, [at - 1 for at, _ in body], names, dtype=object)
    for column, attribute in zip(cells.columns, attributes, strict=True):
        if attribute.date_format:
            cells[column] = _dates(cells[column], attribute.date_format)
        elif _could_pass_for_gaps(attribute.nominal_values):
            cells[column] = cells[column].astype("category")
    note = f"{name} gives its rows weights, which were not used: each row counts once."
    notes = (note,) if any(weights) else ()
    table = RawTable(
        file.source, cells, label_is_last=True, decimal_mark=".", notes=notes, unit="line"
    )
    return [Batch(table)]


def _attributes(lines: Iterator[tuple[int, str]], file_name: str) -> Iterator[_Attribute]:
    """The attributes, taking lines up to `@data`."""
    for number, line in lines:
        padded = [*_tokens(line), "", "", "", ""]
        keyword, name, kind, *rest = padded
        if keyword.lower() == "@data":
            return
        if keyword.lower() != "@attribute":
            continue
        name, kind = _unquoted(name), kind.lower()
        if kind == "relational":
            raise InputError(
                f"{file_name}: line {number} declares {quoted(name)} as relational, a table in "
                "each cell; flatten it first, as Weka's MultiInstanceToPropositional does"
            )
        if kind == "{":
            values = [_unquoted(it) for it in rest[: rest.index("}" if "}" in rest else "")]]
            yield _Attribute(name, values, "", values[0] if values else None)
        else:
            date_format = _unquoted(rest[0]) if kind == "date" and rest[0] != "{" else ""
            yield _Attribute(name, [], date_format, None if kind in ("date", "string") else "0")


def _row(line: str, defaults: list[Cell], where: str) -> tuple[list[Cell], bool]:
    """A row's cells, and whether a weight follows them."""
    width = len(defaults)
    if not _SPECIAL.search(line) and len(cells := line.split(",")) == width:
        return [None if cell == "?" else cell for cell in map(str.strip, cells)], False
    tokens = _tokens(line)
    if has_weight := len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens = tokens[:-3]
    if line.startswith("{"):
        return _sparse_row(tokens, defaults, where), has_weight
    # Other programs leave spaces, apostrophes and per cent signs unquoted.
    if len(tokens) != width and len(cells := _BETWEEN_COMMAS.findall(line)) == width:
        tokens = [cell.strip() for cell in cells]
        if has_weight:  # It must not pass for the value that is missing.
            tokens.pop()
    if len(tokens) != width:
        raise InputError(
            f"{where} has {counted(len(tokens), 'value')} for {width} attributes; "
            "is the file truncated or damaged?"
        )
    return [_cell(token) for token in tokens], has_weight


def _sparse_row(tokens: list[str], defaults: list[Cell], where: str) -> list[Cell]:
    row, indices, values = defaults.copy(), tokens[1:-1:2], tokens[2:-1:2]
    is_whole = tokens[-1] == "}" and len(indices) == len(values)
    if not (is_whole and all(index.isdecimal() and int(index) < len(row) for index in indices)):
        raise InputError(f"{where} is not a sparse row of the form {{index value, ...}}")
    for index, value in zip(indices, values, strict=True):
        row[int(index)] = _cell(value)
    return row


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _cell(token: str) -> Cell:
    return None if token == "?" else _unquoted(token)


def _unquoted(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return _ESCAPE.sub(_unescaped, token[1:-1])
    return token


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPES.get(code, code)


def _could_pass_for_gaps(values: list[str]) -> bool:
    """Whether later typing would lose a value, such as `None`, or `more` among numbers."""
    are_numbers = {_NUMBER.fullmatch(value) is not None for value in values}
    return len(are_numbers) > 1 or any(map(is_missing, values))


def _dates(column: Any, java_format: str) -> Any:
    """The column as times in UTC. If it does not fit the format, it stays as written."""

    def code(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1].replace("%", "%%") or "'"
        return str(_DATE_CODES.get(field[0]) or _DATE_CODES[field[0][0]])

    try:
        return pd.to_datetime(column, format=_DATE_FIELD.sub(code, java_format), utc=True)
    except (KeyError, ValueError, re.error):
        return column
