"""How low a blend of the members' margins can go within a limit on the price."""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.knapsack import lowest_shares
from stockade.attacks.solvers.committees.options import Norm, Options

_OVERHEAD = 5000
_MOST_SLOPES = 10


class Witness(NamedTuple):
    """Margins that the relaxation reaches for a `price`, at or near a `point`."""

    margins: Floats
    price: float
    point: Ints


class OutOfWorkError(Exception):
    """The oracle found neither a witness nor a proof."""


class LinearOracle:
    """Blends linear members into a knapsack. Members with different norms each get their own."""

    def __init__(self, options: Options) -> None:
        self._options, self.work = options, 0.0
        normed = [it.members for it in options.norms]
        self._plain = np.setdiff1d(np.arange(len(options.bias)), np.hstack([[], *normed])).astype(
            np.int64
        )

    def under(self, weights: Floats, aim: float, limit: float, work: float) -> Witness | None:
        """A witness within the limit whose blend is at most `aim`; None if there is none."""
        witness = self.lowest(weights, limit)
        return witness if weights @ witness.margins <= aim else None

    def lowest(self, weights: Floats, limit: float) -> Witness:
        """A witness whose blend is a floor under that of every point, leaving out trees."""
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
