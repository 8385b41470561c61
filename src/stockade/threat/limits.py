"""A threat model resolved against data: each column's limits and prices, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, groups, spread

# Costs and bounds are compared to this relative error, so that 3 x 0.1 fits a budget of 0.3.
TOLERANCE = 1e-9
# How far from a whole number of steps a move may be: single precision stores 0.1 that badly.
STEP_TOLERANCE = 1e-6
# A move can be too short for its price to be written, yet only a missed sample costs nothing.
LEAST_COST = 1e-40
# Stepping just past the boundary in single precision costs about this much more than reaching it.
NEARLY = 1e-5
_LARGEST = float(np.finfo(float).max)


def is_met(bound: Any, cost: Any, budget: float) -> Bools:
    """Whether a bound covers the budget, or meets the cost but for the step past the boundary."""
    return np.asarray((cost <= bound * (1 + NEARLY)) | exceeds(bound, budget))


def exceeds(cost: Any, limit: Any) -> Any:
    """Whether the cost is over the limit by more than rounding."""
    return cost > limit * (1 + TOLERANCE)


class ColumnLimits(NamedTuple):
    """The limits of some columns, in the form that solvers and compiled code take.

    The arrays are those of `Limits`. A column `is_sized` if a move is priced by its length. A
    word's column is its count, which rises at `rate` by additions and falls at `cost` by disguise.
    """

    low: Floats
    high: Floats
    step: Floats
    cost: Floats
    rate: Floats
    up: Bools
    down: Bools
    blankable: Bools
    is_category: Bools
    is_sized: Bools
    is_word: Bools
    power: int

    def take(self, columns: Ints) -> "ColumnLimits":
        fields: list[Any] = [array[columns] for array in self[:-1]]
        return ColumnLimits._make([*fields, self.power])


@dataclass(frozen=True)
class Undeclared:
    """For each key of a rule, the columns that may change and for which the user left it out.

    `step` holds only where the data then set one, and `blank` only where no other key rules it out.
    """

    low: Bools
    high: Bools
    step: Bools
    values: Bools
    blank: Bools


@dataclass(frozen=True)
class Limits:
    """What an attacker may do to each column, and at what price, in arrays by column.

    Attributes
    ----------
    step
        0 where the column is continuous.
    cost
        The price of a change that has no size: any under `l0`, else that of a category, or of
        filling or blanking a value.
    rate
        The price for each unit moved, under `l1` and `l2`.
    up, down, blankable
        Which moves are allowed.
    is_category, choices
        A category takes any of its `choices`. Another column that has them must also keep to its
        range and steps.
    inferred_low, inferred_high
        The range as the data completed it, before any end was opened.
    refused
        For some columns, the ends of a stretch of values on which the model fails.
    lacks_choices
        Whether rules can tell apart categories that the attacker has and `choices` does not list.
    stuck
        For some categories, the values that cannot be left.
    """

    norm: str
    low: Floats
    high: Floats
    step: Floats
    cost: Floats
    rate: Floats
    up: Bools
    down: Bools
    blankable: Bools
    is_category: Bools
    undeclared: Undeclared
    inferred_low: Floats
    inferred_high: Floats
    choices: Mapping[int, Floats] = field(default_factory=dict)
    refused: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    lacks_choices: bool = False
    stuck: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def power(self) -> int:
        """Prices add up once raised to this power."""
        return 2 if self.norm == "l2" else 1

    @property
    def movable(self) -> Bools:
        return self.up | self.down

    @property
    def is_sized(self) -> Bools:
        """The columns whose moves are priced by their length."""
        return ~self.is_category & (self.norm != "l0")

    @property
    def is_binary(self) -> Bools:
        return np.asarray((self.low == 0) & (self.high == 1) & (self.step == 1))

    @property
    def has_seen_range(self) -> Bools:
        """The columns that stop where the data did, and that an attacker may push further."""
        return np.asarray(
            (self.undeclared.low & np.isfinite(self.low))
            | (self.undeclared.high & np.isfinite(self.high))
        )

    @property
    def rests_on_data(self) -> Bools:
        """Whether the data, and neither the user nor the model, limits a column."""
        return self.has_seen_range | self.undeclared.step

    @property
    def inferred(self) -> Bools:
        """Whether any of a column's limits was worked out, and not declared."""
        return self.rests_on_data | self.undeclared.values

    def with_words(self, add: Floats, disguise: Floats) -> ColumnLimits:
        """The limits of all columns, followed by those of words that have these prices."""
        yes = np.ones(len(add), bool)
        return ColumnLimits(
            low=np.append(self.low, np.zeros(len(add))),
            high=np.append(self.high, np.full(len(add), np.inf)),
            step=np.append(self.step, np.ones(len(add))),
            cost=np.append(self.cost, disguise),
            rate=np.append(self.rate, add),
            up=np.append(self.up, np.isfinite(add)),
            down=np.append(self.down, np.isfinite(disguise)),
            blankable=np.append(self.blankable, ~yes),
            is_category=np.append(self.is_category, ~yes),
            is_sized=np.append(self.is_sized, yes),
            is_word=np.append(np.zeros(len(self.low), bool), yes),
            power=self.power,
        )

    def opened(self, columns: Bools) -> "Limits":
        """With no end to these columns' ranges but those declared. Prices stay as they are."""
        return replace(
            self,
            low=np.where(columns & self.undeclared.low, -np.inf, self.low),
            high=np.where(columns & self.undeclared.high, np.inf, self.high),
        )

    def without_moves(self, columns: Ints) -> "Limits":
        """With these columns fixed."""
        is_free = ~np.isin(np.arange(len(self.up)), columns)
        up, down, blankable = (it & is_free for it in (self.up, self.down, self.blankable))
        return replace(self, up=up, down=down, blankable=blankable)

    def smoothed(self, columns: Bools) -> "Limits":
        """With no step in these columns but one that was declared. Prices stay as they are."""
        freed = columns & self.undeclared.step
        undeclared = replace(self.undeclared, step=self.undeclared.step & ~freed)
        return replace(self, step=np.where(freed, 0.0, self.step), undeclared=undeclared)

    def is_refused(self, columns: Ints, values: Floats) -> Bools:
        refused = np.zeros(len(columns), bool)
        if self.refused:
            at = np.flatnonzero(np.isin(columns, list(self.refused)))
            ends = np.empty((len(self.low), 2))
            ends[list(self.refused)] = list(self.refused.values())
            low, high = ends[columns[at]].T
            refused[at] = (low <= values[at]) & (values[at] <= high)
        return refused

    def is_stuck(self, columns: Ints, values: Floats) -> Bools:
        stuck = np.zeros(len(columns), bool)
        for column, codes in self.stuck.items():
            at = np.flatnonzero(columns == column)
            stuck[at] = np.isin(values[at], codes)
        return stuck

    def origin(self, columns: Ints, values: Floats) -> Floats:
        """Where steps are counted from: the value or, if it is missing, an end of the range."""
        low, high = self.low[columns], self.high[columns]
        anchor = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        return np.where(np.isnan(values), anchor, values)

    def unit(self, columns: Ints) -> Floats:
        """The length in which moves are counted: a step, or 1 where there is none."""
        return np.where(self.step[columns] > 0, self.step[columns], 1.0)

    def span(self, columns: Ints, values: Floats, sign: Any) -> tuple[Floats, Floats]:
        """The least and the most units that values may move up (`sign` 1) or down (-1).

        The least exceeds the most where no such move is allowed.
        """
        origin, unit = self.origin(columns, values), self.unit(columns)
        to_low, to_high = (self.low[columns] - origin) / unit, (self.high[columns] - origin) / unit
        least = np.maximum(np.where(sign > 0, to_low, -to_high), 0)
        most = np.where(sign > 0, to_high, -to_low)
        stepped, missing = self.step[columns] > 0, np.isnan(values)
        least = np.where(stepped, np.maximum(np.ceil(least - STEP_TOLERANCE), ~missing), least)
        most = np.where(stepped, np.floor(most + STEP_TOLERANCE), most)
        allowed = np.where(sign > 0, self.up[columns], self.down[columns]) & (most > 0)
        allowed = np.where(missing, self.up[columns] | self.down[columns], allowed)
        return least, np.where(allowed & ~self.is_category[columns], most, -1.0)

    def moved(self, columns: Ints, values: Floats, units: Floats) -> Floats:
        """The values after moving so many units, kept from rounding out of range."""
        with np.errstate(over="ignore"):
            target = self.origin(columns, values) + units * self.unit(columns)
        target = np.clip(target, -_LARGEST, _LARGEST)
        return np.clip(target, self.low[columns], self.high[columns])

    def grid(self, columns: Ints, values: Floats, most_steps: Any = np.inf) -> tuple[Ints, Floats]:
        """Every value that cells of stepped columns may move to, each with the cell it is for."""
        cells, targets = [], []
        for sign in (1, -1):
            least, most = self.span(columns, values, sign)
            counts = np.maximum(np.minimum(most, most_steps) - least + 1, 0)
            cell, further = spread(counts.astype(np.int64))
            cells.append(cell)
            targets.append(self.moved(columns[cell], values[cell], sign * (least[cell] + further)))
        return np.concatenate(cells), np.concatenate(targets)

    def nearest(self, columns: Ints, values: Floats, wanted: Floats) -> Floats:
        """The allowed value nearest to `wanted`, or the value itself where none lies that way."""
        with np.errstate(over="ignore"):
            units = (wanted - self.origin(columns, values)) / self.unit(columns)
        sign = np.where(units < 0, -1.0, 1.0)
        least, most = self.span(columns, values, sign)
        size = np.where(self.step[columns] > 0, np.round(np.abs(units)), np.abs(units))
        target = self.moved(columns, values, sign * np.clip(size, least, most))
        # Going there by a difference would lose a small number beside a large one.
        step, in_range = (
            self.step[columns],
            (self.low[columns] <= wanted) & (wanted <= self.high[columns]),
        )
        is_direct = in_range & (least <= size) & (size <= most) & ((step == 0) | (size > 2**53))
        target = np.where(is_direct, np.where(step == 1, np.round(wanted), wanted), target)
        target = np.where(self.is_category[columns] | np.isnan(wanted), wanted, target)
        target = np.where((wanted == values) | ((size == 0) & ~np.isnan(values)), values, target)
        return np.where(np.isfinite(self.prices(columns, values, target)), target, values)

    def prices(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """The price of each change; infinite where it is not allowed."""
        step, category = self.step[columns], self.is_category[columns]
        up, down = self.up[columns], self.down[columns]
        filled, blanked = np.isnan(old), np.isnan(new)

        with np.errstate(invalid="ignore", over="ignore"):
            origin, unit = self.origin(columns, old), self.unit(columns)
            units = np.abs(new - origin) / unit
            # Far from 0, the steps fall between the numbers that can be written.
            blur = 1e-15 * np.maximum(np.abs(new), np.abs(origin)) / unit
            off_step = np.abs(units - np.round(units)) > STEP_TOLERANCE + blur
        numeric_ok = (self.low[columns] <= new) & (new <= self.high[columns]) & np.isfinite(new)
        numeric_ok &= ~((step > 0) & off_step) & ~self.is_refused(columns, new)
        allowed = (category | numeric_ok) & np.where(
            filled, up | down, np.where(new > old, up, down)
        )
        if self.choices:
            listed = np.flatnonzero(np.isin(columns, list(self.choices)))
            for column, at in groups(columns[listed]):
                allowed[listed[at]] &= np.isin(new[listed[at]], self.choices[column])
        allowed = np.where(blanked, self.blankable[columns], allowed) & ~self.is_stuck(columns, old)

        sizeless = category | filled | blanked | (self.norm == "l0")
        with np.errstate(invalid="ignore", over="ignore"):
            distance = np.where(step > 0, np.round(units) * step, units)
            price = np.where(sizeless, self.cost[columns], self.rate[columns] * distance)
        unchanged = (new == old) | (filled & blanked)
        return np.where(unchanged, 0.0, np.where(allowed, price, np.inf))
