"""Matches a table's first rows to the schema, and holds all later rows to what they showed."""

from typing import Any

import numpy as np
import pandas as pd

from stockade._util.formatting import quoted
from stockade._util.privacy import Quoting
from stockade.io.labelling.from_tables import resolved
from stockade.io.schema import Column
from stockade.io.streaming.batch import Record, StreamOptions, places
from stockade.io.tables.columns import as_categories, as_numbers, as_texts
from stockade.io.tables.matching import (
    choice_notes,
    chosen_columns,
    identifier_column,
    identifiers,
    rows_for,
)
from stockade.io.tables.numbers import Notation
from stockade.io.tables.raw_table import RawTable


class MatchedColumns:
    def __init__(self, start: RawTable, reading: StreamOptions) -> None:
        schema, name = reading.schema, start.source.name
        options = resolved(reading.options, [start], name)
        self._reading, self._header = reading, list(start.cells.columns)
        self._chosen = chosen_columns(schema, start, options)
        self._key = identifier_column(start, options)
        self._notations: dict[Column, Notation] = {}
        self._have_strays: set[Column] = set()
        if not schema.is_text:
            typed, _, _ = rows_for(schema, [start], options)
            as_written = {*schema.texts, *schema.categories, *schema.optional}
            self._notations = {
                ours: Notation.of(start, theirs)
                for ours, theirs in self._chosen.items()
                if ours not in as_written and typed[ours].dtype.kind in "biuf"
            }
        for note in (*start.notes, *choice_notes(schema, start, self._chosen)):
            reading.tell(note)
        used = list(self._chosen.values())
        if used != [column for column in self._header if column in used]:
            reading.tell(f"{name}: the columns are not in the model's order; matched them by name.")

    def samples(self, table: RawTable, records: list[Record]) -> tuple[Any, list[str]]:
        """The table has a row for each record."""
        schema, cells = self._reading.schema, table.cells.reindex(columns=self._header)
        names = places(records)
        if self._key is not None:
            keys = zip(identifiers(cells[self._key]), names, strict=True)
            names = [f"{key} ({place})" if key else place for key, place in keys]
        if schema.is_text:
            [text] = self._chosen.values()
            return as_texts(cells[text]).tolist(), names
        typed = {it: self._typed(it, cells[theirs], records) for it, theirs in self._chosen.items()}
        return pd.DataFrame(typed).reindex(columns=schema.columns or list(typed)), names

    def _typed(self, name: Column, cells: Any, records: list[Record]) -> Any:
        schema = self._reading.schema
        if name in schema.texts:
            return as_texts(cells)
        if name not in self._notations:
            return as_categories(cells, schema.categories.get(name, ()))
        numbers, strays = as_numbers(self._notations[name].respelled(cells))
        if len(strays) and name not in self._have_strays:
            self._have_strays.add(name)
            self._reading.tell(
                Quoting(
                    f"{records[strays.index[0]].place}: the cell",
                    f" {quoted(strays.iloc[0])}",
                    f" in column {quoted(name)} is no number; took it, and any more like it, "
                    "as missing.",
                )
            )
        # Whether a batch has a gap must not decide the type.
        return numbers.astype(np.float64)
