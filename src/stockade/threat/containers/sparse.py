"""SciPy sparse matrices."""

from typing import Any

import numpy as np

from stockade._util.arrays import distinct, is_among
from stockade.threat.containers.base import Container, Texts
from stockade.threat.containers.cells import holding
from stockade.threat.edits import Edits


class SparseMatrix(Container):
    """A sparse matrix or array. Edited samples come back in its own format."""

    def __init__(self, raw: Any) -> None:
        self._format = raw.format
        raw = raw.tocsr()
        super().__init__(raw, raw, np.full(raw.shape[1], raw.dtype == np.float32))

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        return with_cells(self.raw[edits.rows], edits).asformat(self._format)


def with_cells(rows: Any, edits: Edits) -> Any:
    """A CSR matrix with a row for each candidate, after their changes."""
    if rows.dtype == bool and not rows.has_canonical_format:
        rows.data = rows.data.astype(np.int64)  # A model reads a flag that is listed twice as 2.
    rows.sum_duplicates()
    (count, width), dtype = rows.shape, holding(rows.dtype, edits.values)
    cells = np.repeat(np.arange(count) * width, np.diff(rows.indptr)) + rows.indices
    changed = edits.owners * width + edits.columns
    replaced = distinct(cells.searchsorted(changed[is_among(changed, cells)]))
    # A removed value must be absent, not a stored zero: XGBoost tells the two apart.
    new = np.flatnonzero(edits.values.astype(dtype) != 0)
    new = new[np.argsort(changed[new])]
    at = cells.searchsorted(changed[new])
    at -= replaced.searchsorted(at)
    data, indices = (
        np.insert(np.delete(old, replaced), at, its[new])
        for old, its in (
            (rows.data.astype(dtype, copy=False), edits.values),
            (rows.indices, edits.columns),
        )
    )
    added = edits.owners[new].searchsorted(np.arange(count + 1))
    starts = rows.indptr + added - replaced.searchsorted(rows.indptr)
    return type(rows)((data, indices, starts.astype(rows.indptr.dtype)), shape=rows.shape)
