"""NumPy arrays of numbers."""

from typing import Any

import numpy as np

from stockade.threat.containers.base import Container, Texts
from stockade.threat.containers.cells import holding
from stockade.threat.edits import Edits


class DenseMatrix(Container):
    """A two-dimensional array of numbers. Its type widens where an edit needs that."""

    def __init__(self, raw: Any) -> None:
        super().__init__(raw, raw.astype(float), np.full(raw.shape[1], raw.dtype == np.float32))

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        samples = self.raw[edits.rows].astype(holding(self.raw.dtype, edits.values), copy=False)
        samples[edits.owners, edits.columns] = edits.values
        return samples
