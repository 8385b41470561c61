"""How low a blend of forests and linear members can go, by the search for trees.

That search runs over *cells*: runs of states that no tree tells apart. It pays to enter a cell.
Sliding further in helps only the linear members, and is charged to the margin at a fixed rate, at
which the whole limit is credited. Any rate gives a bound; that of the last slide is about the best.
"""

from functools import cached_property

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, marked
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.committees.forests import joined, of_effects
from stockade.attacks.solvers.committees.knapsack import lowest_shares
from stockade.attacks.solvers.committees.options import ColumnStates
from stockade.attacks.solvers.committees.oracles import LinearOracle, OutOfWorkError, Query, Witness
from stockade.attacks.solvers.trees import greedy
from stockade.attacks.solvers.trees.blocks import Blocks, blocks_of
from stockade.attacks.solvers.trees.boxes import Box
from stockade.attacks.solvers.trees.layout import Trees
from stockade.attacks.solvers.trees.walking import margin_at

_OVERHEAD = 10_000
_REMEMBERED = 30
# Greedy searches from the boxes may take this share of the work.
_GUESSING = 0.12
# A step that costs over this share of the dearest state is no slide, and starts a cell.
_LONG_STEP = 0.03


class ForestOracle(LinearOracle):
    """Blends all members into one forest, in which the linear ones have a tree for each column."""

    def __init__(self, options: ColumnStates, grain: float) -> None:
        super().__init__(options, grain)
        price, forests = options.price, options.forests
        starts = np.abs(np.diff(price, prepend=0)) > _LONG_STEP * price.max()
        starts[np.hstack([options.first[:-1], *(it.flips for it in forests.values())])] = True
        self._starts, self._cell = np.flatnonzero(starts), np.cumsum(starts) - 1
        self._first = self._starts.searchsorted(options.first)
        self._price = np.minimum.reduceat(price, self._starts)

        # Until a blend fills them in, the linear members' leaves hold the number of their cell.
        numbers = np.arange(1.0, len(self._starts) + 1) * (len(forests) < len(options.bias))
        parts = [it._replace(flips=self._cell[it.flips]) for it in forests.values()]
        parts.append(of_effects(self._first, numbers))
        self._trees = joined(parts)
        self._met: list[Ints] = []
        self._member = np.repeat([*forests, -1], [len(it.left) for it in parts])

    @cached_property
    def _blocks(self) -> tuple[Blocks, Ints]:
        """The blocks before any blend, and the member that each leaf belongs to."""
        blocks = blocks_of(self._trees, self._first)
        self.work += 100 * len(blocks.toll)
        return blocks, np.repeat(self._member[self._trees.roots], np.diff(blocks.first_leaf))

    def halves(self, box: Bools, one: Ints, other: Ints) -> list[Bools]:
        cells = self._cell[np.array([one, other])]
        distance = np.where(cells[0] == cells[1], -1, self._price[cells].max(axis=0))
        if distance[column := distance.argmax()] < 0:
            return []
        is_its = self._options.slot == column
        is_low = self._cell <= cells[:, column].sum() // 2
        return [box & ~(is_its & it) for it in (is_low, ~is_low)]

    def answer(self, query: Query, work: float) -> Witness | None:
        weights, aim, hope, limit, box = query
        options, price = self._options, np.where(box[self._starts], self._price, np.inf)
        values = weights @ options.floors
        rate = self._sliding_rate(values, limit)
        charged = np.where(options.price <= limit, values + rate * options.price, np.inf)
        of_cells = np.nan_to_num(np.minimum.reduceat(charged, self._starts), posinf=0)

        def blended(leaves: Floats, member: Ints) -> Floats:
            leaves, is_linear = leaves.copy(), member < 0
            leaves[is_linear] = of_cells[leaves[is_linear].astype(np.int64) - 1]
            return leaves * np.where(is_linear | np.isinf(leaves), 1, weights[member])

        its_aim = aim - float(weights @ (options.bias - options.slack)) + rate * limit
        trees = self._trees._replace(lowest=blended(self._trees.lowest, self._member))
        search = _BlendSearch(
            trees, self._first, price, its_aim + 1e-12 * (1 + abs(its_aim)), limit
        )
        met = [it for it in self._met[-_REMEMBERED:] if price[it].sum() < np.inf]
        cheapest = np.lexsort((price, options.slot[self._starts]))[self._first[:-1]]
        starts = [*sorted(met, key=lambda it: margin_at(trees, it))[:2], cheapest]
        for start in starts:
            if search.point is None:
                search.descend(start.copy())
        # A point that only comes near leads to a better blend, which is far easier to prove.
        if search.point is None and search.comes_within(hope - aim, starts):
            aim = hope
        is_proven = False
        if search.point is None:
            blocks, member = self._blocks
            blocks = blocks._replace(leaves=blended(blocks.leaves, member))
            is_proven = least_cost(search, Box(blocks, price <= limit, 0.0), 0.0, work) > 0
        self.work += search.work
        if search.point is not None:
            self._met.append(search.point)
            return self._witness(search.point, weights, aim, limit)
        if not is_proven:
            raise OutOfWorkError
        return None

    def _sliding_rate(self, values: Floats, limit: float) -> float:
        """What the last of the limit gains the linear members, if any slide gains as much."""
        less, more = (values @ self._shares(values, it * limit) for it in (0.5, 1))
        slides = np.diff(self._cell) == 0
        falls, prices = np.diff(values)[slides], np.diff(self._options.price)[slides]
        steepest = (-falls[prices != 0] / prices[prices != 0]).max(initial=0)
        return float(np.clip(2 * (less - more) / limit, 0, steepest))

    def _witness(self, cells: Ints, weights: Floats, aim: float, limit: float) -> Witness:
        """The best slides within these cells, with margins lowered to where the search saw them."""
        options = self._options
        is_inside = self._cell == cells[options.slot]
        order, entry = options.by_price[is_inside[options.by_price]], self._price[cells]
        first = options.slot[order].searchsorted(np.arange(len(cells) + 1))
        values, extra = weights @ options.floors, options.price - entry[options.slot]
        shares = lowest_shares(first, order, extra, values, limit - entry.sum())
        point = self._cheaper_point(shares)
        margins = (
            options.margins(point, is_floor=True)
            + options.floors @ shares
            - options.floors[:, point].sum(axis=1)
        )
        linear = weights * ~marked(options.forests, len(weights))
        if linear.any():
            margins -= max(weights @ margins - aim, 0) * linear / (linear @ linear)
        return Witness(margins, limit if linear.any() else options.price[point].sum(), point)


class _BlendSearch:
    """A relaxation that looks for any `point` of a forest under an aim and within a limit."""

    def __init__(self, trees: Trees, first: Ints, price: Floats, aim: float, limit: float) -> None:
        self._trees, self._first, self._price, self._aim = trees, first, price, aim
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

    def comes_within(self, distance: float, starts: list[Ints]) -> bool:
        """Descend as far as the limit goes, and keep a point that ends so near the aim."""
        trees, price = self._trees, self._price
        points = [it.copy() for it in starts if price[it].sum() <= self.ceiling]
        for point in points:
            _, work = greedy.descend(trees, self._first, price, point, -np.inf, self.ceiling, 1.0)
            self.work += work + _OVERHEAD
            if margin_at(trees, point) < self._aim + distance:
                self.point = point
                break
        return self.point is not None

    def branch(self, box: Box, bound: float) -> list[tuple[float, Box | None]]:
        point, cost, extra = box.cheapest(self._price)
        if cost > self.ceiling:
            return []
        if (margin := margin_at(self._trees, point)) < self._aim:
            self.point = point
            return [(bound, None)]
        division = box.divided(extra, self.ceiling - cost, margin, self._aim, self._size)
        self.work += division.work + _OVERHEAD
        if division.guess is not None and self._guessing < self.work * _GUESSING:
            self.descend(division.guess)
        return [(bound, it) for it in division.parts] if self.point is None else [(bound, None)]
