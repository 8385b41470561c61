"""Edits that add any word, whether or not the model knows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from stockade._util.arrays import Ints, spread
from stockade.threat.edits import Edits
from stockade.threat.repair import repaired
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class WordedSample:
    """A sample, with words to add to it and words to disguise in it."""

    row: int
    added: Sequence[str] = ()
    disguised: Sequence[str] = ()

    def plus(self, *words: str) -> "WordedSample":
        return WordedSample(self.row, [*self.added, *words], self.disguised)


@dataclass(frozen=True)
class WordWriter:
    """Adds and disguises given words in one text column of a space."""

    space: Space
    column: int

    @classmethod
    def of(cls, space: Space) -> "WordWriter | None":
        """A writer for the longest text column, preferring one that may change. None if no text."""

        def merit(column: int) -> tuple[bool, int]:
            return bool(space.limits.movable[column]), sum(map(len, space.table.texts[column]))

        return cls(space, max(space.lexicons, key=merit)) if space.lexicons else None

    @property
    def texts(self) -> list[str]:
        return self.space.table.texts[self.column]

    @property
    def tokenizer(self) -> Tokenizer:
        return self.space.lexicons[self.column].tokenizer

    @property
    def price(self) -> float:
        """The cost of adding a word; infinite if the threat model forbids it."""
        return self.space.word_price(self.column, ADD)

    def permitted(self, words: Sequence[str]) -> list[str]:
        """Those of these words that the threat model's `vocabulary` lets an attacker add."""
        if self.space.vocabulary is None:
            return list(words)
        lexicon = Lexicon(words, self.tokenizer)
        is_listed = lexicon.found_in(self.space.vocabulary)
        return [word for word in words if is_listed[lexicon.index[word]]]

    def words_in(self, row: int) -> list[str]:
        """Each word of a sample once, in order."""
        return list(dict.fromkeys(self.tokenizer(self.texts[row])))

    def knowing(self, words: Iterable[str]) -> "WordWriter":
        """A writer whose space also has these words."""
        lexicon = Lexicon([*self.space.lexicons[self.column].words, *words], self.tokenizer)
        lexicons = {**self.space.lexicons, self.column: lexicon}
        return WordWriter(replace(self.space, lexicons=lexicons), self.column)

    def edits(self, drafts: Sequence[WordedSample]) -> Edits:
        """The drafts as edits of the space. Words that its lexicon lacks are left out."""
        index, first = self.space.lexicons[self.column].index, self.space.first_word[self.column]
        lists = [words for draft in drafts for words in (draft.disguised, draft.added)]
        which, _ = spread(np.fromiter(map(len, lists), np.int64))
        places = np.fromiter(map(index.get, chain.from_iterable(lists), repeat(-1)), np.int64)
        rows = np.array([draft.row for draft in drafts], np.int64)
        kinds = np.where(which % 2, ADD, DISGUISE)
        edits = Edits(rows, which // 2, first + places, np.ones(len(which)), kinds)
        return repaired(self.space, edits.where(places >= 0))

    def samples(self, drafts: Sequence[WordedSample]) -> Any:
        return self.space.samples(self.edits(drafts))

    def renumbered(self, edits: Edits, narrower: Space) -> Edits:
        """Renumber edits from a `narrower` space, which has fewer words, for this one."""
        space = self.space
        moved: list[Ints] = [np.arange(space.table.width)]
        for column, lexicon in narrower.lexicons.items():
            places = [space.lexicons[column].index[word] for word in lexicon.words]
            moved.append(space.first_word[column] + np.array(places, dtype=np.int64))
        return replace(edits, columns=np.concatenate(moved)[edits.columns])
