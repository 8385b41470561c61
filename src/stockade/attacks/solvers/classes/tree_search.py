"""One sample's search for the cheapest states at which a benign class beats all its rivals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.classes.tree_scores import TreeScores
from stockade.attacks.solvers.trees.blocks import narrowed
from stockade.attacks.solvers.trees.boxes import Box
from stockade.attacks.solvers.trees.branching import just_under
from stockade.attacks.solvers.trees.pricing import state_prices
from stockade.threat.limits import NEARLY
from stockade.threat.space import Space

# Proofs aim at ever higher costs, from this share of the best evasion's, and rising by this factor.
_FIRST_RUNG, _GROWTH = 0.25, 1.25
_MOST_CHANGES, _NOISE = 100, 1e-12
# The share of the work that may go into descents from promising points.
_GUESSING = 0.2
# What Python itself takes for one step, as work.
_STEP = 8000
# Each box moves the rivals' shares at this pace, and the whole is bounded so often before a split.
_PACE, _LEAST_SHARE, _WARM_UP = 0.2, 1e-3, 3
# At a box's cheapest point, the mixture leads by at least this share of the best rival's lead.
_LEAST_LEAD = 0.3


class _Node(NamedTuple):
    """A box of numbered blocks in which a benign class may win, and the rivals' shares for it."""

    benign: int
    box: Box
    shares: Floats
    depth: int


class ContestSearch:
    """A relaxation that bounds each box by one mixture of the rivals' margins.

    `contests` weigh the scores into those margins. They and the `aims` are by benign class and
    rival. `best` is the cheapest evasion found under the ceiling. Costs are raised to the norm's
    power.
    """

    def __init__(
        self,
        scores: TreeScores,
        contests: Floats,
        aims: Floats,
        sample: Floats,
        ceiling: float,
        space: Space,
    ) -> None:
        self._scores, self._contests, self._aims, self._space = scores, contests, aims, space
        states = scores.layout.states
        self._prices = state_prices(states, scores.layout.limits, sample, ceiling)
        self._column = np.repeat(np.arange(len(sample)), np.diff(states.first))
        self._first_shares = np.full(aims.shape, 1 / aims.shape[1])
        self.best: Floats | None = None
        self._cost = self.ceiling = ceiling
        self.work = self._guessed = 0.0

    def bound(self, work: float) -> float:
        """Search, and return a cost under which there is no evasion."""
        space, price, home = self._space, self._prices.price, self._prices.home
        if not len(home):
            return self._cost
        for benign in range(len(self._aims)):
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
        if node is not None:
            yield from ((bound, it) for it in self._parts(node))
        elif (blocks := self._scores.blocks) is None:
            yield bound, None
        else:
            whole = Box(blocks, np.isfinite(self._prices.price), 0.0)
            for benign, shares in enumerate(self._first_shares.copy()):
                yield bound, _Node(benign, whole, shares, 0)

    def _parts(self, node: _Node) -> Iterator[_Node]:
        benign, box, shares, depth = node
        point, cost, extra = box.cheapest(self._prices.price)
        if (room := just_under(self.ceiling, self._space.grain) - cost) < 0:
            return
        if ((over := self._over(benign, point)) < 0).all():
            self._descend(benign, point)
            return

        shares = _leading(shares, over)
        weights = shares @ self._contests[benign]
        aim = float(shares @ self._aims[benign] - weights @ self._scores.biases)
        margin = aim + float(shares @ over)
        mixed = box._replace(blocks=self._scores.mixed(box.blocks, weights))
        division = mixed.divided(extra, room, margin, aim, self._scores.layout.size)
        self.work += _STEP + division.work + 2 * len(box.blocks.toll)
        if division.guess is None:
            return

        shares, parts = _steered(shares, self._over(benign, division.guess)), division.parts
        if self._guessed < _GUESSING * (before := self.work):
            self._descend(benign, division.guess)
            self._guessed += self.work - before
        if depth < _WARM_UP:
            self._first_shares[benign] = shares
            parts = (parts[0]._replace(open=parts[0].open | parts[1].open),)
        numbers = narrowed(box.blocks, extra, room).leaves
        for part in parts:
            numbered = part._replace(blocks=part.blocks._replace(leaves=numbers))
            yield _Node(benign, numbered, shares, depth + 1)

    def _over(self, benign: int, point: Ints) -> Floats:
        """How far each rival's margin is over its aim."""
        self.work += self._scores.work_at_point
        return np.asarray(self._contests[benign] @ self._scores.at(point) - self._aims[benign])

    def _descend(self, benign: int, point: Ints) -> None:
        """Change one column at a time: towards passing, and from there towards a lower cost."""
        price = self._prices.price
        for _ in range(_MOST_CHANGES):
            over, cost = self._over(benign, point), float(price[point].sum())
            if (passes := (over < 0).all()) and cost < self._cost:
                self._cost, self.best = cost, self._prices.value[point]
                self.ceiling = min(self.ceiling, cost)
            changes, work = self._scores.changes(point)
            self.work += _STEP + work
            after = self._contests[benign] @ changes + over[:, None]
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


def _leading(shares: Floats, over: Floats) -> Floats:
    """Shares for which the mixture is ahead at a point where some rival is, so that it counts."""
    top, mixed = int(over.argmax()), float(shares @ over)
    if (short := _LEAST_LEAD * over[top] - mixed) <= 0:
        return shares
    moved = short / (over[top] - mixed)
    return np.asarray(shares * (1 - moved) + moved * (np.arange(len(shares)) == top))


def _steered(shares: Floats, over: Floats) -> Floats:
    """Give more to the rivals that are further ahead at the mixture's likely best point."""
    ahead = over - shares @ over
    pull = np.clip(ahead / (np.sqrt(shares @ ahead**2) + _NOISE), -2, 2)
    shares = shares * np.exp(_PACE * pull) + _LEAST_SHARE
    return np.asarray(shares / shares.sum())
