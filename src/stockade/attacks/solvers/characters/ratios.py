"""The least of `numerator / norm` that some edits can reach in one branch.

Along each of a fan of directions in the plane of numerator and mass, no set of edits goes further
than the best ones do on their own. That confines the edited message to a polygon, on whose lower
edge the ratio is least.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.characters.effects import LEAST_MASS, OVERLAP, Effects
from stockade.detectors.views.terms import TermView

_SLOPES = np.geomspace(2, 1 / 32, 10)
_SPARE_WORDS = 20


class LeastRatio:
    """Bounds one branch of one message, for up to `adds` added words and any disguises.

    `word_starts` tells which spellings are of one word, and `aim` is about the size of the ratio at
    which the message passes.
    """

    def __init__(
        self, view: TermView, effects: Effects, word_starts: Ints, adds: int, aim: float
    ) -> None:
        self._view, self._adds = view, adds
        numerator, mass = effects.start[: LEAST_MASS + 1]
        length = float(view.length(mass))
        tangent = (abs(numerator) + abs(aim) * length) / (mass or 1) / (1 + (view.norm == "l2"))
        slopes = np.array([*_SLOPES, 0, *-_SLOPES[::-1]]) * (tangent or 1)
        self._slopes = slopes = slopes if view.norm else np.zeros(1)
        # The last two directions are the least mass and the most.
        on_mass = np.array([*slopes, 1, -1])
        on_numerator = np.array([*np.ones(len(slopes)), 0, 0])
        rising, falling = np.maximum(on_mass, 0), np.minimum(on_mass, 0)
        self._directions = np.column_stack([on_numerator, rising, falling, falling])
        self._smallest = view.mass(view.idf)[view.idf > 0].min(initial=np.inf)

        spellings = self._directions @ effects.spellings
        disguises = np.minimum.reduceat(spellings, word_starts, axis=1)
        self._by_disguises = (self._directions @ effects.start)[:, None] + _best_sums(disguises)
        self._by_gaps = _best_sums(self._directions @ effects.gaps)
        if adds:
            self._shortlist(effects)

    def of(self, adds: int) -> Floats:
        """The least ratio with at most so many added words, for each number of disguises."""
        reached = self._by_disguises + self._by_adding(adds)[:, None]
        heights, least, most = reached[:-2], reached[-2], -reached[-1]
        if self._view.norm is None:
            return heights[0]
        slopes = self._slopes[:, None]
        lightest = np.maximum(least, min(self._smallest, most.max()))
        corners = np.diff(heights, axis=0) / np.diff(slopes, axis=0)
        edges = np.maximum.accumulate([lightest, *np.minimum(corners, most), most], axis=0)
        # Along one edge the ratio has at most one turning point.
        turns = np.divide(-heights, slopes, out=np.zeros_like(heights), where=slopes != 0)
        masses = np.array([edges[:-1], edges[1:], np.clip(turns, edges[:-1], edges[1:])])
        lengths = np.maximum(self._view.length(masses), np.finfo(float).tiny ** 0.5)
        ratios = ((heights - slopes * masses) / lengths).min(axis=(0, 1))
        # A message with no known term has the ratio 0.
        return np.asarray(np.where(least < self._smallest / 2, np.minimum(ratios, 0), ratios))

    def _shortlist(self, effects: Effects) -> None:
        """List each copy of the words that lead in some direction. A floor stands for the rest."""
        by_one, by_all = (self._along(adds) @ effects.words for adds in (1, self._adds))
        count = self._adds + _SPARE_WORDS
        is_listed = np.full(by_one.shape[1], by_one.shape[1] <= count)
        for values in () if is_listed.all() else (by_one, by_all):
            is_listed[np.argpartition(values, count, axis=1)[:, :count]] = True
        self._floors = [it[:, ~is_listed].min(axis=1, initial=0) for it in (by_one, by_all)]
        self._copies = effects.copies(np.flatnonzero(is_listed), self._adds)

    def _by_adding(self, adds: int) -> Floats:
        if not adds:
            return np.zeros(len(self._directions))
        # The least of functions that are linear in `adds` lies above its chord.
        by_one, by_all = self._floors
        floor = by_one + (by_all - by_one) * (adds - 1) / max(self._adds - 1, 1)
        listed = self._along(adds) @ self._copies[:, :, :adds].reshape(OVERLAP + 1, -1)
        best = np.partition(listed, adds - 1, axis=1)[:, :adds]
        gaps = self._by_gaps[:, min(adds, self._by_gaps.shape[1] - 1)]
        return np.asarray(np.minimum(best, floor[:, None]).sum(axis=1) + gaps)

    def _along(self, adds: int) -> Floats:
        return self._directions * [1, 1, 1, adds]


def _best_sums(values: Floats) -> Floats:
    """For each row and each count from 0, the least sum of at most so many values."""
    return np.cumsum(np.pad(np.sort(np.minimum(values, 0)), ((0, 0), (1, 0))), axis=1)
