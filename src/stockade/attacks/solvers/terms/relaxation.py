"""A lower bound on the cost of evading a linear model on TF-IDF or n-grams.

The margin is a numerator over a norm. For each number of additions and of disguises, `MarginLines`
bound the numerator at every norm, and so the margin. Lines are drawn where that bound is lowest,
until it clears the threshold or stops rising.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.terms.beside import Shortfall
from stockade.attacks.solvers.terms.lines import Line, MarginLines
from stockade.attacks.solvers.terms.messages import Draft
from stockade.attacks.solvers.terms.search import TermSearch
from stockade.threat.limits import TOLERANCE

ROOT = -1
_MOST_CHANGES = 100
_NORM_RATIO = 1.08
# How many lines are drawn for one number of additions and disguises before it is given up.
_TRIES = 12
_FALLS = 16


class TermRelaxation:
    """A node is a number of added words, and `ROOT` stands for all. The search keeps the evasions.

    A margin above `threshold` is flagged, unless other columns pay for the `shortfall`.
    """

    def __init__(
        self,
        search: TermSearch,
        threshold: float,
        shortfall: Shortfall,
        budget: float,
        effort: float,
    ) -> None:
        self._search, self._message, self._shortfall = search, search.message, shortfall
        self._lines, self._view = MarginLines(search.message), search.message.vocabulary.view
        self._slack, self._budget = threshold - self._view.bias, budget * (1 + 2 * TOLERANCE)
        self._tries, self._most_tries = Counter[tuple[int, int]](), max(_TRIES * effort, 4)
        self.ceiling, self.work = search.cost, 0.0

        vocabulary, disguises = self._message.vocabulary, self._message.disguises
        words, limit = len(set(disguises.words)), min(self.ceiling * (1 - TOLERANCE), self._budget)
        self._additions = int(min(limit / vocabulary.add, _MOST_CHANGES))
        self._disguises = int(
            min(limit / vocabulary.disguise, _MOST_CHANGES, disguises.most, words)
        )
        # One more of each is never examined, and so stands for any number.
        of_additions = _multiples(vocabulary.add, self._additions + 1)
        is_complete = self._disguises == words and math.isinf(disguises.most)
        of_disguises = _multiples(vocabulary.disguise, self._disguises + (not is_complete))
        self._costs = of_additions[:, None] + of_disguises

        self._norms = self._possible_norms()
        # By additions, disguises and stretch of norms, the least `numerator / norm`.
        self._ratios = np.full((*self._costs.shape, len(self._norms) - 1), -np.inf)
        self._may_be_empty = np.full(self._costs.shape, self._view.norm is not None)
        # Likewise the least ratio that was seen, which no line can exceed.
        self._seen = np.full(self._costs.shape, self._message.original.margin - self._view.bias)
        self._ratios[0, 0], self._may_be_empty[0, 0] = self._seen[0, 0], False

    def branch(self, node: int, bound: float) -> Iterator[tuple[float, int | None]]:
        if node == ROOT:
            yield from ((float(cost), at) for at, cost in enumerate(self._costs[:, 0]))
            return
        cost, disguises = self._cheapest(node)
        is_examined = node <= self._additions and disguises <= self._disguises
        has_tries = self._tries[node, disguises] < self._most_tries
        if cost > bound * (1 + TOLERANCE):
            yield cost, node
        elif cost > self._budget or not (is_examined and has_tries):
            yield cost, None
        else:
            self._draw(node, disguises)
            yield self._cheapest(node)[0], node

    def _cheapest(self, additions: int) -> tuple[float, int]:
        """The least cost that no line rules out with so many additions, and its disguises."""
        ratios = self._ratios[additions].min(axis=1)
        ratios = np.where(self._may_be_empty[additions], np.minimum(ratios, 0), ratios)
        costs = self._costs[additions] + self._shortfall(ratios - self._slack)
        return float(costs.min()), int(costs.argmin())

    def _draw(self, additions: int, disguises: int) -> None:
        """Add the line that best tells these edits from evasions where the bound is lowest."""
        tries = self._tries[additions, disguises] = self._tries[additions, disguises] + 1
        slope = self._slope(additions, disguises)
        # Where gains diminish, a line holds for more additions at no loss.
        line = self._lines.line(slope, self._additions if slope >= 0 else additions, additions)
        self._record(line, slope)

        disguised, placed = line.disguises[:disguises], line.insertions.best(additions)
        ends = self._message.original.ends
        added = tuple((int(ends.searchsorted(at)), addition) for at, addition in placed)
        draft = Draft(tuple(disguised.tolist()), added)
        reading = self._message.read(draft)
        seen = self._seen[additions:, disguises:]
        np.minimum(seen, reading.margin - self._view.bias, out=seen)
        positions = np.array([at for at, _ in placed], dtype=np.int64)
        self._lines.learn(disguised, positions, reading, 1 / (1 + tries) ** 0.75)
        self._search.take_hint(draft, reading)
        self.ceiling = self._search.cost
        self.work += len(self._message.terms) + line.insertions.work / 10 + self._ratios.size / 10

    def _slope(self, additions: int, disguises: int) -> float:
        """That of the ratio to prove, in the plane of numerator and mass, at the weakest norm."""
        if self._view.norm is None:
            return 0.0
        # The ratio must clear the threshold by as much as other columns could still make up.
        falls = np.linspace(0, self._seen[additions, disguises] - self._slack, _FALLS)
        costs = self._costs[additions, disguises] + self._shortfall(falls)
        ratio = self._slack + falls[costs < min(self.ceiling, self._budget)].max(initial=0)
        if self._view.norm == "l1":
            return float(-ratio)
        at = int(self._ratios[additions, disguises].argmin())
        if np.isinf(self._ratios[additions, disguises, at]):
            return float(-ratio / (2 * (self._message.original.norm or 1.0)))
        return float(-ratio / (self._norms[at] + self._norms[at + 1]))

    def _record(self, line: Line, slope: float) -> None:
        least = line.least[:, : self._disguises + 1, None]
        cells = slice(least.shape[0]), slice(least.shape[1])
        low, high = self._norms[:-1], self._norms[1:]

        def ratios_at(norms: Floats) -> Floats:
            return np.asarray((least - slope * self._view.mass(norms)) / norms)

        ratios = np.minimum(ratios_at(low), ratios_at(high))
        if slope < 0 and self._view.norm == "l2":
            turns = np.clip(np.sqrt(np.maximum(least, 0) / -slope), low, high)
            ratios = np.minimum(ratios, ratios_at(turns))
        np.maximum(self._ratios[cells], ratios, out=self._ratios[cells])
        self._may_be_empty[cells] &= least[:, :, 0] <= 0

    def _possible_norms(self) -> Floats:
        """Points from the least norm of a message that is not empty to the greatest."""
        view, vocabulary, message = self._view, self._message.vocabulary, self._message
        idf = view.idf[message.terms]
        if view.norm is None or not idf.any():
            return np.ones(2)
        tokens = len(message.original.tokens) + self._additions * vocabulary.longest_addition + 1
        tokens += message.disguises.most_written
        low, high = idf[idf > 0].min(), idf.max() * tokens * len(view.lengths)
        return np.geomspace(low, high, 2 + int(math.log(high / low, _NORM_RATIO)))


def _multiples(price: float, most: int) -> Floats:
    return np.append(0, price * np.arange(1, most + 1))
