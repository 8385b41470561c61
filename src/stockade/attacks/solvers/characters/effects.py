"""The most that each edit can do to one branch's numerator and mass, whatever others are made.

A branch adds `numerator / norm` to the margin, and its norm rises with its `mass`. Both are sums
over terms. The effects here are such that their sum over any set of edits errs in the attacker's
favour. An effect has four parts, on the first axis of its array.
"""

from functools import cached_property
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.characters.messages import Reading, tallied
from stockade.attacks.solvers.characters.readers import reader_of
from stockade.detectors.views.terms import TermView

# Each of k added words raises the mass by at most `MOST_MASS + k * OVERLAP`, since the square of a
# sum of k counts is at most k times the sum of their squares.
NUMERATOR, LEAST_MASS, MOST_MASS, OVERLAP = range(4)


class Branch:
    """One vectoriser's terms and families, as columns, and those of each word that may be added.

    Attributes
    ----------
    pull, unit
        What a first occurrence adds to the numerator at least, and to the mass at most.
    """

    def __init__(self, view: TermView, words: list[str]) -> None:
        self.view, self.reader, self._words = view, reader_of(view.vectorizer), words
        self.terms = len(view.idf)
        self.pull = -self.by_column(-view.weights * view.idf)
        self.unit = self.by_column(view.mass(view.idf))
        self.saturates = view.binary or view.sublinear
        self.is_quadratic = view.norm == "l2" and not self.saturates

    @cached_property
    def additions(self) -> Any:
        reader, start = self.reader, len(self.reader.before)
        each = (reader.before + reader.alone(word) for word in self._words)
        windows = (reader.windows(it, start, len(it)) for it in each)
        return tallied(map(reader.columns, windows), reader.width)

    @cached_property
    def overlaps(self) -> Floats:
        return np.asarray(self.additions.power(2) @ self.unit * self.is_quadratic)

    def by_column(self, values: Floats) -> Floats:
        """The terms' values, and then for each family the largest of its own, or else 0."""
        found = np.append(values, np.zeros(self.reader.width - self.terms))
        np.maximum.at(found, self.reader.column_of_term, values)
        return found

    def growth(self, counts: Any) -> Any:
        """The mass of so many occurrences, in units."""
        return self.view.mass(self.view.frequency(counts))


class Effects:
    """Those of the edits of one message, of which at most `changes` are made.

    Attributes
    ----------
    start
        The message's own numerator and mass, in the shape of an effect.
    spellings, gaps
        The effect of each disguise, and of opening each gap for added words.
    words
        For each word that may be added, an effect that covers any one copy of it.
    """

    def __init__(self, branch: Branch, reading: Reading, counts: Floats, changes: int) -> None:
        self._branch, view, reader = branch, branch.view, branch.reader
        self._counts = np.append(counts, np.zeros(reader.width - branch.terms))
        v = view.idf * view.frequency(counts)
        self.start = np.array([view.weights @ v, *[view.mass(v).sum()] * 2, 0])

        gaps = list(reader.gaps(reading.symbols))
        lost = tallied(map(reader.terms, reading.broken + gaps), branch.terms)
        gained = tallied(map(reader.columns, reading.made + gaps), reader.width)
        # These serve the products of counts in a squared norm.
        self._held = branch.by_column(branch.unit[: branch.terms] * counts)
        self._within = branch.unit * _reach(gained, changes)
        self._left = self._counts - np.append(_reach(lost, changes), self._counts[branch.terms :])

        rows, columns, times = _entries(gained)
        effects = _summed(rows, self._gains(columns, times, crossings=1), gained.shape[0])
        rows, terms, times = _entries(lost)
        effects += _summed(rows, self._losses(terms, times), lost.shape[0])
        self.spellings, self.gaps = np.split(effects, [len(reading.made)], axis=1)
        first = self._gains(np.arange(reader.width), np.ones(reader.width), crossings=2)
        self.words = np.array([*(branch.additions @ first[:OVERLAP].T).T, branch.overlaps])

    def copies(self, words: Ints, most: int) -> Floats:
        """For each of these words, the effect of each further copy."""
        effects = np.repeat(self.words[:, words, None], most, axis=2)
        rows, columns, times = _entries(self._branch.additions[words])
        before = np.zeros((OVERLAP + 1, len(words)))
        for copy in range(most):
            after = _summed(rows, self._gains(columns, times * (copy + 1), crossings=2), len(words))
            effects[:OVERLAP, :, copy], before = (after - before)[:OVERLAP], after
        return effects

    def _gains(self, columns: Ints, times: Floats, crossings: int) -> Floats:
        """The effect of so many more occurrences. `crossings` counts products with other gains."""
        branch, view = self._branch, self._branch.view
        pull, unit, is_term = branch.pull[columns], branch.unit[columns], columns < branch.terms
        if not branch.saturates:
            left = np.maximum(self._left[columns], 0)
            least = unit * is_term * (branch.growth(left + times) - branch.growth(left))
            crossed = 2 * self._held[columns] + crossings * self._within[columns]
            return np.array(
                [pull * times, least, times * (crossed if branch.is_quadratic else unit)]
            )
        # Occurrences of a family may all be of different terms. One that raises the numerator may
        # be there already, through another edit.
        old = self._counts[columns]
        rise = np.where(is_term, view.frequency(old + times) - view.frequency(old), times)
        one, two = branch.growth(np.array([1.0, 2.0]))
        # The square of a logarithm is not concave from 0 to 2, so a chord takes its place.
        chord = two / 2 * np.minimum(times, 2) * (old == 0)
        grown = np.maximum(branch.growth(old + times) - branch.growth(old), chord)
        most = unit * np.where(is_term, grown, times * max(one, two - one))
        return np.array([np.minimum(pull, 0) * rise, np.zeros(len(columns)), most])

    def _losses(self, terms: Ints, times: Floats) -> Floats:
        """The effect of so many fewer occurrences. Only closed terms are sure to go, and once."""
        branch, old = self._branch, self._counts[terms]
        pull, unit, times = branch.pull[terms], branch.unit[terms], np.minimum(times, old)
        share, whole = times / np.maximum(old, 1), branch.growth(old)
        is_sure = (branch.reader.column_of_term[terms] == terms) & (not branch.saturates)
        numerator = (
            np.where(is_sure, pull, np.maximum(pull, 0)) * branch.view.frequency(old) * share
        )
        # Several edits may share a term, and none is charged less than its part of their fall.
        but_one = times * (whole - 1) / np.maximum(old - 1, 1)
        fall = np.max([whole - branch.growth(old - times), whole * share, but_one], axis=0)
        return -np.array(
            [numerator, unit * np.minimum(fall, whole), unit * whole * share * is_sure]
        )


def _entries(matrix: Any) -> tuple[Ints, Ints, Floats]:
    return spread(np.diff(matrix.indptr))[0], matrix.indices, matrix.data


def _summed(rows: Ints, parts: Floats, count: int) -> Floats:
    return np.array([*(np.bincount(rows, it, count) for it in parts), np.zeros(count)])


def _reach(matrix: Any, changes: int) -> Floats:
    """For each column, the most that so many rows can sum to."""
    largest = np.zeros(matrix.shape[1])
    np.maximum.at(largest, matrix.indices, matrix.data)
    return np.minimum(np.bincount(matrix.indices, matrix.data, len(largest)), changes * largest)
