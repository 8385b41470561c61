"""Texts in a list, array or series."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade.samples.containers import take_rows, texts_like
from stockade.threat.containers.base import Container, Texts
from stockade.threat.edits import Edits


class TextList(Container):
    """Texts in a list, array or series: one text column."""

    def __init__(self, raw: Any) -> None:
        texts = list(raw)
        super().__init__(raw, sparse.csr_array((len(texts), 1)), np.zeros(1, bool), {0: texts})

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        return texts_like(texts[0], take_rows(self.raw, edits.rows))
