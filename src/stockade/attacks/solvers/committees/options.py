"""One sample's options: the states within its reach, and what each does to each member."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.forests import of_effects
from stockade.attacks.solvers.trees.layout import Trees
from stockade.attacks.solvers.trees.walking import margin_at, single_changes
from stockade.threat.edits import Edits
from stockade.threat.space import Space


@dataclass(frozen=True)
class Norm:
    """What some `members` divide their sums by: the `length` of `home` plus each state's `mass`.

    A text with any known word has a mass of at least `least`.
    """

    members: Ints
    home: float
    mass: Floats
    least: float
    length: Callable[[Floats], Floats]

    def divisor(self, mass: Any) -> Floats:
        return self.length(np.maximum(self.home + mass, self.least))


@dataclass(frozen=True)
class ColumnStates:
    """States, numbered through the columns as for trees. A *point* has one state in each column.

    Prices are raised to the norm's power. A member's margin is its `bias`, plus its `forest`'s
    leaves, plus `base` and the effects of the states over any norm.

    Attributes
    ----------
    columns, sample
        The columns of the space, and their values. Stand-ins for words follow them in `first`.
    price, floors
        For proofs: the least price of any value in each state, and by member its least effect.
    value, paid, effects
        For evasions: one value in each state, with its price and effects.
    slack
        What rounding may take off each member's margin.
    is_sized
        Whether some move is priced by its length.
    """

    columns: Ints
    sample: Floats
    first: Ints
    home: Ints
    price: Floats
    floors: Floats
    value: Floats
    paid: Floats
    effects: Floats
    bias: Floats
    base: Floats
    slack: Floats
    norms: list[Norm]
    forests: dict[int, Trees]
    is_sized: bool

    @cached_property
    def slot(self) -> Ints:
        """The column of each state, as a position."""
        return np.repeat(np.arange(len(self.home)), np.diff(self.first))

    @cached_property
    def by_price(self) -> Ints:
        """The states of each column in turn, from home to the dearest."""
        return np.lexsort(
            (self.home[self.slot] != np.arange(len(self.slot)), self.price, self.slot)
        )

    @cached_property
    def as_trees(self) -> list[Trees]:
        """Each member's floors or leaves, where there are no norms."""
        return [
            self.forests.get(at) or of_effects(self.first, it) for at, it in enumerate(self.floors)
        ]

    def edits(self, point: Ints, rows: Ints, space: Space) -> Edits:
        """The point as a candidate for the sample, which `rows` names."""
        after = self.value[point[: len(self.columns)]]
        return space.edits_to(rows, self.columns, self.sample[None], after[None])

    def most_changes(self, limit: float) -> int:
        """How many columns can change together."""
        prices = self.price.copy()
        prices[self.home] = np.inf
        return int(
            (np.cumsum(np.sort(np.minimum.reduceat(prices, self.first[:-1]))) <= limit).sum()
        )

    def margins(self, point: Ints, is_floor: bool = False) -> Floats:
        """The members' margins at the point's values, or else floors under them in its states."""
        sums = (self.floors if is_floor else self.effects)[:, point].sum(axis=1)
        margins = self.combined(sums, [it.mass[point].sum() for it in self.norms])
        for at, trees in self.forests.items():
            margins[at] += margin_at(trees, point)
        return margins - self.slack * is_floor

    def combined(self, sums: Floats, masses: list[Any]) -> Floats:
        """Margins without leaves, from sums of effects that have the members on their last axis."""
        sums = sums + self.base
        for norm, mass in zip(self.norms, masses, strict=True):
            sums[..., norm.members] /= norm.divisor(mass)[..., None]
        return sums + self.bias

    def after_changes(self, point: Ints, states: Ints) -> Floats:
        """A row for each member, with its margin were one column moved to each of these states."""
        old = point[self.slot[states]]

        def changed(terms: Floats) -> Floats:
            return np.asarray(
                terms[..., states] - terms[..., old] + terms[..., point].sum(-1, keepdims=True)
            )

        margins = self.combined(changed(self.effects).T, [changed(it.mass) for it in self.norms]).T
        for at, trees in self.forests.items():
            margins[at] += (
                margin_at(trees, point) + single_changes(trees, self.first, point)[0][states]
            )
        return margins
