"""Bounds on `numerator + slope * mass` over all edits, where the mass is the sum under the norm.

That sum has one part for each term. With each part bounded by lines in the term's count, the best
disguises are found by sorting and the best additions by a dynamic program. Where gains diminish, or
two changes claim the same phrase, tolls take the excess back. Any tolls give a true bound, and
subgradient steps improve them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.terms import slopes
from stockade.attacks.solvers.terms.insertions import Insertions, parted
from stockade.attacks.solvers.terms.messages import TermMessage, TermReading
from stockade.detectors.views.terms import TermView
from stockade.threat.limits import TOLERANCE


class Line(NamedTuple):
    """`least[j, i]` bounds the sum after at most j additions and i disguises.

    The bound expects most of the first `disguises`, and of the `insertions` between any tokens.
    """

    least: Floats
    disguises: Ints
    insertions: Insertions


def shape_of(view: TermView) -> tuple[int, int]:
    kind = slopes.BINARY if view.binary else slopes.SUBLINEAR if view.sublinear else slopes.COUNT
    return kind, 2 if view.norm == "l2" else 1


class MarginLines:
    """The bounds for one message, and the tolls that they share."""

    def __init__(self, message: TermMessage) -> None:
        self._message, self._vocabulary = message, message.vocabulary
        original, disguises = message.original, message.disguises
        self._counts = message.all_counts(original)
        self._changed = message.places(disguises.changes.terms)
        self._occurring = message.places(original.occurrences[0])
        tokens = np.append(self._vocabulary.numbered(original.tokens), disguises.written)
        self._present = np.bincount(tokens, minlength=len(self._vocabulary.widths))
        lefts, rights, _ = self._vocabulary.pairs
        self._present_in_pairs = self._present[lefts] + self._present[rights]
        self._reaches = cache(self._reaches_with)
        self._touches, self._claimed = np.zeros(len(self._counts)), np.zeros(len(self._occurring))
        self._is_levelled = False

    def line(self, slope: float, additions: int, aimed_at: int) -> Line:
        """The bounds for up to so many additions. They are meant to be tight for `aimed_at`."""
        message, vocabulary, disguises = self._message, self._vocabulary, self._message.disguises
        weights, reaches = slope * message.masses, self._reaches(additions)
        if not (self._is_levelled and len(vocabulary.phrases)):
            self._level(weights, aimed_at)
        shape = shape_of(vocabulary.view)
        up, down, total, size = slopes.slopes(
            message.pulls, weights, shape, self._counts, reaches, self._touches
        )
        ending = down[self._occurring]
        tolls = self._claimed * np.maximum(ending, 0)
        ending -= tolls
        pairs = self._pair_gains(up, weights, reaches[0])
        up[vocabulary.pairs[2]] = pairs[0]
        anywhere, beyond_pairs, at_join = self._phrase_gains(up)

        changes, endings = disguises.changes, disguises.endings
        of_counts = np.where(changes.amounts > 0, up[self._changed], down[self._changed])
        of_counts = np.maximum(of_counts, np.where(changes.is_certain, -np.inf, 0))
        of_phrases = ending[endings.occurrences]
        of_phrases = np.maximum(of_phrases, of_phrases * endings.shares)
        owners = np.concatenate([changes.disguises, endings.disguises, disguises.writers])
        parts = [of_counts * np.abs(changes.amounts), of_phrases, anywhere[disguises.written]]
        gains = disguises.joins * at_join
        np.add.at(gains, owners, np.concatenate(parts))
        best = disguises.best_of_each_word(gains)
        of_disguises = np.cumsum(np.append(0, np.maximum(gains[best], 0)))

        alone = vocabulary.gains(up, down) + np.where(
            vocabulary.sole_tokens > 0,
            beyond_pairs[vocabulary.sole_tokens],
            vocabulary.holding @ anywhere,
        )
        positions = np.arange(len(message.original.tokens) + 1)
        insertions = Insertions(
            vocabulary, message.original, alone, pairs, np.maximum(ending, 0), positions, additions
        )
        gained = tolls.sum() + insertions.gains[:, None] + of_disguises
        least = total - gained - TOLERANCE * (size + gained)
        return Line(least, best[gains[best] > 0], insertions)

    def learn(self, disguised: Ints, positions: Ints, reading: TermReading, step: float) -> None:
        """Move the tolls towards these edits, which the last line took for the best."""
        moved = self._message.all_counts(reading) - self._counts
        at = np.flatnonzero((moved != 0) | (self._touches != 0))
        touches, moved = self._touches[at], moved[at]
        sides = np.sign(np.where(touches != 0, touches, moved))
        distances = np.abs(touches) + step * (sides * moved - 1 - np.floor(np.abs(touches)))
        self._touches[at] = sides * np.maximum(distances, 0)

        endings, (occurrences, gaps) = (
            self._message.disguises.endings,
            parted(self._message.original),
        )
        claims = np.append(
            endings.occurrences[np.isin(endings.disguises, disguised)],
            occurrences[np.isin(gaps, positions)],
        )
        excess = np.bincount(claims, minlength=len(self._claimed)) - 1
        self._claimed = np.clip(self._claimed + step * excess, 0, 1)

    def _level(self, weights: Floats, additions: int) -> None:
        """Set tolls so that no word gains more than the last of the best occurrences would.

        Without phrases, those are the best tolls for the words added.
        """
        terms, signs = self._vocabulary.moves
        if not (additions and len(terms)):
            return
        curves = self._message.pulls, weights, shape_of(self._vocabulary.view), self._counts
        firsts = slopes.step_gains(*curves, terms, signs, 1)[:, 0]
        count = min(additions, len(terms))
        best = np.argpartition(-firsts, count - 1)[:count]
        each = slopes.step_gains(*curves, terms[best], signs[best], additions + 1)
        level = max(np.sort(each, axis=None)[-additions], 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            passed = np.clip((each[:, :-1] - level) / -np.diff(each), 0, 1)
        distances = np.where(each[:, 1:] >= level, 1, np.where(each[:, :-1] > level, passed, 0))
        self._touches[terms[self._touches[terms] * signs > 0]] = 0
        self._touches[terms[best]], self._is_levelled = signs[best] * distances.sum(axis=1), True

    def _pair_gains(self, up: Floats, weights: Floats, rises: Ints) -> tuple[Floats, Floats]:
        """What each pair gains between added words, and where one of its tokens is the message's.

        Where gains grow with the square of a count, `up` assumes as many repeats as can be. The
        message's own tokens allow for few, so the rest is credited only to pairs of added words.
        """
        terms = self._vocabulary.pairs[2]
        if shape_of(self._vocabulary.view) != (slopes.COUNT, 2) or weights.min(initial=0) >= 0:
            return up[terms], up[terms]
        return slopes.pair_gains(up, weights, self._counts, rises, terms, self._present_in_pairs)

    def _phrase_gains(self, up: Floats) -> tuple[Floats, Floats, float]:
        """What the new phrases around a token gain at most, where no program counts them.

        For each token: in all, and as an added word in phrases longer than a pair. Then the same
        for a place where two tokens meet.
        """
        vocabulary, disguises = self._vocabulary, self._message.disguises
        anywhere, beyond_pairs = np.zeros((2, len(vocabulary.widths)))
        at_join = 0.0
        needs_pairs = len(disguises.written) or disguises.joins.any() or vocabulary.widths.max() > 1
        for tokens, terms in vocabulary.phrases:
            if len(tokens) == 2 and not needs_pairs:
                continue
            gains = np.maximum(up[terms], 0)
            at_join += (len(tokens) - 1) * gains.max(initial=0)
            # Tokens that the message lacks have to be added, so they can share all the gain.
            is_lacking = self._present[tokens] == 0
            lacking = is_lacking.sum(axis=0)
            shares = np.where(lacking > 0, is_lacking / np.maximum(lacking, 1), 1)
            for at_place, share in zip(tokens, shares, strict=True):
                anywhere += _maxima(at_place, gains, len(anywhere))
                if len(tokens) > 2:
                    beyond_pairs += _maxima(at_place, gains * share, len(anywhere))
        return anywhere, beyond_pairs, at_join

    def _reaches_with(self, additions: int) -> tuple[Ints, Ints]:
        """How far each count can rise, and how far it can fall."""
        vocabulary, disguises, size = self._vocabulary, self._message.disguises, len(self._counts)
        rises, falls = reaches = np.zeros((2, size), np.int64)
        changes = disguises.changes
        for reach, most, sign in zip(reaches, vocabulary.most_moved, (1, -1), strict=True):
            reach[: len(most)] = additions * most
            # All that a disguise may do adds up, but of each word's disguises only one is made.
            keys, which = np.unique(changes.disguises * size + self._changed, return_inverse=True)
            amounts = np.bincount(which, np.maximum(sign * changes.amounts, 0)).astype(float)
            keys, which = np.unique(
                disguises.words[keys // size] * size + keys % size, return_inverse=True
            )
            np.add.at(reach, keys % size, _maxima(which, amounts, len(keys)).astype(np.int64))
        for tokens, terms in vocabulary.phrases:
            most = slopes.phrase_reaches(tokens, self._present, vocabulary.widths, additions)
            rises[terms] = np.maximum(most - self._counts[terms], 0)
            falls[terms] = self._counts[terms]
        if not vocabulary.view.has_signs:
            np.minimum(falls, self._counts, out=falls)
        return rises, falls


def _maxima(groups: Ints, values: Floats, count: int) -> Floats:
    found = np.zeros(count)
    np.maximum.at(found, groups, values)
    return found
