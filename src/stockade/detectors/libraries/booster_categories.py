"""How LightGBM and XGBoost models take their categories, which a file of samples does not show.

A column may have had pandas' category type, whose values the library numbers, or have held such
numbers (codes) already. To take one for the other changes the scores without any error.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats
from stockade._util.decoding import normalized
from stockade._util.errors import InputError
from stockade._util.formatting import quoted, quoted_list
from stockade.models.storage.booster_damage import lightgbm_fields, xgboost_trees
from stockade.samples.labels import spelling

# By the booster's feature.
Known = dict[int, list[Any]]
Columns = Mapping[int, pd.Series]

# XGBoost's numbers for the types of integer categories.
_INTEGER_TYPES = dict(enumerate("int8 uint8 int16 uint16 int32 uint32 int64 uint64".split(), 9))
# How strongly each sign speaks for a column's being of category type. Its values weigh up to 1.
_SPLIT_AS_CATEGORY, _HOLDS_NO_NUMBERS, _HAS_THE_TYPE = 1.5, 10.0, 100.0


class LightGBMCategories:
    """LightGBM lists the values of each column of category type, but not which columns those were.

    They need not be the ones that it splits as categories: codes are split so too, and ordered
    categories are not. The range that it saw in each column, and else the samples, tell.
    """

    def __init__(self, booster: Any) -> None:
        text = booster.model_to_string(num_iteration=1)
        ranges = lightgbm_fields(text.partition("\nTree=")[0])["feature_infos"].split()
        named = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
        self._lists: list[list[Any]] = booster.pandas_categorical or []
        # "[low:high]" for numbers, "a:b:c" for codes, and "none" for a column that it never uses.
        self._seen = [np.array(re.findall(r"[^\[\]:]+", it.strip("noe")), float) for it in ranges]
        self._coded = {at for at, it in enumerate(ranges) if it[0] not in "[n"}
        self.are_present = bool(self._lists or self._coded)
        self._weights = np.zeros((len(self._lists), len(ranges)))
        self._weights[:, [*self._coded, *map(int, named[1].split(",") if named else ())]] = (
            _SPLIT_AS_CATEGORY
        )
        for weights, values in zip(self._weights, self._lists, strict=True):
            fits = [((it % 1 == 0) & (it >= -1) & (it < len(values))).all() for it in self._seen]
            weights[~np.array(fits)] = -np.inf

    def listed(self) -> Known:
        """The values of each feature that is, or may well be, of category type."""
        found: Known = {}
        for which, at in np.argwhere(_best_places(self._weights)).tolist():
            found.setdefault(at, []).extend(self._lists[which])
        return found

    def known(self, columns: Columns) -> Known:
        """The values of each category, but for those that `columns` leave in doubt."""
        places = self._places(columns)
        codes = {at: self._seen[at] for at in self._coded if not places[:, at].any()}
        found = {at: sorted(it[it >= 0].astype(int).tolist()) for at, it in codes.items()}
        pairs = zip(places, self._lists, strict=True)
        return found | {int(row.argmax()): values for row, values in pairs if row.sum() == 1}

    def typed(self, columns: Columns) -> dict[int, pd.Series]:
        """Those of the columns that need the category type, with it."""
        typed = {}
        for row, values in zip(self._places(columns), self._lists, strict=True):
            places = [at for at in np.flatnonzero(row).tolist() if at in columns]
            if row.sum() > 1 and not all(_is_own_code(columns[at], values) for at in places):
                raise InputError(
                    f"the LightGBM model does not say which column has the categories "
                    f"{quoted_list(values)}, and in these samples any of "
                    f"{quoted_list([columns[at].name for at in places])} could; give more samples"
                )
            for at in places[:1]:
                typed[at] = _as_category(respelled(columns[at], values), pd.Index(values))
        # The rest of the columns in doubt were read as written, in case they held strings.
        rest = (at for at in self.listed() if at in columns and at not in typed)
        return typed | {at: _numbers_if_possible(columns[at]) for at in rest}

    def check_named(self, columns: Columns) -> None:
        """LightGBM keeps every name."""

    def _places(self, columns: Columns) -> Bools:
        weights = self._weights.copy()
        # Only a column that fits some way to place all the lists needs a look.
        possible = _best_places(np.where(np.isfinite(weights), 0, weights))
        for which, at in np.argwhere(possible).tolist():
            if at in columns and possible[which].sum() > 1:
                weights[which, at] += self._evidence(at, columns[at], self._lists[which])
        return _best_places(weights)

    def _evidence(self, at: int, column: pd.Series, values: list[Any]) -> float:
        """How much better a column fits these values than the numbers that were seen in it."""
        if column.dtype == "category":
            return _HAS_THE_TYPE
        if not len(cells := column.dropna()):
            return 0.0
        listed, numbers = respelled(cells, values).isin(values).mean(), _numbers_if_possible(cells)
        if numbers.dtype.kind not in "biuf":
            return float(_HOLDS_NO_NUMBERS + listed)
        seen, numbers = self._seen[at], numbers.astype(float)
        # Of a column that the model never uses, any number is as likely as another.
        plain = numbers.between(seen.min(), seen.max()).mean() if len(seen) else 0.5
        return float(listed - plain)


@dataclass(frozen=True)
class _Stored:
    """One column's categories as XGBoost stores them.

    From pandas it counts letters but cuts bytes, so where names are not ASCII the last ones are
    lost. `values` are the whole ones of `count`. The next has `length` letters, and starts with
    `stub`.
    """

    values: pd.Index
    count: int
    stub: bytes = b""
    length: int = 0

    @classmethod
    def readings(cls, record: dict[str, Any]) -> list["_Stored"]:
        """A file does not say whether its offsets count letters or, as Arrow's do, bytes."""
        if "offsets" not in record:
            values = pd.Index(record["values"], dtype=_INTEGER_TYPES[record["type"]])
            return [cls(values, len(values))]
        packed, offsets = bytes(byte % 256 for byte in record["values"]), record["offsets"]
        text, spans = packed.decode(errors="ignore"), list(pairwise(offsets))
        whole = [text[start:end] for start, end in spans if end <= len(text)]
        lengths = np.diff(offsets[len(whole) :]).tolist() or [0]
        stub = packed[len("".join(whole).encode()) :]
        readings = [cls(pd.Index(whole, dtype=object), len(spans), stub, lengths[0])]
        if not packed.isascii():
            with suppress(UnicodeDecodeError):
                names = [packed[start:end].decode() for start, end in spans]
                readings.append(cls(pd.Index(names, dtype=object), len(spans)))
        return readings

    def completed_by(self, value: Any) -> bool:
        is_as_long = isinstance(value, str) and len(value) == self.length
        return bool(self.stub) and is_as_long and value.encode().startswith(self.stub)


class XGBoostCategories:
    """Since 3.1, XGBoost stores the values of columns of category type.

    Given another value, it raises an error or takes it for the next one in sorted order.
    """

    def __init__(self, booster: Any) -> None:
        kinds = booster.feature_types or []
        positions = [at for at, kind in enumerate(kinds) if kind == "c"]
        self.are_present = bool(positions)
        model = xgboost_trees(json.loads(booster.save_raw("json"))) if positions else {}
        records = enumerate(model.get("cats", {}).get("enc", ()))
        self._stored = {at: _Stored.readings(it) for at, it in records if it["values"]}
        self._codes: dict[int, set[int]] = {at: set() for at in positions if at not in self._stored}
        for tree in model.get("trees", ()) if self._codes else ():
            sets = np.split(tree["categories"], tree["categories_segments"][1:])
            for node, members in zip(tree["categories_nodes"], sets, strict=False):
                self._codes.get(tree["split_indices"][node], set()).update(members.tolist())
        # Types that XGBoost takes from a frame come with names, and are never "q". A model with
        # only such types may have had values, and lost them: it is older, or was cut to size.
        self._takes_codes = bool(self._stored) or "q" in kinds or not booster.feature_names

    def listed(self) -> Known:
        """The values of each feature that is, or may well be, of category type."""
        lost: Known = {} if self._takes_codes else {at: [] for at in self._codes}
        return lost | {
            at: [value for reading in readings for value in reading.values.tolist()]
            for at, readings in self._stored.items()
        }

    def known(self, columns: Columns) -> Known:
        """The values of each category. Of codes that no split names, one stands for all."""
        found = {
            at: sorted({*codes, min(set(range(len(codes) + 1)) - codes)})
            for at, codes in self._codes.items()
        } | {at: self._reading(at, columns).values.tolist() for at in self._stored}
        # Where names are lost, a column of category type has them.
        for at in found.keys() & columns.keys():
            is_whole = at in self._stored and self._reading(at, columns).count == len(found[at])
            if not is_whole and columns[at].dtype == "category":
                found[at] = columns[at].cat.categories.tolist()
        return found

    def typed(self, columns: Columns) -> dict[int, pd.Series]:
        """Those of the columns that need the category type, with it."""
        for at in self._codes.keys() & columns.keys():
            self._check_codes(columns[at])
        present = (at for at in self._stored if at in columns)
        return {at: self._category(columns[at], self._reading(at, columns)) for at in present}

    def check_named(self, columns: Columns) -> None:
        """Refuse typed columns that lack a category whose name XGBoost has lost."""
        for at, (stored, *_) in self._stored.items():
            if at in columns and len(columns[at].cat.categories) < stored.count:
                raise InputError(_lost_names(columns[at]))

    def _reading(self, at: int, columns: Columns) -> _Stored:
        """The one that knows most of the column's cells."""
        readings = self._stored[at]
        if len(readings) == 1 or at not in columns:
            return readings[0]
        return max(readings, key=lambda reading: columns[at].isin(reading.values).sum())

    def _category(self, column: pd.Series, stored: _Stored) -> pd.Series:
        typed = _as_category(respelled(column, stored.values.tolist()), stored.values)
        unseen = typed.cat.categories[len(stored.values) :].tolist()
        if not unseen or (len(unseen) == 1 and stored.completed_by(unseen[0])):
            return typed
        if stored.count > len(stored.values):
            raise InputError(_lost_names(column))
        raise InputError(
            f"column {quoted(column.name)} holds {quoted_list(unseen)}, and XGBoost cannot score "
            "a category that it was not trained on; empty those cells, or train the model again"
        )

    def _check_codes(self, column: pd.Series) -> None:
        values = _numbers_if_possible(column.dropna().drop_duplicates())
        # From 0 without a hole, the values are their own codes.
        if values.dtype.kind in "biuf" and (
            self._takes_codes or sorted(values) == list(range(len(values)))
        ):
            return
        raise InputError(
            f"the XGBoost model does not list the categories of column {quoted(column.name)}, as "
            "happens before XGBoost 3.1, with save_best and with a slice of a booster; give the "
            "column as the codes that it had in training (.cat.codes), and save the model with "
            'feature_types of "c" and "q"'
        )


BoosterCategories = LightGBMCategories | XGBoostCategories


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
    """A file has single precision with fewer digits, and truth values among gaps as 0 and 1."""
    is_single = isinstance(value, float) and float(np.float32(value)) == value
    other = np.float32(value) if is_single else int(value) if isinstance(value, bool) else value
    return {spelling(value), spelling(other)}


def _as_category(column: pd.Series, known: pd.Index) -> pd.Series:
    """The known values come first, in their own order and type, and then any others."""
    places = {value: at for at, value in enumerate(known.tolist())}
    cells, values = pd.factorize(column)
    codes = np.array([*(places.setdefault(it, len(places)) for it in values.tolist()), -1])
    categories = known if len(places) == len(known) else pd.Index(list(places))
    return pd.Series(
        pd.Categorical.from_codes(codes[cells], categories), column.index, name=column.name
    )


def _numbers_if_possible(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf" or column.dtype == "category":
        return column
    numbers = pd.to_numeric(column.replace({"True": "1", "False": "0"}), errors="coerce")
    return numbers if numbers.count() == column.count() else column


def _is_own_code(column: pd.Series, values: list[Any]) -> bool:
    """Whether the column gives the model the same numbers with the category type as without."""
    cells = _numbers_if_possible(column.dropna().drop_duplicates()).tolist()
    return all(it in values and values.index(it) == it for it in cells)


def _best_places(weights: Floats) -> Bools:
    """For rows that must take columns in rising order: each pair in a choice of the most weight."""

    def totals(weights: Floats) -> Floats:
        best = weights.copy()
        for before, row in pairwise(best):
            row += np.append(-np.inf, np.maximum.accumulate(before)[:-1])
        return best

    through = totals(weights) + totals(weights[::-1, ::-1])[::-1, ::-1] - np.nan_to_num(weights)
    return np.asarray(np.isfinite(through) & (through >= through.max(initial=-np.inf) - 1e-9))


def _lost_names(column: pd.Series) -> str:
    return (
        f"XGBoost did not store all the categories of column {quoted(column.name)}, since some are "
        "not ASCII; give them ASCII names or numbers, and train the model again"
    )
