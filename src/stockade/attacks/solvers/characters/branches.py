"""One vectoriser's share of the margin, and the terms of each word that may be added."""

from functools import cached_property
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.characters.messages import entries, tallied
from stockade.attacks.solvers.characters.readers import reader_of
from stockade.detectors.views.terms import TermView


class Branch:
    """A branch's terms, and then its families of terms, as columns.

    Attributes
    ----------
    pull
        What a first occurrence of each term adds to the numerator.
    unit
        The most that a first occurrence in each column adds to the mass.
    additions
        A sparse matrix of how often each listed word fills each column.
    """

    def __init__(self, view: TermView, words: list[str]) -> None:
        self.view, self.reader = view, (reader := reader_of(view.vectorizer))
        self.terms, self.pull = len(view.idf), view.weights * view.idf
        self.unit = self.by_column(view.mass(view.idf))
        self.saturates = view.binary or view.sublinear
        self.is_quadratic = view.norm == "l2" and not self.saturates
        each = (reader.before + reader.alone(word) for word in words)
        windows = (reader.windows(it, len(reader.before), len(it)) for it in each)
        self.additions = tallied(map(reader.columns, windows), reader.width)

    @cached_property
    def overlaps(self) -> Floats:
        """For each listed word, the mass that grows with the square of its copies."""
        return np.asarray(self.additions.power(2) @ self.unit * self.is_quadratic)

    @cached_property
    def repeats(self) -> tuple[Ints, Ints, Floats]:
        """The entries of `additions` above 1."""
        words, columns, times = entries(self.additions)
        return words[times > 1], columns[times > 1], times[times > 1]

    def by_column(self, values: Floats) -> Floats:
        """The terms' values, and then for each family the largest of its own, or else 0."""
        found = np.append(values, np.zeros(self.reader.width - self.terms))
        np.maximum.at(found, self.reader.column_of_term, values)
        return found

    def growth(self, counts: Any) -> Any:
        """The mass of so many occurrences, in units."""
        return self.view.mass(self.view.frequency(counts))
