"""How low a blend of the members' margins can go within a limit on the price."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.committees.forests import joined
from stockade.attacks.solvers.committees.knapsack import lowest_shares
from stockade.attacks.solvers.committees.options import Norm, Options
from stockade.attacks.solvers.trees import greedy
from stockade.attacks.solvers.trees.blocks import Blocks, blocks_of
from stockade.attacks.solvers.trees.boxes import Box
from stockade.attacks.solvers.trees.layout import Trees
from stockade.attacks.solvers.trees.walking import margin_at

_OVERHEAD = 5000
_MOST_SLOPES = 10


class Witness(NamedTuple):
    """Margins that the relaxation reaches for a `price`, at or near a `point`."""

    margins: Floats
    price: float
    point: Ints


class OutOfWorkError(Exception):
    """The oracle found neither a witness nor a proof."""


class Oracle(Protocol):
    work: float

    def under(self, weights: Floats, aim: float, limit: float, work: float) -> Witness | None:
        """A witness within the limit whose blend is at most `aim`; None if there is none."""


class LinearOracle:
    """Blends linear members into a knapsack. Members with different norms each get their own."""

    def __init__(self, options: Options) -> None:
        self._options, self.work = options, 0.0
        normed = [it.members for it in options.norms]
        self._plain = np.setdiff1d(np.arange(len(options.bias)), np.hstack([[], *normed])).astype(
            np.int64
        )

    def under(self, weights: Floats, aim: float, limit: float, work: float) -> Witness | None:
        witness = self.lowest(weights, limit)
        return witness if weights @ witness.margins <= aim else None

    def lowest(self, weights: Floats, limit: float) -> Witness:
        """A witness whose blend is a floor under that of every point within the limit."""
        options, found = self._options, []
        for members, norm in ((self._plain, None), *((it.members, it) for it in options.norms)):
            if (its := weights[members]).any():
                values = its @ options.floors[members]
                if norm is None:
                    shares, error = self._shares(values, limit), 0.0
                else:
                    shares, error = self._lowest_ratio(
                        its @ options.base[members], values, norm, limit
                    )
                found.append((its.sum(), members, shares, error * its / (its @ its)))
        shares = max(found, key=lambda it: it[0])[2]
        margins = self._margins(shares)
        for _, members, its_shares, errors in found:
            margins[members] = self._margins(its_shares)[members] - errors
        # Of a split column's two states, the cheaper.
        used = options.by_price[shares[options.by_price] > 0]
        return Witness(margins, limit, used[np.diff(options.slot[used], prepend=-1) > 0])

    def _margins(self, shares: Floats) -> Floats:
        options = self._options
        masses = [it.mass @ shares for it in options.norms]
        return options.combined(options.floors @ shares, masses) - options.slack

    def _shares(self, values: Floats, limit: float) -> Floats:
        options = self._options
        self.work += _OVERHEAD + 4 * len(values)
        return lowest_shares(options.first, options.by_price, options.price, values, limit)

    def _lowest_ratio(
        self, base: float, values: Floats, norm: Norm, limit: float
    ) -> tuple[Floats, float]:
        """Shares with a low sum over the norm, and how much lower than theirs that can be.

        Sum and mass are both additive, so each knapsack gives a line under all pairs of the two.
        """
        found = [self._shares(it, limit) for it in (norm.mass, values, -norm.mass)]
        masses, sums = (np.array([it @ shares for shares in found]) for it in (norm.mass, values))
        slopes, heights = np.zeros(1), base + sums[1:2]
        # Over each stretch of masses, the sum is at least its least and the norm within its ends'.
        grid = np.geomspace(*np.maximum(norm.home + masses[[0, -1]], norm.least), 2000) - norm.home
        lengths, grid[0] = norm.divisor(grid), masses[0]
        lows = np.full(len(grid) - 1, heights[0])
        for _ in range(_MOST_SLOPES):
            floors = np.minimum(lows / lengths[:-1], lows / lengths[1:])
            worst = floors.argmin()
            at = int(
                np.clip(masses.searchsorted(grid[worst : worst + 2].mean()), 1, len(masses) - 1)
            )
            if masses[at] - masses[at - 1] < 1e-9:
                break
            slope = -(sums[at] - sums[at - 1]) / (masses[at] - masses[at - 1])
            if np.isclose(slopes, slope, atol=0).any():
                break
            shares, slopes = (
                self._shares(values + slope * norm.mass, limit),
                np.append(slopes, slope),
            )
            mass, its_sum = norm.mass @ shares, values @ shares
            line = base + its_sum + slope * (mass - grid)
            lows = np.maximum(lows, np.minimum(line[:-1], line[1:]))
            at = int(masses.searchsorted(mass))
            found.insert(at, shares)
            masses, sums = np.insert(masses, at, mass), np.insert(sums, at, its_sum)
            self.work += 4 * _OVERHEAD
        floor = np.minimum(lows / lengths[:-1], lows / lengths[1:]).min()
        ratios = (base + sums) / norm.divisor(masses)
        return found[ratios.argmin()], max(ratios.min() - floor, 0.0)


class ForestOracle:
    """Blends all members into one forest, and searches it as the solver for trees does."""

    def __init__(self, options: Options) -> None:
        self._options, self.work = options, 0.0
        self._trees = joined(options.as_trees)
        sizes = [len(it.left) for it in options.as_trees]
        self._member = np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def _blocks(self) -> tuple[Blocks, Ints]:
        """The blocks of the unweighted forest, and the member that each leaf belongs to."""
        blocks = blocks_of(self._trees, self._options.first)
        self.work += 100 * len(blocks.toll)
        return blocks, np.repeat(self._member[self._trees.roots], np.diff(blocks.first_leaf))

    def under(self, weights: Floats, aim: float, limit: float, work: float) -> Witness | None:
        options = self._options
        aim = np.nextafter(aim - weights @ (options.bias - options.slack), np.inf)
        trees = self._trees._replace(lowest=self._trees.lowest * weights[self._member])
        search = _BlendSearch(trees, options, aim, limit)
        search.descend(options.home.copy())
        is_proven = False
        if search.point is None:
            blocks, member = self._blocks
            leaves = blocks.leaves * np.where(np.isinf(blocks.leaves), 1, weights[member])
            root = Box(blocks._replace(leaves=leaves), options.price <= limit, 0.0)
            is_proven = least_cost(search, root, 0.0, work) > 0
        self.work += search.work
        if (point := search.point) is not None:
            return Witness(options.margins(point, is_floor=True), options.price[point].sum(), point)
        if not is_proven:
            raise OutOfWorkError
        return None


class _BlendSearch:
    """A relaxation that looks for any `point` of a forest under an aim and within a limit."""

    def __init__(self, trees: Trees, options: Options, aim: float, limit: float) -> None:
        self._trees, self._first, self._price, self._aim = trees, options.first, options.price, aim
        self._size = float(np.maximum.reduceat(np.abs(trees.lowest), trees.roots).sum())
        self.ceiling, self.work, self._guessing = limit, 0.0, 0.0
        self.point: Ints | None = None

    def descend(self, point: Ints) -> None:
        trees, price = self._trees, self._price
        cost, work = greedy.descend(
            trees, self._first, price, point, self._aim, 1.5 * self.ceiling, 1.0
        )
        self.work, self._guessing = self.work + work + _OVERHEAD, self._guessing + work
        if cost <= self.ceiling:
            self.point = point

    def branch(self, box: Box, bound: float) -> list[tuple[float, Box | None]]:
        point, cost, extra = box.cheapest(self._price)
        if cost > self.ceiling:
            return []
        if (margin := margin_at(self._trees, point)) < self._aim:
            self.point = point
            return [(bound, None)]
        division = box.divided(extra, self.ceiling - cost, margin, self._aim, self._size)
        self.work += division.work + _OVERHEAD
        if division.guess is not None and self._guessing < self.work / 3:
            self.descend(division.guess)
        return [(bound, it) for it in division.parts] if self.point is None else [(bound, None)]
