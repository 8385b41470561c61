"""The search for one text's cheapest evasion: greedy descent, then branch and bound."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.text_trees.bounding import Outlook, outlook
from stockade.attacks.solvers.text_trees.layout import (
    Draft,
    Weighting,
    WordTrees,
    length_of,
    margin_at,
    total_mass,
)
from stockade.attacks.solvers.text_trees.leaves import HIDE, Allowance
from stockade.threat.limits import TOLERANCE

# What Python itself takes for one step, as work.
_OVERHEAD = 5000
_SHORTLIST, _LOOKAHEADS, _FARTHEST = 8, (1, 3), 30
# An interval of lengths is halved while it is wider than this share of them, if the trees gain from
# its width so many times what the floor lacks.
_NARROW, _SLACK = 1e-5, 2.5


class Choice(NamedTuple):
    """What was done with a word, and what still may be."""

    is_hidden: bool
    added: int
    spare: int
    may_hide: bool


Choices = Mapping[int, Choice]


class Node(NamedTuple):
    """The edits that keep to some choices, and leave the text's length in an interval."""

    choices: Choices
    low: float = 0.0
    high: float = math.inf


class WordForest(NamedTuple):
    """Trees over words, with the prices of words and those to add, by falling IDF."""

    trees: WordTrees
    weighting: Weighting
    rarest_first: Ints
    add: float
    hide: float


class TextSearch:
    """A relaxation for `least_cost`. `best` is the cheapest evasion that it has come upon.

    A sum of leaves under the `aim` evades.
    """

    def __init__(self, forest: WordForest, text: Draft, aim: float, ceiling: float) -> None:
        self._forest, self._text, self._aim = forest, text, aim
        self._draft = Draft(*(it.copy() for it in text))
        self._written: Choices = {}
        self._own = set(text.words.tolist())
        self.ceiling, self.work = ceiling, 0.0
        self.best: Choices | None = None

    def branch(self, node: Node, bound: float) -> Iterator[tuple[float, Node | None]]:
        """Rule out the node's edits that cost at most `bound`, or else split it."""
        paid = self.cost(node.choices)
        room = max(bound * (1 + TOLERANCE) - paid, 0.0)
        seen = self._outlook(node, room, self._aim)
        if seen.floor >= self._aim or self._keeps(node.choices):
            yield paid + self._next_price(room), node
            return
        is_wide = seen.high > seen.low * (1 + _NARROW)
        by_length = seen.present - seen.free > _SLACK * (self._aim - seen.floor)
        # Where the length alone would do, what is left to settle is how to get there.
        moves = self._ranked(seen.credit, 1) if seen.present >= self._aim else []
        moves = moves or self._ranked(seen.progress, 1)
        if is_wide and (by_length or not moves):
            middle = (seen.low + seen.high) / 2
            yield bound, node._replace(low=middle)
            yield bound, node._replace(high=middle)
        elif moves:
            for choices in self._halves(node.choices, int(seen.words[moves[0][0]]), moves[0][1]):
                yield self.cost(choices), node._replace(choices=choices)
        else:
            yield bound, None

    def descend(self, thrift: float, limit: float) -> Iterator[Choices]:
        """Take the move that gains most for its price to the power `thrift`, until one evades."""
        choices: Choices = {}
        margin = self._margin(choices)
        while not self._keeps(self._pruned(choices) if margin < self._aim else choices):
            yield choices
            paid, best = self.cost(choices), (0.0, margin, choices)
            for after in self._neighbours(choices, max(limit - paid, 0.0)):
                lower, price = max(self._margin(after), self._aim - TOLERANCE), self.cost(after)
                merit = (margin - lower) / (price - paid) ** thrift
                best = (merit, lower, after) if merit > best[0] and price <= limit else best
            if best[2] is choices:
                return
            _, margin, choices = best

    def _neighbours(self, choices: Choices, room: float) -> Iterator[Choices]:
        """The likeliest next moves: those that the trees ask for, and padding."""
        forest, prices = self._forest, (self._forest.add, self._forest.hide)
        self._write(choices)
        mass = total_mass(forest.weighting, *self._draft[:2])
        length = length_of(mass, forest.weighting.order)
        moves = set()
        for edits in _LOOKAHEADS:
            near = min(room, edits * max(filter(math.isfinite, prices)), _FARTHEST * min(prices))
            seen = self._outlook(Node(choices, length, length), near, math.inf)
            moves |= {(int(seen.words[at]), it) for at, it in self._ranked(seen.credit, _SHORTLIST)}
        for word in self._padding():
            moves |= {(word, it) for it in (1, 2, 3, 5, 8, 13, 21, 34) if it * forest.add <= room}
        return (self._after(choices, *move) for move in sorted(moves))

    def _padding(self) -> list[int]:
        """The words whose addition lengthens the text most."""
        words, counts, spare, _ = self._draft
        words = words[spare[words] > 0]
        pull = self._forest.weighting.idf[words] ** 2 * (2 * counts[words] + 1)
        return [*words[np.argsort(-pull)[:3]].tolist(), *self._forest.rarest_first[:1].tolist()]

    def _pruned(self, choices: Choices) -> Choices:
        """Without the edits that it can spare."""
        for word in list(choices):
            while (it := choices[word]).added or it.is_hidden:
                less = it._replace(added=it.added - 1) if it.added else it._replace(is_hidden=False)
                if self._margin(fewer := {**choices, word: less}) >= self._aim:
                    break
                choices = fewer
        return choices

    def _keeps(self, choices: Choices) -> bool:
        """Whether these edits evade. If so, they are kept unless others are cheaper."""
        evades = self._margin(choices) < self._aim
        if evades and (cost := self.cost(choices)) < self.ceiling:
            self.best, self.ceiling = choices, cost
        return evades

    def _halves(self, choices: Choices, word: int, times: int) -> tuple[Choices, Choices]:
        """The edits without a move, and those with it. A word is hidden before it is added."""
        choice = self._choice(choices, word)
        if choice.may_hide:
            without = choice._replace(may_hide=False)
            return {**choices, word: without}, self._after(choices, word, HIDE)
        without = choice._replace(spare=times - 1)
        return {**choices, word: without}, self._after(choices, word, times)

    def _after(self, choices: Choices, word: int, times: int) -> Choices:
        is_hidden, added, spare, _ = self._choice(choices, word)
        made = Choice(is_hidden or times == HIDE, added + times, spare - times, False)
        return {**choices, word: made}

    def _choice(self, choices: Choices, word: int) -> Choice:
        text = self._text
        return choices.get(word) or Choice(False, 0, int(text.spare[word]), text.may_hide[word])

    def _ranked(self, worth: Floats, count: int) -> list[tuple[int, int]]:
        """The rows and numbers of the moves that are worth most for their price."""
        prices = np.append(self._forest.hide, np.arange(1, worth.shape[1]) * self._forest.add)
        rates = (worth / prices).ravel()
        best = [rates.argmax()] if count == 1 and rates.size else np.argsort(-rates)[:count]
        return [divmod(int(at), len(prices)) for at in best if rates[at] > 0]

    def cost(self, choices: Choices) -> float:
        added = sum(it.added for it in choices.values())
        hidden = sum(it.is_hidden for it in choices.values())
        return (added and added * self._forest.add) + (hidden and hidden * self._forest.hide)

    def _next_price(self, room: float) -> float:
        """The least price of any edits that do not fit in `room`."""
        add, hide = self._forest.add, self._forest.hide
        spent = [0.0, *(it * hide for it in range(1, int(room / hide) + 1))]
        dearer = (it + (int((room - it) / add) + 1) * add for it in spent)
        # Once all words can be hidden, only additions buy more.
        return min(spent[-1] + hide if len(spent) <= len(self._own) else math.inf, *dearer)

    def _margin(self, choices: Choices) -> float:
        self._write(choices)
        trees, weighting, draft = self._forest.trees, self._forest.weighting, self._draft
        length = length_of(total_mass(weighting, draft.words, draft.counts), weighting.order)
        return margin_at(trees, weighting, draft.counts, length)

    def _outlook(self, node: Node, room: float, aim: float) -> Outlook:
        self._write(node.choices)
        forest, allowance = self._forest, Allowance(room, self._forest.add, self._forest.hide)
        text = forest.weighting, self._draft, forest.rarest_first
        seen = outlook(forest.trees, *text, node.low, node.high, allowance, aim)
        self.work += seen.work + _OVERHEAD
        return seen

    def _write(self, choices: Choices) -> None:
        """Make the draft show these choices."""
        if choices is self._written:
            return
        text, (_, counts, spare, may_hide) = self._text, self._draft
        for word in self._written:
            counts[word], spare[word] = text.counts[word], text.spare[word]
            may_hide[word] = text.may_hide[word]
        for word, it in choices.items():
            counts[word] = it.added + (0 if it.is_hidden else text.counts[word])
            spare[word], may_hide[word] = it.spare, it.may_hide
        words = np.array([*self._own.union(choices)], np.int64)
        self._draft, self._written = Draft(words, counts, spare, may_hide), choices
