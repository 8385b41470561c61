"""Compiled search of the plane that two segments span, which the splits cut into polygons."""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled, subroutine
from stockade.attacks.solvers.projected_trees.polygons import (
    clipped,
    inner_point,
    rectangle,
    without_fractions,
)
from stockade.attacks.solvers.projected_trees.segments import ComponentMoves

# What single precision may lose, relative to the terms of a component.
_ROUNDING = 1e-6
# LightGBM reads a smaller number as 0.
_TINY = 1e-34


class Nodes(NamedTuple):
    """The arrays of a `Tree` that holds a whole forest, and the root of each tree."""

    roots: Ints
    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats


def slack_for(sizes: Floats) -> Floats:
    """How far from its sum a component may be, if its terms have these magnitudes."""
    return _ROUNDING * sizes + _TINY


@subroutine
def leaf_sum(nodes: Nodes, features: Floats) -> float:
    total = 0.0
    for node in nodes.roots:
        while nodes.left[node] >= 0:
            is_left = features[nodes.feature[node]] <= nodes.threshold[node]
            node = nodes.left[node] if is_left else nodes.right[node]
        total += nodes.value[node]
    return total


@compiled
def leaf_sums(nodes: Nodes, features: Floats) -> Floats:
    sums = np.empty(len(features))
    for row in range(len(features)):
        sums[row] = leaf_sum(nodes, features[row])
    return sums


@subroutine
def outlook(nodes: Nodes, low: Floats, high: Floats, stack: Ints) -> tuple[float, float, int, int]:
    """The least and the most that the leaves in a box add up to, a node to split at, and the work.

    That node is the first open split of the tree whose leaves differ most.
    """
    least, most, widest, chosen, work = 0.0, 0.0, 0.0, -1, 0
    for root in nodes.roots:
        lowest, highest, first, stack[0], depth = np.inf, -np.inf, -1, root, 1
        while depth:
            node, depth, work = stack[depth - 1], depth - 1, work + 1
            if nodes.left[node] < 0:
                lowest, highest = min(lowest, nodes.value[node]), max(highest, nodes.value[node])
                continue
            feature, threshold = nodes.feature[node], nodes.threshold[node]
            if low[feature] <= threshold:
                stack[depth], depth = nodes.left[node], depth + 1
            if high[feature] > threshold:
                stack[depth], depth = nodes.right[node], depth + 1
            if first < 0 and low[feature] <= threshold < high[feature]:
                first = node
        least, most = least + lowest, most + highest
        if highest - lowest > widest:
            widest, chosen = highest - lowest, first
    return least, most, chosen, work


@compiled
def search_plane(
    nodes: Nodes,
    segments: ComponentMoves,
    pair: Ints,
    features: Floats,
    slack: Floats,
    aims: Floats,
    work: int,
) -> tuple[bool, Floats, int]:
    """Whether no point has leaves that add up to the first aim, and the work that is left.

    Between those come the two amounts of a point that is under the second aim, or else NaN.
    """
    one, other = pair
    start = features + segments.start[one] + segments.start[other]
    slack = slack + _ROUNDING * (np.abs(segments.start[one]) + np.abs(segments.start[other]))
    a, b = segments.direction[one], segments.direction[other]
    # Amounts are not negative, so these lines hold the components however they round.
    least_a, least_b = a - _ROUNDING * np.abs(a), b - _ROUNDING * np.abs(b)
    most_a, most_b = a + _ROUNDING * np.abs(a), b + _ROUNDING * np.abs(b)
    is_safe, stack, everywhere = True, np.empty(len(nodes.left), np.int64), np.full(len(a), np.inf)
    cells = [(rectangle(segments.length[one], segments.length[other]), -everywhere, everywhere)]
    while cells and work > 0:
        polygon, low, high = cells.pop()
        for axis in range(2):
            if segments.is_stepped[pair[axis]]:
                polygon = without_fractions(polygon, axis)
        low, high, is_empty = low.copy(), high.copy(), False
        for at in range(len(a)):
            least, most = np.inf, -np.inf
            for corner in polygon:
                least = min(least, least_a[at] * corner[0] + least_b[at] * corner[1])
                most = max(most, most_a[at] * corner[0] + most_b[at] * corner[1])
            low[at] = max(low[at], start[at] + least - slack[at])
            high[at] = min(high[at], start[at] + most + slack[at])
            is_empty |= low[at] > high[at]
        if is_empty:
            continue
        least, most, node, spent = outlook(nodes, low, high, stack)
        work -= spent + 10 * len(a)
        if least > aims[0]:
            continue
        if node < 0 or most <= aims[1]:
            is_safe, (x, y) = False, inner_point(polygon)
            x = np.rint(x) if segments.is_stepped[one] else x
            y = np.rint(y) if segments.is_stepped[other] else y
            if leaf_sum(nodes, start + a * x + b * y) <= aims[1]:
                return False, np.array([x, y]), work
            continue
        at, threshold = nodes.feature[node], nodes.threshold[node]
        room, blur = threshold - start[at], slack[at] + _ROUNDING * abs(threshold)
        under, over = high.copy(), low.copy()
        under[at], over[at] = threshold, np.nextafter(threshold, np.inf)
        cells.append((clipped(polygon, least_a[at], least_b[at], room + blur), low, under))
        cells.append((clipped(polygon, -most_a[at], -most_b[at], blur - room), over, high))
    return is_safe and len(cells) == 0, np.full(2, np.nan), work
