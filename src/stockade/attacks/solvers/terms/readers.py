"""Cuts a text into slots that a model reads one by one, and tells what disguises do to each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

from stockade.detectors.views.terms import TermView
from stockade.mail.editing.places import GAP
from stockade.threat.text.disguise import Disguise
from stockade.threat.text.lexicon import Lexicon

# What the vectoriser counts and joins into n-grams. Stop words are already left out.
Tokens = tuple[str, ...]
# Stands for any token that the model does not know.
UNKNOWN = ""


class Effect(NamedTuple):
    """One disguise may put the tokens `new` in place of `old`. It does, if it `is_certain`."""

    word: int
    variant: int
    old: Tokens
    new: Tokens
    is_certain: bool


class Cutting(NamedTuple):
    """A text's slots, and the gaps where words can be added: before which slot, at which offset.

    `is_faithful` says that the model reads the whole text as it reads the slots one by one.
    """

    slots: list[str]
    gaps: list[tuple[int, int]]
    is_faithful: bool


class TokenReader(ABC):
    """Finds a model's tokens. Words are given by their places in the lexicon."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon

    def cutting(self, text: str) -> Cutting:
        offsets = [0, *(gap.start() for gap in GAP.finditer(text)), len(text)]
        slots, gaps = list[str](), [(0, 0)]
        for start, end in pairwise(offsets):
            slots += self._slots(text[start:end])
            gaps.append((len(slots), end))
        return self._checked(text, slots, gaps)

    def tokens(self, text: str) -> Tokens:
        """The tokens of a text, if each slot is read on its own."""
        return tuple(chain.from_iterable(self.read(self._slots(text))))

    @abstractmethod
    def read(self, slots: Sequence[str]) -> list[Tokens]:
        """The tokens of each slot."""

    @abstractmethod
    def disguised(self, slot: str, variants: Mapping[int, int]) -> Tokens:
        """The tokens of a slot once these words are disguised, each in its variant."""

    @abstractmethod
    def effects(self, slots: Collection[str]) -> dict[str, list[Effect]]:
        """For each slot, all that one more disguise can do, whichever were made before."""

    def most_disguises(self, slot: str) -> float:
        """Up to how many disguises within this slot its `effects` are complete."""
        return math.inf

    @abstractmethod
    def _slots(self, text: str) -> list[str]: ...

    @abstractmethod
    def _checked(self, text: str, slots: list[str], gaps: list[tuple[int, int]]) -> Cutting: ...


class PatternReader(TokenReader):
    """For a model that finds words as the lexicon does. A slot is one word."""

    def __init__(self, lexicon: Lexicon, view: TermView) -> None:
        super().__init__(lexicon)
        self._stop_words, self._joins_words = view.stop_words, view.lengths[-1] > 1
        self._can_vanish, self._effects = Disguise(lexicon).can_vanish, cache(self._effects_on)

    def read(self, slots: Sequence[str]) -> list[Tokens]:
        return [() if word in self._stop_words else (word,) for word in slots]

    def disguised(self, slot: str, variants: Mapping[int, int]) -> Tokens:
        return (UNKNOWN,)

    def effects(self, slots: Collection[str]) -> dict[str, list[Effect]]:
        return {word: self._effects(word) for word in slots}

    def _effects_on(self, word: str) -> list[Effect]:
        """No spelling is a known word, so one variant stands for all."""
        if word not in self.lexicon.index:
            return []
        (old,), vanishes = self.read([word]), self._joins_words and self._can_vanish(word)
        readings = [(UNKNOWN,), ()] if vanishes else [(UNKNOWN,)]
        return [Effect(self.lexicon.index[word], 0, old, new, not vanishes) for new in readings]

    def _slots(self, text: str) -> list[str]:
        return self.lexicon.tokenizer(text)

    def _checked(self, text: str, slots: list[str], gaps: list[tuple[int, int]]) -> Cutting:
        tokenizer = self.lexicon.tokenizer
        if (words := tokenizer(text)) == slots:
            return Cutting(slots, gaps, True)
        # Edits leave the neighbours of a word alone where a restorer or a dictionary reads them.
        is_isolated = tokenizer.restorer is not None or tokenizer.every_script
        return Cutting(words, [(0, 0), (len(words), len(text))], is_isolated)
