"""Fills in, from the data, what a threat model leaves undeclared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats, marked
from stockade._util.errors import InputError
from stockade._util.sparse_rows import columns_with_zeros
from stockade.threat.containers.base import Container
from stockade.threat.containers.texts import TextList
from stockade.threat.declaration import Declaration, Rule
from stockade.threat.limits import Limits, Undeclared
from stockade.threat.one_hot.moves import folded_limits
from stockade.threat.rules.resolving import RuledColumns

# Under l1 and l2, a column with no declared step or cost costs this much to cross.
_RANGE_PRICE = 100


@dataclass(frozen=True)
class Encoded:
    """A column that the model reads as a category, and perhaps as a number too.

    `blanks` are what the model takes for an empty cell besides NaN, such as None or "?".
    """

    known: Sequence[Any]
    refuses_others: bool
    is_also_number: bool = False
    blanks: tuple[Any, ...] = ()

    def __or__(self, other: "Encoded") -> "Encoded":
        """What holds for a column that two steps read, each in its own way."""
        known = list(dict.fromkeys([*self.known, *other.known]))
        for strict in (it for it in (self, other) if it.refuses_others):
            accepted = set(strict.known)
            known = [value for value in known if value in accepted]
        return Encoded(
            known,
            self.refuses_others or other.refuses_others,
            self.is_also_number or other.is_also_number,
            tuple(dict.fromkeys(self.blanks + other.blanks)),
        )


@dataclass(frozen=True)
class _Observed:
    low: Floats
    high: Floats
    whole: Bools
    binary: Bools
    missing: Bools


def resolve(
    threat: Declaration, table: Container, encoded: Mapping[int, Encoded], reference: Container
) -> Limits:
    """The limits on every column of `table`, inferred where need be from `reference`."""
    if table.one_hot:
        raw = table.unfolded
        costs = _declared("cost", np.nan, threat, _rules_by_position(threat, raw), raw)
        return folded_limits(resolve(threat, raw, encoded, reference), table, costs)
    rules = _rules_by_position(threat, table)
    low, high, step, cost, blank = (
        _declared(key, np.nan, threat, rules, table)
        for key in ("low", "high", "step", "cost", "blank")
    )
    direction = _declared("direction", "", threat, rules, table)
    _check_room(table, low, high, direction != "fixed")
    listed = {at: rule["values"] for at, rule in rules.items() if rule.get("values") is not None}
    is_guess, seen = _guesses(threat, rules, table), _observe(reference)

    def among(columns: Any) -> Bools:
        return marked(list(columns), table.width)

    # Until `bound_rules`, a column that rules move counts as one that the attacker moves.
    ruled = RuledColumns.of(threat, table)
    direction[among(ruled.driven)], is_derived = "", among(ruled.derived)
    blank[among(ruled.following(blank == 1))] = 1

    # Rules can drive a column to any number, not only to the categories that an encoder knows.
    lenient = {at for at, it in encoded.items() if not it.refuses_others}
    uncoded = (lenient & ruled.driven) - ruled.conditions - listed.keys()
    encoded = {at: it for at, it in encoded.items() if at not in uncoded}
    is_category = among(
        at for at, it in encoded.items() if it.refuses_others or not it.is_also_number
    )
    is_category &= (np.isnan(low) & np.isnan(high) & np.isnan(step)) | is_guess
    is_category |= among([*table.labels, *listed])
    step[is_derived & ~is_category] = 0
    is_text, movable = among(table.texts), direction != "fixed"
    is_number = movable & ~is_category & ~is_text
    is_unlisted = movable & is_category & (~among(listed) | is_guess)

    is_limited = ~is_guess & (~np.isnan(low) | ~np.isnan(high) | among(listed) | (direction != ""))
    is_limited |= among(ruled.all)
    has_blank = seen.missing | among(at for at, it in listed.items() if any(map(_is_blank, it)))
    stays_whole = np.isnan(step) & seen.whole
    for column in table.texts:
        if rules.get(column, {}).get("blank"):
            raise InputError(
                f"column {table.name(column)!r} holds text, which is changed word by word and "
                "cannot be left blank; remove blank = true"
            )
    undeclared = Undeclared(
        low=is_number & (np.isnan(low) | is_guess),
        high=is_number & (np.isnan(high) | is_guess),
        step=is_number & (stays_whole | (is_guess & (step > 0))),
        values=is_unlisted,
        blank=movable & ~is_text & np.isnan(blank) & ~is_limited,
    )

    # Labels have no order, so a direction other than `fixed` does not restrict them.
    unordered = is_text | among(table.labels)
    stride = np.where(np.isnan(step), seen.whole, step)
    low, high = _range(low, high, stays_whole, seen)
    rate = _rates(threat.norm, step, cost, stride, _widths(low, high, seen))
    is_open = is_derived | among(uncoded)
    low[is_open & undeclared.low], high[is_open & undeclared.high] = -np.inf, np.inf
    # What an action adds to is a count, even if the data holds only 0 and 1.
    high[among(ruled.raised) & seen.binary & undeclared.high] = np.inf
    for column, reading in encoded.items():
        # Declaring a part of its range makes a category a number, which may still take any code.
        if is_number[column] and (known := _known(table, column, encoded)):
            room = 0 if reading.refuses_others else max(stride[column], 1)
            if undeclared.low[column]:
                low[column] = np.nanmin([seen.low[column], *known]) - room
            if undeclared.high[column]:
                high[column] = np.nanmax([seen.high[column], *known]) + room
            # Further out, nothing is new to the model.
            undeclared.low[column] &= reading.is_also_number
            undeclared.high[column] &= reading.is_also_number
    return Limits(
        norm=threat.norm,
        low=low,
        high=high,
        step=stride,
        cost=np.nan_to_num(cost, nan=1.0),
        rate=rate,
        up=movable & (unordered | (direction != "down")),
        down=movable & (unordered | (direction != "up")),
        blankable=movable & ~is_text & np.where(np.isnan(blank), has_blank, blank == 1),
        is_category=is_category,
        undeclared=undeclared,
        inferred_low=low,
        inferred_high=high,
        choices=_choices(table, reference, listed, encoded, is_category, is_unlisted),
    )


def _rules_by_position(threat: Declaration, table: Container) -> dict[int, Rule]:
    if threat.columns and isinstance(table, TextList):
        raise InputError(
            f"the threat model names a column {next(iter(threat.columns))!r}, but the samples "
            "are plain texts; set their prices under words"
        )
    return {table.position(key): rule for key, rule in (threat.columns or {}).items()}


def _declared(
    key: str, absent: Any, threat: Declaration, rules: Mapping[int, Rule], table: Container
) -> Any:
    default = absent if isinstance(table, TextList) else threat.default.get(key, absent)
    values = np.full(table.width, default, dtype="U5" if key == "direction" else float)
    for column, rule in rules.items():
        if rule.get(key) is not None:
            values[column] = rule[key]
    return values


def _check_room(table: Container, low: Floats, high: Floats, movable: Bools) -> None:
    """A limit such as 20240131 would leave a date no value, and so claim false safety."""
    if (is_empty := movable & ((low > table.largest) | (high < -table.largest))).any():
        at = int(is_empty.argmax())
        raise InputError(
            f"column {table.name(at)!r} holds no value beyond {table.largest[at]:g} either way, so "
            "its low or high leaves it none; dates count in days since 1970"
        )


def _guesses(threat: Declaration, rules: Mapping[int, Rule], table: Container) -> Bools:
    """The columns whose rule `ThreatModel.infer` wrote, and the user left as it was."""
    written = set(threat.inferred_rules)
    is_guess = np.full(table.width, repr(threat.default) in written)
    is_guess[list(rules)] = [repr(rule) in written for rule in rules.values()]
    return is_guess


def _is_blank(value: Any) -> bool:
    return bool(pd.isna(value) is True or value == "")


def _observe(table: Container) -> _Observed:
    numbers, width = table.numbers, table.width
    columns, values = table.beyond_ones
    low = np.where(table.ones > 0, 1.0, np.nan)
    high, zeros = low.copy(), columns_with_zeros(numbers)
    low[zeros], high[zeros] = 0, np.fmax(high[zeros], 0)
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)
    whole = ~marked(columns[values > np.floor(values)], width) & ~np.isnan(low)
    return _Observed(low, high, whole, whole & (low >= 0) & (high <= 1), table.has_blanks)


def _range(low: Floats, high: Floats, whole: Bools, seen: _Observed) -> tuple[Floats, Floats]:
    # A constant column shows nothing of its range, and freezing it would claim false safety.
    varies = seen.low < seen.high
    seen_low = np.where(seen.binary, 0.0, np.where(varies, seen.low, -np.inf))
    seen_high = np.where(seen.binary, 1.0, np.where(varies, seen.high, np.inf))
    low, high = (
        np.where(np.isnan(low), np.where(seen_low > high, -np.inf, seen_low), low),
        np.where(np.isnan(high), np.where(seen_high < low, np.inf, seen_high), high),
    )
    return np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)


def _widths(low: Floats, high: Floats, seen: _Observed) -> Floats:
    widths = np.where(np.isfinite(high - low), high - low, seen.high - seen.low)
    return np.where(widths > 0, widths, _RANGE_PRICE)


def _rates(norm: str, step: Floats, cost: Floats, stride: Floats, widths: Floats) -> Floats:
    priced_length = np.where((stride > 0) & (norm == "l1"), stride, 1.0)
    declared = np.nan_to_num(cost, nan=1.0) / priced_length
    return np.where(np.isnan(step) & np.isnan(cost), _RANGE_PRICE / widths, declared)


def _choices(
    table: Container,
    reference: Container,
    listed: Mapping[int, Sequence[Any]],
    encoded: Mapping[int, Encoded],
    is_category: Bools,
    is_unlisted: Bools,
) -> dict[int, Floats]:
    choices = {}
    for column in np.flatnonzero(is_category).tolist():
        # To an encoder, None and the empty text are categories of their own.
        is_label = column in table.labels
        values = [it for it in listed.get(column, ()) if not _is_blank(it) or is_label]
        if is_unlisted[column]:
            values += [*_values_seen(reference, column), *_values_of_type(table, column)]
            values += _known(table, column, encoded)
        choices[column] = np.unique(table.codes(column, [it for it in values if it == it]))
    for column, reading in encoded.items():
        if reading.refuses_others:
            known = table.codes(column, _known(table, column, encoded))
            choices[column] = np.intersect1d(choices.get(column, known), known)
    return choices


def _known(table: Container, column: int, encoded: Mapping[int, Encoded]) -> Sequence[Any]:
    """Those of the model's categories that the column can hold."""
    return holdable(table, column, encoded[column].known if column in encoded else ())


def holdable(table: Container, column: int, values: Sequence[Any]) -> list[Any]:
    """Those of the values that the column can hold: any for labels, and else only numbers."""
    return [it for it in values if column in table.labels or isinstance(it, Real)]


def _values_seen(table: Container, column: int) -> Sequence[Any]:
    codes = np.unique(table.numbers[:, [column]].toarray())
    codes = codes[~np.isnan(codes)]
    if column in table.labels:
        return [table.labels[column][int(code)] for code in codes]
    return list(codes)


def _values_of_type(table: Container, column: int) -> Sequence[Any]:
    dtype = table.dtypes[column % len(table.dtypes)]
    return dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else []
