"""A box of shifts to a sample's features, cut by a budget."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.kernels import knapsacks
from stockade.attacks.solvers.kernels.pieces import FeatureShifts


class Lowest(NamedTuple):
    """A Lagrangian bound on a separable function, as `knapsacks.least_sum` gives it.

    The two rows of `ends` are its choices just within the budget and just over it.
    """

    floor: float
    multiplier: float
    reduced_costs: Floats
    ends: Ints


class FeatureBox:
    """The steps from an `anchor` to one piece of each variable, whose prices fit a budget."""

    def __init__(self, pieces: FeatureShifts, anchor: Floats, budget: float, power: int) -> None:
        self._starts, self._variable, self._power = pieces.starts, pieces.variable, power
        self._steps = pieces.shifts - anchor[pieces.variable, None]
        self._prices = pieces.prices - pieces.floors[pieces.variable, None]
        self._budget = max(budget - pieces.floors.sum(), 1e-100)
        free, self._room, self._rate = knapsacks.outline(
            self._starts, self._steps, self._prices, power
        )
        self._centre, self._radius = (free[0] + free[1]) / 2, (free[1] - free[0]) / 2
        self._reach = np.maximum(self._room[0] - free[0], free[1] + self._room[1])

    def spans(self, directions: Floats) -> tuple[Floats, Floats]:
        """An interval around 0 that holds `step @ direction`, for each column."""
        (down, _), (up, _) = self._caps(directions)
        return np.minimum(-down, 0), np.maximum(up, 0)

    def separable(self, slopes: Floats, squares: Floats) -> Floats:
        """At the ends of each piece, a line that stays under `slope * step + square * step^2`."""
        slope, square = slopes[self._variable, None], squares[self._variable, None]
        sag = np.maximum(square, 0) * (self._steps[:, 1:] - self._steps[:, :1]) ** 2 / 4
        return np.asarray((slope + square * self._steps) * self._steps - sag)

    def lowest(self, values: Floats, constant: float = 0.0) -> Lowest:
        """A bound on a sum that is at least linear on each piece, with these values at its ends."""
        floor, multiplier, reduced_costs, *ends = knapsacks.least_sum(
            self._starts, values, self._prices, self._budget
        )
        is_finite = np.isfinite(constant + floor + values.sum())
        floor = constant + floor if is_finite else -np.inf
        return Lowest(floor, multiplier, reduced_costs, np.stack(ends))

    def floors(self, constant: float, slopes: Floats, matrix: Floats) -> list[Lowest]:
        """Bounds on `constant + slopes @ step + step @ matrix @ step` that do not overflow."""
        found = (self.lowest(values, constant) for values in self._separations(slopes, matrix))
        return [it for it in found if it.floor > -np.inf]

    def _separations(self, slopes: Floats, matrix: Floats) -> Iterator[Floats]:
        """Separable functions under a quadratic, as their values at the pieces' ends.

        In the first, each variable bears the worst that the others can do with what it leaves of
        the budget, which suits steps in few variables. Under l2 steps are dense, so a second
        bounds the coupling by its least eigenvalue.
        """
        squares = matrix.diagonal()
        coupling = matrix - np.diag(squares)
        down, up = (
            (cap[self._variable] - multiplier[self._variable] * self._prices[:, 0])[:, None]
            for cap, multiplier in self._caps(coupling)
        )
        yield self.separable(slopes, squares) + np.minimum(-down * self._steps, up * self._steps)
        if self._power == 2:
            scales = np.where(self._reach > 0, self._reach, np.inf)
            scaled = coupling * np.outer(self._reach, self._reach)
            if np.isfinite(scaled).all():
                yield self.separable(slopes, squares + np.linalg.eigvalsh(scaled)[0] / scales**2)

    def _caps(self, directions: Floats) -> list[tuple[Floats, Floats]]:
        """Against and along each direction, the most that a step can gain, and its multiplier."""
        middle, free = self._centre @ directions, self._radius @ np.abs(directions)
        found = []
        for sign in (-1, 1):
            caps, multipliers = knapsacks.greatest_gains(
                sign * directions, self._room, self._rate, self._budget, self._power
            )
            found.append((caps + free + sign * middle, multipliers))
        return found
