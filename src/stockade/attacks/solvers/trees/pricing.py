"""For one sample: the state of each column, and the cheapest way into every other state."""

import math
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.layout import States, Trees
from stockade.attacks.solvers.trees.walking import margin_at
from stockade.threat.limits import STEP_TOLERANCE, ColumnLimits


class StatePrices(NamedTuple):
    """A sample's `home` state in each column, and for each state its `price` and a `value` in it.

    A price is raised to the norm's power, and is infinite for a state out of reach.
    """

    home: Ints
    price: Floats
    value: Floats


@compiled
def home_states(states: States, sample: Floats) -> Ints:
    home = np.empty(len(sample), np.int64)
    for j in range(len(sample)):
        low, high = states.first[j], states.first[j + 1] - 1
        if not math.isnan(sample[j]):
            high -= math.isnan(states.least[high])
            while low < high:
                middle = (low + high + 1) // 2
                low, high = (
                    (middle, high) if states.least[middle] <= sample[j] else (low, middle - 1)
                )
        home[j] = high
    return home


@compiled
def margins_of(trees: Trees, states: States, samples: Floats) -> Floats:
    margins = np.empty(len(samples))
    for at in range(len(samples)):
        margins[at] = margin_at(trees, home_states(states, samples[at]))
    return margins


@compiled
def state_prices(states: States, limits: ColumnLimits, sample: Floats, limit: float) -> StatePrices:
    """Price every state for one sample. Those that cost more than `limit` are out of reach."""
    first, least, most, is_open = states
    home = home_states(states, sample)
    price, value = np.full(len(least), np.inf), np.full(len(least), np.nan)
    for j in range(len(sample)):
        x, low, high, step = sample[j], limits.low[j], limits.high[j], limits.step[j]
        up, down, cost, rate = limits.up[j], limits.down[j], limits.cost[j], limits.rate[j]
        is_word, is_sized, is_category = (
            limits.is_word[j],
            limits.is_sized[j],
            limits.is_category[j],
        )
        missing = math.isnan(x)
        anchor = low if low > -np.inf else high if high < np.inf else 0.0
        for state in range(first[j], first[j + 1]):
            blank = math.isnan(least[state])
            allowed = (up or down) if missing or blank else up if state > home[j] else down
            if not (allowed and is_open[state]):
                continue
            target, paid = least[state], cost
            if is_word:
                target = max(target, 0.0)
                if state > home[j]:
                    paid = rate * (target - x)
                elif target > 0:
                    paid = cost + rate * target
            elif not (blank or is_category):
                origin = anchor if missing else x
                target = _entry(origin, least[state], most[state], low, high, step, is_sized)
                if math.isnan(target):
                    continue
                if is_sized and not missing:
                    length = abs(target - x)
                    paid = rate * (step * np.rint(length / step) if step else length)
            paid = paid * paid if limits.power == 2 else paid
            if paid <= limit:
                price[state], value[state] = paid, target
        price[home[j]], value[home[j]] = 0.0, x
    return StatePrices(home, price, value)


@compiled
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
        in_range = min(max(target, low), high)
        if abs(in_range - target) <= STEP_TOLERANCE * step and least <= in_range <= most:
            return float(in_range)
    # Far from 0, the steps fall between the numbers that can be written.
    return wanted if step < 2e-15 * max(abs(origin), abs(wanted)) else np.nan
