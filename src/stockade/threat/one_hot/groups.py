"""Finds the one-hot groups of a table: those that a threat model declares, and those recognised."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError
from stockade.threat.containers.base import Container, OneHotGroup
from stockade.threat.containers.folded import FoldedTable, flags_of
from stockade.threat.declaration import Declaration, Rule
from stockade.threat.one_hot.recognition import recognised_groups, shared_prefix
from stockade.threat.rules.resolving import RuledColumns

# A dummy column may hold other values than 0 and 1 in this share of its rows, or in one.
_MOST_FAULTY = 0.1


def folded(threat: Declaration, table: Container, reference: Container) -> Container:
    """The table with each one-hot group as one column; the table itself if it has none."""
    declared, driven = _declared_groups(threat, table), RuledColumns.of(threat, table).driven
    listed = [column for group in declared for column in group.tolist()]
    if both := driven.intersection(listed):
        raise InputError(
            f"one_hot: column {table.name(min(both))!r} changes with its group, so it can be "
            "neither derived nor moved by an action"
        )
    _check_dummies(reference, declared, are_all_shown=True)
    _check_dummies(table, declared, are_all_shown=False)
    recognised = []
    if threat.recognises_one_hot and table.width > 1:
        taken = [*listed, *driven, *_no_dummies(threat, table)]
        recognised = recognised_groups(reference, taken, _is_one_way(threat, table))
    if not (declared or recognised):
        return table
    by_column = reference.numbers.tocsc()
    groups = [
        OneHotGroup(
            members,
            *_names(table, members),
            has_none=not np.diff(flags_of(reference, by_column, members).indptr).all(),
            is_recognised=number >= len(declared),
        )
        for number, members in enumerate([*declared, *recognised])
    ]
    return FoldedTable(table, groups)


def _declared_groups(threat: Declaration, table: Container) -> list[Ints]:
    """The positions of each declared group's members."""
    groups = [np.array([table.position(key) for key in it]) for it in threat.one_hot_groups]
    columns, counts = np.unique([at for it in groups for at in it], return_counts=True)
    if len(twice := columns[counts > 1]):
        raise InputError(f"one_hot lists the column {table.name(twice[0])!r} twice")
    return groups


def _check_dummies(table: Container, groups: list[Ints], are_all_shown: bool) -> None:
    """Refuse what is no dummy column. A few rows, picked for an attack, may all be faulty."""
    by_column = table.numbers.tocsc() if groups else None
    for members in groups:
        for column in members.tolist():
            if not _holds_numbers(table, column):
                raise InputError(f"one_hot: column {table.name(column)!r} holds text, not 0 and 1")
        flags = flags_of(table, by_column, members)
        others = flags.indices[(flags.data != 1) & ~np.isnan(flags.data)]
        faults = np.bincount(others, minlength=len(members))
        if are_all_shown and faults.max() > max(1, _MOST_FAULTY * len(table)):
            raise InputError(
                f"one_hot: column {table.name(members[faults.argmax()])!r} holds other values "
                f"than 0 and 1, in {faults.max():,} of {len(table):,} rows"
            )


def _holds_numbers(table: Container, column: int) -> bool:
    labels = table.labels.get(column, ())
    return column not in table.texts and all(isinstance(it, Real) for it in labels)


def _no_dummies(threat: Declaration, table: Container) -> Iterator[int]:
    """The columns that hold text, or whose own rules let them hold more than 0 and 1."""
    yield from (at for at in (*table.texts, *table.labels) if not _holds_numbers(table, at))
    rules = (threat.columns or {}).items()
    yield from (table.position(key) for key, rule in rules if _allows_more(rule))


def _is_one_way(threat: Declaration, table: Container) -> Bools:
    is_one_way = np.full(table.width, threat.direction in ("up", "down"))
    for key, rule in (threat.columns or {}).items():
        if direction := rule.get("direction"):
            is_one_way[table.position(key)] = direction in ("up", "down")
    return is_one_way


def _allows_more(rule: Rule) -> bool:
    ends = [rule[key] for key in ("low", "high") if rule.get(key) is not None]
    values = () if rule.get("values") is None else rule["values"]
    is_finer = rule.get("step") is not None and rule["step"] < 1
    return bool(rule.get("blank") or is_finer or any(it not in (0, 1) for it in (*ends, *values)))


def _names(table: Container, members: Ints) -> tuple[str, tuple[str, ...]]:
    """The name of a group, and those of its categories: `country`, and `de` and `fr`."""
    names: Sequence[Any] = [str(table.name(column)) for column in members]
    prefix = "" if all(it.isdecimal() for it in names) else shared_prefix(names)
    if name := prefix.rstrip("_.:=-[ "):
        return name, tuple(it.removeprefix(prefix) for it in names)
    return "/".join(names if len(names) <= 3 else [names[0], "...", names[-1]]), tuple(names)
