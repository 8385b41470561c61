"""For each sample: the state of each column, and the cheapest way into every other state."""

import math
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled, compiled_in_place, subroutine
from stockade.attacks.solvers.trees.layout import States, Trees
from stockade.attacks.solvers.trees.walking import margins_at
from stockade.threat.limits import STEP_TOLERANCE, ColumnLimits


class StatePrices(NamedTuple):
    """A sample's `home` state in each column, and for each state its `price` and a `value` in it.

    A price is raised to the norm's power, and is infinite for a state out of reach.
    """

    home: Ints
    price: Floats
    value: Floats

    def of(self, row: int) -> "StatePrices":
        """One sample's, from those of several."""
        return StatePrices(self.home[row], self.price[row], self.value[row])


def home_states(states: States, samples: Floats) -> Ints:
    """The state of each value."""
    homes = np.empty(samples.shape, np.int64)
    _locate(states.first, states.least, np.ascontiguousarray(samples), homes)
    return homes


def margins_of(trees: Trees, states: States, samples: Floats) -> Floats:
    return margins_at(trees, home_states(states, samples))


def batch_prices(
    states: States, limits: ColumnLimits, samples: Floats, limit: float
) -> StatePrices:
    """Price every state, a row for each sample. Those that cost over `limit` are out of reach."""
    homes, samples = home_states(states, samples), np.ascontiguousarray(samples)
    prices, values = np.empty((2, len(samples), len(states.least)))
    _price(states, limits, samples, homes, float(limit), prices, values)
    return StatePrices(homes, prices, values)


@compiled
def state_prices(states: States, limits: ColumnLimits, sample: Floats, limit: float) -> StatePrices:
    """As `batch_prices` for one sample, in a form that compiled code can call."""
    samples, homes = np.empty((1, len(sample))), np.empty((1, len(sample)), np.int64)
    for j in range(len(sample)):
        samples[0, j] = sample[j]
    prices, values = np.empty((1, len(states.least))), np.empty((1, len(states.least)))
    _locate(states.first, states.least, samples, homes)
    _price(states, limits, samples, homes, limit, prices, values)
    return StatePrices(homes[0], prices[0], values[0])


@compiled_in_place
def _locate(first: Ints, least: Floats, samples: Floats, homes: Ints) -> None:
    for row in range(len(samples)):
        for j in range(len(first) - 1):
            x, low, high = samples[row, j], first[j], first[j + 1] - 1
            # A missing state is last, and no number is at least its NaN.
            while low < high and not math.isnan(x):
                middle = (low + high + 1) >> 1
                low, high = (middle, high) if least[middle] <= x else (low, middle - 1)
            homes[row, j] = high


@compiled_in_place
def _price(
    states: States,
    limits: ColumnLimits,
    samples: Floats,
    homes: Ints,
    limit: float,
    prices: Floats,
    values: Floats,
) -> None:
    first, least, most, is_open = states
    for j in range(len(first) - 1):
        low, high, step = limits.low[j], limits.high[j], limits.step[j]
        up, down, cost, rate = limits.up[j], limits.down[j], limits.cost[j], limits.rate[j]
        is_word, is_sized = limits.is_word[j], limits.is_sized[j]
        anchor = low if low > -np.inf else high if high < np.inf else 0.0
        for row in range(len(samples)):
            x, home = samples[row, j], homes[row, j]
            missing = math.isnan(x)
            for state in range(first[j], first[j + 1]):
                prices[row, state], values[row, state] = np.inf, np.nan
                target, paid, blank = least[state], cost, math.isnan(least[state])
                allowed = (up or down) if missing or blank else up if state > home else down
                if not (allowed and is_open[state]):
                    continue
                if is_word:
                    target = max(target, 0.0)
                    if state > home:
                        paid = rate * (target - x)
                    elif target > 0:
                        paid = cost + rate * target
                elif not (blank or limits.is_category[j]):
                    origin = anchor if missing else x
                    target = _entry(origin, target, most[state], low, high, step, is_sized)
                    if math.isnan(target):
                        continue
                    if is_sized and not missing:
                        length = abs(target - x)
                        paid = rate * (step * np.rint(length / step) if step else length)
                paid = paid * paid if limits.power == 2 else paid
                if paid <= limit:
                    prices[row, state], values[row, state] = paid, target
            prices[row, home], values[row, home] = 0.0, x


@subroutine
def _entry(
    origin: float, least: float, most: float, low: float, high: float, step: float, nearest: bool
) -> float:
    """An allowed value from `least` to `most`, in whole steps from `origin`; NaN if none is."""
    start, end = max(least, low), min(most, high)
    if start > end:
        return np.nan
    # What rounds to 0 may stand for an absent value, and only 0 itself is absent.
    is_zero = start <= 0 <= end and end - start < 1e-40
    wanted = 0.0 if is_zero else min(max(origin, start), end)
    if step == 0:
        # Where distance is free, stay clear of the edge, which rounding elsewhere could move.
        inside = min(end - start, max(abs(wanted), 1.0)) / 2
        if nearest or is_zero or start < wanted < end:
            return wanted
        return wanted + (inside if wanted == start else -inside)
    for extra in (0, 1, -1):
        target = origin + (np.rint((wanted - origin) / step) + extra) * step
        in_range: float = min(max(target, low), high)
        if abs(in_range - target) <= STEP_TOLERANCE * step and least <= in_range <= most:
            return in_range
    # Far from 0, the steps fall between the numbers that can be written.
    return wanted if step < 2e-15 * max(abs(origin), abs(wanted)) else np.nan
