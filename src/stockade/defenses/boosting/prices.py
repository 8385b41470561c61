"""A threat model as training sees it: each column moves by itself, at a price of its own.

A move that changes several columns has its price shared among them. So training allows for that
move, and for its parts. Relations only forbid moves, and are left out.
"""

from dataclasses import replace

import numpy as np

from stockade._util.arrays import Floats
from stockade.threat.containers.base import Container
from stockade.threat.inference import resolve
from stockade.threat.limits import ColumnLimits, Limits
from stockade.threat.model import ThreatModel
from stockade.threat.one_hot.groups import folded
from stockade.threat.one_hot.moves import unfolded_limits
from stockade.threat.reach import on_columns
from stockade.threat.rule_checks import in_order
from stockade.threat.rules.bound import Rules
from stockade.threat.rules.resolving import RuledColumns, bound_rules


def training_limits(raw: Container, threat: ThreatModel | None) -> tuple[Limits, ColumnLimits]:
    """The limits that an audit gives an attacker of trees, and the same with prices shared."""
    threat = on_columns(threat)
    table = folded(threat, raw, raw)
    limits = resolve(threat, table, {}, raw)
    rules, limits = bound_rules(threat, table, limits) if threat.has_rules else (None, limits)
    limits = unfolded_limits(limits, table)
    blankable = limits.blankable | limits.undeclared.blank
    limits = replace(limits.opened(~limits.is_binary), blankable=blankable)

    shared = limits.with_words(np.empty(0), np.empty(0))
    for group in table.one_hot:
        shared.cost[group.members] /= 2 ** (1 / shared.power)
    if rules is not None:
        _share_actions(shared, rules)
        spans = np.ptp(np.nan_to_num(raw.numbers[:, rules.columns].toarray()), axis=0)
        by_column = dict(zip(rules.columns.tolist(), np.where(spans > 0, spans, 1), strict=True))
        _share_derived(shared, RuledColumns.of(threat, table), by_column)
    return limits, shared


def _share_actions(limits: ColumnLimits, rules: Rules) -> None:
    for cost, changes in zip(rules.actions.costs, rules.actions.changes, strict=True):
        columns, changes = rules.columns[changes != 0], changes[changes != 0]
        for at, change in zip(columns, changes, strict=True):
            rate = cost / len(columns) ** (1 / limits.power) / abs(change)
            if not (limits.up[at] or limits.down[at]):
                limits.rate[at], limits.step[at], limits.is_sized[at] = rate, abs(change), True
            # A column that may also jump anywhere for one price keeps that move.
            limits.rate[at] = min(limits.rate[at], rate)
            limits.cost[at] = min(limits.cost[at], rate * abs(change))
            (limits.up if change > 0 else limits.down)[at] = True


def _share_derived(limits: ColumnLimits, ruled: RuledColumns, spans: dict[int, Floats]) -> None:
    """A derived column is taken to cross its range as cheaply as any of its inputs does."""
    sharers = np.ones(len(limits.cost))
    for at in in_order(ruled.inputs):
        if not (inputs := [it for it in ruled.inputs[at] if limits.up[it] or limits.down[it]]):
            continue
        prices = [limits.rate[it] * spans[it] if limits.is_sized[it] else np.inf for it in inputs]
        limits.up[at] = limits.down[at] = True
        limits.is_sized[at] = limits.is_sized[inputs].all()
        limits.rate[at], limits.cost[at] = min(prices) / spans[at], limits.cost[inputs].min()
        sharers[inputs] += 1
    for at in in_order(ruled.inputs):
        sharers[at] = sharers[ruled.inputs[at]].max(initial=1)
    for prices_of_columns in (limits.cost, limits.rate):
        prices_of_columns /= sharers ** (1 / limits.power)
