"""Texts in a list, array or series."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.errors import InputError
from stockade.threat.containers.base import Container, Texts
from stockade.threat.edits import Edits


class TextList(Container):
    """Texts in a list, array or series: one text column."""

    def __init__(self, raw: Any) -> None:
        texts = list(raw)
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"sample {row} is {text!r:.40}, where a text is expected")
        super().__init__(raw, sparse.csr_array((len(texts), 1)), np.zeros(1, bool), {0: texts})

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        if isinstance(self.raw, pd.Series):
            dtype = self.raw.dtype if self.raw.dtype != "category" else object
            return pd.Series(texts[0], self.raw.index[edits.rows], dtype, self.raw.name)
        if isinstance(self.raw, np.ndarray):
            return np.array(texts[0], dtype=self.raw.dtype.kind)
        return texts[0]
