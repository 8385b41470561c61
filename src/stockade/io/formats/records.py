"""JSON Lines, and JSON that holds a list of records or one list for each column."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade.io.sources.files import File, Location
from stockade.io.tables.raw_table import RawTable, column_names


def read_json(file: File) -> list[RawTable]:
    """The table in a JSON file. A nested field becomes a column such as `sender.domain`."""
    name = file.source.name
    return [table_of_records(file.source, _records(_documents(to_text(file.data), name)))]


def is_one_sample(line: str) -> bool:
    """Whether a line is a whole record, and neither a whole table nor the start of one."""
    try:
        document = json.loads(line)
        return isinstance(document, dict) and _records([document]) == [document]
    except (ValueError, RecursionError):
        return False


def document_on(line: str, number: int, name: str) -> Any:
    try:
        return json.loads(line.removeprefix("\ufeff"))  # Files that were joined keep their marks.
    except json.JSONDecodeError as error:
        raise _invalid(name, number, error) from None


def table_of_records(source: Location, records: list[Any]) -> RawTable:
    name = source.name
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'{name}: each sample must be a JSON object, such as {{"label": "spam"}}')
    cells = pd.DataFrame([dict(_flat(record)) for record in records])
    cells.columns = column_names(cells.columns)
    return RawTable(source, cells)


def _documents(text: str, name: str) -> list[Any]:
    try:
        return [json.loads(text)]
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise _invalid(name, error.lineno, error) from None
    lines = enumerate(text.split("\n"), 1)
    return [document_on(line, number, name) for number, line in lines if line.strip()]


def _invalid(name: str, line: int, error: json.JSONDecodeError) -> InputError:
    return InputError(f"{name}: line {line} is not valid JSON ({error.msg}, column {error.colno})")


def _records(documents: list[Any]) -> list[Any]:
    match documents:
        case [list(records)]:
            return records
        case [{"columns": list(names), "data": list(rows)}]:
            return [dict(zip(names, row, strict=True)) for row in rows]
        case [dict(fields)]:
            lists = [it for it in fields.values() if isinstance(it, list) and it]
            if len(lists) == 1 and isinstance(lists[0][0], dict):
                return lists[0]
            if all(isinstance(column, list | dict) for column in fields.values()):
                return list(pd.DataFrame(fields).to_dict("records"))
    return documents


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list | bool):
            yield f"{prefix}{key}", json.dumps(value, ensure_ascii=False)
        elif isinstance(value, str) and not value.isascii():
            # An export that cuts texts short can leave half of an emoji, which pandas refuses.
            yield f"{prefix}{key}", value.encode(errors="replace").decode()
        else:
            yield f"{prefix}{key}", value
