"""A floor under the margin in a box, by dual decomposition.

Spending is charged to the margin at some `rate`, and each state's charge is shared among the trees
as tolls on their leaves. Whatever the shares, every tree may then take its best leaf alone. A sweep
shares each column's charges anew so that its trees agree on what each state is worth, which can
only raise the floor. Tolls may be negative, so a move that helps one tree pays for harming another.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.compiled import compiled, subroutine
from stockade.attacks.solvers.trees.blocks import Blocks, ends_group

_MOST_SWEEPS = 30
# Sweeps go on while so many more, at the latest pace, would close the box.
_PATIENCE = 12
# All the room is worth between these shares of the fall in margin that an evasion needs.
_LEAST_WORTH, _MOST_WORTH = 0.25, 0.7
# Between sweeps the tolls move on by this share of their last step, which halves the sweeps needed.
_MOMENTUM = 0.85
# Spending is judged by sharper odds than cuts are: soft ones overstate it, and so inflate the rate.
_SHARPNESS = 0.3


class Floors(NamedTuple):
    """A floor under the margin in the `whole` box, and one `by_state` for the points in each.

    `tension` is how much the trees disagree across the cut just before each state.
    """

    whole: float
    by_state: Floats
    tension: Floats
    rate: float
    work: int


@compiled
def raise_floors(
    blocks: Blocks, extra: Floats, room: float, margin: float, aim: float, size: float, rate: float
) -> Floors:
    """Adjust the tolls until the floor reaches `aim` or stalls.

    `margin` is that of the cheapest point, `extra` is each state's price over that point's, and
    `size` is the most that the leaves add up to.
    """
    first_state, first_link = blocks.first_state, blocks.first_link
    score = np.empty(len(blocks.leaves))
    base, scanned = _score(blocks, score)
    cells, widest = 0, 0
    for j in range(len(first_state) - 1):
        count = (first_state[j + 1] - first_state[j]) * (first_link[j + 1] - first_link[j])
        cells, widest = cells + count, max(widest, count)
    best_leaf, least = np.empty(widest), np.zeros(len(first_state))
    worth, odds = np.zeros(len(extra)), np.zeros(len(extra))
    by_state, tension = np.zeros(len(extra)), np.zeros(len(extra))
    last_toll, last_score = np.zeros(len(blocks.toll)), np.zeros(len(score))

    room = max(room, 1e-100)
    full_rate = max(margin - aim, 0.0) / room
    rate = min(max(rate, _LEAST_WORTH * full_rate), _MOST_WORTH * full_rate)
    floor, highest, doubt, sweeps, is_last = -np.inf, -np.inf, 0.0, 0, False
    while True:
        before, floor, spent, sweeps = floor, base - rate * room, 0.0, sweeps + 1
        for j in range(len(least)):
            floor += least[j]
        softness = 0.1 * doubt + 0.001 * size + 1e-100
        for j in range(len(first_state) - 1):
            low, high = first_state[j], first_state[j + 1]
            links = first_link[j + 1] - first_link[j]
            if links:
                for state in range(low, high):
                    worth[state] = rate * extra[state]
                lowest = _gather(blocks, j, score, size, best_leaf, worth)
                floor, least[j] = floor + lowest - least[j], lowest
                spent += _weigh(worth, lowest, softness * _SHARPNESS, extra, odds, low, high)
                if is_last:
                    _weigh(worth, lowest, softness, extra, odds, low, high)
                for state in range(low, high):
                    by_state[state] = floor + worth[state] - lowest
                    worth[state] = (worth[state] - lowest) / links
                _share(blocks, j, score, best_leaf, worth)
                if is_last:
                    _add_tension(best_leaf, worth, odds, tension, low, high, links)
            else:
                for state in range(low, high):
                    by_state[state] = -np.inf
        if floor >= aim or is_last:
            break
        highest = max(highest, floor)
        doubt = aim - highest
        is_last = sweeps >= _MOST_SWEEPS or (floor - before) * _PATIENCE < aim - floor
        # Floors by state hold only once every column was shared anew, so the last changes nothing.
        if not is_last:
            _carry_on(blocks.toll, last_toll, _MOMENTUM * (sweeps > 1))
            _carry_on(score, last_score, _MOMENTUM * (sweeps > 1))
            rate = _steered(rate, spent / room)
            rate = min(max(rate, _LEAST_WORTH * full_rate), _MOST_WORTH * full_rate)
    work = (sweeps + 1) * (2 * len(blocks.toll) + (cells + scanned) // 4)
    return Floors(floor, by_state, tension, _steered(rate, spent / room), work)


@subroutine
def _carry_on(values: Floats, last: Floats, momentum: float) -> None:
    """Move the values further the way that they came from the `last`, which they then replace."""
    for at in range(len(values)):
        values[at], last[at] = values[at] + momentum * (values[at] - last[at]), values[at]


@subroutine
def _steered(rate: float, share_spent: float) -> float:
    """Charge more if the likely states overspend, and less if they leave room."""
    return float(rate * min(max(share_spent, 0.5), 2.0) ** 0.2)


@subroutine
def _score(blocks: Blocks, score: Floats) -> tuple[float, int]:
    """Score each leaf with its tolls, less its tree's best. Returns the bests' sum and the work."""
    _, _, leaves, first_leaf, _, first_block, spans, toll = blocks
    base, scanned = 0.0, 0
    for leaf in range(len(leaves)):
        score[leaf] = leaves[leaf]
    for link in range(len(first_block) - 1):
        for at in range(first_block[link], first_block[link + 1]):
            if ends_group(spans, at, first_block[link + 1]):
                for leaf in range(spans[at, 0], spans[at, 1]):
                    score[leaf] += toll[at]
                    scanned += 1
    for tree in range(len(first_leaf) - 1):
        best = np.inf
        for leaf in range(first_leaf[tree], first_leaf[tree + 1]):
            best = min(best, score[leaf])
        for leaf in range(first_leaf[tree], first_leaf[tree + 1]):
            score[leaf] -= best
        base += best
    return base, scanned


@subroutine
def _gather(
    blocks: Blocks, j: int, score: Floats, size: float, best_leaf: Floats, worth: Floats
) -> float:
    """Find each link's `best_leaf` in each state of column j, leaving out the column's own tolls.

    Adds them to `worth`, and returns its least.
    """
    _, first_state, _, _, first_link, first_block, spans, toll = blocks
    low, high = first_state[j], first_state[j + 1]
    for cell in range((high - low) * (first_link[j + 1] - first_link[j])):
        best_leaf[cell] = size  # Any finite ceiling is sound, and it keeps the tolls finite.
    row = -low
    for link in range(first_link[j], first_link[j + 1]):
        for at in range(first_block[link], first_block[link + 1]):
            best = np.inf
            for leaf in range(spans[at, 0], spans[at, 1]):
                best = min(best, score[leaf])
            best -= toll[at]
            # Unsigned positions spare numba its test for negative ones.
            for state in range(spans[at, 2], spans[at, 3]):
                best_leaf[np.uint64(row + state)] = min(best_leaf[np.uint64(row + state)], best)
        for state in range(low, high):
            worth[np.uint64(state)] += best_leaf[np.uint64(row + state)]
        row += high - low
    lowest = np.inf
    for state in range(low, high):
        lowest = min(lowest, worth[state])
    return lowest


@subroutine
def _share(blocks: Blocks, j: int, score: Floats, best_leaf: Floats, worth: Floats) -> None:
    """Set column j's tolls so that in every link, each state's best leaf scores its `worth`."""
    _, first_state, _, _, first_link, first_block, spans, toll = blocks
    row = -first_state[j]
    for link in range(first_link[j], first_link[j + 1]):
        least, start = np.inf, first_block[link]
        for at in range(first_block[link], first_block[link + 1]):
            for state in range(spans[at, 2], spans[at, 3]):
                least = min(least, worth[state] - best_leaf[np.uint64(row + state)])
            if ends_group(spans, at, first_block[link + 1]):
                rise = least - toll[at]
                for leaf in range(spans[at, 0], spans[at, 1]):
                    score[leaf] += rise
                while start <= at:
                    toll[start], start = least, start + 1
                least = np.inf
        row += first_state[j + 1] - first_state[j]


@subroutine
def _weigh(
    worth: Floats, lowest: float, softness: float, extra: Floats, odds: Floats, low: int, high: int
) -> float:
    """Give a column's states `odds` that favour the lowest worth. Returns the expected price."""
    total, spent = 0.0, 0.0
    for state in range(low, high):
        odds[state] = np.exp((lowest - worth[state]) / softness)
        total += odds[state]
    for state in range(low, high):
        odds[state] /= total
        spent += odds[state] * extra[state]
    return spent


@subroutine
def _add_tension(
    best_leaf: Floats, worth: Floats, odds: Floats, tension: Floats, low: int, high: int, links: int
) -> None:
    """For each cut of a column, add up how much each link's toll varies with the side taken."""
    for link in range(links):
        row, mean, covariance = link * (high - low) - low, 0.0, 0.0
        for state in range(low, high):
            mean += odds[state] * (worth[state] - best_leaf[row + state])
        for state in range(low, high - 1):
            covariance += odds[state] * (worth[state] - best_leaf[row + state] - mean)
            tension[state + 1] += abs(covariance)
