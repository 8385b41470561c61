"""Which words are likely to matter, judged from the examined mail alone."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from stockade._util.arrays import Floats, Ints, marked
from stockade.attacks.problem import Problem
from stockade.attacks.searches.benign import reference_words
from stockade.threat.edits import Change
from stockade.threat.text.kinds import ADD, DISGUISE, TEXT_EDITS


class Ranking:
    """Words by the logarithm of how much likelier a ham is to hold them than a spam."""

    def __init__(self, problem: Problem) -> None:
        space = problem.space
        self._present = (space.values(np.arange(len(space.table))) > 0).tocsr()
        is_spam = marked(problem.targets, len(space.table))
        if is_spam.all():  # `evade` has no labels.
            is_spam = problem.flagged
        ham, spam = (self._present[np.flatnonzero(it)].sum(axis=0) for it in (~is_spam, is_spam))
        hams, spams = (~is_spam).sum(), is_spam.sum()
        reference = reference_words(problem) > 0
        ham, hams = ham + reference.sum(axis=0), hams + reference.shape[0]
        odds = (ham + 1) / (spam + 1)
        self.hamminess: Floats = np.log(odds * (spams + 2) / (hams + 2))
        self._prices = space.word_prices
        self._texts, self._space = space.table.texts[0], space
        order = np.lexsort((-odds, ham * spams <= spam * hams))
        addable = order[np.isfinite(self._prices[ADD, order])]
        self._addable: list[int] = addable.tolist()
        # For each kind of edit, the place or spelling to use.
        self.variants = [0] * len(TEXT_EDITS)

    @property
    def indicative(self) -> list[Change]:
        """The additions, the most telling of ham first."""
        return [Change(column, 1, ADD, self.variants[ADD]) for column in self._addable]

    def price(self, change: Change) -> float:
        return float(self._prices[change.kind, change.column])

    def worth(self, change: Change) -> float:
        """The gain that a change promises, for its price."""
        gain = self.hamminess[change.column] * (1 if change.kind == ADD else -1)
        return float(gain) / self.price(change)

    def new_to(self, row: int, additions: list[Change], most: int) -> list[Change]:
        """The first additions of words that the message lacks, as filters count a word once."""
        held = set(self._words_of(row).tolist())
        return list(islice((change for change in additions if change.column not in held), most))

    def disguises(self, row: int) -> list[Change]:
        return sorted(self._disguisable(row), key=self.worth, reverse=True)

    def _disguisable(self, row: int) -> Iterator[Change]:
        lexicon, first = self._space.lexicons[0], self._space.first_word[0]
        # A subject is a header, and is never edited.
        body = self._texts[row].partition("\n\n")[2] or self._texts[row]
        for position in np.unique(lexicon.positions(body)).tolist():
            if position >= 0 and np.isfinite(self._prices[DISGUISE, first + position]):
                yield Change(first + position, 1, DISGUISE, self.variants[DISGUISE])

    def _words_of(self, row: int) -> Ints:
        return np.asarray(self._present.indices[slice(*self._present.indptr[row : row + 2])])
