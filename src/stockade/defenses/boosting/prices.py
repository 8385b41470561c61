"""A threat model as training sees it: each column moves by itself, at a price of its own.

A move that changes several columns has its price shared among them. So training allows for that
move, and for its parts. Relations only forbid moves, and are left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Floats, Ints, marked
from stockade.threat.containers.base import Container
from stockade.threat.inference import resolve
from stockade.threat.limits import LEAST_COST, ColumnLimits, Limits
from stockade.threat.model import ThreatModel
from stockade.threat.one_hot.groups import folded
from stockade.threat.one_hot.moves import unfolded_limits
from stockade.threat.reach import Reach, on_columns
from stockade.threat.rules.bound import Rules
from stockade.threat.rules.resolving import RuledColumns, bound_rules

# The share of its range by which a column typically moves.
_USUAL_MOVE = 0.05


@dataclass(frozen=True)
class TrainingPrices:
    """The `limits` that an audit gives an attacker of trees, and the same with prices `shared`."""

    limits: Limits
    shared: ColumnLimits
    action_costs: Floats

    @classmethod
    def of(cls, raw: Container, threat: ThreatModel | None) -> "TrainingPrices":
        threat = on_columns(threat)
        table = folded(threat, raw, raw)
        own = resolve(threat, table, {}, raw)
        rules, own = bound_rules(threat, table, own) if threat.has_rules else (None, own)
        limits = unfolded_limits(own, table)
        blankable = limits.blankable | limits.undeclared.blank
        limits = replace(limits.opened(~limits.is_binary), blankable=blankable)

        shared, sharers = limits.with_words(np.empty(0), np.empty(0)), np.ones(table.width)
        for group in table.one_hot:
            sharers[group.members] = 2
        if rules is not None:
            driven = rules.driven
            reach = Reach.within(own, rules).take(driven)
            shared.up[driven], shared.down[driven] = reach.rise > 0, reach.fall > 0
            shared.is_sized[driven] = ~shared.is_category[driven]
            shared.rate[driven] = 1 / np.maximum(reach.rise, reach.fall).clip(LEAST_COST)
            for moved in _moved_together(rules, RuledColumns.of(threat, table), own):
                sharers[moved] = np.maximum(sharers[moved], len(moved))
        for prices in (shared.cost, shared.rate):
            prices /= sharers ** (1 / shared.power)
        return cls(limits, shared, np.empty(0) if rules is None else rules.actions.costs)

    def usual_budget(self, columns: Ints, spans: Floats) -> float:
        """The median price of a change to one of these columns, with these ranges, or of an act."""
        limits = self.limits
        lengths = np.maximum(limits.step[columns], _USUAL_MOVE * spans)
        by_length = limits.rate[columns] * lengths
        prices = np.where(limits.is_sized[columns], by_length, limits.cost[columns])
        prices = np.sort([*prices[limits.movable[columns] & (prices > 0)], *self.action_costs])
        return float(prices[(len(prices) - 1) // 2]) if len(prices) else 0.0


def _moved_together(rules: Rules, ruled: RuledColumns, limits: Limits) -> Iterator[list[int]]:
    """The columns that each edit or action moves, with those that are derived from them."""
    edits = [[it] for it in rules.columns[limits.movable[rules.columns]].tolist()]
    for moved in (*edits, *(rules.columns[it != 0].tolist() for it in rules.actions.changes)):
        yield [*moved, *ruled.following(marked(moved, len(limits.low)))]
