"""SciPy sparse matrices."""

from typing import Any

import numpy as np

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
    """A sparse matrix with a row for each candidate, after their changes."""
    old, width = rows.tocoo(), rows.shape[1]
    changed = edits.owners * width + edits.columns
    kept = ~np.isin(old.row.astype(np.int64) * width + old.col, changed)
    # A removed value must be absent, not a stored zero: XGBoost tells the two apart.
    dtype = holding(rows.dtype, edits.values)
    new = edits.values.astype(dtype) != 0
    data = np.concatenate([old.data[kept], edits.values[new].astype(dtype)], dtype=dtype)
    at = np.concatenate([old.row[kept], edits.owners[new]], dtype=old.row.dtype)
    columns = np.concatenate([old.col[kept], edits.columns[new]], dtype=old.col.dtype)
    return type(rows)((data, (at, columns)), shape=old.shape)
