"""Grows one tree on binned rows, and walks trees."""

from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled
from stockade.detectors.forest import LEAF

# Added to the curvature of each leaf, so that few rows move it little.
_RIDGE = 1.0
_LEAST_CURVATURE = 0.1
_ONE = np.uint64(1)


class BinnedTrees(NamedTuple):
    """Trees, one in each row of every array. The root is node 0.

    `goes_left` has a bit for each bin of the node's `column`. The right child follows the `left`.
    `cover` is the number of training rows in a node.
    """

    column: Any
    goes_left: Any
    left: Any
    value: Floats
    cover: Any

    @classmethod
    def empty(cls, count: int, leaves: int) -> "BinnedTrees":
        shape = count, 2 * leaves - 1
        column, left, cover = (np.full(shape, it, np.int32) for it in (0, LEAF, 0))
        return cls(column, np.zeros(shape, np.uint64), left, np.zeros(shape), cover)


class BinLayout(NamedTuple):
    """Where each column's bins start among all bins. A column's last bin holds its gaps.

    The margin may only rise with a column whose `sign` is 1, and only fall where it is -1. A
    tree splits only on those that are offered to it.
    """

    first: Ints
    is_category: Bools
    is_blankable: Bools
    sign: Ints
    is_offered: Bools


@compiled
def margins_of(trees: BinnedTrees, start: int, stop: int, rows: Any) -> Floats:
    """For each row, the sum of its leaves in the trees from `start` to `stop`."""
    margins = np.zeros(len(rows))
    column, goes_left, left, value = trees.column, trees.goes_left, trees.left, trees.value
    # Unsigned indices spare the checks for negative ones.
    for tree in range(np.uint64(start), np.uint64(stop)):
        for at in range(np.uint64(len(rows))):
            node = np.uint64(0)
            while left[tree, node] != LEAF:
                place = np.uint64(rows[at, np.uint64(column[tree, node])])
                node = np.uint64(left[tree, node]) + (~goes_left[tree, node] >> place & _ONE)
            margins[at] += value[tree, node]
    return margins


@compiled
def grow(
    trees: BinnedTrees, tree: int, columns: BinLayout, rows: Any, slopes: Any, rate: float
) -> None:
    """Fill in a tree, by splitting each time the leaf that gains most.

    The real part of each row's `slopes` is the loss's fall with the margin, and the imaginary part
    its curvature, so that one addition sums both.
    """
    size, order, first = trees.left.shape[1], np.arange(len(rows)), columns.first
    column, goes_left = trees.column[tree], trees.goes_left[tree]
    # By node: its rows in `order`, the range of its value, and its slopes by bin.
    start, stop, gains = np.zeros(size, np.int64), np.full(size, len(order)), np.zeros(size)
    low, high = np.full(size, -np.inf), np.full(size, np.inf)
    sums = [_histogram(first, rows, slopes, order)]
    count, settled = 1, 0
    while True:
        for new in range(settled, count):
            total = _total(sums[new], first)
            trees.value[tree, new] = rate * _value(total, low[new], high[new])
            trees.cover[tree, new] = stop[new] - start[new]
            split = _best_split(columns, sums[new], total, low[new], high[new])
            gains[new], column[new], goes_left[new] = split
        settled, node = count, gains.argmax()
        if count == size or gains[node] <= 0:
            return
        left, right, count = count, count + 1, count + 2
        trees.left[tree, node], gains[node] = left, 0
        mine = order[start[node] : stop[node]]
        lefts = _partition(mine, rows[:, column[node]], goes_left[node])
        start[left], stop[right] = start[node], stop[node]
        stop[left] = start[right] = start[node] + lefts

        # Only the smaller child is counted; the other has the rest.
        is_left = 2 * lefts < len(mine)
        few = _histogram(first, rows, slopes, mine[:lefts] if is_left else mine[lefts:])
        rest = sums[node]
        for at in range(len(few)):
            rest[at] -= few[at]
        sums.append(few if is_left else rest)
        sums.append(rest if is_left else few)

        low[left] = low[right] = low[node]
        high[left] = high[right] = high[node]
        sign = columns.sign[column[node]]
        if sign and not _parts_gaps(goes_left[node], first[column[node] + 1] - first[column[node]]):
            one = _value(_total(sums[left], first), low[node], high[node])
            other = _value(_total(sums[right], first), low[node], high[node])
            high[left + (sign < 0)] = low[left + (sign > 0)] = (one + other) / 2


@compiled
def _parts_gaps(goes_left: Any, bins: int) -> bool:
    """Whether a split of numbers sends them all left."""
    return bool(goes_left >> np.uint64(bins - 2) & _ONE)


@compiled
def _histogram(first: Ints, rows: Any, slopes: Any, chosen: Ints) -> Any:
    sums = np.zeros(first[-1], np.complex128)
    for at in chosen:
        slope = slopes[at]
        for column in range(rows.shape[1]):
            sums[np.uint64(first[column] + rows[at, column])] += slope
    return sums


@compiled
def _total(sums: Any, first: Ints) -> complex:
    total = 0j
    for at in range(first[1]):
        total += sums[at]
    return total


@compiled
def _partition(order: Ints, bins: Any, goes_left: Any) -> int:
    """Put the rows that go left first, and count them."""
    lefts = np.int64(0)
    for at in range(len(order)):
        row = order[at]
        order[at], order[lefts] = order[lefts], row
        lefts += np.int64(goes_left >> np.uint64(bins[row]) & _ONE)
    return int(lefts)


@compiled
def _best_split(
    columns: BinLayout, sums: Any, total: complex, low: float, high: float
) -> tuple[float, int, Any]:
    """The gain, the column and the bins that go left."""
    first, is_category, is_blankable, sign, is_offered = columns
    unsplit, order = _merit(total, low, high), np.arange(64)
    best, chosen, goes_left = 1e-9, 0, np.uint64(0)
    for column in range(len(sign)):
        if not is_offered[column]:
            continue
        start, gap = first[column], first[column + 1] - first[column] - 1
        # Categories are put in order of value, and then cut as numbers are.
        for at in range(gap):
            place = at
            while (
                is_category[column]
                and place
                and _is_over(sums[start + order[place - 1]], sums[start + at])
            ):
                order[place], place = order[place - 1], place - 1
            order[place] = at
        has_gaps = sums[start + gap].imag > 1e-9
        for gaps_left in range(1 + has_gaps):
            left = sums[start + gap] if gaps_left else 0j
            members = np.uint64(gaps_left) << np.uint64(gap)
            for at in range(gap - 1 + (has_gaps and not gaps_left)):
                left = left + sums[start + order[at]]
                members |= _ONE << np.uint64(order[at])
                right = total - left
                if min(left.imag, right.imag) < _LEAST_CURVATURE:
                    continue
                falls = _is_over(left, right)
                if sign[column] == (1 if falls else -1) and at < gap - 1:
                    continue
                gain = _merit(left, low, high) + _merit(right, low, high) - unsplit
                if gain > best:
                    best, chosen, goes_left = gain, column, members
                    # A gap that no row has goes where no attacker wants it, or else with the most.
                    unseen_left = falls if is_blankable[column] else left.imag > right.imag
                    goes_left |= np.uint64(unseen_left and not has_gaps) << np.uint64(gap)
    return (best if goes_left else 0.0), chosen, goes_left


@compiled
def _is_over(one: complex, other: complex) -> bool:
    """Whether the first of these sums of slopes asks for the higher value."""
    return one.real * (other.imag + _RIDGE) > other.real * (one.imag + _RIDGE)


@compiled
def _value(total: complex, low: float, high: float) -> float:
    return min(max(total.real / (total.imag + _RIDGE), low), high)


@compiled
def _merit(total: complex, low: float, high: float) -> float:
    value = _value(total, low, high)
    return value * (2 * total.real - value * (total.imag + _RIDGE))
