"""Sending states down the trees."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled_in_place, record
from stockade.attacks.solvers.trees.layout import Trees

# A `node` that is reached when `column` is in the states from `start` up to `end`.
_RUN = record(node=int, column=int, start=int, end=int)


def margin_at(trees: Trees, point: Ints) -> float:
    """The sum of the leaves that one state of each column reaches."""
    return float(margins_at(trees, point[None])[0])


def margins_at(trees: Trees, points: Ints) -> Floats:
    margins = np.zeros(len(points))
    _add_leaves(trees, points, margins)
    return margins


def single_changes(trees: Trees, first: Ints, point: Ints) -> tuple[Floats, int]:
    """How the margin would change were one column moved to each state, and the nodes visited."""
    changes, runs, seen_in = room_for_changes(first)
    _, work = find_changes(trees, first, point, changes, runs, seen_in)
    return changes[:-1], work


def room_for_changes(first: Ints) -> tuple[Floats, Any, Ints]:
    """The last three arguments of `find_changes`. Runs never overlap, so there are few."""
    size = first[-1] + 1
    return np.empty(size), np.empty(size, _RUN), np.empty(len(first) - 1, np.int64)


@compiled_in_place
def _add_leaves(trees: Trees, points: Ints, margins: Floats) -> None:
    roots, left, right, column, starts_left, first_flip, flips, lowest = trees
    for root in roots:
        for row in range(len(points)):
            node = root
            while left[node] >= 0:
                goes_left = starts_left[node]
                for at in range(first_flip[node], first_flip[node + 1]):
                    goes_left ^= flips[at] <= points[row, column[node]]
                node = left[node] if goes_left else right[node]
            margins[row] += lowest[node]


@compiled_in_place
def find_changes(
    trees: Trees, first: Ints, point: Ints, changes: Floats, runs: Any, seen_in: Ints
) -> tuple[float, int]:
    """Put the `single_changes` in `changes`. Returns the margin, and the nodes visited.

    Only a column on a tree's present path can change its leaf. All its states are sent down from
    its first node, in runs that are cut wherever a node flips.
    """
    roots, left, right, column, starts_left, first_flip, flips, lowest = trees
    for state in range(len(changes)):
        changes[state] = 0.0
    for j in range(len(point)):
        seen_in[j] = -1
    margin, work = 0.0, first[-1]
    for root in roots:
        node, top = root, 0
        while left[node] >= 0:
            j = column[node]
            if seen_in[j] != root:
                run, seen_in[j], top = runs[top], root, top + 1
                run.node, run.column, run.start, run.end = node, j, first[j], first[j + 1]
            goes_left = starts_left[node]
            for at in range(first_flip[node], first_flip[node + 1]):
                goes_left ^= flips[at] <= point[j]
            node = left[node] if goes_left else right[node]
        present = lowest[node]
        margin += present

        while top:
            run, top = runs[top - 1], top - 1
            node, j, start, end = run.node, run.column, run.start, run.end
            while left[node] >= 0:
                work += 1
                varies = column[node] == j
                state, goes_left = start if varies else point[column[node]], starts_left[node]
                for at in range(first_flip[node], first_flip[node + 1]):
                    if flips[at] <= state:
                        goes_left = not goes_left
                    elif varies and flips[at] < end:
                        run = runs[top]
                        run.node, run.column, run.start, run.end = node, j, flips[at], end
                        top, end = top + 1, flips[at]
                node = left[node] if goes_left else right[node]
                if varies and start <= point[j] < end and end - start == 1:
                    break
            else:
                changes[start] += lowest[node] - present
                changes[end] -= lowest[node] - present
    for state in range(1, len(changes)):
        changes[state] += changes[state - 1]
    return margin, work
