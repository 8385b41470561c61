"""Questions to a CSR matrix, each answered in few passes over its stored values."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints

_GLANCE = 64
_BLOCK = 2**16


def columns_with_zeros(matrix: Any) -> Ints:
    """The columns for which some row stores nothing."""
    count, width = matrix.shape
    # In sparse data, the first few rows show that of every column.
    for rows in (min(count, _GLANCE), count):
        has_zero = np.bincount(matrix.indices[: matrix.indptr[rows]], minlength=width) < rows
        if has_zero.all():
            break
    return np.flatnonzero(has_zero)


def ones_by_column(matrix: Any) -> Ints:
    """How often each column holds 1, as most values of a large sparse table do."""
    # Narrow counts stay in the cache.
    counts = np.zeros(matrix.shape[1], np.int32)
    for _, columns, values in _blocks(matrix):
        np.add.at(counts, columns, (values == 1).astype(np.int32))
    return counts.astype(np.int64)


def cells_where(
    matrix: Any, is_wanted: Callable[[Ints, Floats], Bools]
) -> tuple[Ints, Ints, Floats]:
    """The rows, columns and values that are stored and wanted, by column and value, row by row."""
    at = np.concatenate(
        [start + np.flatnonzero(is_wanted(*its)) for start, *its in _blocks(matrix)]
    )
    counts = np.diff(at.searchsorted(matrix.indptr))
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, matrix.indices[at].astype(np.int64), matrix.data[at]


def _blocks(matrix: Any) -> Iterator[tuple[int, Any, Any]]:
    """The stored columns and values, in stretches that fit the cache, each after its start."""
    for start in range(0, matrix.nnz or 1, _BLOCK):
        yield start, matrix.indices[start : start + _BLOCK], matrix.data[start : start + _BLOCK]
