"""A threat model resolved against data: each column's limits and prices, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stockade.arrays import Bools, Floats, Ints, groups, spread

# Costs and bounds are compared to this relative error, so that 3 x 0.1 fits a budget of 0.3.
TOLERANCE = 1e-9
# How far from a whole number of steps a move may be: single precision stores 0.1 that badly.
STEP_TOLERANCE = 1e-6


def exceeds(cost: Any, limit: Any) -> Any:
    return cost > limit * (1 + TOLERANCE)


@dataclass(frozen=True)
class Limits:
    """One entry for each column in every array.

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
    inferred
        Whether the data, rather than the user, limits a column that may change.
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
    inferred: Bools
    choices: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def power(self) -> int:
        """Prices add up once raised to this power."""
        return 2 if self.norm == "l2" else 1

    @property
    def movable(self) -> Bools:
        return self.up | self.down

    @property
    def is_binary(self) -> Bools:
        return np.asarray((self.low == 0) & (self.high == 1) & (self.step == 1))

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
        target = self.origin(columns, values) + units * self.unit(columns)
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
        units = (wanted - self.origin(columns, values)) / self.unit(columns)
        sign = np.where(units < 0, -1.0, 1.0)
        least, most = self.span(columns, values, sign)
        size = np.where(self.step[columns] > 0, np.round(np.abs(units)), np.abs(units))
        target = self.moved(columns, values, sign * np.clip(size, least, most))
        target = np.where(self.is_category[columns] | np.isnan(wanted), wanted, target)
        target = np.where((wanted == values) | ((size == 0) & ~np.isnan(values)), values, target)
        return np.where(np.isfinite(self.prices(columns, values, target)), target, values)

    def prices(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """The price of each change; infinite where it is not allowed."""
        step, category = self.step[columns], self.is_category[columns]
        up, down = self.up[columns], self.down[columns]
        filled, blanked = np.isnan(old), np.isnan(new)

        with np.errstate(invalid="ignore"):
            units = np.abs(new - self.origin(columns, old)) / self.unit(columns)
            off_step = np.abs(units - np.round(units)) > STEP_TOLERANCE + 1e-15 * units
        numeric_ok = (self.low[columns] <= new) & (new <= self.high[columns]) & np.isfinite(new)
        numeric_ok &= ~((step > 0) & off_step)
        allowed = (category | numeric_ok) & np.where(
            filled, up | down, np.where(new > old, up, down)
        )
        if self.choices:
            listed = np.flatnonzero(np.isin(columns, list(self.choices)))
            for column, at in groups(columns[listed]):
                allowed[listed[at]] &= np.isin(new[listed[at]], self.choices[column])
        allowed = np.where(blanked, self.blankable[columns], allowed)

        distance = np.where(step > 0, np.round(units) * step, units)
        sizeless = category | filled | blanked | (self.norm == "l0")
        price = np.where(sizeless, self.cost[columns], self.rate[columns] * distance)
        unchanged = (new == old) | (filled & blanked)
        return np.where(unchanged, 0.0, np.where(allowed, price, np.inf))
