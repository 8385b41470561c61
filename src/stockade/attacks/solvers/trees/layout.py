"""A forest restated over the raw columns.

The splits cut each column into *states*, within which every value goes the same way in every
tree. States are numbered through all columns, in rising order of value, with a column's missing
state last. An attack then only has to choose one state for each column.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.forest import Tree
from stockade.threat.limits import ColumnLimits


class Trees(NamedTuple):
    """The nodes of all trees, which split on states.

    A node sends its column's first state left if `starts_left`, and changes sides at each of the
    states `flips[first_flip[node] : first_flip[node + 1]]`. `lowest` is the least leaf below it.
    """

    roots: Ints
    left: Ints
    right: Ints
    column: Ints
    starts_left: Bools
    first_flip: Ints
    flips: Ints
    lowest: Floats


class States(NamedTuple):
    """The states of all columns. Column j has those from `first[j]` up to `first[j + 1]`.

    Each holds the values from `least` to `most`, or NaN. One that is not `open` can be kept but not
    entered.
    """

    first: Ints
    least: Floats
    most: Floats
    open: Bools


class ForestLayout(NamedTuple):
    """A forest over the `columns` of a space that it uses.

    The margin is `bias` plus the leaves, and `size` is the most that their magnitudes add up to.
    """

    columns: Ints
    trees: Trees
    states: States
    limits: ColumnLimits
    bias: float
    size: float


def inner_levels(roots: Ints, left: Ints, right: Ints) -> list[Ints]:
    """The nodes that split, depth by depth."""
    levels, nodes = [], roots
    while len(parents := nodes[left[nodes] >= 0]):
        levels.append(parents)
        nodes = np.concatenate([left[parents], right[parents]])
    return levels


def lowest_leaves(nodes: Tree, roots: Ints) -> Floats:
    """The least leaf below each node."""
    lowest = nodes.value.astype(float)
    for parents in reversed(inner_levels(roots, nodes.left, nodes.right)):
        lowest[parents] = np.minimum(lowest[nodes.left[parents]], lowest[nodes.right[parents]])
    return lowest
