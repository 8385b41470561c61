"""A lower bound on the cost of evading a linear model on TF-IDF or n-grams.

A message evades when `weights @ v - slack * norm(v)` is at most 0, where the slack is the
threshold less the bias. Replacing the Euclidean norm by a line in `v @ v` that errs in the
attacker's favour makes this a sum over terms. No k changes can then lower it by more than the k
best would on their own. The bound holds wherever in the message words are added, and also where a
disguise leaves no token, so that the words around it form new n-grams.
"""

import math
from bisect import bisect_left

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.terms.messages import Message, Terms
from stockade.detectors.views.terms import TermView
from stockade.threat.limits import TOLERANCE

_MOST_CHANGES = 200
_LISTED_TERMS = 200
# Norms of the edited message, relative to the original's, at which the lines meet the true norm.
_TANGENTS = np.array([0.85, 1.0, 1.15, 1.4, 2.0])
_CHORDS = np.array([0, 0.55, 0.75, 0.9, 1.03, 1.2, 1.5, 2.2, np.inf])


class TermBounds:
    """Proves lower bounds for one model, a message at a time."""

    def __init__(self, view: TermView, terms: Terms, budget: float) -> None:
        self._view, self._budget = view, budget
        self._may_add, self._may_disguise = map(math.isfinite, (terms.add, terms.disguise))
        self._price = min(terms.add, terms.disguise)
        self._is_phrase = np.array([" " in spelling for spelling in terms.spellings])
        # A word put between others makes n new n-grams, and breaks n - 1.
        self._made = sum(n for n in terms.lengths if n > 1)
        self._broken = sum(n - 1 for n in terms.lengths)
        # An added word can form a longer term with words that may not be added.
        barred = {terms.lexicon.words[at] for at in np.flatnonzero(~terms.may_add)}
        self._may_grow = np.array([spelling not in barred for spelling in terms.spellings])
        by_pull = np.argsort(view.weights * view.idf, kind="stable")
        by_pull = by_pull[self._may_grow[by_pull]]
        self._by_kind = [by_pull[self._is_phrase[by_pull] == kind] for kind in (False, True)]

    def of(self, message: Message, threshold: float, found: float) -> float:
        """A cost under which no edits bring the margin to `threshold`. Some cost `found`."""
        if math.isinf(self._price) or math.isinf(threshold):
            return math.inf if math.isinf(self._price) else 0.0
        terms, counts = message.counts((), ())
        slack = threshold - self._view.bias

        def may_evade(changes: int) -> bool:
            return not self._rules_out(message, terms, counts, slack, changes)

        affordable = min(found * (1 - 2 * TOLERANCE), self._budget * (1 + 2 * TOLERANCE))
        most = int(min(affordable / self._price, _MOST_CHANGES))
        if most and may_evade(most):
            most = bisect_left(range(1, most), True, key=may_evade)
        return (most + 1) * self._price

    def _rules_out(
        self, message: Message, terms: Ints, counts: Floats, slack: float, changes: int
    ) -> bool:
        view = self._view
        v = view.idf[terms] * view.frequency(counts)
        shift = slack if view.norm == "l1" else 0.0
        curves, constants = self._lines(slack, math.sqrt(v @ v) or 1.0)
        weights = view.weights[terms] - shift
        parts = weights * v + curves * v * v

        # A term that loses occurrences may stop anywhere between what it had and none.
        with np.errstate(divide="ignore", invalid="ignore"):
            vertex = np.where(curves > 0, np.clip(-weights / (2 * curves), 0, v), 0.0)
        losses = np.maximum(parts - weights * vertex - curves * vertex * vertex, 0)

        is_phrase = self._is_phrase[terms]

        def of_new(kind: bool, most: int) -> Floats:
            mine = (is_phrase == kind) & self._may_grow[terms]
            return self._of_new(kind, terms[mine], counts[mine], shift, curves, most)

        joins = np.zeros(len(message.words), np.int64)
        if self._may_disguise and self._broken:
            joins = message.vanishing * self._broken
        made = changes * self._made * self._may_add
        of_phrases = of_new(True, made + int(joins.sum()))

        gains: list[Floats] = [np.zeros((len(curves), changes))]
        if self._may_disguise:
            of_joins = np.cumsum(np.hstack([np.zeros((len(curves), 1)), of_phrases]), axis=1)
            of_own = _of_disguises(message, terms, losses) * message.may_disguise
            gains.append(of_own + of_joins[:, joins])
        if self._may_add:
            of_broken = _largest(losses[:, is_phrase], changes * self._broken)
            each = (of_new(False, changes), of_phrases[:, :made], of_broken)
            gains.append(np.sum([_dealt(it, changes) for it in each], axis=0))
        left = parts.sum(axis=1) + constants - _largest(np.hstack(gains), changes).sum(axis=1)
        holds = left > TOLERANCE * (np.abs(parts).sum(axis=1) + np.abs(constants))
        # Each tangent is a bound everywhere; each chord only over its own stretch of norms.
        return bool(holds.any() if slack > 0 else holds.all())

    def _lines(self, slack: float, norm: float) -> tuple[Floats, Floats]:
        """Lines `curve * (v @ v) + constant` that lie under `-slack * norm(v)`."""
        if self._view.norm != "l2":
            return np.zeros((1, 1)), np.array([0.0 if self._view.norm else -slack])
        if slack > 0:
            at = norm * _TANGENTS
            return (-slack / (2 * at))[:, None], -slack * at / 2
        low, high = norm * _CHORDS[:-1], norm * _CHORDS[1:]
        return (-slack / (low + high))[:, None], -slack * low / (1 + low / high)

    def _of_new(
        self, is_phrase: bool, own: Ints, counts: Floats, shift: float, curves: Floats, most: int
    ) -> Floats:
        """The `most` best gains from further occurrences of words, or of longer terms."""
        if not most:
            return np.zeros((len(curves), 0))
        view, ranked = self._view, self._by_kind[is_phrase]
        listed = np.setdiff1d(ranked[:_LISTED_TERMS], own, assume_unique=True)
        terms, counts = np.concatenate([own, listed]), np.append(counts, np.zeros(len(listed)))
        pull, idf = (view.weights[terms] - shift) * view.idf[terms], view.idf[terms]
        useful = pull < 0 if curves.min() >= 0 else idf > 0
        gains = _increments(view, pull[useful], idf[useful], counts[useful], curves, most)
        if len(ranked) <= _LISTED_TERMS:
            return _largest(gains, most)

        # One imagined term, better than any that is not listed and available without limit.
        first, rarest = ranked[_LISTED_TERMS], view.idf.max()
        pull = np.array([min(view.weights[first] * view.idf[first] - max(shift, 0) * rarest, 0)])
        idf = np.array([rarest if curves.min() < 0 else 0.0])
        unlisted = _increments(view, pull, idf, np.zeros(1), curves, most).max(axis=1)
        return np.asarray(np.maximum(_largest(gains, most), unlisted[:, None]))


def _of_disguises(message: Message, terms: Ints, losses: Floats) -> Floats:
    """The most that each word's disguise can gain from the terms that it ends, under each line."""
    place = np.searchsorted(terms, message.occurrences[message.touched])
    word, place = np.divmod(np.unique(message.by_word * len(terms) + place), max(len(terms), 1))
    return np.array([np.bincount(word, loss[place], len(message.words)) for loss in losses], float)


def _dealt(gains: Floats, changes: int) -> Floats:
    """Falling gains, shared out among so many changes: the first takes the best."""
    return np.asarray(gains.reshape(len(gains), changes, gains.shape[1] // changes).sum(axis=2))


def _increments(
    view: TermView, pull: Floats, idf: Floats, counts: Floats, curves: Floats, most: int
) -> Floats:
    """For each line, gains whose largest m for a term cover m more occurrences of it."""
    further = np.arange(2 if view.binary else most + 1)
    frequency = view.frequency(counts[:, None] + further)
    levels = pull[:, None] * frequency + curves[:, :, None] * (idf[:, None] * frequency) ** 2
    steps = -np.diff(levels, axis=2)
    # Where later occurrences gain more than earlier ones, their average is the tighter cover.
    averages = (levels[:, :, :1] - levels[:, :, 1:]) / further[1:]
    rising = (steps[:, :, -1:] > steps[:, :, :1]) & (averages.max(axis=2, keepdims=True) > 0)
    covers = np.where(rising, averages.max(axis=2, keepdims=True), steps)
    return np.asarray(covers.reshape(len(curves), -1))


def _largest(gains: Floats, count: int) -> Floats:
    """The `count` largest of each row in falling order, with 0 in place of any that would lose."""
    padded = np.hstack([gains, np.zeros((len(gains), count + 1))])
    return -np.sort(np.partition(-padded, count, axis=1)[:, :count], axis=1)
