"""Descent in discrete spaces: the gradient names a few neighbours, and the best is taken."""

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, differs, spread
from stockade.attacks.solvers.smooth.region import Region

_SHORTLIST = {"l0": 64, "l1": 12, "l2": 12}
_STRIDES = np.array([1, 2, 4, 10, -1])
_STRIDES_IN_A_BUDGET = 50
_SHARES_OF_RANGE = np.array([0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
_LEAPS = np.array([-1, -0.5, -0.25, -0.1, 0.1, 0.25, 0.5, 1])
_MOST_LEAPING = 300
_SHARES_KEPT = np.array([0.5, 0.8])
_MOST_CHOICES = 200

# Single changes: the point, the column's position, and its new value.
Changes = tuple[Ints, Ints, Floats]


class DiscreteDescent:
    """One point for each of some samples of a region. Costs are raised to the norm's power."""

    def __init__(self, region: Region, samples: Ints, values: Floats | None = None) -> None:
        self._region, self._land, self.samples = region, region.landscape, samples
        self._origin = region.origin.values[samples]
        self.points = region.origin.take(samples)
        if values is not None:
            self.points = self.points.moved_to(values)
        self.prices = region.prices(samples, self.points.values)
        self.margins = self.points.margins()
        self.barred = np.zeros(self.prices.shape, bool)

        land = self._land
        self._rate, self._step = land.rate, land.limits.step
        share = land.problem.budget / _STRIDES_IN_A_BUDGET / self._rate
        self._stride = np.where(land.is_word, 1.0, np.maximum(self._step, share))

    @property
    def costs(self) -> Floats:
        return np.asarray(self.prices.sum(axis=1))

    def descend(self, aims: Floats, limits: Floats, steps: int) -> None:
        """Take the change that gains most for its price until the margin is under the aim."""
        active = np.flatnonzero(self.margins >= aims)
        for _ in range(steps):
            if not len(active):
                return
            active = self._step_ahead(active, self._ahead(active), aims, limits)
            active = active[self.margins[active] >= aims[active]]

    def leap(self, aims: Floats, limits: Floats) -> None:
        """Take the cheapest long move that passes at once, or else the best for its price.

        A gradient cannot see that far: a Gaussian kernel forgets a point that strays in any column.
        """
        active = np.arange(len(self.samples))
        sliding = np.flatnonzero(self._land.is_sliding)[:_MOST_LEAPING]
        point, at, leap = (it.ravel() for it in np.meshgrid(active, sliding, _LEAPS, indexing="ij"))
        wanted = self.points.values[point, at] + leap * self._land.problem.budget / self._rate[at]
        self._step_ahead(active, (point, at, wanted), aims, limits)

    def _step_ahead(self, active: Ints, wanted: Changes, aims: Floats, limits: Floats) -> Ints:
        (point, at, values), prices, margins = self._tried(active, wanted, limits)
        extra, gain = prices - self.prices[point, at], self.margins[point] - margins
        ends = margins < aims[point]
        merit = np.where(ends, -extra, gain / np.maximum(extra, 1e-3 * prices + 1e-100))
        best = _best_of_each(point, (gain > 1e-14 * np.abs(margins)), gain, merit, ends)
        return self._take((point[best], at[best], values[best]), prices[best], margins[best])

    def prune(self, aims: Floats, steps: int) -> None:
        """Take back what passing points can do without, least useful first."""
        active = np.flatnonzero(self.margins < aims)
        for _ in range(steps):
            if not len(active):
                return
            (point, at, values), prices, margins = self._tried(
                active, self._back(active), self.costs
            )
            saving, loss = (
                self.prices[point, at] - prices,
                np.maximum(margins - self.margins[point], 0),
            )
            useful = (margins < aims[point]) & (saving > 0)
            best = _best_of_each(point, useful, saving, -loss / np.maximum(saving, 1e-100))
            active = self._take((point[best], at[best], values[best]), prices[best], margins[best])

    def _tried(
        self, active: Ints, wanted: Changes, limits: Floats
    ) -> tuple[Changes, Floats, Floats]:
        """The allowed and affordable changes nearest to these, with prices and margins."""
        point, at, values = wanted
        values = self._region.nearest(self.samples[point], at, values)
        old = self.points.values[point, at]
        kept = differs(old, values) & ~self.barred[point, at]
        kept[1:] &= (values[1:] != values[:-1]) | (at[1:] != at[:-1]) | (point[1:] != point[:-1])
        point, at, old, values = point[kept], at[kept], old[kept], values[kept]
        prices = self._land.prices(at, self._origin[point, at], values)
        kept = self.costs[point] - self.prices[point, at] + prices <= limits[point]
        point, at, old, values = point[kept], at[kept], old[kept], values[kept]
        shifts = self._land.shifts(at, old, values)
        margins = self.points.take(active).margins_after(np.searchsorted(active, point), shifts)
        return (point, at, values), prices[kept], margins

    def _take(self, changes: Changes, prices: Floats, margins: Floats) -> Ints:
        point, at, values = changes
        shifts = self._land.shifts(at, self.points.values[point, at], values)
        self.points.features[point[spread(np.diff(shifts.indptr))[0]], shifts.indices] += (
            shifts.data
        )
        self.points.values[point, at], self.prices[point, at], self.margins[point] = (
            values,
            prices,
            margins,
        )
        return point

    def _ahead(self, active: Ints) -> Changes:
        land, values = self._land, self.points.values[active]
        low, high = self._region.low[self.samples[active]], self._region.high[self.samples[active]]
        slopes = self.points.take(active).slopes()[1]
        listed = self._shortlisted(active, slopes, low, high)
        parts = []

        def offer(cells: Bools, wanted: list[Floats]) -> None:
            row, at = np.nonzero(cells)
            columns = np.column_stack([np.broadcast_to(it, cells.shape)[row, at] for it in wanted])
            parts.append(
                (np.repeat(active[row], len(wanted)), np.repeat(at, len(wanted)), columns.ravel())
            )

        if land.is_word.any():
            more = np.where(land.is_step, high, values + 1)
            offer(listed & land.is_word, [np.where(slopes > 0, 0, more), low])
        rough = (~land.is_smooth | np.isnan(values)) & ~land.limits.is_category
        anywhere = rough | (listed & ~land.is_word & ~land.is_sliding)
        if anywhere.any():
            across = [low + share * (high - low) for share in _SHARES_OF_RANGE]
            beside = [values + self._step, values - self._step]
            offer(anywhere, across + beside)
        if (rough & land.is_step).any():
            nudge = np.maximum(0.9 * self._step, 1e-6 * np.maximum(np.abs(land.cut), 1))
            offer(rough & land.is_step, [land.cut + side * nudge for side in (-1, -0.5, 0.5, 1)])
        if land.space.limits.norm != "l0":
            stride = np.where(slopes > 0, -self._stride, self._stride)
            offer(
                (listed & land.is_sliding) | rough, [values + count * stride for count in _STRIDES]
            )
        offer(land.limits.blankable & ~np.isnan(values), [np.full(1, np.nan)])
        for at in np.flatnonzero(np.isin(land.columns, list(land.space.limits.choices))):
            choices = land.space.limits.choices[land.columns[at]][:_MOST_CHOICES]
            count = len(active) * len(choices)
            parts.append(
                (np.repeat(active, len(choices)), np.full(count, at), np.tile(choices, len(active)))
            )
        points, positions, wanted = map(np.concatenate, zip(*parts, strict=True))
        return points, positions, wanted

    def _shortlisted(self, active: Ints, slopes: Floats, low: Floats, high: Floats) -> Bools:
        """The smooth cells whose next move promises most for its price."""
        land, values = self._land, self.points.values[active]
        size = _SHORTLIST["l1" if land.is_word.all() else land.space.limits.norm]
        if slopes.shape[1] <= size:
            return np.asarray(land.is_smooth & ~np.isnan(values))
        room = np.abs(land.level(..., np.where(slopes > 0, low, high)) - land.level(..., values))
        limits = land.limits
        worth = np.where(slopes > 0, room / limits.cost, np.minimum(room, 1) / limits.rate)
        if not land.is_word.all():
            sliding = (room > 0) / self._rate**land.space.power
            if land.space.power == 2:
                sliding /= 2 * np.abs(values - self._origin[active]) + self._stride
            plain = np.where(land.is_sliding, sliding, room / land.limits.cost)
            worth = np.where(land.is_word, worth, plain)
        promise = np.where(self.barred[active] | np.isnan(values), 0, np.abs(slopes) * worth)
        listed = np.zeros(slopes.shape, bool)
        np.put_along_axis(listed, np.argpartition(-promise, size, axis=1)[:, :size], True, axis=1)
        return np.asarray(listed & land.is_smooth & ~np.isnan(values))

    def _back(self, active: Ints) -> Changes:
        """Changes that take a move back. Continuous l2 moves are all needed, and are left out."""
        land = self._land
        gliding = land.is_sliding & (self._step == 0) & (land.space.power == 2)
        row, at = np.nonzero((self.prices[active] > 0) & ~gliding)
        point = active[row]
        old, now = self._origin[point, at, None], self.points.values[point, at, None]
        step = np.sign(now - old) * self._step[at, None]
        partly = np.hstack([old + _SHARES_KEPT * (now - old), now - step])
        partly = np.where((self._step[at] > 0)[:, None] & ~np.isnan(partly), partly, old)
        wanted = np.hstack([old, partly])
        return np.repeat(point, wanted.shape[1]), np.repeat(at, wanted.shape[1]), wanted.ravel()


def _best_of_each(point: Ints, allowed: Bools, *merits: Floats | Bools) -> Ints:
    """Each point's best allowed entry. Later merits count first."""
    order = np.lexsort((*merits, point))
    order = order[allowed[order]]
    return np.asarray(order[np.diff(point[order], append=-1) != 0])
