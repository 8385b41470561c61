"""Bounds and searches for a bag whose two margins must both be low.

The pairs that pass form a convex set. To reach it, a sample must cross every tangent of that set,
and crossing one tangent is a linear problem. Each tangent thus gives a bound, and an order in which
to try changes.
"""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.models.multiple_instance.likelihood import log_odds
from stockade.threat.edits import Change
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE

# The first instance's share of the suspicion at each point of contact.
_SHARES = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])
EVEN = len(_SHARES) // 2


@dataclass(frozen=True)
class Tangents:
    """Tangents of the pairs with at most `suspicion`, which have `normals @ pair <= levels`."""

    suspicion: float
    normals: Floats
    levels: Floats

    @classmethod
    def at(cls, threshold: float) -> "Tangents":
        suspicion = max(float(np.logaddexp(0, threshold)), 1e-290)
        parts = suspicion * np.column_stack([_SHARES, 1 - _SHARES])
        normals = -np.expm1(-parts)
        normals /= normals.sum(axis=1, keepdims=True)
        levels = (normals * log_odds(parts)).sum(axis=1)
        return cls(suspicion, np.vstack([normals, np.eye(2)]), np.append(levels, [threshold] * 2))


@dataclass(frozen=True)
class BagChanges:
    """One sample's two `margins`, and changes that each lower them by a column of `gains`.

    A change either `adds` its column or removes it.
    """

    margins: Floats
    columns: Ints
    adds: Bools
    gains: Floats
    prices: Floats

    def take(self, changes: Bools | Ints) -> "BagChanges":
        columns, adds, prices = self.columns[changes], self.adds[changes], self.prices[changes]
        return BagChanges(self.margins, columns, adds, self.gains[:, changes], prices)

    def in_space(self, space: Space) -> list[Change]:
        """The same changes as edits of words, or of columns of 0 and 1."""
        return [
            Change(column, float(adds))
            if column < space.table.width
            else Change(column, kind=ADD if adds else DISGUISE)
            for column, adds in zip(self.columns.tolist(), self.adds.tolist(), strict=True)
        ]


class Orders:
    """For each tangent, the changes from the best for their price to the worst."""

    def __init__(self, changes: BagChanges, tangents: Tangents, most: int) -> None:
        self._changes, self._tangents = changes, tangents
        along = tangents.normals @ changes.gains
        self.order = np.argsort(-along / changes.prices, axis=1, kind="stable")[:, :most]
        self._gains, self._prices = (
            np.take_along_axis(along, self.order, 1),
            changes.prices[self.order],
        )
        self.costs = np.cumsum(self._prices, axis=1)
        self._pairs = changes.margins[:, None, None] - np.cumsum(
            changes.gains[:, self.order], axis=2
        )
        self.suspicions = np.logaddexp(0, self._pairs).sum(axis=0)

    def bound(self, tangent: int | slice = slice(None), slack: float = 0.0) -> float:
        """A cost under which no set of the changes passes, even with a fraction of its last."""
        needs = self._tangents.normals @ self._changes.margins - self._tangents.levels - slack
        gains = np.maximum(self._gains, 0)
        left = np.maximum(needs[:, None] - (np.cumsum(gains, axis=1) - gains), 0)
        shares = np.minimum(np.divide(left, gains, out=np.zeros_like(left), where=gains > 0), 1)
        costs = (shares * self._prices).sum(axis=1)
        is_cut = (self.order.shape[1] < len(self._changes.prices)) & (gains > 0).all(axis=1)
        return float(
            np.max(np.where((gains.sum(axis=1) < needs) & ~is_cut, np.inf, costs)[tangent])
        )

    def cheapest(self, slack: float) -> BagChanges | None:
        """The cheapest start of any order that passes, with its last change chosen for price."""
        aim = self._tangents.suspicion * (1 - slack)
        costs = np.where(self.suspicions < aim, self.costs, np.inf)
        if not np.isfinite(costs).any():
            return None
        tangent, last = np.unravel_index(costs.argmin(), costs.shape)
        chosen = self.order[tangent, : last + 1]
        while (cheaper := self._cheaper(chosen, aim)) is not None:
            chosen = cheaper
        return self._changes.take(chosen)

    def lowest_within(self, budget: float) -> BagChanges:
        """The start of any order that leaves the least suspicion for this budget."""
        suspicions = np.where(self.costs <= budget, self.suspicions, np.inf)
        if not (suspicions < np.logaddexp(0, self._changes.margins).sum()).any():
            return self._changes.take(np.empty(0, np.int64))
        tangent, last = np.unravel_index(suspicions.argmin(), suspicions.shape)
        return self._changes.take(self.order[tangent, : last + 1])

    def _cheaper(self, chosen: Ints, aim: float) -> Ints | None:
        """Drop one change, or swap one for a cheaper one, if the sample still passes."""
        changes = self._changes
        spare = np.setdiff1d(
            self.order[self._prices < changes.prices[chosen].max(initial=0)], chosen
        )
        gains, prices = (
            np.column_stack([[0, 0], changes.gains[:, spare]]),
            np.append(0, changes.prices[spare]),
        )
        without = (changes.margins - changes.gains[:, chosen].sum(axis=1))[:, None] + changes.gains[
            :, chosen
        ]
        passes = np.logaddexp(0, without[:, :, None] - gains[:, None]).sum(axis=0) < aim
        savings = np.where(passes, changes.prices[chosen, None] - prices, 0)
        if savings.max(initial=0) <= 0:
            return None
        out, into = np.unravel_index(savings.argmax(), savings.shape)
        return np.append(np.delete(chosen, out), spare[into - 1 : into] if into else spare[:0])
