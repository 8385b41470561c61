"""Fills in, from the data, what a threat model leaves undeclared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stockade.arrays import Bools, Floats
from stockade.errors import InputError
from stockade.threat.limits import Limits
from stockade.threat.model import Rule, ThreatModel
from stockade.threat.tables import Table, TextList

# Under l1 and l2, a column with no declared step or cost costs this much to cross.
_RANGE_PRICE = 100


@dataclass(frozen=True)
class Encoded:
    """A column that the model reads as a category."""

    known: Sequence[Any]
    refuses_others: bool


@dataclass(frozen=True)
class _Observed:
    low: Floats
    high: Floats
    whole: Bools
    binary: Bools
    missing: Bools


def resolve(
    threat: ThreatModel, table: Table, encoded: Mapping[int, Encoded], reference: Table
) -> Limits:
    """The limits on every column of `table`, inferred where need be from `reference`."""
    rules = _rules_by_position(threat, table)
    low, high, step, cost = (
        _declared(key, np.nan, threat, rules, table) for key in ("low", "high", "step", "cost")
    )
    direction = _declared("direction", "any", threat, rules, table)
    seen = _observe(reference)

    listed = {column for column, rule in rules.items() if rule.get("values") is not None}
    is_category = np.zeros(table.width, bool)
    is_category[list(encoded)] = True
    is_category &= np.isnan(low) & np.isnan(high) & np.isnan(step)
    is_category[[*table.labels, *listed]] = True
    stays_whole = np.isnan(step) & seen.whole
    inferred = is_category | np.isnan(low) | np.isnan(high) | stays_whole
    inferred[list(listed)] = False
    inferred[list(table.texts)] = False

    # Labels have no order, so a direction other than `fixed` does not restrict them.
    unordered = np.isin(np.arange(table.width), [*table.labels, *table.texts])
    movable = direction != "fixed"
    stride = np.where(np.isnan(step), seen.whole, step)
    low, high = _range(low, high, stays_whole, seen)
    return Limits(
        norm=threat.norm,
        low=low,
        high=high,
        step=stride,
        cost=np.nan_to_num(cost, nan=1.0),
        rate=_rates(threat.norm, step, cost, stride, _widths(low, high, seen)),
        up=movable & (unordered | (direction != "down")),
        down=movable & (unordered | (direction != "up")),
        blankable=movable & seen.missing,
        is_category=is_category,
        inferred=movable & (inferred | threat.inferred),
        choices=_choices(table, reference, rules, encoded, is_category),
    )


def _rules_by_position(threat: ThreatModel, table: Table) -> dict[int, Rule]:
    if threat.columns and isinstance(table, TextList):
        raise InputError(
            f"the threat model names a column {next(iter(threat.columns))!r}, but the samples "
            "are plain texts; set their prices under words"
        )
    return {table.position(key): rule for key, rule in (threat.columns or {}).items()}


def _declared(
    key: str, absent: Any, threat: ThreatModel, rules: Mapping[int, Rule], table: Table
) -> Any:
    default = absent if isinstance(table, TextList) else threat.default.get(key, absent)
    values = np.full(table.width, default, dtype="U5" if key == "direction" else float)
    for column, rule in rules.items():
        if rule.get(key) is not None:
            values[column] = rule[key]
    return values


def _observe(table: Table) -> _Observed:
    columns, values = table.numbers.indices, table.numbers.data

    def anywhere(condition: Bools) -> Bools:
        found = np.zeros(table.width, bool)
        found[columns[condition]] = True
        return found

    start = np.where(np.bincount(columns, minlength=table.width) < len(table), 0.0, np.nan)
    low, high = start, start.copy()
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)
    whole = ~anywhere(values > np.floor(values)) & ~np.isnan(low)
    return _Observed(low, high, whole, whole & (low >= 0) & (high <= 1), anywhere(np.isnan(values)))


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
    table: Table,
    reference: Table,
    rules: Mapping[int, Rule],
    encoded: Mapping[int, Encoded],
    is_category: Bools,
) -> dict[int, Floats]:
    choices = {}
    for column in np.flatnonzero(is_category).tolist():
        listed = rules.get(column, {}).get("values")
        if listed is not None:
            choices[column] = np.unique(table.codes(column, listed))
            continue
        choices[column] = np.unique(table.codes(column, _values_seen(reference, column)))
        if len(choices[column]) < 2:
            others = _other_categories(table, column, encoded)
            choices[column] = np.union1d(choices[column], table.codes(column, others))
    for column, reading in encoded.items():
        if reading.refuses_others:
            known = table.codes(column, reading.known)
            choices[column] = np.intersect1d(choices.get(column, known), known)
    return choices


def _values_seen(table: Table, column: int) -> Sequence[Any]:
    if column in table.labels:
        return list(table.labels[column])
    values = np.unique(table.numbers[:, [column]].toarray())
    return list(values[~np.isnan(values)])


def _other_categories(table: Table, column: int, encoded: Mapping[int, Encoded]) -> Sequence[Any]:
    """For a constant category: the values that the model or the column's type knows."""
    if column in encoded:
        return encoded[column].known
    dtype = table.raw.dtypes.iloc[column] if isinstance(table.raw, pd.DataFrame) else None
    return dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else []
