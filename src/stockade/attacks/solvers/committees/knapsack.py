"""The linear relaxation of choosing one item from each group, within a budget."""

import heapq

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled


@compiled
def lowest_shares(first: Ints, order: Ints, price: Floats, value: Floats, budget: float) -> Floats:
    """The share of each item that makes the sum of values lowest. One group at most is split.

    Group j has the items `order[first[j] : first[j + 1]]`, by rising price. Its first is free.
    """
    shares, hull = np.zeros(len(price)), np.empty(len(order), np.int64)
    ends, heap = np.empty(len(first) - 1, np.int64), [(0.0, 0, 0)]
    heap.pop()
    for j in range(len(ends)):
        start = top = first[j]
        hull[top] = order[top]
        for at in range(start + 1, first[j + 1]):
            item = order[at]
            if price[item] > budget:
                break
            if value[item] < value[hull[top]]:
                while top > start and _slope(price, value, hull[top], item) <= _slope(
                    price, value, hull[top - 1], hull[top]
                ):
                    top -= 1
                top += 1
                hull[top] = item
        shares[hull[start]], ends[j] = 1.0, top
        if top > start:
            heap.append((_slope(price, value, hull[start], hull[start + 1]), j, start))

    heapq.heapify(heap)
    while heap:
        _, j, at = heapq.heappop(heap)
        old, new = hull[at], hull[at + 1]
        extra = price[new] - price[old]
        if extra > budget:
            shares[old], shares[new] = 1 - budget / extra, budget / extra
            break
        shares[old], shares[new], budget = 0.0, 1.0, budget - extra
        if at + 1 < ends[j]:
            heapq.heappush(heap, (_slope(price, value, new, hull[at + 2]), j, at + 1))
    return shares


@compiled
def _slope(price: Floats, value: Floats, old: int, new: int) -> float:
    return float((value[new] - value[old]) / (price[new] - price[old]))
