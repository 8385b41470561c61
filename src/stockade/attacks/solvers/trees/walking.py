"""Sending states down the trees."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.layout import Trees


@compiled
def margin_at(trees: Trees, point: Ints) -> float:
    """The sum of the leaves that one state of each column reaches."""
    roots, left, right, column, starts_left, first_flip, flips, lowest = trees
    total = 0.0
    for node in roots:
        while left[node] >= 0:
            goes_left = starts_left[node]
            for at in range(first_flip[node], first_flip[node + 1]):
                goes_left ^= flips[at] <= point[column[node]]
            node = left[node] if goes_left else right[node]
        total += lowest[node]
    return total


@compiled
def single_changes(trees: Trees, first: Ints, point: Ints) -> tuple[Floats, int]:
    """How the margin would change were one column moved to each state, and the nodes visited.

    Only a column on a tree's present path can change its leaf. All its states are sent down from
    its first node, in runs that are cut wherever a node flips.
    """
    roots, left, right, column, starts_left, first_flip, flips, lowest = trees
    steps = np.zeros(first[-1] + 1)
    # A node, the column that varies, and a run of its states. Runs never overlap.
    stack = np.empty((first[-1] + 1, 4), np.int64)
    seen_in = np.full(len(point), -1)
    work = first[-1]
    for root in roots:
        node, top = root, 0
        while left[node] >= 0:
            j = column[node]
            if seen_in[j] != root:
                seen_in[j] = root
                stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = (
                    node,
                    j,
                    first[j],
                    first[j + 1],
                )
                top += 1
            goes_left = starts_left[node]
            for at in range(first_flip[node], first_flip[node + 1]):
                goes_left ^= flips[at] <= point[j]
            node = left[node] if goes_left else right[node]
        present = lowest[node]

        while top:
            top -= 1
            node, j, start, end = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            while left[node] >= 0:
                work += 1
                varies = column[node] == j
                state, goes_left = start if varies else point[column[node]], starts_left[node]
                for at in range(first_flip[node], first_flip[node + 1]):
                    if flips[at] <= state:
                        goes_left = not goes_left
                    elif varies and flips[at] < end:
                        stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = (
                            node,
                            j,
                            flips[at],
                            end,
                        )
                        top, end = top + 1, flips[at]
                node = left[node] if goes_left else right[node]
                if varies and start <= point[j] < end and end - start == 1:
                    break
            else:
                steps[start] += lowest[node] - present
                steps[end] -= lowest[node] - present
    return np.cumsum(steps)[:-1], work
