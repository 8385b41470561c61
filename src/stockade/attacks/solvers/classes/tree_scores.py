"""Several scores over the same states, from trees that have a value for each in every leaf."""

from functools import cached_property

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.trees.blocks import Blocks, blocks_of, sweep_length
from stockade.attacks.solvers.trees.layout import ForestLayout, Trees, inner_levels
from stockade.attacks.solvers.trees.pricing import margins_of
from stockade.attacks.solvers.trees.search import LONGEST_SWEEP
from stockade.attacks.solvers.trees.walking import margin_at, single_changes
from stockade.detectors.forest import LEAF

# What Python takes for one call of compiled code, as work.
_CALL = 500


class TreeScores:
    """Each score is its bias plus its column of `values`, at the leaves reached in the `layout`."""

    def __init__(self, layout: ForestLayout, values: Floats, biases: Floats) -> None:
        self.layout, self.values, self.biases = layout, values, biases
        levels = inner_levels(layout.trees.roots, layout.trees.left, layout.trees.right)
        self._trees, constants = zip(
            *(_pruned(layout.trees, levels, it) for it in values.T), strict=True
        )
        self._constants = biases + constants
        self.work_at_point = sum(4 * len(it.roots) + _CALL for it in self._trees)

    def of_samples(self, samples: Floats) -> Floats:
        leaves = [margins_of(it, self.layout.states, samples) for it in self._trees]
        return np.asarray(np.column_stack(leaves) + self._constants)

    def at(self, point: Ints) -> Floats:
        return np.asarray([margin_at(it, point) for it in self._trees] + self._constants)

    def changes(self, point: Ints) -> tuple[Floats, int]:
        """How each score would change were one column moved to each state, and the work done."""
        found = [single_changes(it, self.layout.states.first, point) for it in self._trees]
        return np.array([it for it, _ in found]), sum(work + _CALL for _, work in found)

    @cached_property
    def blocks(self) -> Blocks | None:
        """Those of all the trees, with each leaf's number as its value. None if too large."""
        trees = self.layout.trees._replace(lowest=np.arange(len(self.values), dtype=float))
        is_small = sweep_length(trees) <= LONGEST_SWEEP
        return blocks_of(trees, self.layout.states.first) if is_small else None

    def mixed(self, blocks: Blocks, weights: Floats) -> Blocks:
        """Numbered blocks with this weighted sum of the values in their leaves."""
        leaves, is_reached = blocks.leaves.copy(), np.isfinite(blocks.leaves)
        leaves[is_reached] = self.values[leaves[is_reached].astype(np.int64)] @ weights
        return blocks._replace(leaves=leaves)


def _pruned(trees: Trees, levels: list[Ints], values: Floats) -> tuple[Trees, float]:
    """The trees with these values, less the splits that change nothing; and what is constant."""
    lowest, highest = values.copy(), values.copy()
    for parents in reversed(levels):
        left, right = trees.left[parents], trees.right[parents]
        lowest[parents] = np.minimum(lowest[left], lowest[right])
        highest[parents] = np.maximum(highest[left], highest[right])
    splits, is_kept = lowest < highest, np.zeros(len(values), bool)
    is_kept[trees.roots] = splits[trees.roots]
    for parents in levels:
        is_kept[trees.left[parents]] = is_kept[trees.right[parents]] = splits[parents]

    place, kept = np.cumsum(is_kept) - 1, np.flatnonzero(is_kept)
    counts = np.diff(trees.first_flip)[kept] * splits[kept]
    node, further = spread(counts)
    pruned = Trees(
        roots=place[trees.roots[splits[trees.roots]]],
        left=np.where(splits, place[trees.left], LEAF)[kept],
        right=np.where(splits, place[trees.right], LEAF)[kept],
        column=trees.column[kept],
        starts_left=trees.starts_left[kept],
        first_flip=np.append(0, np.cumsum(counts)),
        flips=trees.flips[trees.first_flip[kept][node] + further],
        lowest=lowest[kept],
    )
    return pruned, float(lowest[trees.roots][~splits[trees.roots]].sum())
