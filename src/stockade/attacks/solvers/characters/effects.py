"""The most that each edit can do to one branch's numerator and mass, whatever others are made.

A branch adds `numerator / norm` to the margin, and its norm rises with its `mass`. Both are sums
over terms. The effects here are such that their sum over any set of edits errs in the attacker's
favour. An effect has four parts, on the first axis of its array.
"""

from copy import copy
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.characters.branches import Branch
from stockade.attacks.solvers.characters.gains import LinearGains, SaturatingGains
from stockade.attacks.solvers.characters.messages import SymbolReading, entries, tallied

# Each of k added words raises the mass by at most `MOST_MASS + k * OVERLAP`, since the square of a
# sum of k counts is at most k times the sum of their squares.
NUMERATOR, LEAST_MASS, MOST_MASS, OVERLAP = range(4)
_ROUNDS, _WORDS_PER_ADD, _COPIES = 8, 15, 4


class Effects:
    """Those of the edits of one message, of which at most `changes` are made.

    Attributes
    ----------
    start
        The message's own numerator and mass, in the shape of an effect.
    spellings, gaps
        The effect of each disguise, and of opening each gap for added words.
    words
        The effect of the first copy of each listed word. No later copy does more.
    """

    def __init__(
        self, branch: Branch, reading: SymbolReading, counts: Floats, changes: int
    ) -> None:
        self._branch, self._counts, view, reader = branch, counts, branch.view, branch.reader
        v = view.idf * view.frequency(counts)
        self.start = np.array([view.weights @ v, *[view.mass(v).sum()] * 2, 0])

        gaps = list(reader.gaps(reading.symbols))
        lost = tallied(map(reader.terms, reading.broken + gaps), branch.terms)
        gained = tallied(map(reader.columns, reading.made + gaps), reader.width)
        self._gains: LinearGains | SaturatingGains = (
            SaturatingGains(branch, counts)
            if branch.saturates
            else LinearGains(branch, counts, _reach(lost, changes), _reach(gained, changes))
        )
        rows, terms, times = entries(lost)
        self._by_losses = _summed(rows, self._losses(terms, times), lost.shape[0])
        self._gained, self._spellings = gained, len(reading.made)
        self._weigh()

    def with_shared_terms(self, adds: int) -> "Effects":
        """Effects that are tighter for about so many added words, where counts saturate.

        The best words tend to be alike, and each is credited for the terms that they share. Rounds
        of Frank-Wolfe find how often the best would bring each such term.
        """
        if not (adds > 1 and isinstance(self._gains, SaturatingGains)):
            return self
        other, terms = copy(self), self._branch.terms
        other._gains = gains = copy(self._gains)
        words = np.argsort(self.words[NUMERATOR], kind="stable")[: _WORDS_PER_ADD * adds]
        closed, total = self._branch.additions[words][:, :terms], np.zeros(terms)
        for rounds in range(2, _ROUNDS + 2):
            falls = other.copies(words, min(adds, _COPIES))[NUMERATOR]
            best = np.argsort(falls, axis=None, kind="stable")[:adds] // falls.shape[1]
            copies = np.bincount(best, minlength=len(words))
            total += (copies @ closed) * ((copies > 0) @ closed.sign() > 1)
            gains.shared = np.maximum(np.round(total / rounds), 1)
        other.start = self.start - np.array([gains.advance(), 0, 0, 0])
        other._weigh()
        return other

    def _weigh(self) -> None:
        branch, gains = self._branch, self._gains
        rows, columns, times = entries(self._gained)
        by_gains = _summed(rows, gains.of(columns, times, is_added=False), self._gained.shape[0])
        self.spellings, self.gaps = np.split(by_gains + self._by_losses, [self._spellings], axis=1)
        once = gains.of(np.arange(branch.reader.width), np.ones(branch.reader.width))
        self.words = np.array([*(branch.additions @ once.T).T, branch.overlaps])
        rows, columns, times = branch.repeats
        errors = gains.of(columns, times) - times * once[:, columns]
        self.words += _summed(rows, errors, len(branch.overlaps))

    def copies(self, words: Ints, most: int) -> Floats:
        """For each of these words, the effect of each further copy."""
        rows, columns, times = entries(self._branch.additions[words])
        each = (self._gains.of(columns, times * copies) for copies in range(1, most + 1))
        totals = np.stack([_summed(rows, it, len(words)) for it in each], axis=2)
        effects = np.diff(totals, axis=2, prepend=0)
        effects[OVERLAP] = self.words[OVERLAP, words, None]
        return effects

    def _losses(self, terms: Ints, times: Floats) -> Floats:
        """The effect of so many fewer occurrences. Only closed ones are sure to go, and once."""
        branch, old = self._branch, self._counts[terms]
        pull, unit, times = branch.pull[terms], branch.unit[terms], np.minimum(times, old)
        share, whole = times / np.maximum(old, 1), branch.growth(old)
        is_closed = branch.reader.column_of_term[terms] == terms
        # Where counts saturate, other edits could make up for a loss at next to no charge.
        is_sure = is_closed & (not branch.saturates)
        numerator = np.where(is_sure, pull, np.maximum(pull, 0)) * branch.view.frequency(old)
        least_fall = whole * share * (is_sure | (is_closed & (old == 1)))
        # Several edits may share a term, and none is charged less than its part of their fall.
        but_one = times * (whole - 1) / np.maximum(old - 1, 1)
        fall = np.max([whole - branch.growth(old - times), whole * share, but_one], axis=0)
        return -np.array([numerator * share, unit * np.minimum(fall, whole), unit * least_fall])


def _summed(rows: Ints, parts: Floats, count: int) -> Floats:
    return np.array([*(np.bincount(rows, it, count) for it in parts), np.zeros(count)])


def _reach(matrix: Any, changes: int) -> Floats:
    """For each column, the most that so many rows can sum to."""
    largest = np.zeros(matrix.shape[1])
    np.maximum.at(largest, matrix.indices, matrix.data)
    sums = np.bincount(matrix.indices, matrix.data, len(largest))
    return np.asarray(np.minimum(sums, changes * largest))
