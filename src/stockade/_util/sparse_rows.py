"""Questions to a CSR matrix, each answered in few passes over its stored values."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints

_GLANCE = 64


def columns_with_zeros(matrix: Any) -> Ints:
    """The columns for which some row stores nothing."""
    count, width = matrix.shape
    # In sparse data, the first few rows show that of every column.
    for rows in (min(count, _GLANCE), count):
        has_zero = np.bincount(matrix.indices[: matrix.indptr[rows]], minlength=width) < rows
        if has_zero.all():
            break
    return np.flatnonzero(has_zero)


def cells_where(matrix: Any, is_wanted: Bools) -> tuple[Ints, Ints, Floats]:
    """The rows, columns and values of some of the stored values, row by row."""
    at = np.flatnonzero(is_wanted)
    counts = np.diff(at.searchsorted(matrix.indptr))
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, matrix.indices[at].astype(np.int64), matrix.data[at]
