"""One text, as a search sees it after some choices of words."""

from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.text_trees.bounding import TextOutlook, outlook
from stockade.attacks.solvers.text_trees.layout import (
    Weighting,
    WordCounts,
    WordTrees,
    length_of,
    margin_at,
    total_mass,
)
from stockade.attacks.solvers.text_trees.leaves import HIDE, Allowance


class Choice(NamedTuple):
    """What was done with a word, and what still may be."""

    is_hidden: bool
    added: int
    spare: int
    may_hide: bool


Choices = Mapping[int, Choice]


class WordForest(NamedTuple):
    """Trees over words, with the words that may be added, by falling IDF, and the prices."""

    trees: WordTrees
    weighting: Weighting
    rarest_first: Ints
    add: float
    hide: float


class Editor:
    """Prices, scores and bounds the edits of a text."""

    def __init__(self, forest: WordForest, text: WordCounts) -> None:
        self.forest, self.text = forest, text
        self._draft = deepcopy(text)
        self._written: Choices = {}

    def choice(self, choices: Choices, word: int) -> Choice:
        text = self.text
        return choices.get(word) or Choice(False, 0, int(text.spare[word]), text.may_hide[word])

    def after(self, choices: Choices, word: int, times: int) -> Choices:
        """The choices with one more move. A word is hidden before it is added, or never."""
        is_hidden, added, spare, _ = self.choice(choices, word)
        made = Choice(is_hidden or times == HIDE, added + times, spare - times, False)
        return {**choices, word: made}

    def cost(self, choices: Choices) -> float:
        added = sum(it.added for it in choices.values())
        hidden = sum(it.is_hidden for it in choices.values())
        return (added and added * self.forest.add) + (hidden and hidden * self.forest.hide)

    def length(self, choices: Choices) -> float:
        weighting, draft = self.forest.weighting, self.draft(choices)
        return length_of(total_mass(weighting, draft.words, draft.counts), weighting.order)

    def margin(self, choices: Choices) -> float:
        """The sum of the leaves."""
        forest, counts = self.forest, self.draft(choices).counts
        return margin_at(forest.trees, forest.weighting, counts, self.length(choices))

    def outlook(
        self, choices: Choices, low: float, high: float, room: float, aim: float
    ) -> TextOutlook:
        """What further edits for at most `room` can do, if the length ends from `low` to `high`."""
        trees, weighting, rarest_first, add, hide = self.forest
        draft, allowance = self.draft(choices), Allowance(room, add, hide)
        return outlook(trees, weighting, draft, rarest_first, low, high, allowance, aim)

    def best_moves(self, words: Ints, worth: Floats, count: int) -> list[tuple[int, int]]:
        """The moves that are worth most for their price, by a table with a row for each word."""
        prices = np.append(self.forest.hide, np.arange(1, worth.shape[1]) * self.forest.add)
        rates = (worth / prices).ravel()
        best = [rates.argmax()] if count == 1 and rates.size else np.argsort(-rates)[:count]
        cells = (divmod(int(at), len(prices)) for at in best if rates[at] > 0)
        return [(int(words[row]), times) for row, times in cells]

    def draft(self, choices: Choices) -> WordCounts:
        """The text after these choices. Its arrays are reused for the next."""
        if choices is not self._written:
            text, (_, counts, spare, may_hide) = self.text, self._draft
            for word in self._written:
                counts[word], spare[word] = text.counts[word], text.spare[word]
                may_hide[word] = text.may_hide[word]
            for word, it in choices.items():
                counts[word] = it.added + (0 if it.is_hidden else text.counts[word])
                spare[word], may_hide[word] = it.spare, it.may_hide
            new = np.array([it for it in choices if not text.counts[it]], np.int64)
            self._draft = self._draft._replace(words=np.concatenate([text.words, new]))
            self._written = choices
        return self._draft
