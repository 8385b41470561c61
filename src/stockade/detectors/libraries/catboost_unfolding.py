"""Rewrites a CatBoost tree that splits on combined counters as one that splits on single columns.

A combined counter joins one more column to what its tree has split on already. So a tree reads few
columns, and its leaf can be listed for every combination of their values.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from stockade._util.arrays import Bools, Ints
from stockade.detectors.forest import LEAF

_LEAF_NUMBER = np.dtype(np.uint16)


@dataclass(frozen=True, eq=False)
class PlainSplit:
    """What goes left: numbers up to a threshold, or some categories. Unseen ones are missing."""

    feature: int
    missing_left: bool
    threshold: float = 0.0
    members: Ints | None = None


@dataclass(frozen=True)
class Column:
    """A column of categories, with so many values. The last stands for any that is unseen."""

    feature: int
    size: int


# A split has two values: left and right.
Axis = PlainSplit | Column


@dataclass(frozen=True)
class JointSplit:
    """Which combinations of the values of some axes go right."""

    axes: tuple[Axis, ...]
    goes_right: Bools


class Unfolder:
    """Unfolds the symmetric trees of one model, which so share their lists of categories."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = {it.feature: it for it in columns}
        self._among = cache(
            lambda feature, members: PlainSplit(feature, False, members=np.array(members))
        )

    def combinations(self, levels: Sequence[PlainSplit | JointSplit]) -> int:
        return math.prod(map(_size, self._joint(levels)[0]))

    def unfolded(
        self, levels: Sequence[PlainSplit | JointSplit]
    ) -> tuple[Ints, Ints, list[PlainSplit | None], Ints]:
        """Each node's children, its split, and the number of the symmetric tree's leaf."""
        axes, joint = self._joint(levels)
        leaves = np.zeros([*map(_size, axes)], _LEAF_NUMBER)
        for bit, it in enumerate(joint):
            places = [axes.index(axis) for axis in it.axes]
            lacking = [at for at in range(len(axes)) if at not in places]
            sides = np.expand_dims(it.goes_right.transpose(np.argsort(places)), lacking)
            leaves |= sides.astype(_LEAF_NUMBER) << bit
        nodes: list[tuple[int, int, PlainSplit | None, int]] = []
        self._grow(leaves.tobytes(), axes, nodes)
        left, right, splits, numbers = zip(*nodes, strict=True)
        return np.array(left), np.array(right), list(splits), np.array(numbers)

    def _joint(
        self, levels: Sequence[PlainSplit | JointSplit]
    ) -> tuple[list[Axis], list[JointSplit]]:
        """The tree's axes, the largest last so that most of its values merge; and its levels."""
        combined = (it for it in levels if isinstance(it, JointSplit))
        whole = {axis.feature for it in combined for axis in it.axes if isinstance(axis, Column)}
        joint = [it if isinstance(it, JointSplit) else self._as_joint(it, whole) for it in levels]
        return sorted(dict.fromkeys(axis for it in joint for axis in it.axes), key=_size), joint

    def _as_joint(self, split: PlainSplit, whole: set[int]) -> JointSplit:
        if split.members is None or split.feature not in whole:
            return JointSplit((split,), np.array([False, True]))
        goes_right = np.ones((column := self._columns[split.feature]).size, bool)
        goes_right[split.members], goes_right[-1] = False, not split.missing_left
        return JointSplit((column,), goes_right)

    def _grow(
        self, leaves: bytes, axes: list[Axis], nodes: list[tuple[int, int, PlainSplit | None, int]]
    ) -> None:
        """Append a subtree for these leaves. Values with the same leaves below them go together."""
        if not axes:
            nodes.append((LEAF, LEAF, None, int(np.frombuffer(leaves, _LEAF_NUMBER)[0])))
            return
        axis, *rest = axes
        step, groups = len(leaves) // _size(axis), defaultdict(list)
        for value, start in enumerate(range(0, len(leaves), step)):
            groups[leaves[start : start + step]].append(value)
        del groups[last := leaves[-step:]]
        for below, values in groups.items():
            split = (
                axis if isinstance(axis, PlainSplit) else self._among(axis.feature, tuple(values))
            )
            node = len(nodes)
            nodes.append((LEAF, LEAF, None, 0))
            self._grow(below, rest, nodes)
            nodes[node] = node + 1, len(nodes), split, 0
        self._grow(last, rest, nodes)


def _size(axis: Axis) -> int:
    return axis.size if isinstance(axis, Column) else 2
