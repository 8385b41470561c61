"""Cuts each column into a few bins, which are all that the trees tell apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints

# A set of bins is one 64-bit word, and gaps need a bin too.
MOST_CATEGORIES = 62
_MOST_CUTS = 23
# An attacker goes where few samples are, so this share of the cuts is spread over the range.
_EVEN_SHARE = 0.3


def cuts_for(values: Floats, weights: Floats, most: int = _MOST_CUTS) -> Floats:
    """Thresholds between a column's values, which part its weight and its range about evenly."""
    is_known = ~np.isnan(values)
    distinct, places = np.unique(values[is_known], return_inverse=True)
    halfway = distinct[:-1] / 2 + distinct[1:] / 2
    cuts = np.where(halfway < distinct[1:], halfway, distinct[:-1])
    if len(cuts) <= most:
        return cuts
    # However common a value is, it takes up only one bin.
    mass = np.minimum(np.bincount(places, weights[is_known]), weights.sum() / most)
    below, halves = np.cumsum(mass[:-1]), cuts / 2 - cuts[0] / 2
    position = (1 - _EVEN_SHARE) * below / below[-1] + _EVEN_SHARE * halves / halves[-1]
    return cuts[np.unique(np.searchsorted(position[:-1], np.linspace(0, 1, most)))]


def dense_columns(numbers: Any, columns: Ints) -> Floats:
    chosen = numbers[:, columns]
    return np.asarray(chosen.toarray() if sparse.issparse(chosen) else chosen)


def binned(values: Floats, cuts: Sequence[Floats]) -> Any:
    """Each value's bin: the number of cuts below it. Gaps have the bin after the highest."""
    bins = np.empty(values.shape, np.uint8)
    for at, (column, its_cuts) in enumerate(zip(values.T, cuts, strict=True)):
        bins[:, at] = np.searchsorted(its_cuts, column) + np.isnan(column)
    return bins
