"""Compiled steps of a multiple-choice knapsack: one option for each column, which gain enough.

Column j has the options from `low[j]` up to `high[j]`, each with a `cost` and a `gain`.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled

_MOST_RATES = 60


@compiled
def best_at(cost: Floats, gain: Floats, low: Ints, high: Ints, rate: float) -> Ints:
    """Each column's option whose cost, less its gain at this rate, is lowest."""
    picks = low.copy()
    for column in range(len(low)):
        lowest = np.inf
        for option in range(low[column], high[column]):
            net = cost[option] - rate * gain[option]
            if net < lowest:
                lowest, picks[column] = net, option
    return picks


@compiled
def relaxed(
    cost: Floats, gain: Floats, low: Ints, high: Ints, need: float
) -> tuple[float, float, Ints, Ints]:
    """The Lagrangian bound, its rate, and the best picks that fall short and that gain enough.

    Cost and gain must rise within each column. The next rate is that at which the two picks tie.
    """
    short, enough = low, high - 1
    bound, rate = total(cost, short), 0.0
    if total(gain, enough) < need:
        return np.inf, rate, short, enough
    if total(gain, short) >= need:
        return bound, rate, short, short
    for _ in range(_MOST_RATES):
        rise = total(cost, enough) - total(cost, short)
        rate = rise / (total(gain, enough) - total(gain, short))
        picks = best_at(cost, gain, low, high, rate)
        lacking = need - total(gain, picks)
        value = total(cost, picks) + rate * lacking
        bound = max(bound, value - 1e-14 * rate * abs(need))
        tie = total(cost, short) + rate * (need - total(gain, short))
        if value >= tie - 1e-12 * abs(tie):
            break
        short, enough = (picks, enough) if lacking > 0 else (short, picks)
    return bound, rate, short, enough


@compiled
def mended(
    cost: Floats, gain: Floats, low: Ints, high: Ints, need: float, picks: Ints
) -> tuple[float, Ints]:
    """The cheapest picks that gain enough and differ from these in one column at most."""
    lacking, extra, best = need - total(gain, picks), np.inf, (0, picks[0])
    for column in range(len(low)):
        old = picks[column]
        for option in range(low[column], high[column]):
            if gain[option] - gain[old] >= lacking and cost[option] - cost[old] < extra:
                extra, best = cost[option] - cost[old], (column, option)
    picks = picks.copy()
    picks[best[0]] = best[1]
    return (total(cost, picks) if extra < np.inf else np.inf), picks


@compiled
def total(values: Floats, picks: Ints) -> float:
    result = 0.0
    for option in picks:
        result += values[option]
    return result
