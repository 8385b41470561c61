"""Describes the limits in force, for a threat file or a report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Ints, marked
from stockade.samples.containers import plain
from stockade.threat.containers.base import Container, OneHotGroup
from stockade.threat.declaration import Declared, word_price
from stockade.threat.inference import Encoded, resolve
from stockade.threat.limits import Limits
from stockade.threat.one_hot.groups import folded
from stockade.threat.space import Space
from stockade.threat.text.kinds import text_edit_names

# Past this many columns, nobody reads a rule for each.
_READABLE = 200
_SHOWN = 30


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that share one rule. `names` holds the first few of `count`.

    `rule` has `direction`, and unless that is `fixed`, `derived` or `by_actions`:
    `cost`, `blankable`, and either `values`
    (the first few of `value_count`) or `low`, `high`, `step` and `cost_per_unit`. An open end of
    the range, the step of a continuous column, and the cost per unit under `l0` are None.
    """

    names: tuple[str, ...]
    count: int
    rule: dict[str, Any]
    inferred: bool


@dataclass(frozen=True)
class OneHotSummary:
    """A group of dummy columns. `columns` holds the first few of `count`, and so does `fixed`.

    It `allows_none` if all zeros is a category too, and is `recognised` unless it was declared.
    """

    name: str
    columns: tuple[str, ...]
    count: int
    fixed: tuple[str, ...]
    cost: float
    allows_none: bool
    recognised: bool


@dataclass(frozen=True)
class DerivedColumn:
    """A column that is worked out again after each edit."""

    name: str
    formula: str


@dataclass(frozen=True)
class Action:
    """One act, with how far it moves each column."""

    name: str
    cost: float
    changes: dict[str, float]


@dataclass(frozen=True)
class ThreatSummary:
    """The threat model that was used. A forbidden word change has the price None."""

    norm: str
    words: dict[str, float | None] | None
    columns: tuple[ColumnGroup, ...]
    columns_not_listed: int
    one_hot: tuple[OneHotSummary, ...] = ()
    relations: tuple[str, ...] = ()
    derived: tuple[DerivedColumn, ...] = ()
    actions: tuple[Action, ...] = ()


def summarise(space: Space) -> ThreatSummary:
    """The limits in force, as a report shows them."""
    table, limits, threat = space.table, space.limits, space.threat
    driven = _only_driven(space)
    groups = [
        ColumnGroup(
            names=tuple(str(table.name(column)) for column in columns[:_SHOWN]),
            count=len(columns),
            rule=_reported_rule(table, limits, columns[0], driven.get(columns[0], "fixed")),
            inferred=bool(limits.inferred[columns[0]]),
        )
        for columns, _ in zip(_alike(table, limits, driven), range(_READABLE), strict=False)
    ]
    editable = [column for column in table.texts if limits.movable[column]]
    prices = {action: _finite(word_price(space.threat, action)) for action in text_edit_names()}
    listed = len(editable) + sum(it.count for it in groups) + len(_dummies(table))
    return ThreatSummary(
        norm=limits.norm,
        words=prices if editable else None,
        columns=tuple(groups),
        columns_not_listed=table.width - listed,
        one_hot=tuple(_one_hot_summary(table.unfolded, limits, it) for it in table.one_hot),
        relations=tuple(threat.relations or ()),
        derived=tuple(DerivedColumn(str(at), it) for at, it in (threat.derived or {}).items()),
        actions=tuple(
            Action(
                str(name),
                plain(it.get("cost", 1)),
                {str(at): plain(by) for at, by in it["changes"].items()},
            )
            for name, it in (threat.actions or {}).items()
        ),
    )


def _only_driven(space: Space) -> dict[int, str]:
    """The direction of each column that changes, but only through the rules."""
    if space.rules is None:
        return {}
    acted_on = (it for it in space.rules.acted_on.tolist() if not space.limits.movable[it])
    return dict.fromkeys(acted_on, "by_actions") | dict.fromkeys(space.rules.derived, "derived")


def _one_hot_summary(table: Container, limits: Limits, group: OneHotGroup) -> OneHotSummary:
    names = np.array([str(table.name(column)) for column in group.members])
    is_free = np.isin(np.arange(1, len(names) + 1), limits.choices[group.column])
    return OneHotSummary(
        name=group.name,
        columns=tuple(names[:_SHOWN].tolist()),
        count=len(names),
        fixed=tuple(names[~is_free][:_SHOWN].tolist()),
        cost=plain(limits.cost[group.column]),
        allows_none=group.has_none,
        recognised=group.is_recognised,
    )


def _dummies(table: Container) -> list[int]:
    return [column for group in table.one_hot for column in group.members.tolist()]


def spelled_out(
    table: Container, threat: Declared, encoded: Mapping[int, Encoded] | None = None
) -> Declared:
    """An empty threat model, with the limits that it would be given on `table` written in."""
    raw, table = table, folded(threat, table, table)
    limits = resolve(threat, table, encoded or {}, raw)
    groups = list(_alike(table, limits))
    default: dict[str, Any] = {}
    if table.width > _READABLE and groups and not limits.is_category[groups[0][0]]:
        default = _declared_rule(table, limits, groups.pop(0)[0])
    # A continuous column must opt out of the default's step.
    base = {"step": 0} if "step" in default else {}
    rules_at = {at: base | _declared_rule(table, limits, at) for it in groups for at in it.tolist()}
    if table.width <= _READABLE:
        # A dummy column has no limits of its own, but may be given a cost or be fixed.
        rules_at |= {column: {} for column in _dummies(table)}
    columns = {raw.name(column): rules_at[column] for column in sorted(rules_at)}
    one_hot = [[_key(raw, at) for at in it.members.tolist()] for it in table.one_hot] or None
    words = dict.fromkeys(text_edit_names(), 1) if table.texts else None
    written = replace(threat, **default, columns=columns or None, words=words, one_hot=one_hot)
    rules = filter(None, (written.default, *columns.values()))
    return replace(written, inferred_rules=tuple(dict.fromkeys(map(repr, rules))))


def _key(table: Container, column: int) -> str | int:
    return column if table.names is None else str(table.name(column))


def _alike(
    table: Container, limits: Limits, driven: Mapping[int, str] | None = None
) -> Iterator[Ints]:
    """Columns with equal rules, the most first; without dummies and texts that may be edited."""
    traits = ("low", "high", "step", "cost", "rate", "blankable", "inferred")
    rules = {name: getattr(limits, name) for name in (*traits, "up", "down")}
    rules["category"] = np.where(marked(limits.choices, table.width), np.arange(table.width), -1)
    if limits.norm == "l0":
        del rules["rate"]
    how_driven = np.full(table.width, -1)
    how_driven[list(driven or ())] = pd.factorize(np.array([*(driven or {}).values()], object))[0]
    left_out = [*(at for at in table.texts if limits.movable[at]), *_dummies(table)]
    columns = np.flatnonzero(~marked(left_out, table.width))
    members = np.zeros(len(columns), np.int64)
    for trait in (how_driven, *(np.where(limits.movable, it, 0) for it in rules.values())):
        if (trait != trait[0]).any():
            codes, values = pd.factorize(trait[columns], use_na_sentinel=False)
            members = pd.factorize(members * len(values) + codes)[0]
    for group in np.argsort(-np.bincount(members), kind="stable"):
        yield columns[members == group]


def _declared_rule(table: Container, limits: Limits, column: int) -> dict[str, Any]:
    if limits.is_category[column]:
        return {"values": [table.value(column, code) for code in limits.choices[column]]}
    rule = {"low": plain(limits.low[column]), "high": plain(limits.high[column])}
    # Under l1 and l2, declaring the step would change the column's price.
    if limits.step[column] and limits.norm == "l0":
        rule["step"] = plain(limits.step[column])
    return rule


def _reported_rule(table: Container, limits: Limits, column: int, unmoved: str) -> dict[str, Any]:
    directions = {(True, True): "any", (True, False): "up", (False, True): "down"}
    if not limits.movable[column]:
        return {"direction": unmoved}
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
        table.value(column, end) if abs(end) <= table.largest[column] else None
        for end in (limits.low[column], limits.high[column])
    )
    rate = None if limits.norm == "l0" else plain(limits.rate[column])
    step = plain(limits.step[column]) or None
    return rule | {"low": low, "high": high, "step": step, "cost_per_unit": rate}


def _finite(price: float) -> float | None:
    return plain(price) if np.isfinite(price) else None
