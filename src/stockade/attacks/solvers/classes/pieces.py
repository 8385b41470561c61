"""All that can be done to a cell, and what it does to each class of an additive model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, differs, groups, spread
from stockade.attacks.solvers.additive.moves import around_cuts, has_small_grid, steps_that_matter
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.rounding import first_above
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE


class Pieces(NamedTuple):
    """Stretches of the values that cells may take, along which price and effect are straight.

    A piece goes from `least` to `most` units from its `origin`, the way that `sign` says. Going t
    units costs `price + rate * t`, and adds `effect + slope * t` to the classes' scores. A single
    value is its origin, with t of 0. Along a curve, t counts the largest change of a score.
    """

    cell: Ints
    origin: Floats
    sign: Floats
    least: Floats
    most: Floats
    whole: Bools
    price: Floats
    rate: Floats
    effect: Floats
    slope: Floats

    def take(self, which: Any) -> "Pieces":
        return Pieces._make(it[which] for it in self)


class PieceFinder:
    """Lists the pieces of cells. With several rivals, no move is useless and no end is best.

    It `can_list` them unless a curve leaves too many values to try.
    """

    def __init__(
        self, views: Sequence[AdditiveView], feature_map: FeatureMap, space: Space, budget: float
    ) -> None:
        self._views, self._space, self._budget = views, space, budget
        self._slopes = np.column_stack([it.slope for it in views])
        dependence = views[0].dependence
        columns = np.arange(space.width)
        self._is_listed = np.isin(columns, list(space.limits.choices))
        self._is_straight = (dependence <= Dependence.AFFINE) & ~self._is_listed
        self._is_stepped = (dependence == Dependence.STEP) | np.isin(
            columns, list(views[0].bin_cuts)
        )
        self._is_stepped &= ~self._is_listed
        is_curved = ~(self._is_listed | self._is_straight | self._is_stepped)
        # Where distance is free, a column that feeds one monotone feature is as good as that one.
        counts = np.bincount(feature_map.source[feature_map.varies], minlength=space.width)
        is_plain, limits = ~space.is_word(columns), space.limits
        self._is_gridded, self._is_monotone = is_curved & is_plain, is_curved & is_plain
        self._is_gridded[is_plain] &= has_small_grid(space, budget)
        self._is_monotone &= (dependence == Dependence.MONOTONE) & (counts == 1) & ~self._is_gridded
        self._is_monotone[is_plain] &= (limits.low > views[0].floor[is_plain]) & (
            limits.norm == "l0"
        )
        self.can_list = not (
            is_curved & space.movable & ~self._is_gridded & ~self._is_monotone
        ).any()

    @property
    def ceiling(self) -> float:
        """The cost up to which no value is left out. It is above the budget."""
        limits, steps = self._space.limits, steps_that_matter(self._space, self._budget)
        is_cut = self._is_gridded[: len(steps)] & np.isfinite(steps)
        return float((steps[is_cut] * (limits.rate * limits.step)[is_cut]).min(initial=np.inf))

    def __call__(self, columns: Ints, values: Floats) -> Pieces:
        """The pieces of the cells with these columns and values, in the order of the cells."""
        parts = [
            self._jumps(columns, values),
            *self._slides(columns, values),
            *self._along_curves(columns, values),
        ]
        pieces = Pieces._make(map(np.concatenate, zip(*parts, strict=True)))
        pieces = pieces.take(np.isfinite(pieces.price) & (pieces.least <= pieces.most))
        # Only what the model takes may be put to its transformers.
        cell, moves = pieces.cell, differs(pieces.origin, values[pieces.cell])
        at = columns[cell[moves]]
        before = self._effects(at, values[cell[moves]])
        pieces.effect[moves] = self._effects(at, pieces.origin[moves]) - before
        is_felt = pieces.effect.any(axis=1) | pieces.slope.any(axis=1)
        return pieces.take(np.flatnonzero(is_felt)[np.argsort(cell[is_felt], kind="stable")])

    def values_at(self, pieces: Pieces, amounts: Floats, columns: Ints, old: Floats) -> Floats:
        """The values that these amounts of the pieces give their cells."""
        limits, new = self._space.limits, pieces.origin + amounts
        is_curved = self._is_monotone[columns] & (pieces.sign != 0)
        slides = (pieces.sign != 0) & ~self._space.is_word(columns) & ~is_curved
        new[slides] = limits.moved(columns[slides], old[slides], (pieces.sign * amounts)[slides])
        if is_curved.any():
            wanted = self._inverse(pieces.take(is_curved), amounts[is_curved], columns[is_curved])
            new[is_curved] = limits.nearest(columns[is_curved], old[is_curved], wanted)
        return np.asarray(new)

    def _inverse(self, pieces: Pieces, amounts: Floats, columns: Ints) -> Floats:
        """The values at which curves have come so far, and at least that."""
        limits, sign, found = self._space.limits, pieces.sign, np.empty(len(columns))
        ends = np.where(sign > 0, limits.high[columns], -limits.low[columns])
        ends, starts = np.minimum(ends, self._space.table.largest[columns]), sign * pieces.origin
        for keenest, at in groups(np.abs(pieces.slope).argmax(axis=1)):
            has_come = partial(
                _has_come, self._views[keenest], pieces.take(at), amounts[at], columns[at]
            )
            found[at] = first_above(
                has_come, starts[at], ends[at], limits.step[columns[at]] == 1, ()
            )
        return np.asarray(sign * found.clip(starts, ends))

    def _along_curves(self, columns: Ints, values: Floats) -> Iterator[Pieces]:
        limits, monotone = self._space.limits, np.flatnonzero(self._is_monotone[columns])
        for sign in (-1.0, 1.0) if len(monotone) else ():
            least, most = limits.span(columns[monotone], values[monotone], sign)
            cell, ends = monotone[least <= most], np.array([least, most])[:, least <= most]
            at, largest = columns[cell], self._space.table.largest[columns[cell]]
            near, far = (
                limits.moved(at, values[cell], sign * it).clip(-largest, largest) for it in ends
            )
            change = self._effects(at, far) - self._effects(at, near)
            length = np.abs(change).max(axis=1)
            slope = change / np.where(length > 0, length, 1)[:, None]
            yield self._pieces(cell, (near, sign, 0.0, length, False, limits.cost[at], 0.0), slope)

    def _effects(self, columns: Ints, values: Floats) -> Floats:
        return np.column_stack([it.effect(columns, values) for it in self._views])

    def _slides(self, columns: Ints, values: Floats) -> Iterator[Pieces]:
        space, limits = self._space, self._space.limits
        is_straight, is_word = self._is_straight[columns], space.is_word(columns)
        cell = np.flatnonzero(is_straight & ~is_word)
        at, value = columns[cell], values[cell]
        is_sized = limits.is_sized[at] & ~np.isnan(value)
        prices = (
            np.where(is_sized, 0, limits.cost[at]),
            is_sized * limits.rate[at] * limits.unit(at),
        )
        for sign in (-1.0, 1.0):
            stretch = limits.origin(at, value), sign, *limits.span(at, value, sign)
            slope = self._slopes[at] * sign * limits.unit(at)[:, None]
            yield self._pieces(cell, (*stretch, limits.step[at] > 0, *prices), slope)

        cell = np.flatnonzero(is_straight & is_word)
        at, count = columns[cell], values[cell]
        add, disguise = space.word_prices[[ADD, DISGUISE]][:, at]
        may_add, rate = np.isfinite(add), np.where(np.isfinite(add), add, 0)
        more = count, 1.0, 1.0, np.where(may_add, np.inf, 0), True, 0.0, rate
        # A disguise hides every occurrence, and then some may be added again.
        fewer = (
            0.0,
            1.0,
            0.0,
            np.minimum(count - 1, np.where(may_add, np.inf, 0)),
            True,
            disguise,
            rate,
        )
        for fields in (fewer, more):
            yield self._pieces(cell, fields, self._slopes[at])

    def _jumps(self, columns: Ints, values: Floats) -> Pieces:
        cell, targets = map(np.concatenate, zip(*self._targets(columns, values), strict=True))
        order = np.lexsort((targets, cell))
        cell, targets = cell[order], targets[order]
        is_new = differs(targets, values[cell])
        is_new[1:] &= (np.diff(cell) > 0) | differs(targets[1:], targets[:-1])
        cell, targets = cell[is_new], targets[is_new]
        price = self._space.prices_to(columns[cell], values[cell], targets)
        slope = np.zeros((len(cell), len(self._views)))
        return self._pieces(cell, (targets, 0.0, 0.0, 0.0, True, price, 0.0), slope)

    def _targets(self, columns: Ints, values: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Single values for some cells: a gap, the choices, a grid, or the far side of a step."""
        space, limits, is_word = self._space, self._space.limits, self._space.is_word(columns)
        plain = np.flatnonzero(~is_word)
        blankable = plain[limits.blankable[columns[plain]]]
        yield blankable, np.full(len(blankable), np.nan)
        for at in np.flatnonzero(self._is_listed[columns]).tolist():
            yield np.full(len(choices := limits.choices[columns[at]]), at), choices

        curved = np.flatnonzero(self._is_gridded[columns])
        steps = steps_that_matter(space, self._budget)[columns[curved]]
        owner, grid = limits.grid(columns[curved], values[curved], steps)
        yield curved[owner], grid

        words = np.flatnonzero(self._is_stepped[columns] & is_word)
        yield words, np.zeros(len(words))
        for past in (0, 1):
            yield words, np.maximum(np.round(self._views[0].cut[columns[words]]) + past, 0)

        if len(stepped := np.flatnonzero(self._is_stepped[columns] & ~is_word)):
            cuts = [self._cuts(column) for column in columns[stepped].tolist()]
            cell = stepped[spread(np.array([len(it) for it in cuts]))[0]]
            for wanted in around_cuts(space, columns[cell], values[cell], np.concatenate(cuts)):
                yield cell, limits.nearest(columns[cell], values[cell], wanted)

    def _cuts(self, column: int) -> Floats:
        """A class places a cut exactly only if it feels it, so take those of all."""
        return np.unique(np.hstack([it.bin_cuts.get(column, it.cut[column]) for it in self._views]))

    def _pieces(self, cell: Ints, fields: tuple[Any, ...], slope: Floats) -> Pieces:
        spread_out = (np.broadcast_to(it, len(cell)) for it in fields)
        return Pieces._make([cell, *spread_out, np.zeros_like(slope), slope])


def _has_come(
    view: AdditiveView, pieces: Pieces, amounts: Floats, columns: Ints, which: Ints, values: Floats
) -> Bools:
    """Whether these values, counted the way that each piece goes, change the score by so much."""
    both = np.append(pieces.origin[which], pieces.sign[which] * values)
    before, after = view.effect(np.tile(columns[which], 2), both).reshape(2, -1)
    return np.asarray(np.abs(after - before) >= amounts[which])
