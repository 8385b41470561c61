"""Sorts the columns beside the label into features and those to set aside."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

import pandas as pd

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade._util.formatting import counted, printable, quoted, quoted_list
from stockade._util.privacy import Quoting
from stockade.io.tables import roles
from stockade.io.tables.columns import as_texts, typed
from stockade.io.tables.dates import UnclearDateError, holds_dates
from stockade.io.tables.numbers import holds_numbers, mixes_units
from stockade.io.tables.raw_table import UNNAMED, holds_text, spread_sample


class _Role(Enum):
    """Each role's value is the note that reports it."""

    FEATURE = ""
    TEXT = "Took {} as free text."
    DATE = "Took {} as dates."
    IDENTIFIER = "Set aside {} as identifying rows; --text reads a column as text instead."
    AMOUNTS_AS_CATEGORIES = "Took {} as categories, since the numbers are in different units."
    AMOUNTS_ASIDE = "Set aside {}, since the numbers are in different units; convert them to one."
    SPLIT = "Set aside {}, which only names a split; to use a split, give its files with --test."
    EMPTY = "Set aside {} as empty."
    SPILL = "Set aside {} as nameless and nearly empty."


_USED = (_Role.FEATURE, _Role.TEXT, _Role.DATE, _Role.AMOUNTS_AS_CATEGORIES)


@dataclass(frozen=True)
class Features:
    """The typed feature columns, and a name for each row if a column gives one."""

    frame: Any
    text_columns: tuple[str, ...]
    identifiers: list[str] | None
    notes: tuple[str, ...]


def choose_features(
    cells: Any, file_of_row: Ints, texts: Collection[str], place: Callable[[int], str]
) -> Features:
    """Type each column and decide on its role. `place` says where a row is, by its position."""
    columns, strays, role = {}, {}, {}
    for name, column in cells.items():
        if name in texts or (roles.is_free_text(name, column) and not _is_spill(column)):
            columns[name], role[name] = as_texts(column), _Role.TEXT
            continue
        try:
            columns[name], strays[name] = typed(column)
        except UnclearDateError as error:
            row = (column.astype(str).str.strip() == error.date).argmax()
            raise InputError(
                f"{place(row)}, column {quoted(name)}: {error}, or leave the column out with --drop"
            ) from None
        role[name] = _role(columns[name], name, file_of_row)
    if name := _lone_string(columns, role):
        columns[name], role[name] = as_texts(cells[name]), _Role.TEXT
    return _features(columns, role, strays)


def features_around(
    inputs: Any, texts: Collection[str], strays: dict[str, Any], cells: Any, file_of_row: Ints
) -> Features:
    """A model's typed `inputs`, among the other `cells`. Nothing in those is a reason to refuse."""
    columns = {**dict(cells.items()), **dict(inputs.items())}
    role = {name: _Role.TEXT if name in texts else _Role.FEATURE for name in columns}
    for name in cells.columns.difference(inputs.columns, sort=False):
        if identifies_rows(cells[name], file_of_row):
            columns[name], role[name] = typed(cells[name], is_kept=True)[0], _Role.IDENTIFIER
    return _features(columns, role, strays)


def identifies_rows(cells: Any, file_of_row: Any) -> bool:
    """Whether a column only tells rows apart, judged without reading its dates and amounts."""
    name, sample = cells.name, spread_sample(cells)
    column, _ = typed(cells, is_kept=True)
    is_content = holds_text(column) and (
        holds_numbers(sample) or holds_dates(sample) or roles.is_free_text(name, cells)
    )
    may_be_key = bool(sample) and (roles.is_identifier_name(name) or not is_content)
    return may_be_key and roles.is_identifier(name, column, file_of_row)


def is_key(column: Any) -> bool:
    """Whether each row has a value of its own."""
    return bool(column.is_unique and not column.hasnans)


def _features(columns: dict[str, Any], role: dict[str, _Role], strays: dict[str, Any]) -> Features:
    used = [name for name in columns if role[name] in _USED]
    return Features(
        frame=pd.DataFrame({name: columns[name] for name in used}),
        text_columns=tuple(name for name in used if role[name] is _Role.TEXT),
        identifiers=_identifiers({it: columns[it] for it in role if role[it] is _Role.IDENTIFIER}),
        notes=(*_role_notes(role), *_stray_notes({it: strays[it] for it in used if it in strays})),
    )


def _role(column: Any, name: str, file_of_row: Ints) -> _Role:
    if not column.count():
        return _Role.EMPTY
    if _is_spill(column):
        return _Role.SPILL
    if roles.names_a_split(column):
        return _Role.SPLIT
    if roles.is_identifier(name, column, file_of_row):
        return _Role.AMOUNTS_ASIDE if mixes_units(column) else _Role.IDENTIFIER
    if mixes_units(column):
        return _Role.AMOUNTS_AS_CATEGORIES
    return _Role.DATE if column.dtype.kind == "M" else _Role.FEATURE


def _is_spill(column: Any) -> bool:
    """Whether this is where a few rows ran over the edge of the table."""
    return bool(column.name.startswith(UNNAMED) and column.count() < len(column) / 10)


def _lone_string(columns: dict[str, Any], role: dict[str, _Role]) -> str | None:
    """Strings that are all there is to learn from, such as URLs, are texts however short."""
    left = [name for name in columns if role[name] in _USED]
    aside = (name for name in columns if role[name] is _Role.IDENTIFIER)
    left = left or [name for name in aside if not roles.is_identifier_name(name)]
    return left[0] if len(left) == 1 and holds_text(columns[left[0]]) else None


def _identifiers(candidates: dict[str, Any]) -> list[str] | None:
    for name, column in candidates.items():
        if not name.startswith(UNNAMED) and is_key(column):
            prefix = "" if holds_text(column) else f"{name} "
            return [printable(f"{prefix}{cell}") for cell in column.tolist()]
    return None


def _role_notes(role: dict[str, _Role]) -> Iterator[str]:
    for it in _Role:
        if it.value and (names := [name for name in role if role[name] is it]):
            yield it.value.format(f"column{'s' * (len(names) > 1)} {quoted_list(names, 12)}")


def _stray_notes(strays: dict[str, Any]) -> Iterator[str]:
    if strays := {name: cells for name, cells in strays.items() if len(cells)}:
        cells = pd.concat([cells.astype(str) for cells in strays.values()])
        yield Quoting(
            f"Took {counted(len(cells), 'cell')} in {counted(cells.index.nunique(), 'row')} "
            "as missing for not fitting the column's type",
            f", such as {quoted(cells.mode()[0])}",
            f", in {quoted_list(strays)}.",
        )
