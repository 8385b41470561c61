"""Gives a column the categories that a booster was trained on, which a text file does not show.

A column may have had pandas' category type, whose values the library numbers, or have held such
numbers (codes) already. To take one for the other changes the scores without any error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.decoding import normalized
from stockade.samples.labels import spelling


def respelled(column: pd.Series, known: Sequence[Any]) -> pd.Series:
    """The column with the model's own spellings. It may know "007", where the file gave 7."""
    if not column.count():
        return column.astype(object) if any(isinstance(it, str) for it in known) else column
    exact, is_numeric = set(known), column.dtype.kind in "biuf"
    if not (strangers := [it for it in column.dropna().unique() if it not in exact]):
        return column
    strings = {spelling(it): it for it in known if isinstance(it, str)}
    others = {form: it for it in known if not isinstance(it, str) for form in _spellings(it)}

    def as_known(value: Any) -> Any:
        if (form := spelling(value)) in others:
            return others[form]
        if is_numeric:
            return strings.get(form, form) if strings else value
        # The models that we train know their categories without padding, and with accents composed.
        tidy = normalized(str(value).strip())
        return tidy if tidy in exact else value

    changes = {it: as_known(it) for it in strangers}
    return column.astype(object).map(lambda it: changes.get(it, it), na_action="ignore")


def _spellings(value: Any) -> set[str]:
    """The ways to write a value: single precision has fewer digits, and True may be 1."""
    is_single = isinstance(value, float) and float(np.float32(value)) == value
    other = np.float32(value) if is_single else int(value) if isinstance(value, bool) else value
    return {spelling(value), spelling(other)}


def as_category(column: pd.Series, known: pd.Index) -> pd.Series:
    """The column with category type. The known values come first, in their own order and type."""
    places = {value: at for at, value in enumerate(known.tolist())}
    cells, values = pd.factorize(column)
    codes = np.array([*(places.setdefault(it, len(places)) for it in values.tolist()), -1])
    categories = known if len(places) == len(known) else pd.Index(list(places))
    return pd.Series(
        pd.Categorical.from_codes(codes[cells], categories), column.index, name=column.name
    )


def numbers_if_possible(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf" or column.dtype == "category":
        return column
    numbers = pd.to_numeric(column.replace({"True": "1", "False": "0"}), errors="coerce")
    return numbers if numbers.count() == column.count() else column
