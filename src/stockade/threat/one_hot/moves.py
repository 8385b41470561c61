"""What an attacker may do to a one-hot group, from the rules of its members."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.threat.containers.base import Container
from stockade.threat.limits import Limits, Undeclared


def folded_limits(limits: Limits, table: Container, declared_costs: Floats) -> Limits:
    """The limits on `table`, from those on its raw columns. An undeclared cost is NaN."""
    is_free, is_member = limits.movable, np.zeros(table.width, bool)
    high, cost, movable = np.zeros(table.width), np.ones(table.width), is_member.copy()
    choices, stuck = {}, {}
    for group in table.one_hot:
        members, column = group.members, group.column
        is_member[members], movable[column] = True, is_free[members].any()
        high[column] = len(members)
        cost[column] = np.nan_to_num(np.fmax.reduce(declared_costs[members]), nan=1.0)
        choices[column] = np.flatnonzero([group.has_none, *is_free[members]]).astype(float)
        if movable[column] and len(fixed := members[~is_free[members]]):
            held = [dummy[1] for it in fixed.tolist() if (dummy := table.dummy(it))]
            stuck[column] = np.flatnonzero(np.any(held, axis=0)).astype(float)

    def on_members(value: Any, old: Any) -> Any:
        return np.where(is_member, value, old)

    new = {"low": 0.0, "high": high, "inferred_low": 0.0, "inferred_high": high, "step": 1.0}
    new |= {"cost": cost, "rate": cost, "up": movable, "down": movable, "blankable": False}
    new |= {"is_category": high > 0}
    undeclared = (getattr(limits.undeclared, it.name) & ~is_member for it in fields(Undeclared))
    return replace(
        limits,
        **{name: on_members(value, getattr(limits, name)) for name, value in new.items()},
        undeclared=Undeclared(*undeclared),
        choices={at: it for at, it in limits.choices.items() if not is_member[at]} | choices,
        stuck=stuck,
    )


def unfolded_limits(limits: Limits, table: Container) -> Limits:
    """The limits by raw column: a member is a category of 0 and 1, at the price of a switch."""
    if not table.one_hot:
        return limits
    names = ("high", "inferred_high", "cost", "rate", "up", "down", "is_category")
    new, choices = {name: getattr(limits, name).copy() for name in names}, dict(limits.choices)
    for group in table.one_hot:
        members, column = group.members, group.column
        is_free = np.isin(np.arange(1, len(members) + 1), limits.choices[column])
        values = (1, 1, limits.cost[column], limits.cost[column], is_free, is_free, True)
        for name, value in zip(names, values, strict=True):
            new[name][members] = value
        choices |= dict.fromkeys(members.tolist(), np.arange(2.0))
    return replace(limits, **new, choices=choices, stuck={})
