"""Cuts the columns of one sample into states, within which no member's margin changes much."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.committees.members import ForestMember, Member
from stockade.attacks.solvers.trees.layout import States
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.limits import ColumnLimits
from stockade.threat.space import Space

_MOST_GRID_POINTS = 5000
# Falls of a margin, in log-odds or the like: one that is large, and one past which none matters.
_LARGE, _VAST = 200.0, 1e4


@dataclass(frozen=True)
class Fineness:
    """A sloped column's first state gains this share of the best move, and its states `grow`."""

    first: float
    grow: float


COARSE = Fineness(1e-4, 1.25)


def keys_of(columns: Ints, values: Floats) -> Any:
    """Complex numbers that sort by column and then by value, with missing values last."""
    keys = columns.astype(complex)
    keys.imag = np.where(np.isnan(values), np.inf, values)
    return keys


class Partition:
    """What all samples share: the `columns` that are no words of linear members, and their cuts.

    A column without a useful order is *listed*, and has a state for each of its values.
    `is_complete` unless some column has too many values for that.
    """

    def __init__(self, members: list[Member], space: Space) -> None:
        self._space, plain = space, space.plain_columns
        self._views = [it for it in members if isinstance(it, AdditiveView)]
        layouts = [it.layout for it in members if isinstance(it, ForestMember)]
        self._counts_words = len(layouts) < len(members)
        used = [plain if self._views else plain[:0], *(it.columns for it in layouts)]
        # The last column is there so that there is always one.
        self.columns = np.unique(np.hstack([*used, space.width - 1]))
        self._is_listed, self._is_curved = np.zeros((2, space.width), bool)
        cuts = [keys_of(np.full(len(it), at), it) for at, it in space.limits.choices.items()]
        for layout in layouts:
            first, least = layout.states.first, layout.states.least
            cuts.append(keys_of(np.repeat(layout.columns, np.diff(first)), least))
            self._is_listed[layout.columns[least[first[:-1]] > -np.inf]] = True
        self._needs_grid = np.zeros(space.width, bool)
        cuts += [self._read(view) for view in self._views]
        self._needs_grid[list(space.limits.choices)] = False
        self._is_listed[list(space.limits.choices)] = True
        self._is_listed |= self._needs_grid
        cuts.append(keys_of(gaps := np.flatnonzero(space.has_gaps), np.full(len(gaps), np.nan)))
        self._cuts = np.concatenate(cuts)
        self._cuts = self._cuts[np.isin(self._cuts.real, self.columns)]

        limits, gridded = space.limits, np.flatnonzero(self._needs_grid)
        is_small = (limits.high - limits.low <= limits.step * _MOST_GRID_POINTS)[gridded]
        unnamed = np.setdiff1d(np.flatnonzero(limits.is_category), list(limits.choices))
        self.is_complete = bool(is_small.all()) and not np.isin(unnamed, plain).any()

    def _read(self, view: AdditiveView) -> Any:
        """Note the columns that a member bends. Returns cuts between which it is monotone."""
        plain, table = self._space.plain_columns, self._space.table
        curved = plain[view.dependence[plain] > Dependence.STEP]
        is_rough = view.dependence[curved] > Dependence.MONOTONE
        self._needs_grid[np.setdiff1d(curved[is_rough], list(view.bin_cuts))] = True
        self._is_curved[np.setdiff1d(curved, list(view.bin_cuts))] = True
        stepped = plain[view.dependence[plain] == Dependence.STEP]
        edged = curved[np.isfinite(view.floor[curved])]
        lasts = [
            (stepped, view.cut[stepped]),
            *((np.full(len(it), at), it) for at, it in view.bin_cuts.items()),
        ]
        floors = view.floor[edged]
        return np.concatenate(
            [
                *(keys_of(at, np.nextafter(last, np.inf)) for at, last in lasts),
                keys_of(edged, floors),
                keys_of(edged, table.beside(edged, floors, 1)),
            ]
        )

    def states(self, columns: Ints, sample: Floats, reach: float, fineness: Fineness) -> States:
        """The states of a sample's columns that matter up to the cost `reach`."""
        limits = self._space.limits_of(columns)
        keys = np.unique(np.concatenate(self._cuts_for(columns, limits, sample, reach, fineness)))
        # Infinity stands for a blank, where the column has any.
        keys = keys[(keys.imag < np.inf) | np.isin(keys.real, np.flatnonzero(self._space.has_gaps))]
        slot, least = columns.searchsorted(keys.real), keys.imag.copy()
        following = np.where(np.diff(slot, append=-1) == 0, np.roll(least, -1), np.inf)
        most = np.where(following < np.inf, np.nextafter(following, -np.inf), np.inf)
        most = np.where(self._is_listed[columns[slot]], least, most)
        is_blank = least == np.inf
        is_open = ~is_blank | limits.blankable[slot]
        for column, choices in self._space.limits.choices.items():
            mine = (keys.real == column) & ~is_blank
            is_open[mine] = np.isin(least[mine], choices)
        # No count lies under 0.
        is_open[limits.is_word[slot] & (most < 0)] = False
        least[is_blank] = most[is_blank] = np.nan
        return States(slot.searchsorted(np.arange(len(columns) + 1)), least, most, is_open)

    def _cuts_for(
        self, columns: Ints, limits: ColumnLimits, sample: Floats, reach: float, fineness: Fineness
    ) -> list[Any]:
        """The sample's own values get a state each, as do the counts that a linear member reads."""
        space, counted = self._space, limits.is_word & self._counts_words
        ordered, gridded = ~self._is_listed[columns], self._needs_grid[columns]
        cell, grid = space.limits.grid(columns[gridded], sample[gridded])
        word, count = spread((sample + reach // limits.rate + 2)[counted].astype(np.int64))
        beyond = np.where(limits.is_word, sample + 1, np.nextafter(sample, np.inf))
        parts = [
            self._cuts,
            keys_of(columns, sample),
            keys_of(columns[ordered], beyond[ordered]),
            keys_of(columns[ordered], np.full(ordered.sum(), -np.inf)),
            keys_of(columns[gridded][cell], grid),
            keys_of(columns[counted][word], count.astype(float)),
        ]
        if self._views and (sloped := ordered & ~limits.is_word).any():
            origins = space.limits.origin(columns[sloped], sample[sloped])
            parts.append(self._rungs(columns[sloped], origins, reach, fineness))
        return parts

    def _rungs(self, columns: Ints, origins: Floats, reach: float, fineness: Fineness) -> Any:
        """Cuts at growing distances, in each direction in which a linear member's margin falls."""
        limits = self._space.limits
        is_sized, is_curved = limits.is_sized[columns], self._is_curved[columns]
        slopes = np.array(
            [it.slope[columns] * (it.dependence[columns] < Dependence.STEP) for it in self._views]
        )
        steepest = np.abs(slopes).max(axis=0)
        room = np.array([limits.high[columns] - origins, origins - limits.low[columns]])
        room = np.clip(room, 0, np.where(is_sized, reach / limits.rate[columns], np.inf))
        falls = np.array([slopes.min(axis=0) < 0, slopes.max(axis=0) > 0]) | is_curved
        best = min(np.nanmax(np.where(falls & ~is_curved, steepest * room, 0), initial=0), _LARGE)
        bend = np.minimum(room.max(axis=0), _LARGE * np.maximum(np.abs(origins), 1))
        first = fineness.first * np.where(is_curved, bend, best / steepest)
        last = np.minimum(room, first * _VAST / _LARGE / fineness.first)
        grow = np.where(is_sized, fineness.grow, max(fineness.grow, 1.1))
        # Where distance is free and the members agree, only the far end is of any use.
        has_one_end = ~is_sized & np.where(is_curved, len(self._views) == 1, ~falls.all(axis=0))
        counts = np.where(
            has_one_end, 1, np.ceil(np.log1p((grow - 1) * last / first) / np.log(grow))
        )
        counts = np.where(falls & (last > 0) & (first > 0) & np.isfinite(first), counts, 0)
        which, rung = spread(counts.astype(np.int64).ravel())
        is_down, at = np.divmod(which, len(columns))
        distances = first[at] * (grow[at] ** (rung + 1) - 1) / (grow[at] - 1)
        distances = np.where(has_one_end[at], last.ravel()[which], distances)
        return keys_of(columns[at], origins[at] + np.where(is_down, -distances, distances))
