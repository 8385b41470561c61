"""From tables to the columns of a schema. Each file is matched to it alone."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed, printable, quoted, quoted_list
from stockade.io.labelling.from_tables import numbered_rows, resolved, without_filler_rows
from stockade.io.options import ReadOptions
from stockade.io.schema import Column, Schema
from stockade.io.tables import roles
from stockade.io.tables.columns import as_categories, as_numbers, as_texts, infinities, typed
from stockade.io.tables.features import stray_notes
from stockade.io.tables.numbers import respell_numbers
from stockade.io.tables.raw_table import UNNAMED, RawTable, folded, is_missing, spread_sample

_TEXT = "text"
# Fewer cells than this may all be strays by chance.
_FEWEST_TO_REFUSE = 5


def rows_for(
    schema: Schema, tables: Sequence[RawTable], options: ReadOptions
) -> tuple[Any, list[str], tuple[str, ...]]:
    """The samples, as texts or a data frame; their names; and notes."""
    where = listed([table.source.name for table in tables], 3)
    options = resolved(options, tables, where)
    frames, names, notes = [], [], []
    for whole in tables:
        table = without_filler_rows(whole)
        if skipped := len(whole.cells) - len(table.cells):
            notes.append(f"{table.source.name}: {counted(skipped, 'row')} held no sample.")
        chosen = chosen_columns(schema, table, options)
        cells, unit_notes = _respelled(schema, table, chosen)
        frames.append(pd.DataFrame({ours: cells[theirs] for ours, theirs in chosen.items()}))
        names += _row_names(table, options)
        notes += [*table.notes, *choice_notes(schema, table, chosen), *unit_notes]
    cells = pd.concat(frames, ignore_index=True)
    if schema.is_text:
        return as_texts(cells[_TEXT]).tolist(), names, tuple(dict.fromkeys(notes))
    frame, strays = _typed(schema, cells, where)
    return frame, names, tuple(dict.fromkeys([*notes, *stray_notes(strays)]))


def chosen_columns(schema: Schema, table: RawTable, options: ReadOptions) -> dict[Column, str]:
    """For each column of the schema, the table's column that fills it."""
    present = [name for name in table.cells if name not in (*options.drop, options.label)]
    if schema.is_text:
        return {_TEXT: _text_column(schema, table, present, options)}
    if schema.names:
        found = schema.found_in(present)
        missing = [it for it in schema.names if it not in found and it not in schema.optional]
        if not missing and (table.has_header or len(present) != len(schema.columns)):
            return found
        if table.has_header:
            raise InputError(
                f"{table.source.name}: the model needs columns that the data lacks: "
                f"{quoted_list(missing)}"
            )
    features = _features(schema, table, present)
    if table.has_header and not schema.names:
        features = _as_in_first_header(schema, table, features)
    return dict(zip(schema.columns or features, features, strict=True))


def _as_in_first_header(schema: Schema, table: RawTable, features: list[str]) -> list[str]:
    first, own = schema.first_header, {folded(name): name for name in features}
    if not first:
        first += features
    if missing := [name for name in first if folded(name) not in own]:
        raise InputError(
            f"{table.source.name} lacks columns that the file before it has: {quoted_list(missing)}"
        )
    return features if first == features else [own[folded(name)] for name in first]


def _features(schema: Schema, table: RawTable, present: list[str]) -> list[str]:
    """As many columns as the model takes, where there are no names to match."""
    cells, width = table.cells, len(schema.columns)
    left = [name for name in present if not roles.is_label_name(name)]
    for is_extra in (
        roles.is_identifier_name,
        lambda name: _is_nameless(table, name) and name == present[-1] and not cells[name].count(),
        lambda name: cells[name].count() and roles.names_a_split(cells[name]),
    ):
        if len(left) != width:
            left = [name for name in left if not is_extra(name)]
    if len(left) == width + 1:
        labels = [name for name in (left[0], left[-1]) if _holds_labels(schema, cells[name])]
        left = [name for name in left if [name] != labels]
    if width and len(left) != width:
        raise InputError(
            f"{table.source.name}: the model takes {counted(width, 'column')}, but the data has "
            f"{len(left)} ({quoted_list(left)}), with no names to match; --drop leaves one out"
        )
    return left


def _text_column(schema: Schema, table: RawTable, present: list[str], options: ReadOptions) -> str:
    cells = table.cells
    others = [
        name
        for name in present
        if not (roles.is_label_name(name) or roles.is_identifier_name(name))
        and not _holds_labels(schema, cells[name])
        and cells[name].count()
    ]
    found = (
        [name for name in options.text if name in present]
        or [it for it in present if roles.is_text_name(it) or roles.is_free_text(it, cells[it])]
        or others
        or [name for name in present if not table.has_header]
    )
    if len(found) != 1 or (options.text and found[0] not in options.text):
        raise InputError(
            f"{table.source.name}: the model reads one text, but the data has the columns "
            f"{quoted_list(cells.columns)}; choose one with --text"
        )
    return found[0]


def _is_nameless(table: RawTable, name: str) -> bool:
    return not table.has_header or name.startswith(UNNAMED)


def _holds_labels(schema: Schema, column: Any) -> bool:
    sample = [cell for cell in spread_sample(column) if not is_missing(cell)]
    return bool(sample) and all(map(schema.is_label, sample))


def choice_notes(schema: Schema, table: RawTable, chosen: dict[Column, str]) -> list[str]:
    name, used = table.source.name, list(chosen.values())
    if schema.is_text:
        is_plain = roles.is_text_name(used[0]) or (table.cells.shape[1], table.has_header) == (1, 0)
        return [] if is_plain else [f"{name}: took column {quoted(used[0])} as the text."]
    if list(chosen) == used or (schema.names and table.has_header):
        return []
    return [f"{name}: took the columns {quoted_list(used)} as the model's, in that order."]


def _respelled(schema: Schema, table: RawTable, chosen: dict[Column, str]) -> tuple[Any, list[str]]:
    if schema.is_text:
        return table.cells, []
    as_written = {*schema.texts, *schema.categories, *schema.optional}
    numeric = {ours: theirs for ours, theirs in chosen.items() if ours not in as_written}
    certain = [theirs for ours, theirs in numeric.items() if ours in schema.numbers]
    unsure = {*numeric.values()} - {*certain}
    return respell_numbers(table, numeric.values(), keep_units=unsure, certain=certain)


def _typed(schema: Schema, cells: Any, where: str) -> tuple[Any, dict[str, Any]]:
    columns, strays = {}, {}
    for name, column in cells.reindex(columns=schema.columns or cells.columns).items():
        place = f"{where}, column {quoted(name)}"
        if name in schema.optional:
            columns[name] = column.mask(column.isin([-math.inf, math.inf]))
        elif name in schema.texts:
            columns[name] = as_texts(column)
        elif name in schema.categories:
            columns[name] = as_categories(column, schema.categories[name])
        elif name in schema.numbers:
            columns[name], strays[name] = as_numbers(column)
            if schema.takes_infinity and len(infinite := infinities(strays[name])):
                columns[name] = columns[name].fillna(infinite)
                strays[name] = strays[name].drop(infinite.index)
            # A lone row may have a stray, but a column of nothing else is the wrong column.
            is_all_strays = len(strays[name]) == len(column) > 1
            if is_all_strays or len(strays[name]) >= max(_FEWEST_TO_REFUSE, columns[name].count()):
                raise InputError(
                    f"{place}: the model needs numbers, not {quoted(strays[name].iloc[0])}; "
                    "correct the cells, or empty them"
                )
        else:
            columns[name], strays[name] = typed(column, place, is_kept=True)
    return pd.DataFrame(columns), strays


def identifier_column(table: RawTable, options: ReadOptions) -> str | None:
    for name, column in table.cells.items():
        is_key = roles.is_identifier_name(name) and not _is_nameless(table, name)
        if is_key and name not in options.drop and column.is_unique and not column.hasnans:
            return str(name)
    return None


def identifiers(column: Any) -> list[str]:
    return [printable(cell.strip()) for cell in as_texts(column)]


def _row_names(table: RawTable, options: ReadOptions) -> list[str]:
    key = identifier_column(table, options)
    return numbered_rows(table) if key is None else identifiers(table.cells[key])
