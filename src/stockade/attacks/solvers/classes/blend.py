"""A solution of the relaxed knapsack: edits that are near it, and splits that rule it out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.classes.pieces import Pieces

_NOTHING, _NEARLY_WHOLE = 1e-11, 1e-9


class Blend(NamedTuple):
    """For each cell that is used: its heaviest piece `at`, and that one's weight and mean amount.

    `next_at` is the next heaviest, or else the same.
    """

    at: Ints
    weight: Floats
    amount: Floats
    next_at: Ints

    @classmethod
    def of(cls, pieces: Pieces, at: Ints, amounts: Floats, weights: Floats) -> "Blend":
        """From the weights of some points, each an amount of the piece `at`."""
        is_used = weights > _NOTHING
        used, which = np.unique(at[is_used], return_inverse=True)
        weight, total = (
            np.bincount(which, it[is_used]).astype(float) for it in (weights, weights * amounts)
        )
        order = np.lexsort((-weight, pieces.cell[used]))
        _, first, counts = np.unique(
            pieces.cell[used[order]], return_index=True, return_counts=True
        )
        top, second = order[first], order[first + (counts > 1)]
        return cls(used[top], weight[top], total[top] / weight[top], used[second])

    def roundings(self, pieces: Pieces) -> Iterator[tuple[Ints, Floats]]:
        """Pieces and amounts: the nearest edit, and one that goes at least as far in every cell."""
        at, amount = self.at, self.amount * self.weight
        for is_taken, whole in (
            (np.maximum(self.weight, amount * pieces.whole[at]) > 0.5, np.round(amount)),
            (self.weight > 0, np.ceil(amount - _NEARLY_WHOLE)),
        ):
            amounts = np.where(pieces.whole[at], whole, amount)
            yield at[is_taken], np.clip(amounts, pieces.least[at], pieces.most[at])[is_taken]

    def parts(self, pieces: Pieces, forced: Bools) -> Iterator[tuple[Pieces, Bools]]:
        """Two narrower sets of pieces, each with those that are forced; the likelier last.

        There are none if the blend is an edit already. A closed piece has a `most` of -1.
        """
        is_mixed = self.weight < 1 - _NEARLY_WHOLE
        fraction = np.abs(self.amount - self.amount.round()) * pieces.whole[self.at]
        # A cell that does much with little weight is the relaxation's worst error.
        effects = pieces.effect[self.at] + pieces.slope[self.at] * self.amount[:, None]
        errors = np.abs(effects).max(axis=1) * self.weight * (1 - self.weight)
        steps = np.abs(pieces.slope[self.at]).max(axis=1) * fraction
        if is_mixed.any():
            which = int(np.where(is_mixed, errors, -1).argmax())
        elif (fraction > _NEARLY_WHOLE).any():
            which = int(np.where(fraction > _NEARLY_WHOLE, steps, -1).argmax())
        else:
            return
        at, other, places = self.at[which], self.next_at[which], np.arange(len(forced))
        in_cell, least, most = pieces.cell == pieces.cell[at], pieces.least, pieces.most
        if not forced[at]:
            yield pieces._replace(most=np.where(in_cell, -1, most)), forced
            yield pieces, forced | in_cell
        elif is_mixed[which]:
            is_near = (places <= (at + other) // 2) == (at < other)
            for is_closed in (is_near, ~is_near):
                yield pieces._replace(most=np.where(in_cell & is_closed, -1, most)), forced
        else:
            under = np.floor(self.amount[which])
            yield pieces._replace(most=np.where(places == at, under, most)), forced
            is_closed = in_cell & (places != at)
            least = np.where(places == at, under + 1, least)
            yield pieces._replace(least=least, most=np.where(is_closed, -1, most)), forced
