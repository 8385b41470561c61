"""The cheapest evasions of one batch of samples that descent from both starts can find."""

import numpy as np
from scipy.spatial.distance import cdist

from stockade._util.arrays import Floats, Ints, differs
from stockade.attacks.solvers.smooth.descent import GradientDescent
from stockade.attacks.solvers.smooth.region import Region
from stockade.attacks.solvers.smooth.walk import DiscreteDescent

_DESCENT_STEPS = 50
_WALK_STEPS = 150
_RESTARTS = 4
# With more steps than this in a budget, a column is first treated as continuous.
_FINE = 100


def has_fine_steps(region: Region) -> bool:
    land = region.landscape
    step_prices = (land.rate * land.limits.step)[land.is_sliding]
    return bool((step_prices * _FINE < land.problem.budget).any())


class DescentSearch:
    """Descends from several starts, and keeps each sample's cheapest evasion in `values`.

    `costs` are raised to the norm's power.
    """

    def __init__(self, region: Region, aims: Floats, limit: float) -> None:
        self._region, self._land, self._aims, self._limit = region, region.landscape, aims, limit
        self._steps = int(_WALK_STEPS * self._land.problem.effort)
        self.values, self.costs = region.origin.values.copy(), np.full(len(aims), np.inf)

    def run(self, benign: Floats) -> None:
        """Search from the samples, and from the values of `benign` ones that the model passes."""
        land, everyone = self._land, np.arange(len(self._aims))
        glides = has_fine_steps(self._region) or (land.space.power == 2 and land.is_sliding.any())
        is_continuous = (land.is_sliding & (land.limits.step == 0)).all()
        models = self._nearest(benign) if len(benign) else None
        leaps = DiscreteDescent(self._region, everyone)
        leaps.leap(self._aims, np.full(len(everyone), self._limit))
        if glides:
            self._glide(leaps.points.values, models)
        if land.is_sliding.any():
            self._finish(leaps)
        if not is_continuous or land.space.has_gaps.any() or land.space.power == 1:
            self._finish(DiscreteDescent(self._region, everyone))
        if models is not None and not (glides and is_continuous):
            self._imitate(models)
        for turn in range(0 if is_continuous else _RESTARTS):
            self._restart(turn)

    def start_from(self, samples: Ints, values: Floats) -> None:
        """Search for these distinct samples from the allowed points nearest to `values`."""
        self._finish(DiscreteDescent(self._region, samples, self._region.snapped(samples, values)))

    def _finish(self, walk: DiscreteDescent) -> None:
        """Walk on until it passes, prune, and keep what is best."""
        aims, samples = self._aims[walk.samples], walk.samples
        walk.descend(aims, 1.5 * np.minimum(self.costs[samples], self._limit), self._steps)
        walk.barred[:] = False
        walk.prune(aims, self._steps)
        passing = np.flatnonzero(walk.margins < aims)
        samples, points = samples[passing], walk.points.take(passing)
        continuous = self._land.is_sliding & (self._land.limits.step == 0)
        if continuous.any():
            descent = GradientDescent(self._region, samples, points)
            moves = descent.shortened(descent.moves(points.values), aims[passing], continuous)
            points = points.moved_to(self._region.snapped(samples, descent.values(moves)))
        costs = self._region.prices(samples, points.values).sum(axis=1)
        better = (costs < self.costs[samples]) & (points.margins() < aims[passing])
        self.values[samples[better]], self.costs[samples[better]] = (
            points.values[better],
            costs[better],
        )

    def _glide(self, leapt: Floats, models: Floats | None) -> None:
        everyone = np.arange(len(self._aims))
        descent = GradientDescent(self._region, everyone)
        starts = [np.zeros(self.values.shape), descent.moves(leapt)]
        first_step = np.full(len(everyone), self._land.problem.budget / 4)
        if models is not None:
            starts.append(
                descent.moves(np.where(np.isnan(models), self._region.origin.values, models))
            )
            distance = np.linalg.norm(starts[-1], axis=1)
            first_step = np.where(distance > 0, distance / 4, first_step)
        for start in starts:
            steps = int(_DESCENT_STEPS * self._land.problem.effort)
            moves = descent.nearest_evasion(start, self._aims, first_step, steps)
            self.start_from(everyone, descent.values(moves))

    def _nearest(self, benign: Floats) -> Floats:
        """For each sample, the nearest benign one, as far as it may be copied."""
        land, origin = self._land, self._region.origin.values
        if land.is_sliding.any():
            rates = np.where(land.is_sliding, land.rate, 0)
            metric = "cityblock" if land.space.power == 1 else "euclidean"
            distances = cdist(np.nan_to_num(origin) * rates, np.nan_to_num(benign) * rates, metric)
        else:
            ours, theirs = (np.nan_to_num(land.level(..., values)) for values in (origin, benign))
            spreads = np.maximum(np.ptp(theirs, axis=0), 1e-9) ** 2
            distances = (theirs**2 @ (1 / spreads)) - 2 * (ours / spreads) @ theirs.T
        return self._region.snapped(np.arange(len(origin)), benign[distances.argmin(axis=1)])

    def _imitate(self, models: Floats) -> None:
        """From the benign side: keep the fewest of the copied values that still pass."""
        region, land, everyone = self._region, self._land, np.arange(len(models))
        origin, prices = region.origin, region.prices(everyone, models)
        slopes = origin.slopes()[1] + origin.moved_to(models).slopes()[1]
        gains = -slopes * (land.level(..., models) - land.level(..., origin.values))
        gains = np.where(land.is_smooth & ~np.isnan(gains), gains, np.inf)
        merits = np.where(prices > 0, gains / np.maximum(prices, 1e-100), -np.inf)
        ranks = np.argsort(np.argsort(-merits, axis=1), axis=1)

        low, high = np.zeros(len(models), np.int64), (prices > 0).sum(axis=1)
        while (low + 1 < high).any():
            middle = (low + high + 1) // 2
            partial = np.where(ranks < middle[:, None], models, origin.values)
            passes = origin.moved_to(partial).margins() < self._aims
            low, high = np.where(passes, low, middle), np.where(passes, middle, high)
        kept = ranks < high[:, None]
        hopeful: Ints = np.flatnonzero(
            (prices * kept).sum(axis=1) <= 4 * np.minimum(self.costs, self._limit)
        )
        if len(hopeful):
            self._finish(
                DiscreteDescent(region, hopeful, np.where(kept, models, origin.values)[hopeful])
            )

    def _restart(self, turn: int) -> None:
        """Take back all or one step of a dear change, and make up for it in other columns."""
        samples = np.flatnonzero(np.isfinite(self.costs))
        values = self.values[samples]
        by_price = np.argsort(-self._region.prices(samples, values), axis=1, kind="stable")
        cell = np.arange(len(samples)), by_price[:, min(turn // 2, values.shape[1] - 1)]
        origin = self._region.origin.values[samples]
        old, new, step = origin[cell], values[cell], self._land.limits.step[cell[1]]
        changed = (
            (np.abs(new - old) > 1.5 * step) & self._land.is_sliding[cell[1]]
            if turn % 2
            else differs(old, new)
        )
        values[cell] = (
            self._region.nearest(samples, cell[1], new - np.sign(new - old) * step)
            if turn % 2
            else old
        )
        if changed.any():
            walk = DiscreteDescent(self._region, samples[changed], values[changed])
            walk.barred[np.arange(changed.sum()), cell[1][changed]] = True
            self._finish(walk)
