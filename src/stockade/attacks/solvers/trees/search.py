"""One sample's search over a forest's states, a measured amount of work at a time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.combinations import combinations
from stockade.attacks.solvers.trees import greedy
from stockade.attacks.solvers.trees.blocks import Blocks, blocks_of, sweep_length
from stockade.attacks.solvers.trees.boxes import Box
from stockade.attacks.solvers.trees.branching import TASK, QuickSearch, just_under
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.pricing import StatePrices, batch_prices, margins_of
from stockade.attacks.solvers.trees.walking import margin_at
from stockade.threat.limits import TOLERANCE, exceeds

_LEVELS = 12
_PRICES_AT_ONCE = 100_000
# Shares of a sample's work, in turn: ruling out few changes, a quick proof, restarts, a longer
# proof, and seeking evasions.
_DEEPENING, QUICK, _RESTARTS, _FIRST_TRY, _SEEKING = 1 / 100, 1 / 1000, 1 / 500, 1 / 8, 1 / 32
# Then come proofs of these shares of the cost. Each takes some times the work of the one before, so
# the search stops where that much is not left.
_RUNGS, _GROWTH = (0.15, 0.3, 0.5, 0.65, 0.8, 0.9, 1), 2
# Proofs of few changes mostly end well, so they get so many times the work. Seeking follows each,
# with this share of its work.
_PERSISTENCE, _SHAKING = 2, 1 / 10
# Greedy searches from the boxes may take this share of what bounding them does.
_GUESSING = 0.3
# Tolls are of no use to a forest so large that the work pays for only a few sweeps.
LONGEST_SWEEP = 10_000_000
# Where so few columns can change together, going through them with quick bounds is faster.
FEW_CHANGES = 8
# What Python itself takes for one step, as work.
_OVERHEAD = 2000


@dataclass
class SearchState:
    """One sample's best evasion and bound so far.

    Costs are raised to the norm's power, and `aim` leaves out the bias. `work` is what its proofs
    have taken.
    """

    sample: Floats
    aim: float
    cost: float = math.inf
    bound: float = 0.0
    point: Ints | None = None
    evasion: Floats | None = None
    work: int = 0

    def keep(self, point: Ints, cost: float, prices: StatePrices) -> None:
        self.cost, self.point, self.evasion = cost, point, prices.value[point]


class ForestSearch:
    """Greedy search, and branch and bound with quick or with tight bounds, over a forest."""

    def __init__(self, layout: ForestLayout, budget: float, grain: float, seed: int) -> None:
        self._layout, self._trees, self._first = layout, layout.trees, layout.states.first
        self._grain, self._seed = grain, seed
        self._limit = (budget * (1 + 2 * TOLERANCE)) ** layout.limits.power
        if grain:
            self._limit = just_under(self._beyond(self._limit), grain)
        self._is_sized = bool(layout.limits.is_sized.any())
        levels = _LEVELS if self._is_sized else 1
        self._quick = QuickSearch(self._trees, self._first, grain, levels)

    def margins(self, samples: Floats) -> Floats:
        """The sum of each sample's leaves."""
        return margins_of(self._trees, self._layout.states, samples)

    def searched(self, samples: Floats, aims: Floats, work: int) -> list[SearchState]:
        """Spend so much work, at most, on each sample."""
        states = [SearchState(*it) for it in zip(samples, aims.tolist(), strict=True)]
        if not work:
            return states
        for part in gen_batches(len(states), _PRICES_AT_ONCE // self._first[-1] + 1):
            prices = self._prices(samples[part], self._limit)
            if not self._is_sized:
                self._deepen(states[part], prices, int(work * _DEEPENING))
            for row, state in enumerate(states[part]):
                if not self.is_settled(state):
                    self._advance(state, prices.of(row), work)
        return states

    def is_settled(self, state: SearchState) -> bool:
        return state.bound >= self._limit or not exceeds(state.cost, state.bound)

    def _deepen(self, states: list[SearchState], prices: StatePrices, work: int) -> None:
        """Search within the price of one change, then of two, and so on. This settles most."""
        moves = np.where(prices.price > 0, prices.price, self._limit).min(axis=1)
        tasks, points = np.zeros(len(states), TASK), prices.home.copy()
        tasks["aim"], tasks["work"], tasks["cost"] = [it.aim for it in states], work, np.inf
        for changes in range(1, FEW_CHANGES + 1):
            tasks["limit"] = limits = np.minimum(changes * moves * (1 + 1e-10), self._limit)
            self._quick.run(tasks, prices.price, points)
            np.copyto(tasks["bound"], self._beyond(limits), where=tasks["work"] > 0)
            tasks["work"] *= (tasks["cost"] == np.inf) & (limits < self._limit)
            if not tasks["work"].any():
                break
        evasions = np.take_along_axis(prices.value, points, axis=1)
        results = zip(states, tasks["cost"].tolist(), tasks["bound"].tolist(), strict=True)
        for row, (state, cost, bound) in enumerate(results):
            state.bound = min(cost, bound)
            if cost < math.inf:
                state.cost, state.point, state.evasion = cost, points[row], evasions[row]

    def _advance(self, state: SearchState, prices: StatePrices, work: int) -> None:
        """Look for the cheapest evasion, try to prove it so, and failing that prove less."""
        self._descend(state, prices, prices.home.copy(), prices.price, 1.0)
        if self._prove_quickly(state, prices, self._ceiling(state), int(work * QUICK)):
            return
        self._shake(state, prices, int(work * _RESTARTS))
        if not self._is_sized and self._has_few_changes(prices, self._ceiling(state)):
            # Each further change takes far longer to rule out, so rising proofs waste little.
            self._prove_rising(state, prices, _PERSISTENCE * work, shakes=True)
        elif not self._prove(state, prices, self._ceiling(state), int(work * _FIRST_TRY)):
            self._shake(state, prices, int(work * _SEEKING))
            # The quick search looks nearer the sample, and finds evasions that the others miss.
            self._prove_quickly(state, prices, self._ceiling(state), int(work * _SEEKING))
            self._prove_rising(state, prices, work, shakes=False)

    def points_under(self, state: SearchState, aim: float, most: int) -> Floats | None:
        """Each point that costs less than the bound and has a margin under `aim`.

        None if over `most` points cost less.
        """
        prices, ceiling = (
            self._prices(state.sample[None], self._limit).of(0),
            state.bound * (1 - TOLERANCE),
        )
        states = np.setdiff1d(np.flatnonzero(prices.price < ceiling), prices.home)
        states = states[np.argsort(prices.price[states], kind="stable")]
        columns = np.searchsorted(self._first, states, side="right") - 1
        if (sets := combinations(columns, prices.price[states], ceiling, most)) is None:
            return None
        changes = sets[0].tocoo()
        points = np.tile(state.sample, (changes.shape[0], 1))
        points[changes.row, columns[changes.col]] = prices.value[states[changes.col]]
        return np.asarray(points[self.margins(points) < aim])

    @cached_property
    def blocks(self) -> Blocks | None:
        is_small = sweep_length(self._trees) <= LONGEST_SWEEP
        return blocks_of(self._trees, self._first) if is_small else None

    def _prices(self, samples: Floats, limit: float) -> StatePrices:
        return batch_prices(self._layout.states, self._layout.limits, samples, limit)

    def _ceiling(self, state: SearchState) -> float:
        """The most that a new evasion may cost."""
        return self._limit if state.point is None else just_under(state.cost, self._grain)

    def _descend(
        self, state: SearchState, prices: StatePrices, point: Ints, price: Floats, thrift: float
    ) -> int:
        """Descend greedily. It may overspend on the way, since its last steps take changes back."""
        limit = 2 * min(state.cost, self._limit)
        _, work = greedy.descend(self._trees, self._first, price, point, state.aim, limit, thrift)
        cost = float(prices.price[point].sum())
        if cost <= min(state.cost, self._limit) and margin_at(self._trees, point) < state.aim:
            state.keep(point, cost, prices)
        return work

    def _shake(self, state: SearchState, prices: StatePrices, work: int) -> None:
        """Take some changes back, and descend again without the first of them."""
        random = np.random.default_rng([self._seed, work])
        while work > 0:
            point, price = (
                prices.home.copy() if state.point is None else state.point.copy(),
                prices.price,
            )
            changed = random.permutation(np.flatnonzero(point != prices.home))
            undone = changed[: random.integers(len(changed) + 1) + 1]
            point[undone] = prices.home[undone]
            if len(undone):
                price = price.copy()
                price[self._first[undone[0]] : self._first[undone[0] + 1]] *= random.choice(
                    [1.5, 1e6]
                )
            work -= self._descend(state, prices, point, price, random.uniform(0, 1.2)) + _OVERHEAD

    def _prove_rising(
        self, state: SearchState, prices: StatePrices, work: int, shakes: bool
    ) -> None:
        """Prove ever larger shares of the cost, for as long as the work lasts.

        If it `shakes`, it follows each proof with some seeking, which may spare it the next.
        """
        end, needed = state.work + work, 0
        for height in _RUNGS:
            limit = self._ceiling(state) * height**self._layout.limits.power
            if self._grain:
                limit = just_under(self._beyond(limit), self._grain)
            if self.is_settled(state) or (before := state.work) + needed > end:
                return
            if limit >= state.bound:
                if not self._prove(state, prices, limit, end - before):
                    return
                needed = _GROWTH * (state.work - before)
                if shakes and not self.is_settled(state):
                    self._shake(state, prices, int((state.work - before) * _SHAKING))

    def _prove(self, state: SearchState, prices: StatePrices, limit: float, work: int) -> bool:
        """Search all that costs at most `limit`, with the bounds that suit. False if cut short."""
        is_few = self._has_few_changes(prices, limit)
        if (is_few and not self._is_sized) or self.blocks is None:
            return self._prove_quickly(state, prices, limit, work)
        # Where moves have sizes, even a few columns can change in very many ways.
        if is_few and self._prove_quickly(state, prices, limit, int(work * _SEEKING)):
            return True
        return self._prove_by_tolls(state, prices, limit, work)

    def _has_few_changes(self, prices: StatePrices, limit: float) -> bool:
        moves = prices.price.copy()
        moves[prices.home] = np.inf
        cheapest = np.sort(np.minimum.reduceat(moves, self._first[:-1]))
        return bool((np.cumsum(cheapest) <= limit).sum() <= FEW_CHANGES)

    def _prove_quickly(
        self, state: SearchState, prices: StatePrices, limit: float, work: int
    ) -> bool:
        """Search all that costs at most `limit`, with bounds that need no preparation."""
        point = prices.home.copy()
        task = np.array([(state.aim, state.bound, limit, work, math.inf)], TASK)
        self._quick.run(task, prices.price[None], point[None])
        *_, left, cost = task.item()
        state.work += work - left
        if cost < state.cost:
            state.keep(point, cost, prices)
        if left:
            self._record_proof(state, limit)
        return left > 0

    def _prove_by_tolls(
        self, state: SearchState, prices: StatePrices, limit: float, work: int
    ) -> bool:
        """Search all that costs at most `limit`, depth first. False if the work ran out."""
        assert self.blocks is not None
        # Each box comes with its parent's cheapest point and the margin there, which half share.
        whole = Box(self.blocks, np.isfinite(prices.price), 0.0)
        boxes = [(whole, prices.home, margin_at(self._trees, prices.home))]
        bounding, guessing = 0, 0
        while boxes and bounding + guessing < work:
            (box, known, margin), ceiling = boxes.pop(), min(limit, self._ceiling(state))
            point, cost, extra = box.cheapest(prices.price)
            if cost > ceiling:
                continue
            if (point != known).any():
                margin = margin_at(self._trees, point)
            if margin < state.aim:
                state.keep(point, cost, prices)
                guessing += self._descend(state, prices, point.copy(), prices.price, 1.0)
                continue
            division = box.divided(extra, ceiling - cost, margin, state.aim, self._layout.size)
            boxes += [(part, point, margin) for part in division.parts]
            bounding += division.work + _OVERHEAD
            # A cheap evasion found early saves most of the boxes.
            if division.guess is not None and guessing < bounding * _GUESSING:
                guessing += self._descend(state, prices, division.guess, prices.price, 1.0)
        state.work += bounding + guessing
        if not boxes:
            self._record_proof(state, limit)
        return not boxes

    def _record_proof(self, state: SearchState, limit: float) -> None:
        """Note that nothing within `limit` is cheaper than the evasion held."""
        state.bound = max(state.bound, min(state.cost, self._beyond(limit)))

    def _beyond(self, limit: Any) -> Any:
        """The least that a cost over `limit` can be."""
        return (limit // self._grain + 1) * self._grain if self._grain else limit
