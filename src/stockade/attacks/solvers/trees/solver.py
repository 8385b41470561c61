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
from stockade.attacks.solvers.trees.pricing import StatePrices, margins_of, menu_of
from stockade.attacks.solvers.trees.program import solve_program
from stockade.attacks.solvers.trees.walking import margin_at
from stockade.threat.limits import TOLERANCE, exceeds

_LEVELS = 12


@dataclass
class SearchState:
    """What is known so far. Costs are raised to the norm's power, and `aim` leaves out the bias."""

    sample: Floats
    aim: float
    cost: float = math.inf
    bound: float = 0.0
    point: Ints | None = None
    evasion: Floats | None = None


class ForestSearch:
    def __init__(self, layout: ForestLayout, budget: float, grain: float, seed: int) -> None:
        self._layout, self._trees, self._first = layout, layout.trees, layout.states.first
        self._grain, self._seed = grain, seed
        self._limit = (budget * (1 + 2 * TOLERANCE)) ** layout.rules.power
        if grain:
            self._limit = just_under((self._limit // grain + 1) * grain, grain)
        levels = _LEVELS if layout.rules.is_sized.any() else 1
        self._scratch = scratch_for(layout.trees, len(layout.columns), levels)

    def margins(self, samples: Floats) -> Floats:
        """The sum of each sample's leaves."""
        return margins_of(self._trees, self._layout.states, samples)

    def is_settled(self, search: SearchState) -> bool:
        return search.bound >= self._limit or not exceeds(search.cost, search.bound)

    def advance(self, search: SearchState, work: int) -> None:
        """Look for a cheaper evasion, try to prove it the cheapest, and failing that prove less."""
        menu = self._menu(search)
        if search.point is None:
            self._descend(search, menu, menu.home.copy(), menu.price, 1.0)
        if self._prove(search, menu, self._ceiling(search), work // 4):
            return
        self._shake(search, menu, work // 4)
        if self._prove(search, menu, self._ceiling(search), work // 4):
            return
        left, stride = work // 4, (self._ceiling(search) - search.bound) / 8
        while left and not self.is_settled(search):
            limit = search.bound + stride
            if self._grain:
                limit = just_under(
                    search.bound + max(stride // self._grain, 1) * self._grain, self._grain
                )
            left = self._prove(search, menu, min(limit, self._ceiling(search)), left)

    def solve_exactly(self, search: SearchState, nodes: int) -> None:
        menu, limit = self._menu(search), min(search.cost, self._limit)
        point, bound = solve_program(self._layout, menu.price, search.aim, limit, nodes)
        if point is not None and len(point) == len(menu.home):
            self._descend(search, menu, point, menu.price, 1.0)
        if point is None and search.point is not None:
            return  # The solver's tolerance hid an evasion that we hold, so it proves nothing.
        if self._grain:
            bound = math.ceil(bound / self._grain - 1e-11) * self._grain
        search.bound = max(search.bound, min(bound, search.cost))

    def points_under(self, search: SearchState, aim: float, most: int) -> Floats | None:
        """Each point that costs less than the bound and has a margin under `aim`.

        None if over `most` points cost less.
        """
        menu, ceiling = self._menu(search), search.bound * (1 - TOLERANCE)
        states = np.setdiff1d(np.flatnonzero(menu.price < ceiling), menu.home)
        states = states[np.argsort(menu.price[states], kind="stable")]
        columns = np.searchsorted(self._first, states, side="right") - 1
        if (sets := combinations(columns, menu.price[states], ceiling, most)) is None:
            return None
        changes = sets[0].tocoo()
        points = np.tile(search.sample, (changes.shape[0], 1))
        points[changes.row, columns[changes.col]] = menu.value[states[changes.col]]
        return np.asarray(points[self.margins(points) < aim])

    def lowest_within(self, sample: Floats, budgets: Floats) -> Floats:
        """For each of some rising budgets, the sample with as low a margin as greed can give it."""
        limits = (budgets * (1 + TOLERANCE / 2)) ** self._layout.rules.power
        menu = menu_of(self._layout.states, self._layout.rules, sample, limits[-1])
        point, samples = menu.home.copy(), []
        for limit in limits:
            # Small earlier budgets may have bought the wrong things, so also start afresh.
            starts = point, menu.home.copy()
            for start, thrift in zip(starts, (1.0, 0.5), strict=True):
                greedy.descend(
                    self._trees, self._first, menu.price, start, -math.inf, limit, thrift
                )
            point = min(starts, key=lambda start: margin_at(self._trees, start))
            samples.append(menu.value[point])
        return np.array(samples)

    def _menu(self, search: SearchState) -> StatePrices:
        return menu_of(self._layout.states, self._layout.rules, search.sample, self._limit)

    def _ceiling(self, search: SearchState) -> float:
        """The most that a new evasion may cost."""
        return self._limit if search.point is None else just_under(search.cost, self._grain)

    def _descend(
        self, search: SearchState, menu: StatePrices, point: Ints, price: Floats, thrift: float
    ) -> int:
        """It may overspend on the way, since the last steps take changes back."""
        limit = 2 * min(search.cost, self._limit)
        _, work = greedy.descend(self._trees, self._first, price, point, search.aim, limit, thrift)
        cost = float(menu.price[point].sum())
        if cost <= min(search.cost, self._limit) and margin_at(self._trees, point) < search.aim:
            search.cost, search.point, search.evasion = cost, point, menu.value[point]
        return work

    def _shake(self, search: SearchState, menu: StatePrices, work: int) -> None:
        """Take some changes back, and descend again without the first of them."""
        random = np.random.default_rng([self._seed, work])
        while work > 0:
            point, price = (
                menu.home.copy() if search.point is None else search.point.copy(),
                menu.price,
            )
            changed = random.permutation(np.flatnonzero(point != menu.home))
            undone = changed[: random.integers(len(changed) + 1) + 1]
            point[undone] = menu.home[undone]
            if len(undone):
                price = price.copy()
                price[self._first[undone[0]] : self._first[undone[0] + 1]] *= random.choice(
                    [1.5, 1e6]
                )
            work -= self._descend(search, menu, point, price, random.uniform(0, 1.2)) + 2000

    def _prove(self, search: SearchState, menu: StatePrices, limit: float, work: int) -> int:
        """Search all that costs at most `limit`. Returns the work left, or 0 if it ran out."""
        point = menu.home.copy()
        problem = self._trees, self._first, menu.home, menu.price, search.aim
        cost, left = branch_and_bound(*problem, limit, self._grain, work, self._scratch, point)
        if cost < search.cost:
            search.cost, search.point, search.evasion = cost, point, menu.value[point]
        if left:
            beyond = (limit // self._grain + 1) * self._grain if self._grain else limit
            search.bound = max(search.bound, min(search.cost, beyond))
        return left
