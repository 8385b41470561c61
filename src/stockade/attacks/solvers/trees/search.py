"""One sample's search over a forest's states, a measured amount of work at a time."""

import math
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.combinations import combinations
from stockade.attacks.solvers.trees import greedy
from stockade.attacks.solvers.trees.bounding import scratch_for
from stockade.attacks.solvers.trees.branching import branch_and_bound, just_under
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.pricing import StatePrices, margins_of, state_prices
from stockade.attacks.solvers.trees.program import solve_program
from stockade.attacks.solvers.trees.walking import margin_at
from stockade.threat.limits import TOLERANCE, exceeds

_LEVELS = 12


@dataclass
class SearchState:
    """One sample's best evasion and bound so far.

    Costs are raised to the norm's power, and `aim` leaves out the bias.
    """

    sample: Floats
    aim: float
    cost: float = math.inf
    bound: float = 0.0
    point: Ints | None = None
    evasion: Floats | None = None


class ForestSearch:
    """Greedy search, branch and bound, and an integer program, over one forest's states."""

    def __init__(self, layout: ForestLayout, budget: float, grain: float, seed: int) -> None:
        self._layout, self._trees, self._first = layout, layout.trees, layout.states.first
        self._grain, self._seed = grain, seed
        self._limit = (budget * (1 + 2 * TOLERANCE)) ** layout.limits.power
        if grain:
            self._limit = just_under((self._limit // grain + 1) * grain, grain)
        levels = _LEVELS if layout.limits.is_sized.any() else 1
        self._scratch = scratch_for(layout.trees, len(layout.columns), levels)

    def margins(self, samples: Floats) -> Floats:
        """The sum of each sample's leaves."""
        return margins_of(self._trees, self._layout.states, samples)

    def start(self, samples: Floats, aims: Floats) -> list[SearchState]:
        return [SearchState(sample, aim) for sample, aim in zip(samples, aims, strict=True)]

    def is_settled(self, state: SearchState) -> bool:
        return state.bound >= self._limit or not exceeds(state.cost, state.bound)

    def advance(self, state: SearchState, work: int) -> None:
        """Look for a cheaper evasion, try to prove it the cheapest, and failing that prove less."""
        prices = self._prices(state)
        if state.point is None:
            self._descend(state, prices, prices.home.copy(), prices.price, 1.0)
        if self._prove(state, prices, self._ceiling(state), work // 4):
            return
        self._shake(state, prices, work // 4)
        if self._prove(state, prices, self._ceiling(state), work // 4):
            return
        left, stride = work // 4, (self._ceiling(state) - state.bound) / 8
        while left and not self.is_settled(state):
            limit = state.bound + stride
            if self._grain:
                limit = just_under(
                    state.bound + max(stride // self._grain, 1) * self._grain, self._grain
                )
            left = self._prove(state, prices, min(limit, self._ceiling(state)), left)

    def solve_exactly(self, state: SearchState, nodes: int) -> None:
        prices, limit = self._prices(state), min(state.cost, self._limit)
        point, bound = solve_program(self._layout, prices.price, state.aim, limit, nodes)
        if point is not None and len(point) == len(prices.home):
            self._descend(state, prices, point, prices.price, 1.0)
        if point is None and state.point is not None:
            return  # The solver's tolerance hid an evasion that we hold, so it proves nothing.
        if self._grain:
            bound = math.ceil(bound / self._grain - 1e-11) * self._grain
        state.bound = max(state.bound, min(bound, state.cost))

    def points_under(self, state: SearchState, aim: float, most: int) -> Floats | None:
        """Each point that costs less than the bound and has a margin under `aim`.

        None if over `most` points cost less.
        """
        prices, ceiling = self._prices(state), state.bound * (1 - TOLERANCE)
        states = np.setdiff1d(np.flatnonzero(prices.price < ceiling), prices.home)
        states = states[np.argsort(prices.price[states], kind="stable")]
        columns = np.searchsorted(self._first, states, side="right") - 1
        if (sets := combinations(columns, prices.price[states], ceiling, most)) is None:
            return None
        changes = sets[0].tocoo()
        points = np.tile(state.sample, (changes.shape[0], 1))
        points[changes.row, columns[changes.col]] = prices.value[states[changes.col]]
        return np.asarray(points[self.margins(points) < aim])

    def lowest_within(self, sample: Floats, budgets: Floats) -> Floats:
        """For each of some rising budgets, the sample with the lowest margin that descent finds."""
        limits = (budgets * (1 + TOLERANCE / 2)) ** self._layout.limits.power
        prices = state_prices(self._layout.states, self._layout.limits, sample, limits[-1])
        point, samples = prices.home.copy(), []
        for limit in limits:
            # Small earlier budgets may have bought the wrong things, so also start afresh.
            starts = point, prices.home.copy()
            for start, thrift in zip(starts, (1.0, 0.5), strict=True):
                greedy.descend(
                    self._trees, self._first, prices.price, start, -math.inf, limit, thrift
                )
            point = min(starts, key=lambda start: margin_at(self._trees, start))
            samples.append(prices.value[point])
        return np.array(samples)

    def _prices(self, state: SearchState) -> StatePrices:
        return state_prices(self._layout.states, self._layout.limits, state.sample, self._limit)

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
            state.cost, state.point, state.evasion = cost, point, prices.value[point]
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
            work -= self._descend(state, prices, point, price, random.uniform(0, 1.2)) + 2000

    def _prove(self, state: SearchState, prices: StatePrices, limit: float, work: int) -> int:
        """Search all that costs at most `limit`. Returns the work left, or 0 if it ran out."""
        point = prices.home.copy()
        problem = self._trees, self._first, prices.home, prices.price, state.aim
        cost, left = branch_and_bound(*problem, limit, self._grain, work, self._scratch, point)
        if cost < state.cost:
            state.cost, state.point, state.evasion = cost, point, prices.value[point]
        if left:
            beyond = (limit // self._grain + 1) * self._grain if self._grain else limit
            state.bound = max(state.bound, min(state.cost, beyond))
        return left
