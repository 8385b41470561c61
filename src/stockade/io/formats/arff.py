"""Weka's ARFF, dense or sparse. scipy's reader takes neither strings nor sparse rows."""

import re

import pandas as pd

from stockade._util import size_limits
from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.io.sources.files import File
from stockade.io.tables.raw_table import RawTable, column_names

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Cell = str | None


def read_arff(file: File) -> list[RawTable]:
    """The table in an ARFF file. Values decide the types, so nominal numbers stay numbers."""
    name = file.source.name
    numbered = enumerate(map(str.strip, to_text(file.data).split("\n")), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, defaults = [], []
    for _, line in lines:
        if attribute := _ATTRIBUTE.match(line):
            names.append(_value(attribute[1]))
            defaults.append(_default(attribute[2]))
        elif line.casefold().startswith("@data"):
            break
    body = list(lines)
    if not names or not body:
        raise InputError(f"{name} has no @attribute lines, or no rows after @data")
    size_limits.check_cells(name, len(body), len(names), size_limits.TABLE_CELLS)
    rows = [_row(line, defaults, f"{name}: line {number}") for number, line in body]
    cells = pd.DataFrame(rows, columns=column_names(names), dtype=object)
    return [RawTable(file.source, cells, label_is_last=True, decimal_mark=".")]


def _default(declared_type: str) -> Cell:
    """What a sparse row means by leaving an attribute out."""
    return _value(_split(declared_type.strip("{}"))[0]) if declared_type[:1] == "{" else "0"


def _row(line: str, defaults: list[Cell], where: str) -> list[Cell]:
    if line.startswith("{"):
        return _sparse_row(line, defaults, where)
    row = [_value(cell) for cell in _split(line)]
    if len(row) != len(defaults):
        raise InputError(
            f"{where} has {counted(len(row), 'value')} for {len(defaults)} attributes; "
            "is the file truncated or damaged?"
        )
    return row


def _sparse_row(line: str, defaults: list[Cell], where: str) -> list[Cell]:
    row = defaults.copy()
    for entry in filter(str.strip, _split(line[1:-1])):
        index, _, value = entry.strip().partition(" ")
        if not (line.endswith("}") and index.isdecimal() and int(index) < len(row)):
            raise InputError(f"{where} is not a sparse row of the form {{index value, ...}}")
        row[int(index)] = _value(value)
    return row


def _split(line: str) -> list[str]:
    if "'" in line or '"' in line:
        return _CELL.findall(line)
    return line.split("," if "," in line else "\t")


def _value(cell: str) -> Cell:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return _ESCAPE.sub(lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])
    return None if cell == "?" else cell
