"""The best words to add to a message, where each occurrence of a term has a fixed gain."""

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, places, spread
from stockade.attacks.solvers.terms import runs
from stockade.attacks.solvers.terms.messages import TermReading
from stockade.attacks.solvers.terms.vocabulary import Vocabulary


class Insertions:
    """A dynamic program over the gaps. Exact for single words and pairs that gain.

    Parameters
    ----------
    additions
        What each addition of the vocabulary gains by itself.
    pairs
        What each of its pairs gains within a run of added words, and no more at the run's ends.
    ending
        The gain from the end of each occurrence in the reading.
    positions
        The gaps, by how many of the reading's tokens precede each.

    Attributes
    ----------
    gains
        The most that each number of words gains, up to `most`.
    work
        About how many steps the program took.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        reading: TermReading,
        additions: Floats,
        pairs: tuple[Floats, Floats],
        ending: Floats,
        positions: Ints,
        most: int,
    ) -> None:
        self._filler, self._last_gap = int(additions.argmax()), len(positions) - 1
        self.gains, self.work = np.arange(most + 1) * additions[self._filler], 0
        self._has_phrases = len(vocabulary.phrases) > 0 and most > 0
        if not self._has_phrases:
            return
        own = np.concatenate([[0], vocabulary.numbered(reading.tokens), [0]])
        tokens = np.full(len(vocabulary.widths), -np.inf)
        tokens[vocabulary.sole_tokens], tokens[0] = additions, additions[self._filler]
        lefts, rights, inner, outer = _useful_pairs(vocabulary, pairs, tokens, own)

        # Only the tokens of those pairs are numbered from here on.
        kept = np.unique(np.concatenate([[0], lefts, rights]))
        numbers = np.zeros(len(tokens), np.int64)
        numbers[kept] = np.arange(len(kept))
        self._pairs, self._tokens = (numbers[lefts], numbers[rights], inner, outer), tokens[kept]
        self._additions = np.append(self._filler, vocabulary.sole_additions[kept[1:]])
        before = np.where(np.isin(own, lefts), numbers[own], 0)[positions]
        after = np.where(np.isin(own, rights), numbers[own], 0)[positions + 1]
        parting = parting_gains(reading, ending)[positions]
        self._gaps = _worth_a_run(before, after, parting, most)
        self._sides = np.array([before[self._gaps], after[self._gaps]])

        firsts = self._pairs[1].searchsorted(np.arange(len(kept) + 1))
        gaps = self._sides[0], self._sides[1], parting[self._gaps]
        by_gap = runs.gap_gains(self._pairs, firsts, self._tokens, gaps, most)
        self.gains, self._lengths = runs.shared_out(by_gap)
        self.work = most * (len(set(before)) * (len(kept) + len(inner)) + most * len(self._gaps))

    def best(self, count: int) -> list[tuple[int, int]]:
        """The best additions that number at most `count`, in order, each after its gap."""
        if not self._has_phrases:
            return [(self._last_gap, self._filler)] * count
        added: list[tuple[int, int]] = []
        for at in reversed(range(len(self._gaps))):
            if length := int(self._lengths[at, count - len(added)]):
                left, right = self._sides[:, at]
                run = runs.best_run(self._pairs, self._tokens, left, right, length)
                added += [(int(self._gaps[at]), it) for it in self._additions[run].tolist()]
        return added


def parted(reading: TermReading) -> tuple[Ints, Ints]:
    """Each occurrence of a phrase, with each position at which an added word would end it."""
    _, first, last = reading.occurrences
    occurrences, offsets = spread(last - first)
    return occurrences, first[occurrences] + offsets + 1


def parting_gains(reading: TermReading, ending: Floats) -> Floats:
    occurrences, positions = parted(reading)
    gains = np.bincount(positions, ending[occurrences], len(reading.tokens) + 1)
    return gains.astype(float)


def _useful_pairs(
    vocabulary: Vocabulary, gains: tuple[Floats, Floats], tokens: Floats, own: Ints
) -> runs.Pairs:
    """The pairs that a best run may need, sorted by their right token."""
    is_own: Bools = np.zeros(len(tokens), bool)
    is_own[own] = True
    (lefts, rights, _), (inner, outer) = vocabulary.pairs, gains
    kept = runs.useful_pairs(lefts, rights, inner, tokens, is_own)
    kept = kept[np.argsort(rights[kept], kind="stable")]
    return lefts[kept], rights[kept], inner[kept], np.maximum(outer[kept], 0)


def _worth_a_run(before: Ints, after: Ints, parting: Floats, most: int) -> Ints:
    """Of gaps between the same tokens, the `most` that gain most; sorted by the token before."""
    order = np.lexsort((-np.arange(len(before)), -parting, after, before))
    kinds = (before * (after.max() + 1) + after)[order]
    return order[places(kinds) < most]
