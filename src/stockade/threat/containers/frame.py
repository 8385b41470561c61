"""Data frames, and arrays of mixed types."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats, Ints, groups, is_among, marked
from stockade._util.errors import InputError
from stockade.samples.containers import plain, take_rows
from stockade.samples.foreign import as_pandas, converted_like, foreign
from stockade.threat.containers.base import Container, Texts
from stockade.threat.containers.cells import Cells, Role, cells_of, fit_in
from stockade.threat.edits import Edits

# pandas counts nanoseconds in 64 bits, which last for some 290 years.
_MOST_DAYS = 100_000


@dataclass(frozen=True)
class _Block:
    """The `numbers` of all the `columns` that have one of NumPy's own types."""

    columns: Ints
    numbers: Any

    def written(self, edits: Edits) -> Iterator[tuple[Any, Any]]:
        """Columns and their frame after the edits. Those that outgrow the type come apart."""
        numbers, edits = (
            self.numbers[edits.rows],
            edits.where(is_among(edits.columns, self.columns)),
        )
        places = self.columns.searchsorted(edits.columns)
        outgrows = marked(places[~fit_in(numbers.dtype, edits.values)], len(self.columns))
        for is_wide, dtype in ((False, numbers.dtype), (True, float)):
            if len(at := np.flatnonzero(outgrows == is_wide)):
                cells, mine = (
                    numbers.take(at, axis=1).astype(dtype, copy=False),
                    outgrows[places] == is_wide,
                )
                cells[edits.owners[mine], at.searchsorted(places[mine])] = edits.values[mine]
                yield self.columns[at], pd.DataFrame(cells, copy=False)


class Frame(Container):
    """A data frame, or an array of mixed types."""

    def __init__(self, raw: Any, is_text: Mapping[int, bool], roles: Mapping[int, Role]) -> None:
        given = as_pandas(raw)
        # A copy, since the user may add a column before the edited samples are asked for.
        frame = given.copy(deep=False) if isinstance(given, pd.DataFrame) else pd.DataFrame(given)
        self._frame = frame
        if not isinstance(raw, np.ndarray):
            self.names, self.dtypes = list(frame.columns), list(frame.dtypes)
        self._cells: list[Cells] = [
            cells_of(series, is_text.get(column), roles.get(column))
            for column, (_, series) in enumerate(frame.items())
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
        # pandas is slow to set a column, and scrambles several that are set at once. So plain
        # numbers of one type are written in one array, and the parts are joined.
        parts = [part for block in self._blocks for part in block.written(edits)]
        is_left = ~marked(
            [at for block in self._blocks for at in block.columns.tolist()], self.width
        )
        others = edits.where(is_left[edits.columns])
        for column, mine in groups(others.columns):
            change = edits.rows, others.owners[mine], others.values[mine]
            parts.append(([column], self._cells[column].written(*change)))
        parts += [([at], self._cells[at].rewritten(edits.rows, it)) for at, it in texts.items()]
        is_left[others.columns] = is_left[list(texts)] = False
        if len(kept := np.flatnonzero(is_left)):
            parts.append((kept, self._frame.iloc[edits.rows, kept]))

        (_, samples), *more = parts
        if more or isinstance(samples, pd.Series):
            joined = pd.concat([part.reset_index(drop=True) for _, part in parts], axis=1)
            samples = joined.take(np.argsort(np.concatenate([at for at, _ in parts])), axis=1)
        samples.index, samples.columns = self._frame.index[edits.rows], self._frame.columns
        if self.names is None:
            return samples.to_numpy(dtype=object)
        # The model may rely on the frame's subclass, or on its `attrs`.
        return self._frame._constructor(samples).__finalize__(self._frame)

    @cached_property
    def _blocks(self) -> list["_Block"]:
        by_type = defaultdict(list)
        for column, cells in enumerate(self._cells):
            if cells.is_plain:
                by_type[cells.series.dtype].append(column)
        return [
            _Block(np.array(its), np.column_stack([self._cells[at].series for at in its]))
            for its in by_type.values()
        ]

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
