"""Gradient descent to the nearest evasion: Algorithm 2 of Zhang, Chan, Biggio, Yeung and Roli.

While flagged, a point steps down the margin; once it passes, it steps back towards the sample. As
printed, the algorithm tests a point before computing it, stops as soon as the cost falls, and may
return a point that is flagged. Here steps shrink on a schedule, and the best passing point is kept.
"""

from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.smooth.landscape import Points
from stockade.attacks.solvers.smooth.region import Region

_LAST_STEP = 0.01
_REAIMS = (1, 1, 0.5, 0.5, 0.25, 0.25, 0.1, 0.1)
_STEPS_PER_BUDGET = (1.0, 0.5)


class GradientDescent:
    """Gradient descent on *moves*, each sliding column's change times its price.

    The cost is then their norm. Steps are ignored, and other columns stay as `base` has them.
    """

    def __init__(self, region: Region, samples: Ints, base: Points | None = None) -> None:
        land, origin = region.landscape, region.origin.take(samples)
        free = land.is_sliding & ~np.isnan(origin.values)
        if base is not None:
            free &= ~np.isnan(base.values)
            origin = origin.moved_to(np.where(free, origin.values, base.values))
        self._origin, self._rate, self._power = origin, land.rate, land.space.power
        self._free = free
        self._low, self._high = self.moves(region.low[samples]), self.moves(region.high[samples])

    def moves(self, values: Floats) -> Floats:
        return np.where(self._free, (values - self._origin.values) * self._rate, 0)

    def values(self, moves: Floats) -> Floats:
        return np.asarray(self._origin.values + moves / self._rate)

    def cost(self, moves: Floats) -> Floats:
        return np.asarray(np.linalg.norm(moves, self._power, axis=1))

    def path(
        self, moves: Floats, aims: Floats, first_step: Floats, steps: int
    ) -> Iterator[tuple[Floats, Bools]]:
        """Each point visited from `moves`, and whether it passes."""
        for length in np.geomspace(1, _LAST_STEP, steps):
            margins, slopes = self._slopes(moves)
            passes = margins < aims
            yield moves, passes
            inwards = np.sign(moves) if self._power == 1 else moves
            direction = np.where(passes[:, None], inwards, self._unblocked(moves, slopes))
            step = _unit(direction) * (length * first_step)[:, None]
            # A step back stops at the sample's own value, which keeps an l1 move sparse.
            step = np.where(passes[:, None] & (np.abs(step) > np.abs(moves)), moves, step)
            moves = np.clip(moves - step, self._low, self._high)

    def nearest_evasion(
        self, moves: Floats, aims: Floats, first_step: Floats, steps: int
    ) -> Floats:
        """The cheapest passing point of the path, refined; or its last point if none passes."""
        best, costs = moves.copy(), np.full(len(moves), np.inf)
        for point, passes in self.path(moves, aims, first_step, steps):
            cost = np.where(passes, self.cost(point), np.inf)
            kept = cost <= costs
            best[kept], costs[kept] = point[kept], cost[kept]
        # Zigzagging is slow to settle, so aim for the cheapest point past the tangent plane.
        for share in _REAIMS:
            margins, slopes = self._slopes(best)
            needs = margins - aims - np.einsum("ij,ij->i", slopes, best)
            point, passes = self._onto_boundary(
                best + share * (self._fill(slopes, needs) - best), aims
            )
            kept = passes & (self.cost(point) < costs)
            best[kept], costs[kept] = point[kept], self.cost(point)[kept]
        return best

    def shortened(self, moves: Floats, aims: Floats, which: Bools) -> Floats:
        """Passing moves with these columns drawn in together, as far as they still pass."""
        low, high = np.zeros(len(moves)), np.ones(len(moves))
        for _ in range(22):
            middle = (low + high) / 2
            passes = self._points(np.where(which, moves * middle[:, None], moves)).margins() < aims
            low, high = np.where(passes, low, middle), np.where(passes, middle, high)
        return np.where(which, moves * high[:, None], moves)

    def lowest_within(self, moves: Floats, budget: float) -> Floats:
        """The same problem with cost and margin exchanged: lower the margin within the budget."""
        margins = self._points(moves).margins()
        for share in _STEPS_PER_BUDGET:
            slopes = self._slopes(moves)[1]
            point = moves + share * (self._fill(slopes, np.full(len(moves), budget), True) - moves)
            lower = self._points(point).margins()
            moves, margins = (
                np.where((lower < margins)[:, None], point, moves),
                np.minimum(lower, margins),
            )
        return moves

    def _points(self, moves: Floats) -> Points:
        origin = self._origin
        features = origin.features + (moves / self._rate) @ origin.landscape.rise
        return Points(origin.landscape, origin.values, features)

    def _slopes(self, moves: Floats) -> tuple[Floats, Floats]:
        margins, slopes = self._points(moves).slopes()
        return margins, slopes * self._free / self._rate

    def _unblocked(self, moves: Floats, slopes: Floats) -> Floats:
        return np.where(np.where(slopes > 0, moves <= self._low, moves >= self._high), 0, slopes)

    def _fill(self, slopes: Floats, amounts: Floats, of_cost: bool = False) -> Floats:
        """The best moves for a linear margin that gain, or else cost, these amounts."""
        gain, room = np.abs(slopes), np.where(slopes > 0, -self._low, self._high) * (slopes != 0)
        if self._power == 1:
            order = np.argsort(-gain, axis=1)
            weight = np.ones_like(gain) if of_cost else np.maximum(gain, 1e-300)
            full = np.take_along_axis(weight * room, order, axis=1)
            before = np.empty_like(full)
            np.put_along_axis(before, order, np.cumsum(full, axis=1) - full, axis=1)
            with np.errstate(over="ignore"):
                return np.asarray(
                    -np.sign(slopes) * np.clip((amounts[:, None] - before) / weight, 0, room)
                )
        # All move in proportion to their gain; those that meet their end leave the rest more to do.
        direction, stopped = _unit(gain), np.zeros(gain.shape, bool)
        for _ in range(6):
            done = np.where(stopped, room * (room if of_cost else gain), 0).sum(axis=1)
            speed = np.where(stopped, 0, direction * (direction if of_cost else gain)).sum(axis=1)
            left = np.maximum((amounts**2 if of_cost else amounts) - done, 0) / np.maximum(
                speed, 1e-100
            )
            sizes = direction * (np.sqrt(left) if of_cost else left)[:, None]
            sizes, stopped = (
                np.where(stopped, room, np.minimum(sizes, room)),
                stopped | (sizes >= room),
            )
        return np.asarray(-np.sign(slopes) * sizes)

    def _onto_boundary(self, moves: Floats, aims: Floats) -> tuple[Floats, Bools]:
        """Stretch or shrink the moves to just past the boundary, by Newton's method."""
        for _ in range(3):
            margins, slopes = self._slopes(moves)
            growing = moves * ((self._low < moves) & (moves < self._high))
            fall = -np.einsum("ij,ij->i", slopes, growing)
            stretch = np.clip((margins - aims) / np.where(fall > 1e-100, fall, np.inf), -0.5, 0.5)
            moves = np.clip(moves + (stretch + 1e-5)[:, None] * growing, self._low, self._high)
        return moves, self._points(moves).margins() < aims


def _unit(vectors: Floats) -> Floats:
    # Far from the data a Gaussian kernel's gradient is so small that its square would vanish.
    vectors = vectors / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-300)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1))
