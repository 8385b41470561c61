"""Finds the run of consecutive words whose distinct words weigh most. A pair counts as a word."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled


@compiled
def best_runs(numbers: Ints, starts: Ints, weights: Floats) -> tuple[Floats, Ints]:
    """For each text, the weight of its best run, and where in the text that starts and ends."""
    sums, spans = np.zeros(len(starts) - 1), np.zeros((len(starts) - 1, 2), np.int64)
    marks = np.zeros(len(weights), np.int64)
    for at in range(len(sums)):
        words = numbers[starts[at] : starts[at + 1]]
        sums[at], spans[at, 0], spans[at, 1] = best_run(words, weights, marks)
    return sums, spans


@compiled
def heavy_runs(words: Ints, weights: Floats, marks: Ints, least: float, most: int) -> Ints:
    """The start and end of up to `most` runs that weigh more than `least`, and do not overlap.

    The first is the best run. The others are the best of what lies on either side of those found.
    """
    spans, found = np.zeros((most, 2), np.int64), 0
    stretches, tried, listed = np.zeros((2 * most + 1, 2), np.int64), 0, 1
    stretches[0, 1] = len(words)
    while tried < listed and found < most:
        first, last = stretches[tried, 0], stretches[tried, 1]
        total, start, end = best_run(words[first:last], weights, marks)
        tried += 1
        if total > least and start < end:
            spans[found, 0], spans[found, 1] = first + start, first + end
            stretches[listed, 0], stretches[listed, 1] = first, first + start
            stretches[listed + 1, 0], stretches[listed + 1, 1] = first + end, last
            found, listed = found + 1, listed + 2
    return spans[:found]


@compiled
def best_run(words: Ints, weights: Floats, marks: Ints) -> tuple[float, int, int]:
    """The weight, start and end of the best run, which may be empty. Word -1 weighs nothing.

    `marks` is room to work in: a zero for each weight, and left so.
    """
    end = _best_end(words, weights, marks)
    total, best, start = 0.0, 0.0, end
    for at in range(end - 1, -1, -1):
        word = words[at]
        if word >= 0 and marks[word]:
            marks[word] = 0
            total += weights[word]
            if total > best:
                best, start = total, at
    for later in words[end:]:
        marks[max(later, 0)] = 0
    return best, start, end


@compiled
def _best_end(words: Ints, weights: Floats, leaves: Ints) -> int:
    """Where the best run ends, in one pass that leaves a mark in `leaves` for each word.

    Each word's weight is kept at its latest place, so that a run which ends here is a suffix sum.
    A segment tree holds those. A run need only start where weights turn positive, so the words
    from one such place to the next share a leaf.
    """
    turns, was_positive = 1, False
    for word in words:
        if word >= 0 and weights[word] != 0:
            turns += (weights[word] > 0) & (not was_positive)
            was_positive = weights[word] > 0
    leaf = 1
    while leaf < turns:
        leaf *= 2
    tree = np.zeros((2 * leaf, 2))

    # The latest leaf is `filling`, and joins the tree only when it is complete.
    best, end, filling, was_positive = 0.0, 0, 0.0, False
    for at in range(len(words)):
        word = words[at]
        weight = weights[word] if word >= 0 else 0.0
        if weight == 0:
            continue
        if weight > 0 and not was_positive:
            _add(tree, leaf, filling)
            leaf, filling = leaf + 1, 0.0
        was_positive = weight > 0
        if leaves[word] != leaf:
            if leaves[word]:
                _add(tree, leaves[word], -weight)
            leaves[word] = leaf
            filling += weight
        if was_positive and tree[1, 1] + filling > best:
            best, end = tree[1, 1] + filling, at + 1
    return end


@compiled
def _add(tree: Floats, node: int, weight: float) -> None:
    """Add to a leaf. Each node holds the sum of its leaves, and their best suffix sum."""
    total = tree[node, 0] + weight
    suffix = max(total, 0.0)
    tree[node, 0], tree[node, 1] = total, suffix
    while node > 1:
        other_total, other_suffix = tree[node ^ 1, 0], tree[node ^ 1, 1]
        if_right, if_left = (
            max(suffix, total + other_suffix),
            max(other_suffix, other_total + suffix),
        )
        total, suffix = total + other_total, if_right if node & 1 else if_left
        node >>= 1
        tree[node, 0], tree[node, 1] = total, suffix
