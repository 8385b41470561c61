"""What further occurrences in a column can do to a message's numerator and mass.

Each `of` gives the least change of the numerator, and the least and the most of the mass. These
may be summed over edits that fill the same column.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.characters.branches import Branch


class LinearGains:
    """For plain counts. Edits within the text take `lost` occurrences at most, and add `gained`."""

    def __init__(self, branch: Branch, counts: Floats, lost: Floats, gained: Floats) -> None:
        self._branch, self._pull = branch, -branch.by_column(-branch.pull)
        self._left = np.zeros(len(gained))
        self._left[: branch.terms] = np.maximum(counts - lost, 0)
        self._held = branch.by_column(branch.unit[: branch.terms] * counts)
        self._gained = branch.unit * gained

    def of(self, columns: Ints, times: Floats, is_added: bool = True) -> Floats:
        branch, left = self._branch, self._left[columns]
        most = unit = branch.unit[columns]
        least = (branch.growth(left + times) - branch.growth(left)) * (columns < branch.terms)
        if branch.is_quadratic:
            # The products in (held + gained + added) ** 2, but for that of added words alone.
            most = 2 * self._held[columns] + (1 + is_added) * self._gained[columns]
        return np.array([self._pull[columns] * times, unit * least, most * times])


class SaturatingGains:
    """For binary and sublinear counts.

    An occurrence that would raise the numerator, or the least mass, counts for nothing, since
    another edit may have brought its term.

    Attributes
    ----------
    shared
        For each closed term, a number of further occurrences. No earlier one is credited with more
        than the last of these, however many edits bring it. The rest is credited once, in advance.
    """

    def __init__(self, branch: Branch, counts: Floats) -> None:
        self._branch, self._counts, terms = branch, counts, np.arange(branch.terms)
        self.shared = np.ones(len(terms))
        self._heaviest = branch.by_column(self._mass(terms, np.ones(len(terms))))
        falls, column = self._fall(terms, np.ones(len(terms))), branch.reader.column_of_term
        self._best = branch.by_column(falls)
        # In each column, the term whose next occurrence does most, and what the runner-up's does.
        leaders = np.flatnonzero(falls == self._best[column])
        self._leader = np.zeros(len(self._best), np.int64)
        self._leader[column[leaders]] = leaders
        self._second = branch.by_column(np.where(self._leader[column] == terms, 0, falls))

    def of(self, columns: Ints, times: Floats, is_added: bool = True) -> Floats:
        leaders = self._leader[columns]
        fall = self._fall(leaders, times) + (times - 1) * self._second[columns]
        fall = np.minimum(fall, times * self._best[columns])
        is_term = columns < self._branch.terms
        most = np.where(is_term, self._mass(leaders, times), times * self._heaviest[columns])
        return np.array([-fall, np.zeros(len(columns)), most])

    def advance(self) -> float:
        """The fall of the numerator that `shared` takes from the edits' own."""
        terms = np.flatnonzero(self.shared > 1)
        frequency, old, times = self._branch.view.frequency, self._counts[terms], self.shared[terms]
        whole = np.maximum(-self._branch.pull[terms], 0) @ (frequency(old + times) - frequency(old))
        return float(whole - self._fall(terms, times).sum())

    def _fall(self, terms: Ints, times: Floats) -> Floats:
        frequency, old, shared = (
            self._branch.view.frequency,
            self._counts[terms],
            self.shared[terms],
        )
        level = frequency(old + shared)
        rise = (level - frequency(old + shared - 1)) * np.minimum(times, shared)
        rise += frequency(old + np.maximum(times, shared)) - level
        return np.asarray(np.maximum(-self._branch.pull[terms], 0) * rise)

    def _mass(self, terms: Ints, times: Floats) -> Floats:
        growth, old = self._branch.growth, self._counts[terms]
        # A term that occurs once may be lost first. The square of a logarithm is not concave from
        # 0 to 2, so there a chord takes its place.
        anew = np.maximum(growth(times), growth(2.0) / 2 * np.minimum(times, 2))
        rise = np.maximum(growth(old + times) - growth(old), anew * (old <= 1))
        return np.asarray(self._branch.unit[terms] * rise)
