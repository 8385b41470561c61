"""The disguises that can be made in one message, and what each does to its terms."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.attacks.solvers.terms.readers import Effect, Tokens
from stockade.attacks.solvers.terms.vocabulary import Vocabulary


class CountChanges(NamedTuple):
    """Disguises change the counts of single-token terms by `amounts`, or else they may."""

    disguises: Ints
    terms: Ints
    amounts: Floats
    is_certain: Bools


class Endings(NamedTuple):
    """Disguises end these occurrences of phrases.

    Each bears the part `shares` of any harm that this does to the attacker: 0 if the occurrence
    may survive it, and otherwise an equal part among the words that could end it.
    """

    disguises: Ints
    occurrences: Ints
    shares: Floats


class Disguises:
    """A disguise is one word in one variant. At most one is made of each word.

    Attributes
    ----------
    made, words
        The word and variant of each; and its word, numbered from 0.
    slots_of
        For each word of the lexicon, the slots that its disguises may change.
    writers, written
        Disguises that may write a token of some phrase, with those tokens, once for each place.
    most_written
        At most so many tokens of any kind are written.
    joins
        For each disguise, at how many places it may leave no token, so that its neighbours meet.
    most
        Up to how many disguises all this is complete.
    """

    def __init__(
        self, vocabulary: Vocabulary, slots: list[str], tokens: list[Tokens], occurrences: Ints
    ) -> None:
        reader, at_slots = vocabulary.reader, defaultdict(list)
        for at, slot in enumerate(slots if math.isfinite(vocabulary.disguise) else ()):
            at_slots[slot].append(at)
        by_slot = reader.effects(at_slots)
        self.most = min(map(reader.most_disguises, at_slots), default=math.inf)
        placed = [
            (at, effect)
            for slot, effects in by_slot.items()
            for effect in effects
            if vocabulary.may_disguise[effect.word]
            for at in at_slots[slot]
        ]
        placed.sort(key=lambda it: it[0])
        self.slots_of: dict[int, set[int]] = defaultdict(set)
        for at, effect in placed:
            self.slots_of[effect.word].add(at)

        effects = [effect for _, effect in placed]
        self.made = sorted({effect[:2] for effect in effects})
        _, self.words = np.unique([word for word, _ in self.made], return_inverse=True)
        numbers = {made: at for at, made in enumerate(self.made)}
        owners = np.array([numbers[effect[:2]] for effect in effects], dtype=np.int64)

        self.changes = _changes(vocabulary, owners, effects)
        writers, _ = spread(np.array([len(it.new) for it in effects], dtype=np.int64))
        self.most_written = len(writers)
        written = vocabulary.numbered([token for it in effects for token in it.new])
        self.writers, self.written = owners[writers[written > 0]], written[written > 0]
        vanishes = [bool(it.old and not it.new) for it in effects]
        self.joins = np.bincount(owners, vanishes, len(self)).astype(float)
        is_final = np.array([it.is_certain and it.old == tokens[at] for at, it in placed], bool)
        changed = np.array([at for at, _ in placed], dtype=np.int64)
        self.endings = self._endings(tokens, occurrences, changed, owners, is_final)

    def __len__(self) -> int:
        return len(self.made)

    def best_of_each_word(self, gains: Floats) -> Ints:
        """For each word, its disguise that gains most; the best first."""
        order = np.argsort(-gains, kind="stable")
        return order[np.sort(np.unique(self.words[order], return_index=True)[1])]

    def _endings(
        self, tokens: list[Tokens], occurrences: Ints, changed: Ints, owners: Ints, is_final: Bools
    ) -> Endings:
        """Pair each phrase with the effects on the slots that it spans, stop words included."""
        slot_at, _ = spread(np.fromiter(map(len, tokens), np.int64))
        _, first, last = occurrences
        starts = changed.searchsorted(slot_at[first])
        stops = np.where(last > first, changed.searchsorted(slot_at[last], "right"), starts)
        ended, offsets = spread(stops - starts)
        effects, size = starts[ended] + offsets, max(len(self), 1)
        pairs, which = np.unique(ended * size + owners[effects], return_inverse=True)
        ended, disguises = np.divmod(pairs, size)
        rivals = np.bincount(np.unique(ended * size + self.words[disguises]) // size)
        is_certain = np.bincount(which, is_final[effects], len(pairs)) > 0
        return Endings(disguises, ended, is_certain / rivals[ended])


def _changes(vocabulary: Vocabulary, owners: Ints, effects: Sequence[Effect]) -> CountChanges:
    """Changes of one count by one disguise are summed, where they are sure to come together."""
    lengths = np.array([(len(it.old), len(it.new)) for it in effects], dtype=np.int64).ravel()
    sides, _ = spread(lengths)
    at, terms, signs = vocabulary.single_terms([w for it in effects for w in it.old + it.new])
    which, is_new = np.divmod(sides[at], 2)
    amounts = np.where(is_new, signs, -signs)
    summed = Counter[tuple[int, int, int]]()
    for effect, term, amount in zip(which.tolist(), terms.tolist(), amounts.tolist(), strict=True):
        summed[owners[effect], term, -1 if effects[effect].is_certain else effect] += int(amount)
    rows = np.array([(*key, it) for key, it in summed.items() if it], dtype=np.int64).reshape(-1, 4)
    return CountChanges(rows[:, 0], rows[:, 1], rows[:, 3].astype(float), rows[:, 2] < 0)
