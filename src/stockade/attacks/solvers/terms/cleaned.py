"""Reads texts through a cleaner, on the assumption that it treats each word on its own.

A word here is what stands between spaces, such as `don't` or `www.cheap.com`. It may hold several
words of the lexicon, which are disguised one by one.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, product
from os.path import commonprefix

import numpy as np

from stockade.attacks.solvers.terms.readers import UNKNOWN, Cutting, Effect, Reader, Tokens
from stockade.detectors.views.cleaners import Cleaner, UnreadableError
from stockade.detectors.views.terms import TermView
from stockade.threat.text.disguise import Disguise
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.restoring import changed
from stockade.threat.text.scripts import needs_scripts
from stockade.threat.text.tokenizer import word_spans

_MOST_SPELLINGS = 400
_VARIANTS = range(Disguise.variants)

# Some words of the lexicon, each with the variant in which it is disguised.
Disguises = frozenset[tuple[int, int]]


class CleanedReader(Reader):
    """A slot is what stands between spaces. Each is put to the cleaner, in each of its spellings."""

    def __init__(self, lexicon: Lexicon, view: TermView, cleaner: Cleaner) -> None:
        super().__init__(lexicon)
        self._cleaner, self._joins_words = cleaner, view.lengths[-1] > 1
        self._known: Collection[str] | None = None
        if not view.is_hashed:
            terms = view.vectorizer.vocabulary_
            self._known = set(" ".join(terms).split(" ")) if self._joins_words else terms
        self._disguises = [Disguise(lexicon, variant) for variant in _VARIANTS]
        self._read: dict[str, Tokens] = {}
        self._effects: dict[str, list[Effect]] = {}
        self._most_disguises: dict[str, int] = {}

    def keeps_words_apart(self, texts: Sequence[str], seed: int) -> bool:
        """Whether it reads word by word these texts, and all their words and the lexicon's mixed.

        The mix shows any regard for a word's place, its neighbours, or how often it has occurred.
        """
        words = [*self.lexicon.words, *(word for text in texts for word in text.split())]
        self.read(words)
        mixed = " ".join(words[at] for at in np.random.default_rng(seed).permutation(len(words)))
        trials = [*texts, mixed]
        return self._whole(trials) == [self.tokens(text) for text in trials]

    def read(self, slots: Sequence[str]) -> list[Tokens]:
        if new := [slot for slot in dict.fromkeys(slots) if slot not in self._read]:
            self._read.update(zip(new, self._whole(new), strict=True))
        return [self._read[slot] for slot in slots]

    def disguised(self, slot: str, variants: Mapping[int, int]) -> Tokens:
        return self.read([self._spelled(slot, variants.items())])[0]

    def effects(self, slots: Collection[str]) -> dict[str, list[Effect]]:
        words = {it: self._words_in(it) for it in slots if it not in self._effects}
        # All at once, since a step may be slow to call.
        self.read([self._spelled(it, made) for it in words for made in _spellings(words[it], 1)])
        for slot, its_words in words.items():
            self._effects[slot] = self._effects_on(slot, its_words)
        return {slot: self._effects[slot] for slot in slots}

    def most_disguises(self, slot: str) -> float:
        return self._most_disguises.get(slot, math.inf)

    def _effects_on(self, slot: str, words: list[int]) -> list[Effect]:
        """Try every spelling. Of a long slot, try fewer if its words act on their own."""
        counts = (math.comb(len(words), n) * len(_VARIANTS) ** n for n in range(2, len(words) + 1))
        most = 1 + sum(np.cumsum([min(it, _MOST_SPELLINGS) for it in counts]) < _MOST_SPELLINGS)
        if most < len(words):
            effects = self._measured(slot, [*_spellings(words, 1), *_nearly_all(words)])
            if all(it.is_certain for it in effects):
                return effects
            self._most_disguises[slot] = most
        return self._measured(slot, list(_spellings(words, most)))

    def _measured(self, slot: str, trials: list[Disguises]) -> list[Effect]:
        """What differs between each two trials of which one has one more disguise."""
        spellings = [self._spelled(slot, made) for made in trials]
        readings = dict(zip(trials, self.read(spellings), strict=True))
        seen: dict[tuple[int, int], dict[tuple[Tokens, Tokens], None]] = defaultdict(dict)
        for made, after in readings.items():
            for last in sorted(made):
                if (before := readings.get(made - {last})) is not None:
                    seen[last][_difference(before, after)] = None
        return [
            Effect(*disguise, old, new, len(differences) == 1)
            for disguise, differences in seen.items()
            for old, new in differences
            if old != new
        ]

    def _words_in(self, slot: str) -> list[int]:
        index = self.lexicon.index
        return [index[it] for it in word_spans(self.lexicon.tokenizer, slot) if it in index]

    def _spelled(self, slot: str, made: Iterable[tuple[int, int]]) -> str:
        edits = defaultdict(list)
        for word, variant in made:
            edits[self._disguises[variant]].append(self.lexicon.words[word])
        return changed(slot, sorted(Disguise.together(slot, edits)))

    def _whole(self, texts: Sequence[str]) -> list[Tokens]:
        found, known = self._cleaner(texts), self._known
        # Such tokens could not be told from n-grams, or from those that the model does not know.
        if any(not it or (self._joins_words and " " in it) for it in chain.from_iterable(found)):
            raise UnreadableError
        if known is None:
            return list(map(tuple, found))
        # Without n-grams, an unknown token does not even keep its neighbours apart.
        if not self._joins_words:
            return [tuple(it for it in words if it in known) for words in found]
        return [tuple(it if it in known else UNKNOWN for it in words) for words in found]

    def _slots(self, text: str) -> list[str]:
        return text.split()

    def _checked(self, text: str, slots: list[str], gaps: list[tuple[int, int]]) -> Cutting:
        # A disguise in a script without spaces may rewrite the text around it.
        is_faithful = slots == text.split() and not needs_scripts(text)
        return Cutting(slots, gaps, is_faithful and self._whole([text]) == [self.tokens(text)])


def _spellings(words: Sequence[int], most: int) -> Iterator[Disguises]:
    """Every way to disguise at most so many of the words."""
    for count in range(most + 1):
        for chosen in combinations(words, count):
            for variants in product(_VARIANTS, repeat=count):
                yield frozenset(zip(chosen, variants, strict=True))


def _nearly_all(words: Sequence[int]) -> Iterator[Disguises]:
    """In each variant, the disguise of all words, and of all but one."""
    for variant in _VARIANTS:
        every = frozenset((word, variant) for word in words)
        yield from (every, *(every - {(word, variant)} for word in words))


def _difference(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
    """The two without the tokens that both start with, and those that both end with."""
    start = len(commonprefix([before, after]))
    before, after = before[start:], after[start:]
    end = len(commonprefix([before[::-1], after[::-1]]))
    return before[: len(before) - end], after[: len(after) - end]
