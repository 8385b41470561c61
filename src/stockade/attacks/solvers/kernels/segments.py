"""All that one sample's columns can do to its features, as line segments with prices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.attacks.solvers.smooth.landscape import Landscape, Points
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.smooth import GaussianView

# For each way that a number can move: the segments that it is cut into, or else the steps listed.
_SEGMENTS = 32
_MOST_LISTED = 200
# Where every Gaussian kernel is under exp(-this), the margin is its bias to the last bit.
_VANISHED = 45

# For some segments: the column's position, and the values and prices at both ends.
_Ends = tuple[Ints, Floats, Floats]


@dataclass(frozen=True)
class Segments:
    """Each column, changed or not, shifts its features to a point on one of its segments.

    Attributes
    ----------
    at
        The position of each segment's column, in rising order.
    values, prices
        At the near and the far end. A change costs at least the line between the two prices,
        which are raised to the norm's power.
    near, far
        The shifts at those ends, as the rows of sparse matrices. Both store every feature of the
        row's column.
    ceiling
        Changes that cost this much may be missing.
    """

    at: Ints
    values: Floats
    prices: Floats
    near: Any
    far: Any
    ceiling: float

    @classmethod
    def of(cls, origin: Points, ceiling: float) -> "Segments":
        """Those of a single sample without words, for changes under the ceiling."""
        land, old = origin.landscape, origin.values[0]
        moves, unlisted = _moves(origin, ceiling)
        at, values, prices = map(np.concatenate, zip(_choices(land, old), moves, strict=True))
        order = np.argsort(at, kind="stable")
        order = order[prices[order, 0] < min(ceiling, unlisted)]
        at, values, prices = at[order], values[order], prices[order]
        near, far = (land.shifts(at, old[at], end) for end in values.T)
        is_lost = ~np.isfinite(near.sum(axis=1) + far.sum(axis=1))
        ceiling = float(prices[is_lost, 0].min(initial=min(ceiling, unlisted)))
        kept = np.flatnonzero(prices[:, 0] < ceiling)
        return cls(at[kept], values[kept], prices[kept], near[kept], far[kept], ceiling)

    def affordable(self, is_left: Bools, budget: float) -> tuple[Bools, float]:
        """Which of those left fit the budget, with other columns at their cheapest.

        Also returns the least total price, which is infinite if a column has no segment left.
        """
        prices = np.where(is_left, self.prices[:, 0], np.inf)
        floors = np.minimum.reduceat(prices, self._starts)
        return prices - floors[self.at] <= budget - floors.sum(), float(floors.sum())

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.at, prepend=-1))


def _moves(origin: Points, ceiling: float) -> tuple[_Ends, float]:
    """The moves of numbers up and down, and the least price of one that no segment covers."""
    land, limits = origin.landscape, origin.landscape.space.limits
    at = np.tile(np.flatnonzero(~np.isin(land.columns, list(limits.choices))), 2)
    sign = np.repeat([1, -1], len(at) // 2)
    columns, old, power = land.columns[at], origin.values[0, at], land.space.power
    is_sized, is_stepped = limits.is_sized[columns] & ~np.isnan(old), limits.step[columns] > 0
    is_straight = (land.is_smooth & ~land.is_step)[at] & ~np.isnan(old)
    rate = np.where(is_sized, limits.rate[columns] * limits.unit(columns), 0)
    flat_price = np.where(is_sized, 0, limits.cost[columns])

    least, most = limits.span(columns, old, sign)
    horizon = np.where(is_straight, _horizon(origin)[at] / limits.unit(columns), np.inf)
    useful = np.maximum(np.minimum(horizon, ceiling ** (1 / power) / rate), least)
    most = np.minimum(most, np.where(is_stepped, np.ceil(useful), useful))
    is_cut = _is_traceable(land, origin.values[0])[at] & np.isfinite(most)
    is_cut &= most - least >= _SEGMENTS * is_stepped
    listed = np.clip(most - least + 1, 0, _MOST_LISTED) * is_stepped
    is_unlisted = (~is_cut & (least + listed <= most)) | limits.is_category[columns]
    unlisted = (flat_price + rate * (least + listed))[is_unlisted].min(initial=np.inf) ** power

    way, place = spread(np.where(is_cut, _SEGMENTS, listed).astype(np.int64))
    lengths = np.where(is_cut, most - least + is_stepped, 0)
    units = least[way, None] + _graded(place, lengths[way], is_stepped[way])
    values = [limits.moved(columns[way], old[way], sign[way] * end) for end in units.T]
    prices = flat_price[way, None] + rate[way, None] * units
    # Along a curve, all that is known is that the price rises.
    prices = np.where(is_straight[way, None], prices, prices[:, :1])
    ends = at[way], np.column_stack(values), _under_squares(prices) if power == 2 else prices
    return ends, float(unlisted)


def _graded(place: Ints, length: Floats, is_stepped: Bools) -> Floats:
    """The ends of segments along a length. They are short near the start, where most columns stay.

    Steps are shared out whole, and singly where the length is 0.
    """
    places = place[:, None] + np.arange(2)
    edges = length[:, None] * (places / _SEGMENTS) ** 2
    whole = np.maximum(np.floor(edges), places) - [0, 1]
    return np.asarray(np.where(is_stepped[:, None], whole, edges))


def _under_squares(ends: Floats) -> Floats:
    """At each pair of ends, a tangent to the square that is nowhere negative between them."""
    near, far = ends[:, :1], ends[:, 1:]
    touching = np.where(near < far, 2 * near * far / (near + far), near)
    return np.asarray(touching * (2 * ends - touching))


def _choices(land: Landscape, old: Floats) -> _Ends:
    """Staying, and the moves to a blank or a listed value, as segments of no length."""
    choices, blank = land.space.limits.choices, np.flatnonzero(land.limits.blankable)
    parts = [(np.arange(len(old)), old), (blank, np.full(len(blank), np.nan))]
    for position in np.flatnonzero(np.isin(land.columns, list(choices))):
        values = choices[land.columns[position]]
        parts.append((np.full(len(values), position), values))
    at, values = map(np.concatenate, zip(*parts, strict=True))
    prices = land.prices(at, old[at], values)
    return at, np.column_stack([values] * 2), np.column_stack([prices] * 2)


def _is_traceable(land: Landscape, old: Floats) -> Bools:
    """The columns whose features, between any two values, lie between those at the two."""
    feature_map, space = land.feature_map, land.space
    is_monotone = feature_map.by_column(space)[0][land.columns] <= Dependence.MONOTONE
    floors = feature_map.floors(space.width)[land.columns]
    return np.asarray(is_monotone & (np.fmin(land.limits.low, old) >= floors))


def _horizon(origin: Points) -> Floats:
    """For each smooth column, a move beyond which the margin no longer changes."""
    land, view = origin.landscape, origin.landscape.view
    if not isinstance(view, GaussianView):
        return np.full(len(land.columns), np.inf)
    farthest = np.sqrt(max(-view.exponents(*origin.products()).min(), 0))
    distance = (farthest + np.sqrt(_VANISHED)) / np.sqrt(view.gamma)
    return np.asarray(distance / np.sqrt((land.rise**2).sum(axis=1)))
