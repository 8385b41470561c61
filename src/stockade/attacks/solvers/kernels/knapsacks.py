"""Lagrangian bounds for the knapsacks that a budget makes of a box of pieces.

Variable `j` owns the pieces from `starts[j]` up to `starts[j + 1]`. Each is known by its two ends.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled

_ROUNDING = 1e-12
_MOST_MULTIPLIERS = 16
_BISECTIONS = 5


@compiled
def least_sum(
    starts: Ints, values: Floats, prices: Floats, budget: float
) -> tuple[float, float, Floats, Ints, Ints]:
    """A floor under the sum of the values at one end for each variable, within the budget.

    Also returns the multiplier of the budget, each piece's reduced cost, and the ends chosen just
    within the budget and just over it, as indices into the flattened arrays.
    """
    value, price = values.ravel(), prices.ravel()
    latest = over = _choice(starts, value, price, 1.0, 0.0)
    within = over if over[1] <= budget else _choice(starts, value, price, 0.0, 1.0)
    multiplier = 0.0
    for _ in range(_MOST_MULTIPLIERS if over[1] > within[1] else 0):
        # The dual is concave and piecewise linear, so go to where its two known lines meet.
        multiplier = max((within[0] - over[0]) / (over[1] - within[1]), 0.0)
        latest = _choice(starts, value, price, 1.0, multiplier)
        if not within[1] < latest[1] < over[1]:
            break
        if latest[1] <= budget:
            within = latest
        else:
            over = latest

    total, spent, chosen = latest
    reduced, size = np.empty(len(values)), multiplier * (budget + spent)
    for j in range(len(chosen)):
        best = value[chosen[j]] + multiplier * price[chosen[j]]
        size += abs(value[chosen[j]])
        for piece in range(starts[j], starts[j + 1]):
            near = values[piece, 0] + multiplier * prices[piece, 0]
            reduced[piece] = min(near, values[piece, 1] + multiplier * prices[piece, 1]) - best
    floor = total + multiplier * (spent - budget) - _ROUNDING * size
    return floor, multiplier, reduced, within[2], over[2]


@compiled
def _choice(
    starts: Ints, value: Floats, price: Floats, of_value: float, of_price: float
) -> tuple[float, float, Ints]:
    """The total value and price of the ends with the least weighted sum, and those ends."""
    total, spent, chosen = 0.0, 0.0, np.empty(len(starts) - 1, np.int64)
    for j in range(len(chosen)):
        lowest, best = np.inf, 2 * starts[j]
        for end in range(2 * starts[j], 2 * starts[j + 1]):
            weighted = of_value * value[end] + of_price * price[end]
            if weighted < lowest:
                lowest, best = weighted, end
        chosen[j], total, spent = best, total + value[best], spent + price[best]
    return total, spent, chosen


@compiled
def outline(starts: Ints, shifts: Floats, prices: Floats, power: int) -> Floats:
    """Each variable's free interval, and how far and at what rate it goes on from either end.

    The three rows each have a side, down or up, and a variable. Going `s` beyond the free
    interval costs at least `rate * s ** power`.
    """
    found = np.empty((3, 2, len(starts) - 1))
    shift, price = shifts.ravel(), prices.ravel()
    for j in range(len(starts) - 1):
        for side in range(2):
            sign, edge, room, rate = 2 * side - 1, -np.inf, 0.0, np.inf
            for end in range(2 * starts[j], 2 * starts[j + 1]):
                if price[end] <= 0:
                    edge = max(edge, sign * shift[end])
            for end in range(2 * starts[j], 2 * starts[j + 1]):
                beyond = sign * shift[end] - edge
                if beyond > 1e-100:
                    room = max(room, beyond)
                    rate = min(rate, price[end] / (beyond * beyond if power == 2 else beyond))
            found[0, side, j], found[1, side, j] = sign * edge, room
            found[2, side, j] = rate if room else 1.0
    return found


@compiled
def greatest_gains(
    gains: Floats, room: Floats, rate: Floats, budget: float, power: int
) -> tuple[Floats, Floats]:
    """For each column of `gains`, a cap on its product with any move within the budget.

    `room` and `rate` are those of `outline`. A cap falls by its multiplier, which is also
    returned, for each unit that is taken off the budget.
    """
    count = gains.shape[1]
    caps, best, low, high = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    for j in range(len(gains)):
        down, up = room[0, j], room[1, j]
        ease_down, ease_up = (down > 0) / rate[0, j], (up > 0) / rate[1, j]
        for i in range(count):
            gain = gains[j, i]
            caps[i] += gain * up if gain > 0 else -gain * down
            eased = gain * ease_up if gain > 0 else -gain * ease_down
            high[i] = high[i] + eased * abs(gain) if power == 2 else max(high[i], eased)
    if power == 2:
        high = np.sqrt(high / (4 * budget))

    # The first multiplier is right unless some move runs out of room.
    multipliers = high * (1 + _ROUNDING) + 1e-150
    for _ in range(_BISECTIONS):
        gained, spent = _spend(gains, room, rate, multipliers, power)
        for i in range(count):
            cap = gained[i] + multipliers[i] * (budget - spent[i])
            if cap < caps[i]:
                caps[i], best[i] = cap, multipliers[i]
            if spent[i] > budget:
                low[i] = multipliers[i]
            else:
                high[i] = multipliers[i]
            multipliers[i] = (low[i] + high[i]) / 2
    return caps, best


@compiled
def _spend(
    gains: Floats, room: Floats, rate: Floats, multipliers: Floats, power: int
) -> tuple[Floats, Floats]:
    """The gain and the price of the move that is best under each multiplier."""
    gained, spent = np.zeros(len(multipliers)), np.zeros(len(multipliers))
    halves = 0.5 / multipliers
    for j in range(len(gains)):
        down, up, rate_down, rate_up = room[0, j], room[1, j], rate[0, j], rate[1, j]
        ease_down, ease_up = 1 / rate_down, 1 / rate_up
        for i in range(len(multipliers)):
            is_up, gain = gains[j, i] > 0, abs(gains[j, i])
            most, its_rate = (up if is_up else down), (rate_up if is_up else rate_down)
            wanted = gain * (ease_up if is_up else ease_down) * halves[i]
            move = min(wanted, most) if power == 2 else (most if wanted > 0.5 else 0.0)
            gained[i] += gain * move
            spent[i] += its_rate * (move * move if power == 2 else move)
    return gained, spent
