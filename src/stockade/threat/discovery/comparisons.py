"""Orderings of two columns, and columns that are the least or the greatest of others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats
from stockade.threat.discovery.drawn import MOST_BROKEN, Drawn, together
from stockade.threat.discovery.rule import ProposedRule

_MOST_EXTREMES, _MOST_PARTS = 30, 6


@dataclass(frozen=True)
class Comparisons:
    """For each pair of quantities, in how many rows both are known and the first is `above`."""

    drawn: Drawn
    decided: Floats
    above: Floats

    @classmethod
    def of(cls, drawn: Drawn) -> "Comparisons":
        is_known = ~np.isnan(drawn.numbers)
        return cls(drawn, together(is_known, is_known), _above(drawn.numbers, drawn.numbers))

    def orderings(self) -> Iterator[list[ProposedRule]]:
        numbers, quantities = self.drawn.numbers, self.drawn.quantities
        # An ordering that binds only where the greater column is at its least is an implication.
        raised = np.where(numbers > np.fmin.reduce(numbers, axis=1)[:, None], numbers, np.nan)
        by_chance = _above(numbers, np.roll(raised, 1, axis=1))
        np.fill_diagonal(by_chance, 0)
        columns = [it.column for it in quantities]
        for pair in self.drawn.most_telling(self.above, by_chance, self.decided, columns):
            yield [ProposedRule(" <= ".join(quantities[at].source for at in pair))]

    def extremes(self) -> Iterator[list[ProposedRule]]:
        """The columns with the most values come first, since chance explains them least."""
        quantities, found = self.drawn.quantities, []
        equal = self.decided - self.above - self.above.T
        for name, beyond in (("max", self.above.T), ("min", self.above)):
            # A part is never beyond the target, but is no copy of it either.
            is_part = (beyond <= MOST_BROKEN * self.decided) & (equal > 0) & (beyond < beyond.T)
            for target in np.flatnonzero(is_part.any(axis=1)).tolist():
                if quantities[target].may_be_derived and (
                    parts := self._covering(target, np.flatnonzero(is_part[target]).tolist(), name)
                ):
                    candidate = ProposedRule(
                        f"{name}({', '.join(parts)})", quantities[target].column
                    )
                    found.append((len(np.unique(quantities[target].values)), candidate))
        found.sort(key=lambda it: -it[0])
        return ([candidate] for _, candidate in found[:_MOST_EXTREMES])

    def _covering(self, target: int, parts: list[int], name: str) -> list[str]:
        """A few of the parts, and perhaps a cap, one of which the target equals in most rows."""
        numbers, values = self.drawn.numbers, self.drawn.numbers[target]
        cap = (np.nanmax if name == "min" else np.nanmin)(values)
        # Any other cap would be a value from the data.
        is_round = float(f"{cap:.2g}") == cap
        sources = [*(self.drawn.quantities[at].source for at in parts), f"{cap:g}"]
        is_equal = np.vstack([numbers[parts] == values, (values == cap) & is_round])
        is_open, chosen = ~np.isnan(values), dict[int, int]()
        packed = np.packbits(is_equal, axis=1)
        while len(chosen) < _MOST_PARTS:
            gains = np.bitwise_count(packed & np.packbits(is_open)).sum(axis=1)
            if gains.max() < 0.005 * len(values):
                break
            chosen[best := int(gains.argmax())] = int(gains.max())
            is_open &= ~is_equal[best] & ~np.isnan(numbers[[*parts, target][best]])
        # A part that explains hardly more rows than stay unexplained is there by chance.
        is_covered = len(chosen) > 1 and 5 * is_open.sum() <= min(chosen.values())
        return [sources[at] for at in sorted(chosen)] if is_covered else []


def _above(first: Floats, second: Floats) -> Floats:
    counts = [np.bitwise_count(np.packbits(it > second, axis=1)).sum(axis=1) for it in first]
    return np.array(counts, float).reshape(len(first), len(second))
