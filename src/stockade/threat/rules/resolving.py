"""Finds the columns that declared rules speak of, and what that means for their limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools
from stockade._util.errors import InputError
from stockade.threat.containers.base import Container
from stockade.threat.containers.texts import TextList
from stockade.threat.declaration import Declaration
from stockade.threat.expressions import COMPARISONS, Expression, parse
from stockade.threat.limits import Limits
from stockade.threat.rule_checks import in_order, within
from stockade.threat.rules.binding import bound_condition, bound_number, positions_in
from stockade.threat.rules.bound import Actions, Rules


@dataclass(frozen=True)
class RuledColumns:
    """The columns that rules `read`, those `derived` with their source, and those `acted_on`.

    Of those, some action adds to the ones that are `raised`. `inputs` has the columns whose change
    has each derived one worked out again.
    """

    read: set[int]
    derived: Mapping[int, str]
    acted_on: set[int]
    raised: set[int]
    inputs: Mapping[int, list[int]]

    @classmethod
    def of(cls, threat: Declaration, table: Container) -> "RuledColumns":
        if threat.has_rules and isinstance(table, TextList):
            raise InputError(
                "the threat model has rules between columns, but the samples are texts"
            )
        read, derived, acted_on, raised, inputs = set[int](), {}, set[int](), set[int](), {}
        for count, source in enumerate(threat.relations or (), 1):
            with within(f"relation {count}"):
                read |= positions_in(source, table)
        for name, source in (threat.derived or {}).items():
            with within(f"derived column {name!r}"):
                derived[column := _of_numbers(name, table)] = source
                read |= positions_in(source, table)
                inputs[column] = [table.position(it.value) for it in parse(source).inputs()]
        for name, action in (threat.actions or {}).items():
            with within(f"action {name!r}"):
                acted_on |= (moved := {_of_numbers(it, table) for it in action["changes"]})
                raised |= {table.position(it) for it, by in action["changes"].items() if by > 0}
                if both := moved & derived.keys():
                    name = table.name(min(both))
                    raise InputError(f"column {name!r} is derived; change what it is made from")
        return cls(read, derived, acted_on, raised, inputs)

    def following(self, columns: Bools) -> set[int]:
        """The derived columns that are made from any of these, at one remove or more."""
        found = set[int]()
        for column in in_order(self.inputs):
            if any(it in found or columns[it] for it in self.inputs[column]):
                found.add(column)
        return found

    @property
    def conditions(self) -> set[int]:
        """The derived columns that can only be 0 or 1."""
        return {column for column, source in self.derived.items() if parse(source).is_condition}

    @property
    def all(self) -> set[int]:
        return self.read | self.driven

    @property
    def driven(self) -> set[int]:
        return self.acted_on | self.derived.keys()


def named_in_rules(threat: Declaration) -> list[str]:
    """The columns that relations, formulas and actions speak of, as they spell them."""
    derived, actions = threat.derived or {}, (threat.actions or {}).values()
    sources = [*(threat.relations or ()), *derived.values()]
    read = [leaf.value for source in sources for leaf in parse(source).columns()]
    moved = [name for action in actions for name in action["changes"]]
    return list(dict.fromkeys(map(str, [*read, *derived, *moved])))


def compared_with(threat: Declaration, table: Container) -> dict[int, list[Expression]]:
    """For each column that the rules read, the other side of each comparison that it stands in."""
    found: dict[int, list[Expression]] = {}
    for rule in map(parse, [*(threat.relations or ()), *(threat.derived or {}).values()]):
        for leaf in rule.inputs():
            found.setdefault(table.position(leaf.value), [])
        for node in (it for it in rule.walk() if it.operation in COMPARISONS.values()):
            for side, other in (node.parts, node.parts[::-1]):
                if side.operation == "column" and not side.is_old:
                    found[table.position(side.value)].append(other)
    return found


def reckoned_with(threat: Declaration, table: Container) -> set[int]:
    """The columns of which some rule takes the length, or that it does arithmetic on."""
    rules = map(parse, [*(threat.relations or ()), *(threat.derived or {}).values()])
    return {
        table.position(leaf.value)
        for node in (it for rule in rules for it in rule.walk() if not it.is_condition)
        for leaf in ([node] if node.operation == "length" else node.parts)
        if leaf.operation in ("column", "length") and not leaf.is_old
    }


def bound_rules(threat: Declaration, table: Container, limits: Limits) -> tuple[Rules, Limits]:
    """The rules, and the limits with only the moves that are paid for column by column.

    Until now the driven columns could move freely, so that the model was surveyed there too.
    """
    ruled, relations, formulas = RuledColumns.of(threat, table), {}, {}
    for count, source in enumerate(threat.relations or (), 1):
        with within(f"relation {count}"):
            relations[source] = bound_condition(source, table)
    for column, source in ruled.derived.items():
        with within(f"derived column {table.name(column)!r}"):
            formulas[column] = bound_number(source, table)

    columns, actions = np.array(sorted(ruled.all), np.int64), threat.actions or {}
    changes = np.zeros((len(actions), len(columns)))
    for its, action in zip(changes, actions.values(), strict=True):
        for name, change in action["changes"].items():
            its[np.searchsorted(columns, table.position(name))] += change
    costs = np.array([it.get("cost", 1) for it in actions.values()], float)

    up, down, blankable = limits.up.copy(), limits.down.copy(), limits.blankable.copy()
    declared = {table.position(key): rule for key, rule in (threat.columns or {}).items()}
    for column in ruled.driven:
        direction = declared.get(column, {}).get("direction") or threat.direction or "any"
        direction = "fixed" if column in formulas else direction
        up[column], down[column] = direction in ("any", "up"), direction in ("any", "down")
        blankable[column] &= direction != "fixed"
    rules = Rules(
        table,
        columns,
        relations,
        {column: formulas[column] for column in in_order(ruled.inputs)},
        Actions(costs, changes),
        frozenset(it for it in formulas if limits.blankable[it]),
    )
    return rules, replace(limits, up=up, down=down, blankable=blankable)


def _of_numbers(name: Any, table: Container) -> int:
    if (column := table.position(name)) in (*table.labels, *table.texts):
        raise InputError(f"column {name!r} does not hold numbers")
    return column
