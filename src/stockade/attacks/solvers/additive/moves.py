"""The moves that can lower an additive model's margin."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, ParallelArrays, groups, spread
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.edits import SET, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE

_MOST_GRID_POINTS = 1000
# A shorter move than this has a price that cannot be squared.
_SHORTEST = 1e-60


@dataclass(frozen=True)
class Moves(ParallelArrays):
    """Moves that lower the margin. At most one may be taken in each column of each row.

    Taking an amount t of a move, from `least` to `most`, lowers the margin by `gain * t` at the
    price `price * t`. A jump (`sign` 0) is the change of its `kind` and `value`, and t is 1.
    Any other move adds a word t times, or goes t units up or down from `value`.
    """

    row: Ints
    column: Ints
    gain: Floats
    price: Floats
    least: Floats
    most: Floats
    whole: Bools
    value: Floats
    sign: Floats
    kind: Ints

    @classmethod
    def joined(cls, parts: Iterable["Moves"]) -> "Moves":
        parts = [part for part in parts if len(part)] or [_NO_MOVES]
        return parts[0] if len(parts) == 1 else super().joined(parts)

    def first_of_each_cell(self) -> Ints:
        """Where the moves are sorted by cell."""
        return np.flatnonzero(np.diff(self.row, prepend=-1) | np.diff(self.column, prepend=-1))

    def as_edits(self, amounts: Floats, rows: Ints, space: Space) -> Edits:
        """One candidate for each of the samples `rows`, which `row` counts through."""
        taken, amounts = self.take(amounts > 0), amounts[amounts > 0]
        values = np.where(taken.sign == 0, taken.value, amounts)
        sliding = (taken.sign != 0) & (taken.kind == SET)
        values[sliding] = space.limits.moved(
            taken.column[sliding], taken.value[sliding], (taken.sign * amounts)[sliding]
        )
        return Edits(rows, taken.row, taken.column, values, taken.kind)


_NO_MOVES = Moves(*(np.empty(0, it) for it in (int, int, *[float] * 4, bool, float, float, int)))


@dataclass(frozen=True)
class _Cells(ParallelArrays):
    row: Ints
    column: Ints
    value: Floats


def steps_that_matter(space: Space, budget: float) -> Floats:
    """For each column: where moves are priced by size, a step more than the budget pays for."""
    limits = space.limits
    is_sized = (limits.norm != "l0") & (limits.step > 0) & ~space.has_gaps
    affordable = np.full(len(is_sized), np.inf)
    np.divide(budget * (1 + 3 * TOLERANCE), limits.rate * limits.step, affordable, where=is_sized)
    return np.asarray(np.floor(affordable) + 1)


def has_small_grid(space: Space, budget: float) -> Bools:
    limits = space.limits
    is_short = limits.high - limits.low <= limits.step * _MOST_GRID_POINTS
    return np.asarray(is_short | (steps_that_matter(space, budget) <= _MOST_GRID_POINTS))


def around_cuts(space: Space, columns: Ints, values: Floats, below: Floats) -> Iterator[Floats]:
    """Values on both sides of a step. Which allowed one is nearest depends on rounding."""
    above = np.maximum(space.table.beside(columns, below, 1), below + _SHORTEST)
    step, size = space.limits.step[columns], np.fmax(np.abs(below), np.abs(values))
    # Of equal moves the first is kept, and where distance is free that stays clear of the cut.
    clear = np.where(step > 0, 0.9 * step, 1e-3 * np.where(size > 0, size, 1))
    for nudge in (clear, 0.45 * step, 0 * step, 1e-15 * size):
        yield above + nudge
        yield below - nudge
    if space.table.has_single_precision:
        # Steps may be finer than the column's numbers, and round across the cut from halfway.
        for share in (-0.9, -0.45, 0.45, 0.9):
            yield np.where(step > 0, below / 2 + above / 2 + share * step, above)


def unlisted_columns(view: AdditiveView, space: Space, budget: float) -> Ints:
    """The columns whose curved effect has no known best: at an end, by a bin or on a small grid."""
    limits, columns = space.limits, space.plain_columns
    curved = columns[view.dependence[columns] > Dependence.STEP]
    curved = curved[~np.isin(curved, [*limits.choices, *view.bin_cuts])]
    ends_suffice = (view.dependence[curved] == Dependence.MONOTONE) & (limits.norm == "l0")
    return np.asarray(curved[~(ends_suffice | has_small_grid(space, budget)[curved])])


def can_list_moves(view: AdditiveView, space: Space, budget: float) -> bool:
    """Whether a `MoveFinder` finds all the moves that matter."""
    return view.has_plain_words and not len(unlisted_columns(view, space, budget))


@dataclass(frozen=True)
class MoveFinder:
    """Lists the useful moves of cells. An unbounded move stops at the gain `plenty`.

    In the columns that are `left_out`, it lists only the move to a blank.
    """

    view: AdditiveView
    space: Space
    plenty: float
    budget: float
    left_out: Ints | tuple[()] = ()

    @cached_property
    def ceiling(self) -> float:
        """The cost up to which no move is left out. It is above the budget."""
        limits, columns = self.space.limits, self.space.plain_columns
        curved = columns[self.view.dependence[columns] > Dependence.STEP]
        steps, step = self._most_steps[curved], limits.step[curved]
        is_cut = np.isfinite(steps)
        return float((steps[is_cut] * (limits.rate[curved] * step)[is_cut]).min(initial=np.inf))

    @cached_property
    def _most_steps(self) -> Floats:
        """How many steps of a grid to list; infinite where the whole grid is about as short."""
        limits, steps = self.space.limits, steps_that_matter(self.space, self.budget)
        is_short = limits.high - limits.low <= limits.step * np.minimum(steps, _MOST_GRID_POINTS)
        return np.where(is_short, np.inf, steps)

    def __call__(self, row: Ints, column: Ints, value: Floats) -> Moves:
        """Every useful move of the cells with these rows, columns and values."""
        cells, word = _Cells(row, column, value), self.space.is_word(column)
        plain = cells.take(self.space.is_plain[column])
        kinds = (self._of_words, cells.take(word)), (self._of_columns, plain)
        found = (moves for of, its in kinds if len(its.row) for moves in of(its))
        useful = (it.take(np.isfinite(it.price) & (it.gain > 0)) for it in found)
        return _without_worse_jumps(Moves.joined(useful))

    def _of_words(self, cells: _Cells) -> Iterator[Moves]:
        slope, is_step = (
            self.view.slope[cells.column],
            self.view.dependence[cells.column] == Dependence.STEP,
        )
        present = cells.take((slope > 0) & (cells.value > 0))
        yield self._jumps(present, np.zeros(len(present.row)), DISGUISE)

        stepped = cells.take((slope < 0) & is_step)
        for past in (0, 1):
            counts = np.round(self.view.cut[stepped.column]) + past
            more = counts > stepped.value
            yield self._jumps(stepped.take(more), counts[more], ADD)

        linear = cells.take((slope < 0) & ~is_step)
        gain, ones = -self.view.slope[linear.column], np.ones(len(linear.row))
        price, kinds = self.space.word_prices[ADD, linear.column], np.full(len(gain), ADD)
        most = np.ceil(self.plenty / gain)
        yield Moves(
            linear.row, linear.column, gain, price, ones, most, ones > 0, linear.value, ones, kinds
        )

    def _of_columns(self, cells: _Cells) -> Iterator[Moves]:
        limits = self.space.limits
        blankable = cells.take(limits.blankable[cells.column])
        yield self._jumps(blankable, np.full(len(blankable.row), np.nan))

        cells = cells.take(~np.isin(cells.column, self.left_out))
        listed = np.isin(cells.column, list(limits.choices))
        if listed.any():
            yield self._to_choices(cells.take(listed))

        is_binned = np.isin(cells.column, list(self.view.bin_cuts))
        yield from self._across_bins(cells.take(is_binned))
        listed |= is_binned

        shape = self.view.dependence[cells.column]
        ends_suffice = (shape == Dependence.MONOTONE) & (limits.norm == "l0")
        yield from self._downhill(cells.take(~listed & (shape <= Dependence.AFFINE)))
        stepped = cells.take(~listed & (shape == Dependence.STEP))
        yield from self._across_cut(stepped, self.view.cut[stepped.column])
        yield from self._along_curve(cells.take(~listed & ends_suffice))
        yield self._over_grid(cells.take(~listed & (shape > Dependence.STEP) & ~ends_suffice))

    def _to_choices(self, cells: _Cells) -> Moves:
        """Jumps to listed values, for all columns at once: asking the transformers is dear."""
        limits = self.space.limits
        columns, which = np.unique(cells.column, return_inverse=True)
        lists = [limits.choices[column] for column in columns.tolist()]
        owner, _ = spread(np.array([len(choices) for choices in lists]))
        choices = np.concatenate(lists)

        # Where any choice can be reached at one price, only the best matters.
        is_free = (limits.is_category & limits.up & limits.down)[columns[owner]]
        free, kept = np.flatnonzero(is_free), ~is_free
        effects = self.view.effect(columns[owner[free]], choices[free])
        for _, at in groups(owner[free]):
            kept[free[at[effects[at].argmin()]]] = True

        counts = np.bincount(owner[kept], minlength=len(columns))
        cell, choice = spread(counts[which])
        firsts = np.cumsum(counts) - counts
        return self._jumps(cells.take(cell), choices[kept][firsts[which[cell]] + choice])

    def _downhill(self, cells: _Cells) -> Iterator[Moves]:
        view, limits = self.view, self.space.limits
        # Half of all flags are at their downhill end already.
        falls, high, low = view.slope[cells.column] >= 0, limits.high, limits.low
        is_stopped = np.where(
            falls, cells.value <= low[cells.column], cells.value >= high[cells.column]
        )
        cells = cells.take(~is_stopped)
        column, value = cells.column, cells.value
        sign = np.where(view.slope[column] < 0, 1.0, -1.0)
        gain = np.abs(view.slope[column]) * limits.unit(column)
        least, most = limits.span(column, value, sign)
        head_start = view.effect(column, value) - view.effect(column, limits.origin(column, value))
        ample = np.ceil((self.plenty + np.abs(head_start)) / np.where(gain > 0, gain, np.inf))
        most = np.minimum(most, np.maximum(ample, least))

        jump = np.isnan(value) | (limits.norm == "l0")
        far = jump & (least <= most)
        yield self._jumps(
            cells.take(far), limits.moved(column[far], value[far], (sign * most)[far])
        )
        price = limits.rate[column] * limits.unit(column)
        whole, kinds = limits.step[column] > 0, np.full(len(gain), SET)
        slides = Moves(cells.row, column, gain, price, least, most, whole, value, sign, kinds)
        yield slides.take(~jump & (least <= most))

    def _across_bins(self, cells: _Cells) -> Iterator[Moves]:
        if len(cells.row):
            cuts = [self.view.bin_cuts[column] for column in cells.column.tolist()]
            cell, _ = spread(np.array([len(it) for it in cuts]))
            yield from self._across_cut(cells.take(cell), np.concatenate(cuts))

    def _across_cut(self, cells: _Cells, below: Floats) -> Iterator[Moves]:
        if len(cells.row):
            for wanted in around_cuts(self.space, cells.column, cells.value, below):
                yield self._towards(cells, wanted)

    def _along_curve(self, cells: _Cells) -> Iterator[Moves]:
        """Jumps to a curve's lowest point: its downhill end, or around the edge of its domain."""
        limits, table = self.space.limits, self.space.table
        if len(cells.row):
            sign = np.where(self.view.weight[cells.column] < 0, 1.0, -1.0)
            yield self._towards(cells, sign * table.largest[cells.column])
        cells = cells.take(np.isfinite(self.view.floor[cells.column]))
        if len(cells.row):
            floor, step = self.view.floor[cells.column], limits.step[cells.column]
            above = table.beside(cells.column, floor, 1)
            for wanted in (
                floor - step - 0.5,
                floor,
                above,
                above + 0.45 * step,
                above + 0.9 * step,
            ):
                yield self._towards(cells, wanted)

    def _over_grid(self, cells: _Cells) -> Moves:
        if not len(cells.row):
            return _NO_MOVES
        cell, targets = self.space.limits.grid(
            cells.column, cells.value, self._most_steps[cells.column]
        )
        return self._jumps(cells.take(cell), targets)

    def _towards(self, cells: _Cells, wanted: Floats) -> Moves:
        return self._jumps(cells, self.space.limits.nearest(cells.column, cells.value, wanted))

    def _jumps(self, cells: _Cells, targets: Floats, kind: int = SET) -> Moves:
        """Jumps to these values or, for words, to these counts."""
        if not len(targets):
            return _NO_MOVES
        values = targets if kind == SET else np.maximum(targets - cells.value, 1)
        kinds = np.full(len(values), kind)
        price = self.space.prices(cells.column, cells.value, values, kinds)
        # The model may refuse to transform a value that is not allowed.
        legal = np.isfinite(price) & (price > 0)
        row, column, ones = cells.row[legal], cells.column[legal], np.ones(legal.sum())
        effect = self.view.effect
        gain = effect(column, cells.value[legal]) - effect(column, targets[legal])
        price, values, kinds = price[legal], values[legal], kinds[legal]
        return Moves(row, column, gain, price, ones, ones, ones > 0, values, 0 * ones, kinds)


def _without_worse_jumps(moves: Moves) -> Moves:
    """Of one cell's jumps that cost the same, keep the best. The result is sorted by cell."""
    cells = moves.row * (moves.column.max(initial=0) + 1) + moves.column
    order = np.argsort(cells, kind="stable")
    if np.diff(cells[order]).all():
        return moves.take(order)
    order = np.lexsort((-moves.gain, moves.price, moves.sign, cells))
    keys = (it[order] for it in (cells, moves.sign, moves.price))
    repeats = np.logical_and.reduce([key[1:] == key[:-1] for key in keys])
    return moves.take(order[np.append(True, ~repeats)])
