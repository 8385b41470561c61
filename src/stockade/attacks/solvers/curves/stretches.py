"""Stretches of the values that a cell may take, over which a curved effect can be bounded."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints, ParallelArrays, spread
from stockade.attacks.solvers.additive.moves import Moves
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.edits import SET, Edits
from stockade.threat.limits import LEAST_COST
from stockade.threat.space import Space

_MOST_COPIES = 64


@dataclass(frozen=True)
class Stretches(ParallelArrays):
    """The allowed values from `first` to `last`, which lead up or down from a cell's `value`.

    No move into a stretch costs less than `least_price` or lowers the margin by more than
    `most_gain`. The change of this `kind` to `last` has the `price` and the `gain`.
    """

    row: Ints
    column: Ints
    kind: Ints
    value: Floats
    sign: Floats
    first: Floats
    last: Floats
    least_price: Floats
    most_gain: Floats
    price: Floats
    gain: Floats

    @classmethod
    def of(cls, moves: Moves) -> Self:
        """Jumps and added words, as stretches of one value. The last count stands for all above."""
        move, more = spread(np.minimum(moves.most, _MOST_COPIES).astype(np.int64))
        its, times = moves.take(move), more + 1.0
        value, price = np.where(its.sign == 0, its.value, times), its.price * times
        most_gain = its.gain * np.where(times == _MOST_COPIES, its.most, times)
        cells = its.row, its.column, its.kind, its.value, its.sign
        return cls(*cells, value, value, price, most_gain, price, its.gain * times)

    @property
    def ends(self) -> Self:
        """Each stretch's last value alone."""
        return replace(self, first=self.last, least_price=self.price, most_gain=self.gain)

    def as_edits(self, rows: Ints) -> Edits:
        """One candidate for each of the samples `rows`, which `row` counts through in order."""
        return Edits(rows, self.row, self.column, self.last, self.kind)


@dataclass(frozen=True)
class StretchCutter:
    """Makes and cuts stretches. No turn lies inside one, so each feature is extreme at its ends."""

    view: AdditiveView
    space: Space

    def whole(self, rows: Ints, columns: Ints, ceiling: float) -> Stretches:
        """All that these columns of the samples can reach for the price `ceiling`."""
        limits, table = self.space.limits, self.space.table
        row, place = spread(np.full(len(rows), 2 * len(columns)))
        column, sign = columns[place // 2], np.where(place % 2, -1.0, 1.0)
        value = table.at(rows[row], column)
        least, most = limits.span(column, value, sign)
        affordable = np.ceil(ceiling / (limits.rate[column] * limits.unit(column)))
        is_sized = limits.is_sized[column] & ~np.isnan(value)
        most = np.where(is_sized, np.minimum(most, affordable), most)
        # The sum of a value and its distance from the end of the range may round short of that.
        most = np.where(limits.step[column] > 0, most, most * (1 + 1e-15))
        ends = [limits.moved(column, value, sign * it) for it in (least, most)]
        first, last = np.clip(ends, -table.largest[column], table.largest[column])
        kind, unknown = np.full(len(row), SET), np.full((4, len(row)), np.nan)
        whole = Stretches(row, column, kind, value, sign, first, last, *unknown).take(least <= most)
        first = np.where(whole.first == whole.value, self._after(whole, whole.value), whole.first)
        whole = replace(whole, first=first)
        return self._at_turns(replace(whole, last=self._short_of_flat_ends(whole)))

    def finer(self, stretches: Stretches, parts: int) -> Stretches:
        """Each in so many parts, whose distances from the cell's value rise by even factors."""
        owner, place = spread(np.full(len(stretches), parts - 1))
        its, share = stretches.take(owner), (place + 1) / parts
        origin = self.space.limits.origin(its.column, its.value)
        # Halves, so that no distance overflows.
        near, far = (np.abs(it / 2 - origin / 2) for it in (its.first, its.last))
        half = its.sign * np.maximum(near, far / 3**parts) ** (1 - share) * far**share
        return self._cut(stretches, owner, origin + half + half)

    def _at_turns(self, whole: Stretches) -> Stretches:
        limits, table = self.space.limits, self.space.table
        turns = [self.view.turns.get(it, ()) for it in whole.column.tolist()]
        owner, _ = spread(np.array([len(it) for it in turns], np.int64))
        columns, at = whole.column[owner], np.hstack([[], *turns])
        below, step = table.beside(columns, table.stored(columns, at), -1), limits.step[columns]
        # A quantile transformer leaps as soon as a common value is left.
        shortest = whole.first + whole.sign * LEAST_COST / 100 / limits.rate[whole.column]
        cuts = np.concatenate([np.where(step > 0, at - step, below), at, at + step, shortest])
        return self._cut(whole, np.append(np.tile(owner, 3), np.arange(len(whole))), cuts)

    def _short_of_flat_ends(self, whole: Stretches) -> Floats:
        """The last values that matter. Further out nothing changes, and a scaler may overflow."""
        low, high = (self.view.varies_between[side, whole.column] for side in (0, 1))
        end = np.where(whole.sign > 0, high, low)
        margin = self.space.limits.step[whole.column] + abs(end) / 1000 + 1e-30
        end = self._allowed(whole, end + whole.sign * margin)
        return np.asarray(np.clip(end, *np.sort([whole.first, whole.last], axis=0)))

    def _cut(self, stretches: Stretches, owner: Ints, cuts: Floats) -> Stretches:
        """The parts that end at the allowed values nearest to `cuts`, and at the old ends."""
        its = stretches.take(owner)
        # Times the sign, values rise from `first` to `last`.
        ends = self._allowed(its, cuts) * its.sign
        is_inside = (its.first * its.sign <= ends) & (ends < its.last * its.sign)
        owner = np.append(owner[is_inside], np.arange(len(stretches)))
        ends = np.append(ends[is_inside], stretches.last * stretches.sign)
        order = np.lexsort((ends, owner))
        owner, ends = owner[order], ends[order]
        is_first = np.diff(owner, prepend=-1) > 0
        parts, is_new = stretches.take(owner), is_first | (ends != np.roll(ends, 1))
        starts = self._after(parts, np.roll(ends, 1) * parts.sign) * parts.sign
        first = np.where(is_first, parts.first, np.minimum(starts, ends) * parts.sign)
        return self._measured(replace(parts, first=first, last=ends * parts.sign).take(is_new))

    def _allowed(self, its: Stretches, wanted: Floats) -> Floats:
        """The nearest values on the cells' steps, or else that their columns can hold."""
        limits, column = self.space.limits, its.column
        with np.errstate(over="ignore"):
            steps = np.round((wanted - limits.origin(column, its.value)) / limits.unit(column))
        stepped = limits.moved(column, its.value, steps)
        return np.where(limits.step[column] > 0, stepped, self.space.table.stored(column, wanted))

    def _after(self, its: Stretches, values: Floats) -> Floats:
        """The next allowed values, in the direction of the stretches."""
        step, table = self.space.limits.step[its.column], self.space.table
        above, below = (table.beside(its.column, values, sign) for sign in (1, -1))
        stepped = self._allowed(its, values + its.sign * step)
        return np.where(step > 0, stepped, np.where(its.sign > 0, above, below))

    def _measured(self, its: Stretches) -> Stretches:
        """With prices and gains, and without those that the model fails on or that gain nothing."""
        is_refused = self.space.limits.is_refused
        its = its.take(~(is_refused(its.column, its.first) & is_refused(its.column, its.last)))
        least_price, price = (
            self.space.prices(its.column, its.value, it, its.kind) for it in (its.first, its.last)
        )
        values = np.concatenate([its.value, its.first, its.last])
        own, first, last = np.split(self.view.terms(np.tile(its.column, 3), values), 3)
        its = replace(
            its,
            # Rounding may put the first value just out of range, which says nothing of the rest.
            least_price=np.where(np.isfinite(least_price), least_price, 0),
            most_gain=(own - np.minimum(first, last)).sum(axis=1),
            price=price,
            gain=(own - last).sum(axis=1),
        )
        return its.take(its.most_gain > 0)
