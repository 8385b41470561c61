"""A forest restated over word counts.

A word's *weight* is its IDF times its frequency, and its feature is that weight over the text's
*length*, the norm of all weights. The length is a root of the text's *mass*, a sum over its words.
"""

import math
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled, compiled_in_place, subroutine


class WordTrees(NamedTuple):
    """The nodes of all trees. `lowest` is the least leaf below each.

    A text that has a node's `word` goes left if its feature is at most `threshold`. One that lacks
    it goes left if `absent_left`.
    """

    roots: Ints
    left: Ints
    right: Ints
    word: Ints
    threshold: Floats
    absent_left: Bools
    lowest: Floats


class Weighting(NamedTuple):
    """How counts become features.

    `frequency` is by count. The `order` of the norm is 0 where there is none. The model's own
    features may be off by the share `rounding`.
    """

    idf: Floats
    frequency: Floats
    order: int
    rounding: float


class WordCounts(NamedTuple):
    """A text under edit: by word, its count, how many more may be added, and if it may be hidden.

    `words` lists at least those that it has.
    """

    words: Ints
    counts: Ints
    spare: Ints
    may_hide: Bools


@subroutine
def mass_of(weight: float, order: int) -> float:
    return weight * weight if order == 2 else weight * order


def length_of(mass: float, order: int) -> float:
    return math.sqrt(max(mass, 0.0)) if order == 2 else max(mass, 0.0) if order else 1.0


@compiled_in_place
def total_mass(weighting: Weighting, words: Ints, counts: Ints) -> float:
    mass = 0.0
    for word in words:
        mass += mass_of(weighting.idf[word] * weighting.frequency[counts[word]], weighting.order)
    return mass


@compiled_in_place
def margin_at(trees: WordTrees, weighting: Weighting, counts: Ints, length: float) -> float:
    """The sum of the leaves that a text of this length reaches, rounding aside."""
    roots, left, right, word, threshold, absent_left, lowest = trees
    idf, frequency, total = weighting.idf, weighting.frequency, 0.0
    for node in roots:
        while left[node] >= 0:
            goes_left, count = absent_left[node], counts[word[node]]
            if count:
                goes_left = idf[word[node]] * frequency[count] <= threshold[node] * length
            node = left[node] if goes_left else right[node]
        total += lowest[node]
    return total


@compiled
def margins_of(trees: WordTrees, first: Ints, words: Ints, values: Floats, width: int) -> Floats:
    """The sum of the leaves for each row of a CSR matrix of finished features."""
    margins, counts = np.empty(len(first) - 1), np.zeros(width, np.int64)
    once = Weighting(np.zeros(width), np.ones(2), 0, 0.0)
    for row in range(len(margins)):
        for at in range(first[row], first[row + 1]):
            counts[words[at]], once.idf[words[at]] = 1, values[at]
        margins[row] = margin_at(trees, once, counts, 1.0)
        for at in range(first[row], first[row + 1]):
            counts[words[at]] = 0
    return margins
