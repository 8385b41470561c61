"""Matches a table's columns to those that a model reads, and types them as it expects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted, quoted_list
from stockade.io.options import ReadOptions
from stockade.io.schema import Column, Schema, folded
from stockade.io.tables import roles
from stockade.io.tables.columns import as_categories, as_numbers, as_texts, infinities, typed
from stockade.io.tables.features import identifies_rows
from stockade.io.tables.numbers import Notation, notations_in, unit_notes
from stockade.io.tables.raw_table import RawTable, filled_sample, holds_text

_TEXT = "text"
# Fewer cells than this may all be strays by chance.
_FEWEST_TO_REFUSE = 5
# In fewer rows, a column that is named for text may lack sentences by chance.
_FEWEST_TO_JUDGE = 10
_FINAL_TYPES = (np.dtype(np.float64), np.dtype(np.int64), np.dtype(bool))


class ColumnMatcher:
    """Reads one file's rows for a model. Its first rows settle how all later ones are read.

    Attributes
    ----------
    chosen
        For each of the model's columns, the file's column that fills it.
    texts
        The model's columns that hold free text.
    notes
        What was assumed.
    """

    def __init__(self, schema: Schema, start: RawTable, options: ReadOptions) -> None:
        self._schema, self.chosen = schema, chosen_columns(schema, start, options)
        self._numbers: set[Column] = {*schema.numbers}
        self._strings: set[Column] = {*schema.categories}
        self._floats: set[Column] | None = None
        self.texts: set[Column] = {_TEXT} if schema.is_text else {*schema.texts}
        settled = {*self.texts, *self._strings, *schema.optional}
        rest = {ours: theirs for ours, theirs in self.chosen.items() if ours not in settled}
        self.texts |= {
            ours
            for ours, theirs in rest.items()
            if ours not in schema.numbers
            and (theirs in options.text or roles.is_free_text(theirs, start.cells[theirs]))
        }
        certain = {theirs for ours, theirs in rest.items() if ours in schema.numbers}
        found = notations_in(start, (rest[it] for it in rest if it not in self.texts), certain)
        # A step that we cannot see through may well know what to do with "$12".
        self._notations = {name: it for name, it in found.items() if name in certain or not it.unit}
        self.notes = [*_choice_notes(schema, start, self.chosen), *unit_notes(self._notations)]

    def frame(self, table: RawTable) -> tuple[Any, dict[Column, Any]]:
        """The model's columns, and in each the stray cells that were taken as missing."""
        # A batch of JSON objects may lack a field. Copying joins columns into fewer, faster arrays.
        table = replace(table, cells=table.cells.reindex(columns=[*self.chosen.values()]).copy())
        frame = table.cells.set_axis(list(self.chosen), axis="columns")
        floats = frame.select_dtypes("float")
        infinite = set(floats.columns[np.isinf(floats.to_numpy()).any(axis=0)])
        columns, strays = {}, {}
        for name, dtype in zip(self.chosen, frame.dtypes.tolist(), strict=True):
            # Most columns of a wide table need no work, and pandas is slow to take them one by one.
            if name not in self._numbers or dtype not in _FINAL_TYPES or name in infinite:
                columns[name], strays[name] = self._typed(name, table)
        if columns:
            parts = [frame.drop(columns=list(columns)), pd.DataFrame(columns, frame.index)]
            frame = pd.concat(parts, axis="columns")
        wanted = () if self._schema.is_text else self._schema.columns
        frame = frame.reindex(columns=list(wanted or self.chosen))
        types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
        if self._floats is None:
            self._floats = {name for name in self._numbers if types[name].kind == "f"}
        # Whether a later batch has a gap or a fraction must not decide the type.
        if whole := [name for name in self._floats if types[name].kind in "iub"]:
            frame = frame.astype(dict.fromkeys(whole, np.float64))
        return frame, {name: it for name, it in strays.items() if it is not None and len(it)}

    def _typed(self, name: Column, table: RawTable) -> tuple[Any, Any]:
        schema, theirs = self._schema, self.chosen[name]
        cells = table.cells[theirs]
        if name in schema.optional:
            return cells.mask(cells.isin([-np.inf, np.inf])), None
        if name in self.texts:
            return as_texts(cells, is_kept=name not in schema.texts and not schema.is_text), None
        if name not in self._numbers | self._strings and filled_sample(cells):
            is_string = theirs not in self._notations and holds_text(typed(cells, is_kept=True)[0])
            (self._strings if is_string else self._numbers).add(name)
        if name in self._strings:
            return as_categories(cells, schema.categories.get(name, ())), None
        notation = self._notations.setdefault(theirs, Notation(table.decimal_mark, is_certain=True))
        numbers, strays = as_numbers(notation.respelled(table, theirs))
        if name not in self._numbers:  # It has had only gaps so far.
            del self._notations[theirs]
        if schema.takes_infinity and len(infinite := infinities(strays)):
            numbers, strays = numbers.fillna(infinite), strays.drop(infinite.index)
        # A lone row may have a stray, but a column of nothing else is the wrong column.
        too_many = max(_FEWEST_TO_REFUSE, numbers.count())
        is_wrong = len(strays) == len(cells) > 1 or len(strays) >= too_many
        if is_wrong and self._floats is None and name in schema.numbers:
            raise InputError(
                f"{table.place(strays.index[0])}: the model reads column {quoted(theirs)} as "
                f"numbers, but it holds {quoted(strays.iloc[0])}; save the table as the model was "
                "trained on it, with dates and other derived columns already converted"
            )
        return numbers, strays


def resolved(options: ReadOptions, tables: Sequence[RawTable], where: str) -> ReadOptions:
    """The options, with each column spelled as the tables spell it."""
    columns = list(dict.fromkeys(name for table in tables for name in table.cells.columns))

    def find(wanted: str, flag: str) -> str:
        matches = [column for column in columns if folded(column) == folded(wanted)]
        if wanted in columns or len(matches) == 1:
            return wanted if wanted in columns else matches[0]
        problem = "could mean any of" if matches else "is not among the columns:"
        raise InputError(
            f"{where}: {flag} {quoted(wanted)} {problem} {quoted_list(matches or columns, 12)}; "
            "check the spelling, or add the column"
        )

    def applies(name: str) -> bool:
        return not options.is_shared or folded(name) in map(folded, columns)

    label = [find(it, "--label") for it in [options.label] if it is not None and applies(it)]
    text = tuple(find(it, "--text") for it in options.text)
    drop = tuple(find(it, "--drop") for it in options.drop if applies(it))
    if clash := {*drop} & {*label, *text}:
        raise InputError(f"{where}: cannot --drop {quoted_list(sorted(clash))}, which is needed")
    if clash := {*label} & {*text}:
        raise InputError(f"{where}: --label {quoted_list(clash)} cannot also be a feature")
    time = None if options.time is None else find(options.time, "--time")
    group = None if options.group is None else find(options.group, "--group")
    if clash := {*label, *text} & {time, group}:
        raise InputError(
            f"{where}: cannot split by {quoted_list(sorted(clash))}, which is the label or a text"
        )
    return replace(
        options, label=label[0] if label else None, text=text, drop=drop, time=time, group=group
    )


def chosen_columns(schema: Schema, table: RawTable, options: ReadOptions) -> dict[Column, str]:
    """For each of the model's columns, the table's column that fills it.

    Unless `options` has a label, even an empty one, the table may still hold a label by any name.
    """
    present = [name for name in table.cells if name not in (*options.drop, options.label)]
    if schema.is_text:
        return {_TEXT: _text_column(schema, table, present, options)}
    if schema.names:
        found = schema.found_in(present)
        missing = [it for it in schema.names if it not in found and it not in schema.optional]
        if not missing and (table.has_header or len(present) != len(schema.columns)):
            return found
        if table.has_header:
            is_excluded = schema.found_in(table.cells).keys() >= {*missing}
            fault = "--drop or --label leaves out" if is_excluded else "the data lacks"
            raise InputError(
                f"{table.source.name}: the model needs columns that {fault}: {quoted_list(missing)}"
            )
    features = _by_order(schema, table, present, may_hold_label=options.label is None)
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


def _by_order(
    schema: Schema, table: RawTable, present: list[str], may_hold_label: bool
) -> list[str]:
    """As many columns as the model takes, where there are no names to match."""
    cells, width = table.cells, len(schema.columns)
    left = [name for name in present if not (may_hold_label and roles.is_label_name(name))]
    for is_extra in (
        roles.is_identifier_name,
        lambda name: table.is_nameless(name) and name == present[-1] and not cells[name].count(),
        lambda name: cells[name].count() and roles.names_a_split(cells[name]),
    ):
        if len(left) != width:
            left = [name for name in left if not is_extra(name)]
    if may_hold_label and len(left) == width + 1:
        labels = [name for name in (left[0], left[-1]) if _holds_labels(schema, cells[name])]
        left = [name for name in left if [name] != labels]
    if 0 < width < len(left):
        one_file = np.zeros(len(cells))
        left = [it for it in left if cells[it].count() and not identifies_rows(cells[it], one_file)]
    if width and len(left) != width:
        columns = counted(width, "column" if schema.names else "unnamed column")
        raise InputError(
            f"{table.source.name}: the model takes {columns}, but the data has "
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
    sentences = [name for name in present if roles.is_free_text(name, cells[name])]
    named = [name for name in present if roles.is_text_name(name)]
    found = (
        [name for name in options.text if name in present]
        or list(dict.fromkeys(sentences + named * (len(cells) < _FEWEST_TO_JUDGE or not sentences)))
        or others
        or [name for name in present if not table.has_header]
    )
    if len(found) != 1 or (options.text and found[0] not in options.text):
        raise InputError(
            f"{table.source.name}: the model reads one text, but the data has the columns "
            f"{quoted_list(cells.columns)}; choose one with --text"
        )
    return found[0]


def _holds_labels(schema: Schema, column: Any) -> bool:
    sample = filled_sample(column)
    return bool(sample) and all(map(schema.is_label, sample))


def _choice_notes(schema: Schema, table: RawTable, chosen: dict[Column, str]) -> list[str]:
    name, used = table.source.name, list(chosen.values())
    if schema.is_text:
        is_plain = roles.is_text_name(used[0]) or (table.cells.shape[1], table.has_header) == (1, 0)
        return [] if is_plain else [f"{name}: took column {quoted(used[0])} as the text."]
    if list(chosen) == used or (schema.names and table.has_header):
        return []
    return [f"{name}: took the columns {quoted_list(used)} as the model's, in that order."]
