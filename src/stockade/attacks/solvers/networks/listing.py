"""Lists the moves that a threat model gives one sample, as they reach a network's first layer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.networks.curves import Curves, cells
from stockade.attacks.solvers.networks.moves import BARELY, NetworkMoves
from stockade.attacks.solvers.smooth.landscape import Landscape
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap

_MOST_LISTED = 1000
_FARTHEST = 1e30


class _Part(NamedTuple):
    """Some moves, with fields as in `NetworkMoves`. One that is a `sequel` goes on from a jump."""

    at: Ints
    shifts: Floats
    origin: Any
    stride: Any = 0.0
    least: Any = 1.0
    most: Any = 1.0
    is_whole: Any = True
    charge: Any = 0.0
    rate: Any = 0.0
    is_sequel: Any = False


class MoveLister:
    """Moves a column along a line or a curve, or else value by value, as the network reads it."""

    def __init__(self, land: Landscape, feature_map: FeatureMap, weights: Floats) -> None:
        self._land, self._weights, self._limits = land, weights, land.space.limits
        self._slopes = land.rise @ weights
        limits, columns = land.limits, land.columns
        self._is_chosen = np.isin(columns, list(self._limits.choices))
        self._is_number = ~(self._is_chosen | limits.is_word | limits.is_category)
        self._is_monotone = feature_map.by_column(land.space)[0][columns] <= Dependence.MONOTONE
        floors, curved = np.full(land.space.width, -np.inf), feature_map.take(feature_map.varies)
        np.maximum.at(floors, curved.source, np.nan_to_num(curved.floor) + curved.doubt)
        for column, (_, last) in self._limits.refused.items():
            floors[column] = max(floors[column], np.nextafter(last, np.inf))
        self._floors = floors[columns]
        # A monotone column moves only one feature.
        self._feature = np.zeros(land.space.width, np.int64)
        self._feature[curved.source] = np.flatnonzero(feature_map.varies)

    def __call__(self, values: Floats, reach: float) -> tuple[NetworkMoves, float]:
        """The moves that cost at most `reach`, and the least price of any that cannot be listed."""
        land, limits = self._land, self._land.limits
        has_size = limits.is_sized & ~np.isnan(values)
        cheapest = np.where(has_size, land.rate * limits.step, limits.cost)
        extent = np.where(has_size, reach / land.rate, np.inf)
        span = np.fmax(limits.high, values) - np.fmin(limits.low, values)
        is_open = self._is_number & (cheapest <= reach)
        is_bounded = is_open & (np.minimum(2 * extent, span) < _FARTHEST)
        is_line = is_bounded & land.is_smooth
        is_curve = is_bounded & ~is_line & self._is_monotone
        is_curve &= np.fmin(limits.low, values) >= self._floors
        is_grid = is_bounded & ~is_line & ~is_curve
        is_grid &= np.minimum(2 * extent, span) <= _MOST_LISTED * limits.step
        is_left = is_open & ~(is_line | is_curve | is_grid) | limits.is_category & ~self._is_chosen

        # A gap is filled with the lowest value, from which a free move goes on.
        is_filled = np.isnan(values) & (is_line | is_curve)
        starts = np.where(is_filled, limits.low, values)
        fills = np.flatnonzero(is_filled)
        curved, curves = self._curves(self._slides(is_curve, values, starts, reach))
        parts = [
            self._jumps(fills, values, starts[fills], limits.cost[fills]),
            self._listed(is_grid, values, reach),
            *self._of_words(values, reach),
            self._slides(is_line, values, starts, reach),
            curved,
        ]
        moves = self._joined(parts, curves)
        is_tame = (abs(moves.shifts).sum(axis=1) * moves.ends(moves.most) < _FARTHEST).all()
        return moves, cheapest[is_left].min(initial=np.inf) if is_tame else 0.0

    def _jumps(self, at: Ints, values: Floats, targets: Floats, prices: Floats) -> _Part:
        shifts = self._land.shifts(at, values[at], targets) @ self._weights
        return _Part(at, shifts, targets, charge=prices)

    def _affordable(self, at: Ints, values: Floats, targets: Floats, reach: float) -> _Part:
        prices = self._land.space.prices_to(self._land.columns[at], values[at], targets)
        kept = (prices > 0) & (prices <= reach)
        return self._jumps(at[kept], values, targets[kept], prices[kept])

    def _listed(self, is_grid: Bools, values: Floats, reach: float) -> _Part:
        """Jumps to a blank, to each choice and to each step of a grid."""
        land, limits = self._land, self._land.limits
        blank, grid = np.flatnonzero(limits.blankable), np.flatnonzero(is_grid)
        has_size = limits.is_sized[grid] & ~np.isnan(values[grid])
        steps = np.where(has_size, np.floor(reach / (land.rate * limits.step)[grid]), np.inf)
        cell, targets = self._limits.grid(land.columns[grid], values[grid], steps)
        parts = [(blank, np.full(len(blank), np.nan)), (grid[cell], targets)]
        for at in np.flatnonzero(self._is_chosen):
            choices = self._limits.choices[land.columns[at]]
            parts.append((np.full(len(choices), at), choices))
        owners, targets = map(np.concatenate, zip(*parts, strict=True))
        return self._affordable(owners, values, targets, reach)

    def _of_words(self, values: Floats, reach: float) -> Iterator[_Part]:
        """Disguises, and additions: up to its step for a word that has one, else one by one."""
        land, rate = self._land, self._land.limits.rate
        present = np.flatnonzero(land.is_word & (values > 0))
        yield self._affordable(present, values, np.zeros(len(present)), reach)
        stepped = np.flatnonzero(land.is_word & land.is_step & (values <= land.cut))
        yield self._affordable(stepped, values, np.floor(land.cut[stepped]) + 1, reach)
        at = np.flatnonzero(land.is_word & ~land.is_step & (rate <= reach))
        most = np.floor(reach / rate[at])
        yield _Part(at, self._slopes[at], 0.0, 1.0, most=most, rate=rate[at], is_sequel=True)

    def _slides(self, which: Bools, values: Floats, starts: Floats, reach: float) -> _Part:
        """Moves up and down from the `starts`, in steps or else in the column's own units."""
        land, limits = self._land, self._land.limits
        at, sign = np.tile(np.flatnonzero(which), 2), np.repeat([1.0, -1.0], which.sum())
        columns, is_filled, is_whole = land.columns[at], np.isnan(values[at]), limits.step[at] > 0
        least, most = self._limits.span(columns, values[at], sign)
        unit, has_size = self._limits.unit(columns), limits.is_sized[at] & ~is_filled
        rate = np.where(has_size, land.rate[at] * unit, 0)
        most = np.minimum(most, np.divide(reach, rate, out=most.copy(), where=has_size))
        least = np.maximum(least, np.where(is_whole, 1, BARELY))
        most = np.where(is_whole, np.floor(most), most)
        charge = np.where(has_size | is_filled, 0, limits.cost[at])
        shifts = self._slopes[at] * (sign * unit)[:, None]
        fields = starts[at], sign * unit, least, most, is_whole, charge, rate, is_filled
        return _Part._make(it[least <= most] for it in (at, shifts, *fields))

    def _curves(self, slides: _Part) -> tuple[_Part, Curves]:
        """The same moves, with the cells of a table as their positions."""
        land, at = self._land, slides.at
        units, is_point = cells(slides.least, slides.most, slides.is_whole)
        values = slides.origin[:, None] + slides.stride[:, None] * units
        values[:, 1:] = values[:, 1:].clip(land.limits.low[at, None], land.limits.high[at, None])
        owners, origins = (np.repeat(it, units.shape[1]) for it in (at, slides.origin))
        levels = land.shifts(owners, origins, values.ravel()).sum(axis=1).reshape(units.shape)
        shifts = self._weights[self._feature[land.columns[at]]] * np.sign(levels[:, -1:])
        last, charge, is_sequel = units.shape[1] - 1, slides.charge, slides.is_sequel
        part = _Part(at, shifts, 0.0, most=last, charge=charge, is_sequel=is_sequel)
        return part, Curves.measured(units, is_point, slides.rate, values, abs(levels))

    def _joined(self, parts: list[_Part], curves: Curves) -> NetworkMoves:
        fields: dict[str, Any] = {
            name: np.concatenate([np.broadcast_to(getattr(it, name), len(it.at)) for it in parts])
            for name in _Part._fields
            if name != "shifts"
        }
        at, is_sequel = fields["at"], fields.pop("is_sequel")
        # The jump that fills a gap comes first among the moves of its column.
        _, firsts, column = np.unique(at, return_index=True, return_inverse=True)
        own, first = np.arange(len(at)), firsts[column]
        return NetworkMoves(
            shifts=np.concatenate([it.shifts for it in parts]),
            group=np.where(is_sequel, own, first),
            follows=np.where(is_sequel & ~self._land.is_word[at], first, own),
            curves=curves,
            power=self._land.space.power,
            **fields,
        )
