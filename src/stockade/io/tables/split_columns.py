"""Reads the columns that `--time` and `--group` name."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted
from stockade.io.schema import folded
from stockade.io.tables.columns import as_texts
from stockade.io.tables.dates import UnclearDateError, parse_dates, without_zone
from stockade.io.tables.numbers import notations_in
from stockade.io.tables.raw_table import RawTable, is_missing
from stockade.samples.groups import group_numbers

# Says where a row of the joined tables is, by its position.
Place = Callable[[int], str]

# Seconds since 1970 have been more than this since 1973. Each finer unit is 1,000 times more.
_LEAST_EPOCH, _UNIT_GAP = 1e8, 100
# Numbers such as 1012024 and 31122024.
_PACKED_DATES, _YEARS = (1_011_900, 31_122_099), (1900, 2099)


def times_in(tables: Sequence[RawTable], name: str, place: Place) -> Ints:
    """Each row's rank in time. The column holds dates, or numbers that rise with time."""
    texts = pd.concat([_time_texts(table, name) for table in tables], ignore_index=True)

    def refusal(text: str, problem: str) -> InputError:
        return InputError(f"{place((texts == text).argmax())}, --time {quoted(name)}: {problem}")

    codes, distinct = pd.factorize(texts)
    written = distinct.tolist()
    if gaps := list(filter(is_missing, written)):
        rows = counted(int(texts.isin(gaps).sum()), "row")
        raise refusal(gaps[0], f"there is no time in {rows}; fill it in, or remove them")
    times = pd.to_numeric(pd.Series(written, dtype=object), errors="coerce")
    if 2 * times.count() > len(times):
        kind = "number, as the other times are"
        if problem := _why_unordered(times.dropna()):
            raise refusal(written[times.idxmax()], f"{problem}; write dates as 2024-01-31")
    else:
        kind = "date; write dates as 2024-01-31 or 2024-01-31 14:30+01:00"
        try:
            times = parse_dates(written)
        except UnclearDateError as error:
            raise refusal(error.date, str(error)) from None
    if times.hasnans:
        stray = written[times.isna().argmax()]
        raise refusal(stray, f"{quoted(stray)} is not a {kind}")
    return np.asarray(pd.factorize(times, sort=True)[0][codes], np.int64)


def groups_in(tables: Sequence[RawTable], name: str) -> tuple[Ints, list[str]]:
    """Each row's group, whatever the letter case and spacing, and a note on rows without one."""
    codes, written = pd.factorize(pd.concat([as_texts(_cells(it, name)) for it in tables]))
    keys = np.array([None if is_missing(it) else folded(it) for it in written], object)[codes]
    gaps = int(pd.isna(keys).sum())
    note = (
        f"Took each of {counted(gaps, 'row')} without a value in {quoted(name)} as its own group."
    )
    return group_numbers(keys, len(keys)), [note] * bool(gaps)


def _cells(table: RawTable, name: str) -> Any:
    if name not in table.cells:
        raise InputError(
            f"{table.source.name} lacks the column {quoted(name)}, by which the data is split; "
            "give matching files"
        )
    return table.cells[name]


def _time_texts(table: RawTable, name: str) -> Any:
    """The cells as text, in which files that store times in different types can meet."""
    cells = _cells(table, name)
    if cells.dtype.kind == "M":
        return without_zone(cells).astype(str).fillna("")
    notation = notations_in(table, [name]).get(name)
    if notation and not notation.unit:
        cells = notation.respelled(table, name)
    return as_texts(cells).astype(object).str.strip()


def _why_unordered(numbers: Any) -> str | None:
    """Why these numbers do not rise with time, if they look like dates that do not."""
    is_packed = numbers.between(*_PACKED_DATES).all() and (numbers % 10_000).between(*_YEARS).all()
    if is_packed:
        return "the numbers are dates with the year last, which do not rise with time"
    rising = np.sort(numbers.to_numpy(float))
    if ((rising[:-1] > _LEAST_EPOCH) & (rising[1:] > _UNIT_GAP * rising[:-1])).any():
        return "the numbers are in different units, such as seconds and milliseconds"
    return None
