"""Branches on the words of a text to change, and on the length that it is left with."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from stockade.attacks.solvers.text_trees.editor import Choices, Editor
from stockade.attacks.solvers.text_trees.greedy import descent, pruned
from stockade.attacks.solvers.text_trees.leaves import HIDE
from stockade.threat.limits import TOLERANCE

# What Python itself takes for one step, as work.
_OVERHEAD = 5000
# An interval of lengths is halved while it is wider than this share of them, if the trees gain from
# its width so many times what the floor lacks.
_NARROW, _SLACK = 1e-5, 2.5


class TextNode(NamedTuple):
    """The edits that keep to some choices, and leave the text's length in an interval."""

    choices: Choices
    low: float = 0.0
    high: float = math.inf


class TextSearch:
    """A relaxation for `least_cost`. `best` is the cheapest evasion that it has come upon.

    A sum of leaves under the `aim` evades.
    """

    def __init__(self, editor: Editor, aim: float, ceiling: float) -> None:
        self._editor, self._aim = editor, aim
        self.ceiling, self.work = ceiling, 0.0
        self.best: Choices | None = None

    def descend(self, thrift: float) -> None:
        """Look for an evasion greedily. It may overspend, since some edits are then taken back."""
        end = descent(self._editor, self._aim, 2 * self.ceiling, thrift)[-1]
        if self._keeps(end):
            self._keeps(pruned(self._editor, end, self._aim))

    def branch(self, node: TextNode, bound: float) -> Iterator[tuple[float, TextNode | None]]:
        """Rule out the node's edits that cost at most `bound`, or else split it."""
        editor, paid = self._editor, self._editor.cost(node.choices)
        room = max(bound * (1 + TOLERANCE) - paid, 0.0)
        seen = editor.outlook(*node, room, self._aim)
        self.work += seen.work + _OVERHEAD
        if seen.floor >= self._aim or self._keeps(node.choices):
            yield paid + self._next_price(room), node
            return
        # Where the length alone would do, what is left to settle is how to get there.
        moves = editor.best_moves(seen.words, seen.credit, 1) if seen.present >= self._aim else []
        moves = moves or editor.best_moves(seen.words, seen.progress, 1)
        by_length = seen.present - seen.free > _SLACK * (self._aim - seen.floor)
        if seen.high > seen.low * (1 + _NARROW) and (by_length or not moves):
            middle = (seen.low + seen.high) / 2
            yield bound, node._replace(low=middle)
            yield bound, node._replace(high=middle)
        elif moves:
            for choices in self._halves(node.choices, *moves[0]):
                yield editor.cost(choices), node._replace(choices=choices)
        else:
            yield bound, None

    def _keeps(self, choices: Choices) -> bool:
        """Whether these edits evade. If so, they are kept unless others are cheaper."""
        evades = self._editor.margin(choices) < self._aim
        if evades and (cost := self._editor.cost(choices)) < self.ceiling:
            self.best, self.ceiling = choices, cost
        return evades

    def _halves(self, choices: Choices, word: int, times: int) -> tuple[Choices, Choices]:
        """The edits without a move, and those with it. A word's disguise is settled first."""
        choice = self._editor.choice(choices, word)
        if choice.may_hide:
            without, times = choice._replace(may_hide=False), HIDE
        else:
            without = choice._replace(spare=times - 1)
        return {**choices, word: without}, self._editor.after(choices, word, times)

    def _next_price(self, room: float) -> float:
        """The least price of any edits that do not fit in `room`."""
        add, hide = self._editor.forest.add, self._editor.forest.hide
        most = min(int(room / hide) + 1, len(self._editor.text.words))
        disguises = [0.0, *(hide * (it + 1) for it in range(most))]
        return min(it if it > room else it + (int((room - it) / add) + 1) * add for it in disguises)
