"""Each member as trees over one sample's states. A linear member has a tree for each column."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.committees.partition import keys_of
from stockade.attacks.solvers.trees.layout import ForestLayout, Trees, inner_levels


def restated(layout: ForestLayout, columns: Ints, keys: Any, first: Ints) -> Trees:
    """A forest over other states, which have these sorted `keys`, without its idle splits."""
    trees, states = layout.trees, layout.states
    its_keys = keys_of(np.repeat(layout.columns, np.diff(states.first)), states.least)
    column, flips = (
        np.append(columns.searchsorted(layout.columns), 0)[trees.column],
        keys.searchsorted(its_keys)[trees.flips],
    )
    node, _ = spread(np.diff(trees.first_flip))
    is_past = flips <= first[column[node]]
    is_live = ~is_past & (flips < first[column[node] + 1])
    # Two flips at one state undo each other.
    pairs, repeats = np.unique(node[is_live] * len(keys) + flips[is_live], return_counts=True)
    flipping, flips = np.divmod(pairs[repeats % 2 > 0], len(keys))
    starts_left = trees.starts_left ^ (np.bincount(node[is_past], minlength=len(column)) % 2 > 0)
    first_flip = flipping.searchsorted(np.arange(len(column) + 1))

    is_idle = (trees.left >= 0) & (np.diff(first_flip) == 0)
    onward = np.where(
        is_idle, np.where(starts_left, trees.left, trees.right), np.arange(len(column))
    )
    while is_idle[onward].any():
        onward = onward[onward]
    left, right = (np.where(trees.left < 0, -1, onward[it]) for it in (trees.left, trees.right))
    return _tidied(
        Trees(
            onward[trees.roots], left, right, column, starts_left, first_flip, flips, trees.lowest
        )
    )


def of_effects(first: Ints, effects: Floats) -> Trees:
    """For each column with an effect, a balanced tree with a leaf for each state."""
    columns = np.flatnonzero(np.logical_or.reduceat(effects != 0, first[:-1]))
    levels = [np.array([columns, first[columns], first[columns + 1]])]
    while levels[-1].size:
        column, low, high = levels[-1][:, levels[-1][2] - levels[-1][1] > 1]
        middle = (low + high) // 2
        levels.append(np.stack([[column, low, middle], [column, middle, high]], -1).reshape(3, -1))
    column, low, high = np.hstack(levels)
    is_inner = high - low > 1
    first_flip = np.append(0, np.cumsum(is_inner))
    left = np.where(is_inner, len(columns) + 2 * first_flip[:-1], -1)
    right, flips = np.where(is_inner, left + 1, -1), ((low + high) // 2)[is_inner]
    return _tidied(
        Trees(
            np.arange(len(columns)), left, right, column, is_inner, first_flip, flips, effects[low]
        )
    )


def joined(forests: list[Trees]) -> Trees:
    nodes = np.cumsum([0, *(len(it.left) for it in forests)])
    flips = np.cumsum([0, *(len(it.flips) for it in forests)])
    shifted = [
        it._replace(
            roots=it.roots + node,
            left=np.where(it.left < 0, -1, it.left + node),
            right=np.where(it.left < 0, -1, it.right + node),
            first_flip=it.first_flip[:-1] + flip,
        )
        for it, node, flip in zip(forests, nodes, flips, strict=False)
    ]
    trees = Trees(*map(np.concatenate, zip(*shifted, strict=True)))
    return trees._replace(first_flip=np.append(trees.first_flip, flips[-1]))


def _tidied(trees: Trees) -> Trees:
    """Only the nodes that the roots lead to, tree after tree, each with its least leaf."""
    levels = inner_levels(trees.roots, trees.left, trees.right)
    tree, lowest = np.full(len(trees.left), -1), trees.lowest.copy()
    tree[trees.roots] = np.arange(len(trees.roots))
    for parents in levels:
        tree[trees.left[parents]] = tree[trees.right[parents]] = tree[parents]
    for parents in reversed(levels):
        lowest[parents] = np.minimum(lowest[trees.left[parents]], lowest[trees.right[parents]])
    kept = np.concatenate(
        [trees.roots, *(side[it] for it in levels for side in (trees.left, trees.right))]
    )
    kept = kept[np.argsort(tree[kept], kind="stable")]
    # The last entry is the new number of -1, which stands for no child.
    number = np.full(len(tree) + 1, -1)
    number[kept] = np.arange(len(kept))
    counts = np.diff(trees.first_flip)[kept]
    node, further = spread(counts)
    return Trees(
        number[trees.roots],
        number[trees.left[kept]],
        number[trees.right[kept]],
        trees.column[kept],
        trees.starts_left[kept],
        np.append(0, np.cumsum(counts)),
        trees.flips[trees.first_flip[kept[node]] + further],
        lowest[kept],
    )
