"""Data frames, and arrays of mixed types."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats, groups
from stockade._util.errors import InputError
from stockade.samples.containers import plain, take_rows
from stockade.samples.foreign import as_pandas, converted_like, foreign
from stockade.threat.containers.base import Container, Texts
from stockade.threat.containers.cells import Cells, Role, cells_of
from stockade.threat.edits import Edits

# pandas counts nanoseconds in 64 bits, which last for some 290 years.
_MOST_DAYS = 100_000


class Frame(Container):
    """A data frame, or an array of mixed types."""

    def __init__(self, raw: Any, is_text: Mapping[int, bool], roles: Mapping[int, Role]) -> None:
        self._frame = frame = pd.DataFrame(as_pandas(raw))
        if not isinstance(raw, np.ndarray):
            self.names, self.dtypes = list(frame.columns), list(frame.dtypes)
        self._cells: list[Cells] = [
            cells_of(frame.iloc[:, column], is_text.get(column), roles.get(column))
            for column in range(frame.shape[1])
        ]
        super().__init__(
            raw,
            np.column_stack([cells.numbers for cells in self._cells]),
            np.array([cells.is_single for cells in self._cells]),
            {j: cells.texts for j, cells in enumerate(self._cells) if cells.texts is not None},
        )
        self.roles = roles
        self.labels = {j: c.labels for j, c in enumerate(self._cells) if c.labels is not None}
        is_date = [it.series.dtype.kind == "M" and it.labels is None for it in self._cells]
        self.largest[is_date] = _MOST_DAYS

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        old, changed = take_rows(self._frame, edits.rows), np.unique(edits.columns).tolist()
        kept = np.setdiff1d(np.arange(self.width), [*changed, *texts])
        # pandas is slow to set a column, and scrambles several that are set at once. So plain
        # numbers of one type are made into one frame, and the parts are joined.
        parts: list[tuple[Any, Any]] = [(kept, old.iloc[:, kept])]
        blocks: dict[Any, dict[int, Any]] = {}
        for column, mine in groups(edits.columns):
            cells = self._cells[column]
            change = edits.rows, edits.owners[mine], edits.values[mine]
            if cells.is_plain:
                numbers = cells.written_plainly(*change)
                blocks.setdefault(numbers.dtype, {})[column] = numbers
            else:
                parts.append(([column], cells.written(*change)))
        parts += [(list(it), pd.DataFrame(np.array([*it.values()]).T)) for it in blocks.values()]
        parts += [([at], self._cells[at].rewritten(edits.rows, it)) for at, it in texts.items()]
        joined = pd.concat([part.reset_index(drop=True) for _, part in parts], axis=1)
        samples = joined.take(np.argsort(np.concatenate([at for at, _ in parts])), axis=1)
        samples.index, samples.columns = old.index, old.columns
        return samples if self.names is not None else samples.to_numpy(dtype=object)

    def codes(self, column: int, values: Collection[Any]) -> Floats:
        if column in self.labels:
            return self._cells[column].codes(values)
        codes = super().codes(column, values)
        if self._cells[column].series.dtype.kind == "M" and (abs(codes) > _MOST_DAYS).any():
            raise InputError(
                f"column {self.name(column)!r} holds dates, so its values must be days since "
                f"1970, within {_MOST_DAYS:,} either way, not {list(values)}"
            )
        return codes

    def value(self, column: int, code: float) -> Any:
        return None if np.isnan(code) else plain(self._cells[column].decoded(np.array([code]))[0])


class ForeignFrame(Frame):
    """Another library's frame, edited in pandas. Only changed columns are converted back."""

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        samples = take_rows(self.raw, edits.rows)
        if not (changed := [*np.unique(edits.columns).tolist(), *texts]):
            return samples
        columns = converted_like(super().rebuild(edits, texts).iloc[:, changed], self.raw)
        return foreign(samples).with_columns(*foreign(columns).iter_columns()).to_native()
