"""One message as the terms that a model counts in it, before and after edits."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.terms.disguises import Disguises
from stockade.attacks.solvers.terms.vocabulary import Vocabulary
from stockade.threat.edits import Change
from stockade.threat.text.add import variant_at
from stockade.threat.text.kinds import ADD, DISGUISE


@dataclass(frozen=True)
class Draft:
    """Edits of a message: some of its `disguises`, and in order each addition with its gap."""

    disguised: tuple[int, ...] = ()
    added: tuple[tuple[int, int], ...] = ()


class TermReading(NamedTuple):
    """A draft as the model reads it.

    Attributes
    ----------
    ends
        How many tokens precede the end of each gap, words added there included.
    occurrences
        Each known n-gram, as its term, first position and last position.
    terms, counts
        The distinct terms, and the count of each.
    """

    tokens: list[str]
    ends: Ints
    occurrences: Ints
    terms: Ints
    counts: Floats
    margin: float
    norm: float


class TermMessage:
    """A text, with the gaps where words can be added and the disguises that can be made.

    Attributes
    ----------
    terms
        Those of the vocabulary, and then any that only this text or its disguises hold. Arrays
        with an entry for each term follow this order.
    pulls, masses
        What one occurrence of each term adds to the numerator, and to the sum under the norm.
    """

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._length, view = vocabulary, len(text), vocabulary.view
        self._slots, gaps, self.is_faithful = vocabulary.reader.cutting(text)
        # Of gaps between the same slots the last is kept, which may be the end of the text.
        self._slots_after, self._offsets = np.array(list(dict(gaps).items())).T
        self._tokens = vocabulary.reader.read(self._slots)
        self.original = self._reading(self._tokens, Draft())
        self.disguises = Disguises(vocabulary, self._slots, self._tokens, self.original.occurrences)

        own = np.union1d(self.original.terms, self.disguises.changes.terms)
        self._further = own[~_lookup(vocabulary.terms, own)[1]]
        self.terms = np.concatenate([vocabulary.terms, self._further])
        idf = view.idf[self.terms]
        self.pulls, self.masses = view.weights[self.terms] * idf, view.mass(idf)

    def places(self, terms: Ints) -> Ints:
        """Where these terms of the view are among `terms`; -1 for any other."""
        shared, is_shared = _lookup(self.vocabulary.terms, terms)
        further, is_further = _lookup(self._further, terms)
        further = np.where(is_further, len(self.vocabulary.terms) + further, -1)
        return np.where(is_shared, shared, further)

    def all_counts(self, reading: TermReading) -> Ints:
        """The count of each of `terms`."""
        counts = np.zeros(len(self.terms) + 1, np.int64)
        counts[self.places(reading.terms)] = reading.counts
        return counts[:-1]

    def cost(self, draft: Draft) -> float:
        prices = self.vocabulary.disguise, self.vocabulary.add
        return sum([prices[0]] * len(draft.disguised) + [prices[1]] * len(draft.added))

    def read(self, draft: Draft) -> TermReading:
        variants: dict[int, dict[int, int]] = defaultdict(dict)
        for disguise in draft.disguised:
            word, variant = self.disguises.made[disguise]
            for slot in self.disguises.slots_of[word]:
                variants[slot][word] = variant
        tokens = self._tokens.copy()
        for slot, its_variants in variants.items():
            tokens[slot] = self.vocabulary.reader.disguised(self._slots[slot], its_variants)
        return self._reading(tokens, draft)

    def changes(self, draft: Draft) -> list[Change]:
        first, written = self.vocabulary.first_word, self.vocabulary.written
        made = (self.disguises.made[disguise] for disguise in draft.disguised)
        disguises = [Change(first + word, 1, DISGUISE, variant) for word, variant in made]
        return disguises + [
            Change(first + written[addition], 1, ADD, variant_at(self._offsets[gap], self._length))
            for gap, addition in draft.added
        ]

    def _reading(self, slots: list[tuple[str, ...]], draft: Draft) -> TermReading:
        view, slots = self.vocabulary.view, [*slots, ()]
        own = np.fromiter(map(len, slots), np.int64)
        for gap, addition in reversed(draft.added):
            slot = self._slots_after[gap]
            slots[slot] = self.vocabulary.additions[addition] + slots[slot]
        lengths = np.fromiter(map(len, slots), np.int64)
        ends = (np.cumsum(lengths) - own)[self._slots_after]
        tokens = list(chain.from_iterable(slots))
        occurrences = view.occurrences(tokens)
        terms, counts = view.tallied(tokens, occurrences)
        norm = float(view.length(view.mass(view.idf[terms] * view.frequency(counts)).sum()))
        margin, _ = view.margin(terms, counts)
        return TermReading(tokens, ends, occurrences, terms, counts, margin, norm)


def _lookup(listed: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Where each would be in a sorted array, and whether it is."""
    at = listed.searchsorted(wanted)
    return at, listed.searchsorted(wanted, "right") > at
