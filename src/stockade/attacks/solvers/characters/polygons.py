"""Where some edits can take one branch of a message, in the plane of numerator and mass.

Along each of a fan of directions, no set of edits goes further than the best ones do on their own.
That confines the edited message to a polygon, on whose lower edges `numerator / norm` is least.
"""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.characters.effects import LEAST_MASS, OVERLAP, Effects
from stockade.detectors.views.terms import TermView

# Relative to the slope of the ratio's level curve.
_SLOPES = np.geomspace(2, 1 / 32, 10)
_SPARE_WORDS = 20


@dataclass(frozen=True)
class Edges:
    """A polygon's lower edges, by direction and by the number of disguises.

    Attributes
    ----------
    ratios
        The least on each edge. It is infinite where a direction has no edge.
    rates
        How much the ratio rises at least, for each unit that the numerator lies above the edge.
    additions, disguises
        By direction, how far each copy of a word and each disguise goes.
    """

    ratios: Floats
    rates: Floats
    additions: Floats
    disguises: Floats


class Polygons:
    """Those of one branch of one message, for up to `adds` added words and any disguises.

    `word_starts` tells which spellings are of one word, and `aim` is about the size of the ratio at
    which the message passes. Call `follow` before `edges`.
    """

    def __init__(
        self, view: TermView, effects: Effects, word_starts: Ints, adds: int, aim: float
    ) -> None:
        self._view, self._effects, self._adds = view, effects, max(adds, 1)
        numerator, mass = effects.start[: LEAST_MASS + 1]
        length = float(view.length(mass))
        tangent = (abs(numerator) + abs(aim) * length) / (mass or 1) / (1 + (view.norm == "l2"))
        slopes = np.array([*_SLOPES, 0, *-_SLOPES[::-1]]) * (tangent or 1)
        self._slopes = slopes = slopes if view.norm else np.zeros(1)
        # The last two directions are the least mass and the most.
        on_numerator, on_mass = np.append(np.ones(len(slopes)), [0, 0]), np.append(slopes, [1, -1])
        rising, falling = np.maximum(on_mass, 0), np.minimum(on_mass, 0)
        self._directions = np.column_stack([on_numerator, rising, falling, falling])
        self._lightest = view.mass(view.idf)[view.idf > 0].min(initial=1)

        spellings = self._directions @ effects.spellings
        self._disguises = np.minimum.reduceat(spellings, word_starts, axis=1)
        self._by_disguises = least_sums(self._disguises) + self._directions @ effects.start[:, None]
        self._by_gaps = least_sums(self._directions @ effects.gaps)
        self._words = [self._along(it) @ effects.words for it in (1, self._adds)]

    def leading_words(self) -> Bools:
        """The listed words that go furthest in some direction."""
        count, size = self._adds + _SPARE_WORDS, self._words[0].shape[1]
        is_leading = np.full(size, size <= count)
        for values in self._words if size > count else ():
            is_leading[np.argpartition(values, count, axis=1)[:, :count]] = True
        return is_leading

    def follow(self, words: Bools) -> None:
        """Weigh each copy of these words. The best of the others stands for them all."""
        self._floors = [it[:, ~words].min(axis=1, initial=0) for it in self._words]
        self._copies = self._effects.copies(np.flatnonzero(words), self._adds)

    def edges(self, adds: int) -> Edges:
        """Those of the polygons for at most so many added words."""
        # The least of functions that are linear in `adds` lies above its chord.
        by_one, by_all = self._floors
        floor = by_one + (by_all - by_one) * (adds - 1) / max(self._adds - 1, 1)
        copies = self._along(adds) @ self._copies[:, :, :adds].reshape(OVERLAP + 1, -1)
        additions = np.hstack([copies, np.repeat(floor[:, None], adds, axis=1)])
        gaps = self._by_gaps[:, min(adds, self._by_gaps.shape[1] - 1)]
        reached = self._by_disguises + (least_sum(additions, adds) + gaps)[:, None]
        heights, least, most = reached[:-2], reached[-2], -reached[-1]
        ratios, rates = self._on_edges(heights, least, most)
        # A message with no known term has the ratio 0.
        empty = np.where(least < self._lightest / 2, 0, np.inf)
        ratios, rates = np.vstack([ratios, empty]), np.vstack([rates, np.zeros(len(empty))])
        return Edges(ratios, rates, additions, self._disguises)

    def _on_edges(self, heights: Floats, least: Floats, most: Floats) -> tuple[Floats, Floats]:
        """The ratios and rates of the edges `numerator + slope * mass = height`."""
        slopes, first = self._slopes[:, None], np.maximum(least, self._lightest)
        corners = np.diff(heights, axis=0) / np.diff(slopes, axis=0)
        ends = np.maximum.accumulate([first, *np.minimum(corners, most), most], axis=0)
        # Along one edge the ratio has at most one turning point.
        turns = np.divide(-heights, slopes, out=np.zeros_like(heights), where=slopes != 0)
        masses = np.array([ends[:-1], ends[1:], np.clip(turns, ends[:-1], ends[1:])])
        ratios = ((heights - slopes * masses) / self._view.length(masses)).min(axis=0)
        is_edge = (ends[1:] > ends[:-1] * (1 + 1e-12)) | (ends[-1] <= ends[0] * (1 + 1e-9))
        is_edge &= most > self._lightest / 2
        return np.where(is_edge, ratios, np.inf), 1 / self._view.length(ends[1:])

    def _along(self, adds: int) -> Floats:
        return np.asarray(self._directions * [1, 1, 1, adds])


def least_sum(values: Floats, count: int) -> Floats:
    """For each row, the least sum of at most so many of its values."""
    values = np.partition(values, count, axis=1) if count < values.shape[1] else values
    return np.asarray(np.minimum(values[:, :count], 0).sum(axis=1))


def least_sums(values: Floats) -> Floats:
    """As `least_sum`, for each count from 0."""
    return np.cumsum(np.pad(np.sort(np.minimum(values, 0)), ((0, 0), (1, 0))), axis=1)
