"""Reads texts through a cleaner, on the assumption that it treats each word on its own.

A word here is what stands between spaces, such as `don't` or `www.cheap.com`. It may hold several
words of the lexicon, which are disguised one by one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from stockade.attacks.solvers.terms.readers import UNKNOWN, Cutting, Effect, TokenReader, Tokens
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


class CleanedReader(TokenReader):
    """A slot is what stands between spaces. The cleaner is given each, in all its spellings."""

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
        """Whether it reads these texts word by word, and a mix of their words and the lexicon's.

        In the mix each word stands between two that leave tokens. That shows any regard for a
        word's place, for its neighbours, or for how often it has occurred.
        """
        words = sorted({*self.lexicon.words, *(word for text in texts for word in text.split())})
        alone = dict(zip(words, self._cleaner(words), strict=True))
        self._read.update((word, self._as_known(tokens)) for word, tokens in alone.items())
        random, telling = np.random.default_rng(seed), [word for word in words if alone[word]]
        between = random.integers(len(telling), size=len(words)) if telling else ()
        pairs = zip(between, random.permutation(len(words)), strict=False)
        trials = [*texts, " ".join(f"{telling[one]} {words[other]}" for one, other in pairs)]
        expected = [[it for word in text.split() for it in alone[word]] for text in trials]
        return self._cleaner(trials) == expected

    def read(self, slots: Sequence[str]) -> list[Tokens]:
        if new := [slot for slot in dict.fromkeys(slots) if slot not in self._read]:
            self._read.update(zip(new, map(self._as_known, self._cleaner(new)), strict=True))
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
        difference = _in_order if self._joins_words else _in_any_order
        for made, after in readings.items():
            for last in sorted(made):
                if (before := readings.get(made - {last})) is not None:
                    seen[last][difference(before, after)] = None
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

    def _as_known(self, tokens: list[str]) -> Tokens:
        known = self._known
        if not self._joins_words:
            # An unknown token does not even keep its neighbours apart.
            return tuple(it for it in tokens if known is None or it in known)
        # Such a token could not be told from an n-gram, or from an unknown one.
        if known is None or any(it == UNKNOWN or " " in it for it in tokens):
            raise UnreadableError
        return tuple(it if it in known else UNKNOWN for it in tokens)

    def _slots(self, text: str) -> list[str]:
        return text.split()

    def _checked(self, text: str, slots: list[str], gaps: list[tuple[int, int]]) -> Cutting:
        # A disguise in a script without spaces may rewrite the text around it.
        is_faithful = slots == text.split() and not needs_scripts(text)
        (whole,) = map(self._as_known, self._cleaner([text]))
        return Cutting(slots, gaps, is_faithful and whole == self.tokens(text))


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


def _in_any_order(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
    """The tokens that go, and those that come."""
    old, new = Counter(before), Counter(after)
    return tuple(sorted((old - new).elements())), tuple(sorted((new - old).elements()))


def _in_order(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
    """The two without the tokens that both start with, and those that both end with."""
    while before and after and before[0] == after[0]:
        before, after = before[1:], after[1:]
    while before and after and before[-1] == after[-1]:
        before, after = before[:-1], after[:-1]
    return before, after
