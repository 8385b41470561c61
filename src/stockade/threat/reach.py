"""A threat model as a defender reads it: how far one unit of cost can move each feature."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.threat.containers.base import Container
from stockade.threat.containers.wrapping import container_of
from stockade.threat.declaration import word_price
from stockade.threat.inference import resolve
from stockade.threat.limits import Limits
from stockade.threat.model import ThreatModel, threat_or_default
from stockade.threat.one_hot.groups import folded
from stockade.threat.one_hot.moves import unfolded_limits
from stockade.threat.rules.bound import Rules
from stockade.threat.rules.reach import driven_reach
from stockade.threat.rules.resolving import bound_rules


@dataclass(frozen=True)
class Reach:
    """How far a unit of cost can raise and lower each feature; 0 where that is not allowed."""

    rise: Floats
    fall: Floats

    @classmethod
    def within(cls, limits: Limits, rules: Rules | None = None) -> "Reach":
        """The reach of features that are the columns themselves."""
        by_change = (limits.high - limits.low) / limits.cost
        most = np.where(limits.is_category | (limits.norm == "l0"), by_change, 1 / limits.rate)
        own = np.where(limits.up, most, 0.0), np.where(limits.down, most, 0.0)
        return cls(*(driven_reach(rules, limits, *own) if rules else own))

    @classmethod
    def on(cls, X: Any, threat: ThreatModel | None) -> "Reach":
        """The reach of the columns of a matrix or frame."""
        return cls._in(*_resolved(X, threat), on_columns(threat))

    @classmethod
    def _in(cls, table: Container, limits: Limits, threat: ThreatModel) -> "Reach":
        reach = cls.within(unfolded_limits(limits, table))
        if threat.has_rules:
            rules, own = bound_rules(threat, table, limits)
            driven = cls.within(own, rules).take(rules.driven)
            reach.rise[rules.driven], reach.fall[rules.driven] = driven.rise, driven.fall
        return reach

    @classmethod
    def of_weights(cls, X: Any, threat: ThreatModel | None) -> "Reach":
        """The reach that bounds the weights of these columns. A switch moves two dummies."""
        table, limits = _resolved(X, threat)
        reach, moved = cls._in(table, limits, on_columns(threat)), np.ones(table.width)
        for group in table.one_hot:
            moved[group.members] = 2
        return cls(reach.rise * moved, reach.fall * moved)

    def take(self, features: Any) -> "Reach":
        return Reach(self.rise[features], self.fall[features])

    @property
    def is_one_way(self) -> Bools:
        return np.asarray((self.rise > 0) != (self.fall > 0))

    @property
    def is_two_way(self) -> Bools:
        return np.asarray((self.rise > 0) & (self.fall > 0))

    @property
    def safe_directions(self) -> Any:
        """1 where a score that rises with the feature is safe, -1 where one that falls, else 0."""
        return (self.rise > 0).astype(int) - (self.fall > 0)

    def weight_bounds(self, bound: float, one_way: float | None = None) -> tuple[Floats, Floats]:
        """Within these weights, a unit of cost lowers a linear score by at most `bound`."""
        most = np.where(self.is_one_way, bound if one_way is None else one_way, bound)
        low, high = (
            np.divide(most, reach, out=np.full(len(most), np.inf), where=reach > 0)
            for reach in (self.rise, self.fall)
        )
        return -low, high


def on_columns(threat: ThreatModel | None) -> ThreatModel:
    """The threat model for a matrix of words: prices under `words` become a rule for columns."""
    threat = threat_or_default(threat)
    if not threat.words or threat.default or threat.columns:
        return threat
    prices = word_price(threat, "add"), word_price(threat, "disguise")
    return replace(threat, words=None, **rule_for(*prices))


def rule_for(price_up: float, price_down: float) -> dict[str, Any]:
    """A column's rule from the prices of its two moves. It has one price, and gets the lower."""
    up, down = math.isfinite(price_up), math.isfinite(price_down)
    if not (up or down):
        return {"direction": "fixed"}
    direction = "any" if up and down else "up" if up else "down"
    return {"direction": direction, "cost": min(price_up, price_down)}


def limits_on(X: Any, threat: ThreatModel | None) -> Limits:
    """The limits on a matrix or frame of features, inferred from it where need be."""
    table, limits = _resolved(X, threat)
    return unfolded_limits(limits, table)


def _resolved(X: Any, threat: ThreatModel | None) -> tuple[Container, Limits]:
    raw, threat = container_of(X), on_columns(threat)
    table = folded(threat, raw, raw)
    return table, resolve(threat, table, {}, raw)
