"""A table with further columns that the model makes for itself, and so must not be given."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats
from stockade.threat.containers.base import Container, Texts
from stockade.threat.containers.cells import holding
from stockade.threat.edits import Edits


class WithMadeColumns(Container):
    """Reads as the table `whole`, which `widen` made of the samples `raw`, but rebuilds those."""

    def __init__(self, whole: Container, raw: Any, widen: Callable[[Any], Any]) -> None:
        super().__init__(raw, whole.numbers, whole._single, whole.texts)
        self.whole, self.widen = whole, widen
        self.names, self.dtypes, self.roles = whole.names, whole.dtypes, whole.roles
        self.labels, self.largest, self.one_hot = whole.labels, whole.largest, whole.one_hot

    @property
    def unfolded(self) -> Container:
        return self.whole.unfolded

    def dummy(self, column: int) -> tuple[int, Floats] | None:
        return self.whole.dummy(column)

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        samples, _ = parted(self.whole.rebuild(edits, texts), self.raw.shape[1])
        if isinstance(samples, np.ndarray):
            return samples.astype(holding(self.raw.dtype, samples))
        return samples

    def name(self, column: int) -> Any:
        return self.whole.name(column)

    def codes(self, column: int, values: Collection[Any]) -> Floats:
        return self.whole.codes(column, values)

    def value(self, column: int, code: float) -> Any:
        return self.whole.value(column, code)


def parted(X: Any, width: int) -> tuple[Any, Any]:
    """The first columns of a frame or an array, and the others."""
    cells = X.iloc if isinstance(X, pd.DataFrame) else X
    return cells[:, :width], cells[:, width:]
