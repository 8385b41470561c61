"""Describes the limits in force, for a threat file or a report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Ints
from stockade.samples.containers import plain
from stockade.threat.containers.base import Container
from stockade.threat.declaration import Declared, word_price
from stockade.threat.inference import Encoded, resolve
from stockade.threat.limits import Limits
from stockade.threat.space import Space
from stockade.threat.text.kinds import text_edit_names

# Past this many columns, nobody reads a rule for each.
_READABLE = 200
_SHOWN = 30


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that share one rule. `names` holds the first few of `count`.

    `rule` has `direction`, and unless that is `fixed`: `cost`, `blankable`, and either `values`
    (the first few of `value_count`) or `low`, `high`, `step` and `cost_per_unit`. An open end of
    the range, the step of a continuous column, and the cost per unit under `l0` are None.
    """

    names: tuple[str, ...]
    count: int
    rule: dict[str, Any]
    inferred: bool


@dataclass(frozen=True)
class ThreatSummary:
    """The threat model that was used. A forbidden word change has the price None."""

    norm: str
    words: dict[str, float | None] | None
    columns: tuple[ColumnGroup, ...]
    columns_not_listed: int


def summarise(space: Space) -> ThreatSummary:
    """The limits in force, as a report shows them."""
    table, limits = space.table, space.limits
    groups = [
        ColumnGroup(
            names=tuple(str(table.name(column)) for column in columns[:_SHOWN]),
            count=len(columns),
            rule=_reported_rule(table, limits, columns[0]),
            inferred=bool(limits.inferred[columns[0]]),
        )
        for columns, _ in zip(_alike(table, limits), range(_READABLE), strict=False)
    ]
    editable = [column for column in table.texts if limits.movable[column]]
    prices = {action: _finite(word_price(space.threat, action)) for action in text_edit_names()}
    return ThreatSummary(
        norm=limits.norm,
        words=prices if editable else None,
        columns=tuple(groups),
        columns_not_listed=table.width - len(editable) - sum(group.count for group in groups),
    )


def spelled_out(
    table: Container, threat: Declared, encoded: Mapping[int, Encoded] | None = None
) -> Declared:
    """An empty threat model, with the limits that it would be given on `table` written in."""
    limits = resolve(threat, table, encoded or {}, table)
    groups = list(_alike(table, limits))
    default: dict[str, Any] = {}
    if table.width > _READABLE and not limits.is_category[groups[0][0]]:
        default = _declared_rule(table, limits, groups.pop(0)[0])
    # A continuous column must opt out of the default's step.
    base = {"step": 0} if "step" in default else {}
    columns = {
        table.name(column): base | _declared_rule(table, limits, column)
        for column in sorted(column for group in groups for column in group.tolist())
    }
    words = dict.fromkeys(text_edit_names(), 1) if table.texts else None
    written = replace(threat, **default, columns=columns or None, words=words)
    rules = filter(None, (written.default, *columns.values()))
    return replace(written, inferred_rules=tuple(dict.fromkeys(map(repr, rules))))


def _alike(table: Container, limits: Limits) -> Iterator[Ints]:
    """Groups of columns with equal rules, largest first. Texts that may be edited are left out."""
    traits = ("low", "high", "step", "cost", "rate", "blankable", "inferred")
    rules = pd.DataFrame({name: getattr(limits, name) for name in (*traits, "up", "down")})
    rules = rules.astype(float).assign(category=-1.0)
    rules.loc[list(limits.choices), "category"] = list(limits.choices)
    if limits.norm == "l0":
        rules["rate"] = 0.0
    rules.loc[~limits.movable] = 0.0
    rules = rules.drop(index=[column for column in table.texts if limits.movable[column]])
    members = rules.groupby(list(rules), sort=False).ngroup().to_numpy()
    for group in np.argsort(-np.bincount(members), kind="stable"):
        yield rules.index.to_numpy()[members == group]


def _declared_rule(table: Container, limits: Limits, column: int) -> dict[str, Any]:
    if limits.is_category[column]:
        return {"values": [table.value(column, code) for code in limits.choices[column]]}
    rule = {"low": plain(limits.low[column]), "high": plain(limits.high[column])}
    # Under l1 and l2, declaring the step would change the column's price.
    if limits.step[column] and limits.norm == "l0":
        rule["step"] = plain(limits.step[column])
    return rule


def _reported_rule(table: Container, limits: Limits, column: int) -> dict[str, Any]:
    directions = {(True, True): "any", (True, False): "up", (False, True): "down"}
    if not limits.movable[column]:
        return {"direction": "fixed"}
    rule = {
        "direction": directions[bool(limits.up[column]), bool(limits.down[column])],
        "cost": plain(limits.cost[column]),
        "blankable": bool(limits.blankable[column]),
    }
    if limits.is_category[column]:
        choices = limits.choices[column]
        values = [table.value(column, code) for code in choices[:_SHOWN]]
        return rule | {"values": values, "value_count": len(choices)}
    low, high = (
        table.value(column, end) if np.isfinite(end) else None
        for end in (limits.low[column], limits.high[column])
    )
    rate = None if limits.norm == "l0" else plain(limits.rate[column])
    step = plain(limits.step[column]) or None
    return rule | {"low": low, "high": high, "step": step, "cost_per_unit": rate}


def _finite(price: float) -> float | None:
    return plain(price) if np.isfinite(price) else None
