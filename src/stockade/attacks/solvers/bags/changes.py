"""The changes that are worth listing for each sample."""

from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.bags.tangents import BagChanges, Tangents
from stockade.detectors.views.bags import BagView
from stockade.models.multiple_instance.bags import halves
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import EditedSamples, Space
from stockade.threat.text.kinds import ADD


class ChangeFinder:
    """Lists all changes that can matter up to the cost `ceiling`, which is above the budget.

    That takes at most `most` changes. Prices are raised to the norm's power.
    """

    def __init__(self, view: BagView, space: Space, tangents: Tangents, budget: float) -> None:
        self._view, self._space = view, space
        used, zeros = np.flatnonzero(view.weights.any(axis=0)), np.zeros(space.width)
        self._add, self._remove = np.full((2, space.width), np.inf)
        self._add[used] = space.prices_to(used, zeros[used], zeros[used] + 1) ** space.power
        self._remove[used] = space.prices_to(used, zeros[used] + 1, zeros[used]) ** space.power
        # Any added word moves the middle, even one that the model does not know.
        shifts = [space.word_price(it, ADD) for it in space.lexicons if view.is_halved]
        self.cheapest = cheapest = float(min(self._add.min(), self._remove.min(), *shifts))
        affordable = budget**space.power * (1 + 3 * TOLERANCE) / cheapest
        self.most = int(min(affordable, 2 * space.width)) + 1
        is_everything = self.most > 2 * space.width or cheapest == np.inf
        self.ceiling = np.inf if is_everything else self.most * cheapest

        merits = -(tangents.normals @ view.weights) / self._add
        ranks = np.argsort(np.argsort(-merits, axis=1), axis=1)
        ranks = np.where(merits > 0, ranks, 4 * space.width).min(axis=0)
        self._pool = np.argsort(ranks, kind="stable")[: (ranks < space.width).sum()]
        self._ranks, self._rank_of = ranks[self._pool], ranks

    def of_each(self, samples: EditedSamples) -> Iterator[BagChanges]:
        if self._view.is_halved:
            return (self.of_halves(row, 0) for row in samples.rows.tolist())
        columns = samples.values.indices.astype(np.int64)
        return map(self._of, np.split(columns, samples.values.indptr[1:-1]))

    def _of(self, present: Ints) -> BagChanges:
        weights = self._view.weights
        own, new = present[np.isfinite(self._remove[present])], self._additions(present)
        margins = self._view.biases + weights[:, present].sum(axis=1)
        return self._listed(margins, own, weights[:, own], new, -weights[:, new])

    def of_halves(self, row: int, appended: int) -> BagChanges:
        """The changes for split H, where so many appended words will move the middle."""
        words, weights = self._words(row), self._view.weights[0]
        parts = halves(np.append(words, np.full(appended, -1)))
        present = np.unique(words[words >= 0])
        gains = np.array([np.isin(present, part) for part in parts]) * weights[present]
        is_own, new = np.isfinite(self._remove[present]), self._additions(present[gains[1] != 0])
        additions = np.array([[0], [-1]]) * weights[new]
        margins = self._view.biases + gains.sum(axis=1)
        return self._listed(margins, present[is_own], gains[:, is_own], new, additions)

    def of_any_halves(self, row: int) -> BagChanges:
        """The changes for a bound on the mean margin, wherever the middle and new words fall.

        At best a spammy word counts in one half, and a hammy one in both if it occurs twice.
        """
        words, weights = self._words(row), self._view.weights[0]
        present, counts = np.unique(words[words >= 0], return_counts=True)
        times = np.where(weights[present] > 0, 1, np.minimum(counts, 2))
        mean = self._view.biases.mean() + times @ weights[present] / 2
        own = present[np.isfinite(self._remove[present]) & (weights[present] > 0)]
        new = np.append(self._additions(present), self._additions(present[times > 1]))
        gains, additions = (np.tile(it / 2, (2, 1)) for it in (weights[own], -weights[new]))
        return self._listed(np.array([mean, mean]), own, gains, new, additions)

    def _words(self, row: int) -> Ints:
        """A text's words in order, as columns of the space; -1 for one that the model lacks."""
        ((column, lexicon),) = self._space.lexicons.items()
        positions = lexicon.positions(self._space.table.texts[column][row])
        return np.where(positions < 0, -1, positions + self._space.first_word[column])

    def _additions(self, present: Ints) -> Ints:
        """For each tangent, its best `most` of the columns that are absent."""
        depth, ranks = self.most, self._rank_of[present]
        while (needed := self.most + int((ranks < depth).sum())) > depth:
            depth = needed
        pool = self._pool[: np.searchsorted(self._ranks, depth)]
        return pool[~np.isin(pool, present)]

    def _listed(
        self, margins: Floats, own: Ints, removals: Floats, new: Ints, additions: Floats
    ) -> BagChanges:
        adds = np.repeat([False, True], [len(own), len(new)])
        prices = np.append(self._remove[own], self._add[new])
        return BagChanges(
            margins, np.append(own, new), adds, np.hstack([removals, additions]), prices
        )
