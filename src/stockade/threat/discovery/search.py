"""Gathers the candidate rules, and keeps the few that say most."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.threat.containers.base import Container
from stockade.threat.discovery.arithmetic import products, sums
from stockade.threat.discovery.comparisons import Comparisons
from stockade.threat.discovery.drawn import MOST_BROKEN, Drawn, columns_in
from stockade.threat.discovery.implications import implications
from stockade.threat.discovery.rule import Columns, DataRule, ProposedRule, with_values
from stockade.threat.expressions import spelled
from stockade.threat.rule_checks import in_order

_LEAST_ROWS, _ROWS_SEARCHED, _ROWS_COUNTED = 20, 2000, 20_000
_MOST_RULES, _MOST_FORMULAS, _MOST_ORDERINGS = 24, 12, 14
_LEAST_IMPLICATIONS, _MOST_IMPLICATIONS = 4, 8
# A formula that most shuffled rows obey is about columns that hardly vary.
_LEAST_CHANCE_OF_A_FORMULA = 0.15
# Of the shuffled rows that a rule rejects, this share must pass the rules before it.
_LEAST_NEW = 0.25
_MOST_SHUFFLES = 4


def drawn_rows(count: int, seed: int) -> Ints:
    """As many of a table's rows as `find_rules` looks at, in random order."""
    return np.random.default_rng(seed).choice(count, min(count, _ROWS_COUNTED), replace=False)


def find_rules(table: Container, seed: int, never_derived: Collection[int] = ()) -> list[DataRule]:
    """The formulas, orderings and implications that nearly all rows obey, the most telling first.

    Any of them may be declared together. No label is read, and the work is bounded.
    """
    if len(table) < _LEAST_ROWS or table.width < 2:
        return []
    rows = drawn_rows(len(table), seed)
    # Huge and tiny numbers overflow, and the candidates that come of it fail their test.
    with np.errstate(all="ignore"):
        drawn = Drawn.of(table, rows[:_ROWS_SEARCHED], never_derived)
        if len(drawn.positions) < 2 or drawn.count < _LEAST_ROWS:
            return []
        chosen, compared = _Chosen(drawn, columns_in(table, rows)), Comparisons.of(drawn)
        formulas = chain(sums(drawn), products(drawn), compared.extremes())
        found = list(islice(chosen.among(formulas), _MOST_FORMULAS))
        room = min(_MOST_RULES - _LEAST_IMPLICATIONS - len(found), _MOST_ORDERINGS)
        found += islice(chosen.among(compared.orderings()), room)
        room = min(_MOST_RULES - len(found), _MOST_IMPLICATIONS)
        return [*found, *islice(chosen.among(implications(drawn)), room)]


@dataclass
class _Shuffled:
    """The rows with one column shuffled and the formulas applied, and which of them pass."""

    columns: Columns
    changed: Collection[int]
    passes: Bools
    relations_applied: int = 0


@dataclass
class _Chosen:
    """The rules so far. A further one must reject shuffled rows that they all let through."""

    drawn: Drawn
    counted: Columns
    formulas: dict[int, DataRule] = field(default_factory=dict)
    relations: list[DataRule] = field(default_factory=list)
    shuffles: dict[int, _Shuffled] = field(default_factory=dict)

    def among(self, candidates: Iterable[list[ProposedRule]]) -> Iterator[DataRule]:
        """Choose among candidates, each of which comes in one or more forms, the best first."""
        groups = [list(self._bound(forms)) for forms in dict.fromkeys(map(tuple, candidates))]
        if any(it.target is not None for forms in groups for it in forms):
            groups = self._by_merit(groups)
        for forms in filter(None, groups):
            rule = next((it for it in forms if self._may_be_derived(it)), forms[0])
            if self._is_telling(rule) and (rule := self._counted(rule)).share >= 1 - MOST_BROKEN:
                yield self._added(rule)

    def _bound(self, forms: Iterable[ProposedRule]) -> Iterator[DataRule]:
        for it in forms:
            yield DataRule(self.drawn.table, it.source, it.target, self.drawn.roundings)

    def _by_merit(self, groups: list[list[DataRule]]) -> list[list[DataRule]]:
        """The formulas that hold, those with fewest exceptions and then fewest parts first."""
        ranked = []
        for forms in groups:
            # Names may be too long for an expression.
            with suppress(InputError):
                for at, rule in enumerate(forms[:3]):
                    if (broken := (rule.holds(self.drawn.columns) == 0).mean()) <= MOST_BROKEN:
                        ranked.append(((broken, len(rule.inputs)), forms[at:]))
                        break
        return [forms for _, forms in sorted(ranked, key=lambda it: it[0])]

    def _may_be_derived(self, rule: DataRule) -> bool:
        """Whether its target has no formula yet, and would not be made from itself."""
        return rule.target not in self.formulas and rule.target not in self._sources(rule.inputs)

    def _sources(self, columns: Iterable[int]) -> list[int]:
        """The columns without a formula that these are, or are made from."""
        found, waiting = {}, list(columns)
        for column in waiting:
            if column not in found:
                found[column] = column not in self.formulas
                waiting += self.formulas[column].inputs if column in self.formulas else []
        return [column for column, is_source in found.items() if is_source]

    def _is_telling(self, rule: DataRule) -> bool:
        drawn = self.drawn
        try:
            holds = rule.holds(drawn.columns)
        except InputError:
            return False
        broken, decided = (holds == 0).sum(), (holds >= 0).sum()
        apart = {rule.columns[0]: np.roll(drawn.columns(rule.columns[0]), 1)}
        by_chance = (rule.holds(with_values(drawn.columns, apart)) == 0).sum()
        if rule.target is not None and by_chance < _LEAST_CHANCE_OF_A_FORMULA * decided:
            return False
        return bool(drawn.beats_chance(broken, by_chance, decided)) and any(
            ((rule.holds(it.columns) == 0) & it.passes & (holds != 0)).sum()
            >= _LEAST_NEW * by_chance
            for it in map(self._shuffled, self._sources(rule.columns)[:_MOST_SHUFFLES])
        )

    def _shuffled(self, column: int) -> _Shuffled:
        if column not in self.shuffles:
            changed = {column: np.roll(self.drawn.columns(column), 1)}
            columns = with_values(self.drawn.columns, changed)
            for target in in_order({at: it.inputs for at, it in self.formulas.items()}):
                if not changed.keys().isdisjoint(self.formulas[target].inputs):
                    changed[target] = self.formulas[target].value(columns)
            self.shuffles[column] = _Shuffled(columns, changed, np.ones(self.drawn.count, bool))
        shuffled = self.shuffles[column]
        for rule in self.relations[shuffled.relations_applied :]:
            if any(it in shuffled.changed for it in rule.columns):
                shuffled.passes &= rule.holds(shuffled.columns) != 0
        shuffled.relations_applied = len(self.relations)
        return shuffled

    def _counted(self, rule: DataRule) -> DataRule:
        holds = rule.holds(self.counted)
        rows = int((holds >= 0).sum())
        relation = "" if rule.target is None else self._relation(rule, rule.target, holds)
        return replace(rule, relation=relation, share=float(np.nansum(holds) / rows), rows=rows)

    def _relation(self, rule: DataRule, target: int, holds: Floats) -> str:
        """A formula as a condition, with the tolerance that the rows need."""
        if not (
            replace(rule, source=rule.statement, target=None).holds(self.counted) < holds
        ).any():
            return rule.statement
        worst = abs(self.counted(target) - rule.value(self.counted))[holds == 1].max()
        tolerance = 10 ** np.ceil(np.log10(worst) - 1e-9)
        return f"abs({spelled(rule.table.name(target))} - ({rule.source})) <= {tolerance:g}"

    def _added(self, rule: DataRule) -> DataRule:
        if rule.target is None or not self._may_be_derived(rule):
            self.relations.append(rule := rule.as_relation())
        else:
            self.formulas[rule.target] = rule
            self.shuffles.clear()
        return rule
