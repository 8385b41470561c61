"""One rival's margin over one benign class, as trees of its own."""

from functools import cached_property

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.trees.blocks import Blocks, blocks_of, sweep_length
from stockade.attacks.solvers.trees.layout import Trees, inner_levels
from stockade.attacks.solvers.trees.search import LONGEST_SWEEP
from stockade.detectors.forest import LEAF


class Duel:
    """The `trees` with these values in their leaves, less all that makes no difference.

    The margin is `bias` plus the leaves.
    """

    def __init__(self, trees: Trees, first: Ints, values: Floats, bias: float) -> None:
        levels = inner_levels(trees.roots, trees.left, trees.right)
        lowest, highest = values.copy(), values.copy()
        for parents in reversed(levels):
            left, right = trees.left[parents], trees.right[parents]
            lowest[parents] = np.minimum(lowest[left], lowest[right])
            highest[parents] = np.maximum(highest[left], highest[right])
        splits, is_kept = lowest < highest, np.zeros(len(values), bool)
        is_kept[trees.roots] = splits[trees.roots]
        self.bias = bias + float(lowest[trees.roots][~splits[trees.roots]].sum())
        for parents in levels:
            is_kept[trees.left[parents]] = is_kept[trees.right[parents]] = splits[parents]

        place, kept = np.cumsum(is_kept) - 1, np.flatnonzero(is_kept)
        counts = np.diff(trees.first_flip)[kept] * splits[kept]
        node, further = spread(counts)
        self._first, self.trees = (
            first,
            Trees(
                roots=place[trees.roots[splits[trees.roots]]],
                left=np.where(splits, place[trees.left], LEAF)[kept],
                right=np.where(splits, place[trees.right], LEAF)[kept],
                column=trees.column[kept],
                starts_left=trees.starts_left[kept],
                first_flip=np.append(0, np.cumsum(counts)),
                flips=trees.flips[trees.first_flip[kept][node] + further],
                lowest=lowest[kept],
            ),
        )

    @cached_property
    def blocks(self) -> Blocks | None:
        is_fit = len(self.trees.roots) and sweep_length(self.trees) <= LONGEST_SWEEP
        return blocks_of(self.trees, self._first) if is_fit else None
