"""All that can be done to a cell, and what it does to each class of an additive model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, differs, spread
from stockade.attacks.solvers.additive.moves import around_cuts, has_small_grid, steps_that_matter
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE


class Pieces(NamedTuple):
    """Stretches of the values that cells may take, along which price and effect are straight.

    A piece goes from `least` to `most` units from its `origin`, the way that `sign` says. Going t
    units costs `price + rate * t`, and adds `effect + slope * t` to the classes' scores. A single
    value is its origin, with t of 0.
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
    """Lists the pieces of cells. With several rivals, no move is useless and no end is best."""

    def __init__(self, views: Sequence[AdditiveView], space: Space, budget: float) -> None:
        self._views, self._space, self._budget = views, space, budget
        self._slopes = np.column_stack([it.slope for it in views])
        self._dependence = dependence = views[0].dependence
        columns = np.arange(space.width)
        self._is_listed = np.isin(columns, list(space.limits.choices))
        self._is_straight = (dependence <= Dependence.AFFINE) & ~self._is_listed
        self._is_stepped = (dependence == Dependence.STEP) | np.isin(
            columns, list(views[0].bin_cuts)
        )
        self._is_stepped &= ~self._is_listed
        self._is_curved = ~(self._is_listed | self._is_straight | self._is_stepped)

    @property
    def can_list(self) -> bool:
        """Whether every column behind a curve has few enough values."""
        curved = np.flatnonzero(self._is_curved & self._space.movable)
        is_small = has_small_grid(self._space, self._budget)
        return not self._space.is_word(curved).any() and bool(is_small[curved].all())

    @property
    def ceiling(self) -> float:
        """The cost up to which no value is left out. It is above the budget."""
        limits, steps = self._space.limits, steps_that_matter(self._space, self._budget)
        is_cut = self._is_curved[: len(steps)] & np.isfinite(steps)
        return float((steps[is_cut] * (limits.rate * limits.step)[is_cut]).min(initial=np.inf))

    def __call__(self, columns: Ints, values: Floats) -> Pieces:
        """The pieces of the cells with these columns and values, in the order of the cells."""
        parts = [self._jumps(columns, values), *self._slides(columns, values)]
        pieces = Pieces._make(map(np.concatenate, zip(*parts, strict=True)))
        pieces = pieces.take(np.isfinite(pieces.price) & (pieces.least <= pieces.most))
        # Only what the model takes may be put to its transformers.
        cell, moves = pieces.cell, differs(pieces.origin, values[pieces.cell])
        at = columns[cell[moves]]
        pieces.effect[moves] = np.column_stack(
            [
                it.effect(at, pieces.origin[moves]) - it.effect(at, values[cell[moves]])
                for it in self._views
            ]
        )
        is_felt = pieces.effect.any(axis=1) | pieces.slope.any(axis=1)
        return pieces.take(np.flatnonzero(is_felt)[np.argsort(cell[is_felt], kind="stable")])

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
        for cell in np.flatnonzero(self._is_listed[columns]).tolist():
            yield np.full(len(choices := limits.choices[columns[cell]]), cell), choices

        curved = np.flatnonzero(self._is_curved[columns])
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
