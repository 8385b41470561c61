"""How low a blend of linear members' margins can go within a limit on the price."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.committees.knapsack import lowest_shares
from stockade.attacks.solvers.committees.options import ColumnStates, Norm

_OVERHEAD = 10_000
_MOST_SLOPES, _STRETCHES = 10, 2000
_MOST_SPLITS, _MOST_CLASHES = 12, 2


class Witness(NamedTuple):
    """Margins that the relaxation reaches for a `price`, at or near a `point`."""

    margins: Floats
    price: float
    point: Ints


class Query(NamedTuple):
    """Can the blend with these `weights` fall to `aim`, within a `limit` and a `box` of states?

    Failing that, a witness whose blend is at most `hope` is of use too, if it comes cheaply.
    """

    weights: Floats
    aim: float
    hope: float
    limit: float
    box: Bools


class OutOfWorkError(Exception):
    """The oracle found neither a witness nor a proof."""


class LinearOracle:
    """Blends linear members into a knapsack. Members with different norms each get their own."""

    def __init__(self, options: ColumnStates, grain: float) -> None:
        self._options, self._grain, self.work = options, grain, 0.0
        is_plain = np.ones(len(options.bias), bool)
        for norm in options.norms:
            is_plain[norm.members] = False
        self._plain = np.flatnonzero(is_plain)
        self._side = np.sign(np.arange(len(options.price)) - options.home[options.slot])

    def halves(self, box: Bools, one: Ints, other: Ints) -> list[Bools]:
        """Parts of a box of states that keep two points apart. A knapsack has no use for any."""
        return []

    def answer(self, query: Query, work: float) -> Witness | None:
        """A witness, or None where the aim is proven out of reach."""
        weights, aim, _, limit, _ = query
        if weights @ (witness := self.lowest(weights, limit)).margins > aim:
            return None
        if not (self._options.norms and limit <= _MOST_SPLITS * self._grain):
            return witness
        # Repeats lengthen a text by their square, so a mix of disguising all the way and repeating
        # all the way would do better than any real edit. Fix how much goes to each.
        downs = np.arange(limit // self._grain + 1) * self._grain * (1 + 1e-12)
        spent = self._options.price[witness.point] @ (self._side[witness.point] < 0)
        each = (self.lowest(weights, limit, it) for it in downs[np.argsort(abs(downs - spent))])
        return next((it for it in each if weights @ it.margins <= aim), None)

    def lowest(self, weights: Floats, limit: float, down: float | None = None) -> Witness:
        """A witness whose blend, trees aside, is a floor under that of every point.

        If `down` is given, only the points that spend this much on lowering columns count.
        """
        options, found = self._options, []
        knapsack = partial(self._shares, limit=limit)
        if down is not None:
            knapsack = partial(self._split_shares, up=max(limit - down, 0), down=down)
        for members, norm in ((self._plain, None), *((it.members, it) for it in options.norms)):
            if (its := weights[members]).any():
                values, base = its @ options.floors[members], its @ options.base[members]
                if norm is None:
                    shares, error = knapsack(values), 0.0
                else:
                    shares, error = _lowest_ratio(knapsack, base, values, norm)
                found.append((its.sum(), members, shares, error * its / (its @ its)))
        shares = max(found, key=lambda it: it[0])[2]
        margins = self._margins(shares)
        for _, members, its_shares, errors in found:
            margins[members] = self._margins(its_shares)[members] - errors
        return Witness(margins, limit, self._cheaper_point(shares))

    def _cheaper_point(self, shares: Floats) -> Ints:
        """The states with a share, and of a split column's two the cheaper."""
        options = self._options
        used = options.by_price[shares[options.by_price] > 0]
        return np.asarray(used[np.diff(options.slot[used], prepend=-1) > 0])

    def _margins(self, shares: Floats) -> Floats:
        options = self._options
        masses = [it.mass @ shares for it in options.norms]
        return options.combined(options.floors @ shares, masses) - options.slack

    def _shares(self, values: Floats, limit: float) -> Floats:
        """The share of each state where the sum of values is lowest."""
        options = self._options
        self.work += _OVERHEAD + 4 * len(values)
        return lowest_shares(options.first, options.by_price, options.price, values, limit)

    def _split_shares(self, values: Floats, up: float, down: float, clashes: int = 0) -> Floats:
        """As `_shares`, with a limit for each direction. A column that takes both must choose."""
        home, slot, side = self._options.home, self._options.slot, self._side
        rises = self._shares(np.where(side < 0, np.inf, values), up)
        falls = self._shares(np.where(side > 0, np.inf, values), down)
        shares = rises + falls
        shares[home] -= 1
        if shares[home].min() >= 0 or clashes == _MOST_CLASHES:
            return shares
        is_its = slot == shares[home].argmin()
        choices = (np.where(is_its & (side == it), np.inf, values) for it in (-1, 1))
        found = (self._split_shares(it, up, down, clashes + 1) for it in choices)
        return min(found, key=lambda it: values[it != 0] @ it[it != 0])


def _lowest_ratio(
    knapsack: Callable[[Floats], Floats], base: float, values: Floats, norm: Norm
) -> tuple[Floats, float]:
    """Shares with a low sum over the norm, and how much lower than theirs that can be.

    Sum and mass are both additive, so each knapsack gives a line under all pairs of the two. The
    next line is parallel to the pairs found on either side of where the ratio could be lowest.
    """
    found = [knapsack(it) for it in (norm.mass, values, -norm.mass)]
    masses, sums = np.array([norm.mass, values]) @ np.transpose(found)
    lightest, heaviest = np.maximum(norm.home + masses[[0, -1]], norm.least)
    grid = np.geomspace(lightest, heaviest, _STRETCHES + 1) - norm.home
    lengths, grid[0] = norm.divisor(grid), masses[0]
    slopes, lows = [0.0], np.full(_STRETCHES, base + sums[1])
    while True:
        floors = np.minimum(lows / lengths[:-1], lows / lengths[1:])
        worst = grid[floors.argmin() :][:2].mean()
        at = min(max(int(masses.searchsorted(worst)), 1), len(masses) - 1)
        slope = (sums[at - 1] - sums[at]) / max(masses[at] - masses[at - 1], 1e-9)
        if len(slopes) > _MOST_SLOPES or np.isclose(slopes, slope, atol=0).any():
            ratios = (base + sums) / norm.divisor(masses)
            return found[ratios.argmin()], max(ratios.min() - floors.min(), 0.0)
        slopes.append(slope)
        shares = knapsack(values + slope * norm.mass)
        mass, its_sum = norm.mass @ shares, values @ shares
        line = base + its_sum + slope * (mass - grid)
        lows = np.maximum(lows, np.minimum(line[:-1], line[1:]))
        found.insert(at := int(masses.searchsorted(mass)), shares)
        masses, sums = np.insert(masses, at, mass), np.insert(sums, at, its_sum)
