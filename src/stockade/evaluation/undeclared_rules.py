"""The rules that the data obeys, and that evasions break because the threat model lacks them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stockade._util.errors import InputError
from stockade._util.formatting import counted, joined
from stockade._util.privacy import Quoting
from stockade.attacks.evasions import Evasions
from stockade.threat.containers.base import Container
from stockade.threat.discovery.rule import DataRule, columns_of
from stockade.threat.discovery.search import find_rules
from stockade.threat.edits import Edits
from stockade.threat.space import Space

_RULES_NOTED = 3


@dataclass(frozen=True)
class UndeclaredRule:
    """A `rule` that `holds_in` a share of the rows, and is `broken_by` some of the `evasions`.

    To declare it, put its `line` under the threat file's `key`: "relations" or "derived". Both
    texts are None in an output that may not show the categories which they name.
    """

    rule: str | None
    columns: tuple[str, ...]
    holds_in: float
    broken_by: int
    evasions: int
    key: str
    line: str | None
    names_category: bool


@dataclass(frozen=True, eq=False)
class DataRules:
    """The rules that a table obeys. The search can outlast an audit, so it waits to be asked."""

    table: Container
    seed: int

    @cached_property
    def found(self) -> list[DataRule]:
        return find_rules(self.table, self.seed)


@dataclass(frozen=True, eq=False)
class BrokenRules:
    """Those of the data's rules that evasions break, most often broken first, and notes on them.

    A sample that breaks a rule as it is does not count.
    """

    evasions: Evasions
    of_data: DataRules

    @property
    def rules(self) -> tuple[UndeclaredRule, ...]:
        return tuple(rule for rule, _ in self._with_support)

    @property
    def notes(self) -> tuple[str, ...]:
        broken = self._with_support
        notes = [_note(rule, support) for rule, support in broken[:_RULES_NOTED]]
        if more := len(broken[_RULES_NOTED:]):
            notes.append(
                f"Evasions break {counted(more, 'more such rule')}; see `stockade threat`."
            )
        return tuple(notes)

    @cached_property
    def _with_support(self) -> list[tuple[UndeclaredRule, str]]:
        return sorted(_broken(self.evasions, self.of_data.found), key=lambda it: -it[0].broken_by)


def _broken(evasions: Evasions, found: Sequence[DataRule]) -> Iterator[tuple[UndeclaredRule, str]]:
    if not found:
        return
    space, edits = evasions.space, evasions.edits.take(np.flatnonzero(evasions.status == "evaded"))
    contents = space.contents(Edits.none(edits.rows)), space.contents(edits)
    before, after = (columns_of(it.values[:, : space.table.width], it.texts) for it in contents)
    for rule in found:
        # These samples may spell a category otherwise than those that the rule was found in.
        with suppress(InputError):
            rule = replace(rule, table=space.table)
            if count := int(((rule.holds(after) == 0) & (rule.holds(before) != 0)).sum()):
                declared = rule if _may_be_derived(rule, space) else rule.as_relation()
                undeclared = UndeclaredRule(
                    rule=rule.statement,
                    columns=tuple(str(space.table.name(at)) for at in rule.columns),
                    holds_in=rule.share,
                    broken_by=count,
                    evasions=len(edits),
                    key="relations" if declared.target is None else "derived",
                    line=declared.line.removesuffix(","),
                    names_category=rule.names_category,
                )
                yield undeclared, rule.support


def _may_be_derived(rule: DataRule, space: Space) -> bool:
    """Whether a formula is sure to fit beside those, and the actions, that are declared."""
    if (declared := space.rules) is None:
        return True
    may_close_a_circle = rule.target in declared.places and declared.derived.keys() & rule.inputs
    return not (rule.target in declared.driven or may_close_a_circle)


def _note(rule: UndeclaredRule, support: str) -> str:
    verb = "breaks" if rule.broken_by == 1 else "break"
    opening = f"{rule.broken_by:,} of {counted(rule.evasions, 'evasion')} {verb} "
    holds = f", which holds in {support}. If an attacker must obey it, add "
    if rule.names_category:
        between = f"{opening}a rule between {joined(rule.columns)}{holds}"
        return Quoting(f"{between}the line that `stockade threat` proposes", f": {rule.line}")
    where = "under [derived] in" if rule.key == "derived" else "to relations = [...] in"
    return f"{opening}{rule.rule}{holds}this {where} the threat file: {rule.line}"
