"""The streams that have one sample on each line: texts, JSON Lines and svmlight."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from stockade._util.decoding import normalized
from stockade._util.errors import InputError
from stockade.io.formats.layout import HEAD_ROWS
from stockade.io.formats.records import document_on, table_of_records
from stockade.io.formats.svmlight import first_column_shown, read_svmlight, rows_at_width
from stockade.io.sources.files import File, Location
from stockade.io.streaming.batch import Batch, Record, StreamOptions, places
from stockade.io.streaming.columns import MatchedColumns
from stockade.io.streaming.lines import Lines

_COLUMN = re.compile(r"(?<!\S)(\d{1,10}):")


def text_batches(
    blocks: Iterator[Lines], source: Location, reading: StreamOptions
) -> Iterator[Batch]:
    for block in blocks:
        records = _records(block, source)
        if records and (not block.is_last or reading.takes_unended(records[0].place)):
            yield Batch(records, _texts)


def json_batches(
    blocks: Iterator[Lines], source: Location, reading: StreamOptions
) -> Iterator[Batch]:
    """An object shows that it is whole, so the last one needs no line end."""
    columns = None
    for block in blocks:
        records, fault = _objects(block, source)
        if records:
            if columns is None:
                start = table_of_records(source, [it.content for it in records[:HEAD_ROWS]])
                columns = MatchedColumns(start, reading)
            yield Batch(records, partial(_json_rows, source, columns))
        if fault:
            raise fault


def svmlight_batches(
    blocks: Iterator[Lines], source: Location, reading: StreamOptions
) -> Iterator[Batch]:
    first = reading.first_column
    for block in blocks:
        records = [it for it in _records(block, source) if not it.content.lstrip().startswith("#")]
        if not records or (block.is_last and not reading.takes_unended(records[0].place)):
            continue
        if first is None:
            # The rows are not parsed yet, so that a bad one is reported when its turn comes.
            cells = " ".join(it.content.partition("#")[0] for it in records)
            if columns := set(map(int, _COLUMN.findall(cells))):
                first = first_column_shown(columns, len(reading.schema.columns), source.name)
        yield Batch(records, partial(_sparse_rows, source, reading, first))


def _records(block: Lines, source: Location) -> list[Record]:
    return [Record(f"{source.name}, line {at}", text, text) for at, text in block.filled()]


def _texts(records: list[Record]) -> tuple[Any, list[str]]:
    return [normalized(record.content) for record in records], places(records)


def _objects(block: Lines, source: Location) -> tuple[list[Record], InputError | None]:
    """The lines that are objects, up to the first that is not."""
    records: list[Record] = []
    for (number, line), record in zip(block.filled(), _records(block, source), strict=True):
        try:
            document = document_on(line, number, source.name)
        except InputError as fault:
            cure = "it may be half-written" if block.is_last else "correct or remove it"
            return records, InputError(f"{fault}; {cure}")
        if not isinstance(document, dict):
            return records, InputError(f"{record.place} is no JSON object; correct or remove it")
        records.append(record._replace(content=document))
    return records, None


def _json_rows(
    source: Location, columns: MatchedColumns, records: list[Record]
) -> tuple[Any, list[str]]:
    return columns.samples(table_of_records(source, [it.content for it in records]), records)


def _sparse_rows(
    source: Location, reading: StreamOptions, first: int | None, records: list[Record]
) -> tuple[Any, list[str]]:
    file = File(source, "\n".join(record.content for record in records).encode())
    rows, width = read_svmlight(file, needs_labels=False), len(reading.schema.columns)
    matrix, _, notes = rows_at_width([rows], width, first, reading.options)
    for note in notes:
        reading.tell(note)
    return matrix, places(records)
