"""A forest restated over the raw columns.

The splits cut each column into *states*, within which every value goes the same way in every
tree. States are numbered through all columns, in rising order of value, with a column's missing
state last. An attack then only has to choose one state for each column.
"""

from typing import NamedTuple

from stockade._util.arrays import Bools, Floats, Ints


class Trees(NamedTuple):
    """A node sends its column's first state left if `starts_left`, and changes its mind at each of
    the states `flips[first_flip[node] : first_flip[node + 1]]`. `lowest` is the least leaf
    below it."""

    roots: Ints
    left: Ints
    right: Ints
    column: Ints
    starts_left: Bools
    first_flip: Ints
    flips: Ints
    lowest: Floats


class States(NamedTuple):
    """Column j has the states from `first[j]` up to `first[j + 1]`. Each holds the values from
    `least` to `most`, or NaN. One that is not `open` can be kept but not entered."""

    first: Ints
    least: Floats
    most: Floats
    open: Bools


class ColumnLimits(NamedTuple):
    """The threat model for the same columns, as `Limits` has it. For a word, `rate` is the price to
    add it and `cost` the price to disguise it."""

    low: Floats
    high: Floats
    step: Floats
    cost: Floats
    rate: Floats
    up: Bools
    down: Bools
    is_sized: Bools
    is_category: Bools
    is_word: Bools
    power: int


class ForestLayout(NamedTuple):
    """`columns` are the space's columns that the trees use. The margin is `bias` plus the leaves,
    and `size` is the most that their magnitudes can add up to."""

    columns: Ints
    trees: Trees
    states: States
    rules: ColumnLimits
    bias: float
    size: float
