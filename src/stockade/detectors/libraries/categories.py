"""How a booster takes its categories, which a file of samples does not show.

A column may have had pandas' category type, whose values the library numbers, or have held such
numbers (codes) already. To take one for the other changes the scores without any error.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.decoding import normalized
from stockade.samples.labels import spelling

# Both are keyed by the position of the booster's feature.
ValuesByFeature = dict[int, list[Any]]
CellsByFeature = Mapping[int, pd.Series]


class BoosterColumns(ABC):
    """The columns that a booster reads.

    `names` is None if it was trained without any. If it `joins_words`, an underscore in a name may
    stand for a space.
    """

    names: tuple[str, ...] | None
    width: int
    has_categories: bool
    joins_words = False

    @abstractmethod
    def listed(self) -> ValuesByFeature:
        """The values of each feature that is, or may well be, of category type."""

    @abstractmethod
    def known(self, columns: CellsByFeature) -> ValuesByFeature:
        """The values of each category, but for those that `columns` leave in doubt."""

    @abstractmethod
    def typed(self, columns: CellsByFeature) -> dict[int, pd.Series]:
        """Those of the columns that need the category type, with it."""

    def check_named(self, columns: CellsByFeature) -> None:  # noqa: B027
        """Refuse typed columns that lack a category whose name the booster has lost."""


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
