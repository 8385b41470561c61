"""Finds the columns that say when a sample came, such as a running number or seconds since 1970."""

from typing import Any

import numpy as np

from stockade._util.arrays import Ints

# In samples of any other order, a column rises about as often as it falls.
_FEWEST_STEPS, _ONE_WAY = 20, 10


def clocks_in(matrix: Any) -> Ints:
    """The columns that nearly always move the same way from one row to the next."""
    steps = matrix[1:] - matrix[:-1]
    fewer, more = np.sort([np.ravel(it.sum(axis=0)) for it in (steps > 0, steps < 0)], axis=0)
    return np.flatnonzero(more >= _FEWEST_STEPS + _ONE_WAY * fewer)
