"""Reads the arrays in which a fitted model keeps its `BinnedTrees`."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.detectors.forest import LEAF, Tree

_BITS = np.arange(64, dtype=np.uint64)


def trees_of(
    arrays: Mapping[str, Any], columns: Ints, cuts: Sequence[Floats], categories: Container[int]
) -> list[Tree]:
    """The same trees, with splits on values. One on categories sends gaps right."""
    gap = np.array([len(it) + 1 for it in cuts])
    # After the last cut comes a split that parts the gaps from all numbers.
    edges = np.full((len(cuts), len(_BITS)), np.inf)
    for row, its_cuts in zip(edges, cuts, strict=True):
        row[: len(its_cuts)] = its_cuts
    is_category = np.array([it in categories for it in columns.tolist()])

    def tree(at: int) -> Tree:
        size = 1 + 2 * (arrays["left"][at] != LEAF).sum()
        column, left, goes_left, value = (
            arrays[name][at, :size] for name in ("column", "left", "goes_left", "value")
        )
        bits = (goes_left[:, None] >> _BITS) % 2 == 1
        missing_left, is_listed = bits[np.arange(size), gap[column]], is_category[column]
        is_turned = is_listed & missing_left & (left != LEAF)
        members = (bits ^ is_turned[:, None]) & (gap[column, None] > _BITS)
        return Tree(
            left=(left + is_turned).astype(np.int64),
            right=np.where(left == LEAF, LEAF, left + ~is_turned).astype(np.int64),
            feature=columns[column],
            threshold=edges[column, members.sum(axis=1) - 1],
            missing_left=missing_left & ~is_listed,
            value=value,
            categories={
                node: np.flatnonzero(members[node])
                for node in np.flatnonzero(is_listed & (left != LEAF)).tolist()
            },
        )

    return [tree(at) for at in range(len(arrays["left"]))]


def are_intact(arrays: Mapping[str, Any], width: int) -> bool:
    """Whether every path leads down to a leaf, by way of columns that exist."""
    left, column = arrays["left"], arrays["column"]
    if left.ndim != 2 or not left.size or any(it.shape != left.shape for it in arrays.values()):
        return False
    leads_down = (np.arange(left.shape[1]) < left) & (left < left.shape[1] - 1)
    return bool((((left == LEAF) | leads_down) & (column >= 0) & (column < width)).all())
