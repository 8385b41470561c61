"""One sample's search for the cheapest states at which a benign class beats all its rivals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.classes.duels import Duel
from stockade.attacks.solvers.trees.boxes import Box
from stockade.attacks.solvers.trees.branching import just_under
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.pricing import state_prices
from stockade.attacks.solvers.trees.walking import margin_at, single_changes
from stockade.threat.limits import NEARLY
from stockade.threat.space import Space

# Proofs aim at ever higher costs, from this share of the best evasion's, and rising by this factor.
_FIRST_RUNG, _GROWTH = 0.25, 1.25
_MOST_CHANGES, _NOISE = 100, 1e-12
# The share of the work that may go into descents from promising points.
_GUESSING = 0.2
# What Python itself takes for one step, and for one call of compiled code, as work.
_STEP, _CALL = 8000, 500


class _Node(NamedTuple):
    """The states that are `open` to a benign class, and each rival's last box around them."""

    benign: int
    open: Bools
    boxes: tuple[Box | None, ...]


class ContestSearch:
    """A relaxation in which only the rival that is furthest ahead at a box's cheapest point counts.

    `duels` and `aims` are by benign class and rival. `best` is the cheapest evasion found under
    the ceiling. Costs are raised to the norm's power.
    """

    def __init__(
        self,
        layout: ForestLayout,
        duels: Sequence[Sequence[Duel]],
        aims: Floats,
        sample: Floats,
        ceiling: float,
        space: Space,
    ) -> None:
        self._first, self._size = layout.states.first, layout.size
        self._duels, self._space = duels, space
        self._aims = aims - [[it.bias for it in its] for its in duels]
        self._prices = state_prices(layout.states, layout.limits, sample, ceiling)
        self._column = np.repeat(np.arange(len(sample)), np.diff(self._first))
        self.best: Floats | None = None
        self._cost = self.ceiling = ceiling
        self.work = self._guessed = 0.0

    def bound(self, work: float) -> float:
        """Search, and return a cost under which there is no evasion."""
        space, price, home = self._space, self._prices.price, self._prices.home
        if not len(home):
            return self._cost
        for benign in range(len(self._duels)):
            self._descend(benign, home.copy())
        proven = min(self._cost, float(np.delete(price, home).min(initial=np.inf)))
        # The less room a box has, the tighter are its floors, so a low ceiling is proven first.
        while self.work < work and proven * (1 + NEARLY) < self._cost:
            rung = max(proven * _GROWTH**space.power, self._cost * _FIRST_RUNG**space.power)
            self.ceiling = min(float(space.rounded_up(np.array([rung]))[0]), self._cost)
            if (proven := least_cost(self, None, proven, work)) < self.ceiling:
                break
        return min(proven, self._cost)

    def branch(self, node: _Node | None, bound: float) -> Iterator[tuple[float, _Node | None]]:
        """All parts keep the node's bound, so that the search goes depth first."""
        if node is None:
            for benign, duels in enumerate(self._duels):
                yield bound, _Node(benign, np.isfinite(self._prices.price), (None,) * len(duels))
            return
        self.work += _STEP
        prices = np.where(node.open, self._prices.price, np.inf)
        least = np.minimum.reduceat(prices, self._first[:-1])
        if (room := just_under(self.ceiling, self._space.grain) - least.sum()) < 0:
            return
        extra = prices - least[self._column]
        cheapest = np.flatnonzero(extra == 0)
        point = cheapest[np.searchsorted(cheapest, self._first[:-1])]
        if ((over := self._over(node.benign, point)) < 0).all():
            self._descend(node.benign, point)
            return

        rival = int(over.argmax())
        duel, aim = self._duels[node.benign][rival], self._aims[node.benign, rival]
        if duel.blocks is None:
            if len(duel.trees.roots):
                yield bound, None
            return
        box = node.boxes[rival] or Box(duel.blocks, node.open, 0.0)
        division = box.divided(extra[box.blocks.states], room, over[rival] + aim, aim, self._size)
        self.work += division.work
        if division.guess is not None and self._guessed < _GUESSING * (before := self.work):
            self._descend(node.benign, division.guess)
            self._guessed += self.work - before
        for part in division.parts:
            is_open = np.zeros_like(node.open)
            is_open[part.blocks.states[part.open]] = True
            boxes = (*node.boxes[:rival], part, *node.boxes[rival + 1 :])
            yield bound, _Node(node.benign, is_open, boxes)

    def _over(self, benign: int, point: Ints) -> Floats:
        """How far each rival's margin is over its aim."""
        duels = self._duels[benign]
        self.work += sum(4 * len(it.trees.roots) + _CALL for it in duels)
        return np.asarray([margin_at(it.trees, point) for it in duels] - self._aims[benign])

    def _descend(self, benign: int, point: Ints) -> None:
        """Change one column at a time: towards passing, and from there towards a lower cost."""
        price, duels = self._prices.price, self._duels[benign]
        for _ in range(_MOST_CHANGES):
            over, cost = self._over(benign, point), float(price[point].sum())
            if (passes := (over < 0).all()) and cost < self._cost:
                self._cost, self.best = cost, self._prices.value[point]
                self.ceiling = min(self.ceiling, cost)
            changes = [single_changes(it.trees, self._first, point) for it in duels]
            self.work += _STEP + sum(work + _CALL for _, work in changes)
            after = np.array([it for it, _ in changes]) + over[:, None]
            extra = price - price[point][self._column]
            ends = np.where((after < 0).all(axis=0), extra, np.inf)
            state, is_better = ends.argmin(), ends.min() < (0 if passes else np.inf)
            if not (passes or is_better):
                left = (np.linalg.norm(np.maximum(it, 0), axis=0) for it in (over, after))
                gain = np.subtract(*left) - _NOISE
                # It may overspend on the way, since its last steps take changes back.
                gain[~(cost + extra <= 2 * self._cost)] = 0
                state = (gain / np.maximum(extra, 1e-3 * cost + 1e-100)).argmax()
                is_better = gain[state] > 0
            if not is_better:
                return
            point[self._column[state]] = state
