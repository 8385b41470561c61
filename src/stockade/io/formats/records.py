"""JSON Lines, and JSON that holds a list of records or one list for each column."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pandas as pd

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.sources.files import File, Location
from stockade.io.sources.lines import Lines, lines_of
from stockade.io.tables.raw_table import RawTable, column_names


def json_batches(file: File, context: ParseContext) -> Iterator[Batch]:
    """The table in a JSON file. A nested field becomes a column such as `sender.domain`."""
    blocks = lines_of(file, context.file_notes)
    head = next(blocks)
    if _starts_json_lines(head.filled()[1]):
        for block in chain([head], blocks):
            yield from _objects(block, file.source)
    else:
        yield Batch(_document(chain([head], blocks), file.source))


def _starts_json_lines(lines: list[str]) -> bool:
    """Whether the first line is a whole record, and neither a whole table nor the start of one."""
    try:
        document = json.loads(lines[0])
        return len(lines) > 1 or (isinstance(document, dict) and _records(document) == [document])
    except (ValueError, RecursionError, IndexError):
        return False


def _objects(block: Lines, source: Location) -> Iterator[Batch]:
    """An object shows that it is whole, so the last one needs no line end."""
    numbers, lines = block.filled()
    records, fault = [], None
    for line in lines:
        try:
            record = json.loads(line.removeprefix("\ufeff"))  # Joined files keep their marks.
        except json.JSONDecodeError as error:
            fault = _invalid(error)
            break
        if not isinstance(record, dict):
            fault = "is no JSON object"
            break
        records.append(record)
    if records:
        cells = _cells(records).set_axis(pd.Index(numbers[: len(records)]) - 1)
        yield Batch(RawTable(source, cells, unit="line"), lines[: len(records)])
    if fault:
        raise block.bad_line(source, numbers[len(records)], fault)


def _document(blocks: Iterator[Lines], source: Location) -> RawTable:
    texts, size = [], 0
    for block in blocks:
        texts += block.texts
        size += sum(map(len, block.texts))
        size_limits.check_file_size(source.name, size)
    try:
        records = _records(json.loads("\n".join(texts)))
    except json.JSONDecodeError as error:
        raise InputError(f"{source.name}: line {error.lineno} {_invalid(error)}") from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f'{source.name}: sample {number} is no JSON object, such as {{"label": "spam"}}'
            )
    return RawTable(source, _cells(records))


def _invalid(error: json.JSONDecodeError) -> str:
    return f"is not valid JSON ({error.msg}, column {error.colno})"


def _cells(records: list[Any]) -> Any:
    cells = pd.DataFrame([dict(_flat(record)) for record in records])
    return cells.set_axis(column_names(cells.columns), axis="columns")


def _records(document: Any) -> list[Any]:
    """The records in a document, which may be a single one."""
    match document:
        case list(records):
            return records
        case {"columns": list(names), "data": list(rows)}:
            return [dict(zip(names, row, strict=True)) for row in rows]
        case dict(fields):
            lists = [it for it in fields.values() if isinstance(it, list) and it]
            if len(lists) == 1 and isinstance(lists[0][0], dict):
                return lists[0]
            if all(isinstance(column, list | dict) for column in fields.values()):
                return list(pd.DataFrame(fields).to_dict("records"))
    return [document]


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
