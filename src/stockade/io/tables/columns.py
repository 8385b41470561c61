"""Gives each column one type: numbers, truth values, dates or strings."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.decoding import normalized
from stockade.io.tables.dates import holds_dates, parse_dates, without_zone
from stockade.io.tables.raw_table import filled_sample, holds_text, is_missing, mostly

_TRUTH = {"true": True, "false": False}
# What pandas takes for a gap among strings. A model fitted on its frames expects the same.
_NO_STRING = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"}
)


def typed(column: Any, is_kept: bool = False) -> tuple[Any, Any]:
    """The column with a type, and the stray cells that did not fit it and are now missing.

    A column that `is_kept` goes to the user's model, which knows its strings and dates as written.
    """
    if not holds_text(column):
        return _widened(column, is_kept)
    sample = [_written(cell).strip() for cell in filled_sample(column)]
    codes, values = _distinct(column)
    return _spread(column, codes, values, _converted(values, sample, is_kept))


def as_numbers(column: Any) -> tuple[Any, Any]:
    """As `typed`, for a column that is known to hold numbers, however few of its cells do."""
    if not holds_text(column):
        return _widened(column, is_kept=True)
    codes, values = _distinct(column)
    texts = [value.strip() for value in values]
    if any(texts) and all(it.casefold() in _TRUTH or is_missing(it) for it in texts):
        return typed(column, is_kept=True)
    truths = {word: str(int(truth)) for word, truth in _TRUTH.items()}
    return _spread(column, codes, values, _numbers([truths.get(it.casefold(), it) for it in texts]))


def infinities(strays: Any) -> Any:
    """The stray cells that are infinite numbers, as such."""
    numbers = pd.to_numeric(strays.astype(str).str.strip(), errors="coerce").astype(np.float64)
    return numbers[np.isinf(numbers)]


def _spread(column: Any, codes: Any, values: list[str], converted: Any) -> tuple[Any, Any]:
    """Put each distinct value's conversion in the cells that hold it, and find the strays."""
    unfit = np.flatnonzero(converted.isna())
    strays = column[np.isin(codes, [code for code in unfit if not is_missing(values[code])])]
    # An empty cell has the code -1, which is in no index and so comes out as missing.
    result = converted.reindex(codes).set_axis(column.index).rename(column.name)
    if result.dtype == "boolean":
        result = result.astype(np.float64 if result.hasnans else bool)
    return result, strays


def as_categories(column: Any, known: Collection[str]) -> Any:
    """The column as written. A `known` string is never a gap, nor a stray among numbers."""
    strings = column.map(_written, na_action="ignore")
    if not strings.count():
        return strings.astype(object)
    is_gap = strings.str.strip().isin(_NO_STRING) & ~strings.isin(known)
    return strings.mask(is_gap)


def as_texts(column: Any, is_kept: bool = False) -> Any:
    """The column as free text, where an empty cell is the empty text."""
    texts = ["" if pd.isna(cell) else _written(cell) for cell in column.tolist()]
    if not is_kept:
        texts = [normalized(text) for text in texts]
    return pd.Series(texts, index=column.index)


def without_rows(cells: Any, is_unwanted: Any) -> Any:
    """The other rows. A column of integers that only these rows left empty is integers again."""
    if not is_unwanted.any():
        return cells
    had_gaps = cells[is_unwanted].isna().any()
    cells = cells[~is_unwanted]
    whole = [name for name in cells if had_gaps[name] and _is_whole(cells[name])]
    return cells.astype(dict.fromkeys(whole, np.int64))


def _converted(values: list[str], sample: list[str], is_kept: bool) -> Any:
    """A column's distinct values, in the type that its sample shows."""
    texts = [value.strip() for value in values]
    if mostly(sum(text.casefold() in _TRUTH for text in sample), len(sample)):
        return pd.Series([_TRUTH.get(text.casefold()) for text in texts], dtype="boolean")
    if not sample or mostly(_numbers(sample).count(), len(sample)):
        return _numbers(texts)
    if not is_kept and holds_dates(sample):
        return parse_dates(texts)
    strings = values if is_kept else [normalized(text) for text in texts]
    return pd.Series(strings).mask([text in _NO_STRING for text in texts])


def _is_whole(column: Any) -> bool:
    return column.dtype.kind == "f" and bool(((column % 1 == 0) & (column.abs() < 2**53)).all())


def _widened(column: Any, is_kept: bool) -> tuple[Any, Any]:
    kind = column.dtype.kind
    if kind == "f":
        is_infinite = np.isinf(column)
        return column.astype(np.float64).mask(is_infinite), column[is_infinite]
    if kind in "iu":
        column = column.astype(np.int64 if column.max() < 2**63 else np.float64)
    elif kind == "M" and not is_kept:
        column = without_zone(column)
    return column, column.iloc[:0]


def _written(cell: object) -> str:
    """A cell as text. A whole number is a float only because its column has gaps."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _distinct(column: Any) -> tuple[Any, list[str]]:
    codes, values = pd.factorize(column)
    return codes, [value if type(value) is str else _written(value) for value in values.tolist()]


def _numbers(texts: list[str]) -> Any:
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce")
    if numbers.dtype == np.int64:
        return numbers
    numbers = numbers.astype(np.float64)
    return numbers.mask(np.isinf(numbers))
