"""Frames of other libraries than pandas, such as polars and Arrow."""

from typing import Any

import numpy as np

from stockade.samples.containers import take_rows
from stockade.samples.foreign import converted_like, foreign
from stockade.threat.containers.base import Texts
from stockade.threat.containers.frame import Frame
from stockade.threat.edits import Edits


class ForeignFrame(Frame):
    """Edited as its copy in pandas. Only the columns that change are converted back."""

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        samples = take_rows(self.raw, edits.rows)
        if not (changed := [*np.unique(edits.columns).tolist(), *texts]):
            return samples
        columns = converted_like(super().rebuild(edits, texts).iloc[:, changed], self.raw)
        return foreign(samples).with_columns(*foreign(columns).iter_columns()).to_native()
