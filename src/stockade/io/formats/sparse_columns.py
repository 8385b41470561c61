"""How the numbered columns of svmlight files become those of a matrix, or of a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.io.formats.svmlight import SparseRows
from stockade.io.options import ReadOptions
from stockade.io.schema import Schema

# From here on, the few numbers that a model and an attack keep for each column take gigabytes.
_FAR_TOO_WIDE = 2**22


class UnknownFirstColumnError(InputError):
    """Rows do not show whether their columns count from 0 or 1.

    They `fit_from_zero` if, counted so, they have values in all of a model's columns but the first.
    """

    def __init__(self, where: str, fit_from_zero: bool = False) -> None:
        super().__init__(
            f"{where} does not show whether its columns count from 0 or 1, and the model does not "
            "say; pass --first-column 0 if its training data has a column 0, or if LightGBM or "
            "XGBoost read that file themselves, else --first-column 1"
        )
        self.fit_from_zero = fit_from_zero


class SparseMatcher:
    """Places svmlight rows in a model's columns. The first rows settle where they count from.

    Labels have no say in that, and what is not certain is refused: a wrong guess would shift every
    column. Without a model, files count from 1 unless they have a column 0, as in scikit-learn.
    """

    def __init__(
        self, schema: Schema, start: Sequence[SparseRows], options: ReadOptions, where: str
    ) -> None:
        if schema.is_text:
            raise InputError(f"{where} is svmlight, but the model reads texts")
        options.refuse_columns(where, "svmlight has no named columns")
        self._dropped, self._where = options.drop, where
        numbers = [] if schema.has_header else [int(name) for name in schema.names]
        # A model that was trained on `as_table_if_far_too_wide` names the columns that it takes.
        self._names = schema.names if max(numbers, default=0) >= _FAR_TOO_WIDE else []
        self._width = max(numbers) + 1 if self._names else len(schema.columns)
        used = pd.unique(np.concatenate([part.matrix.indices for part in start]))
        if options.first_column is not None:
            self.first_column = options.first_column
        elif 0 in used:
            self.first_column = 0
        elif not (self._width and len(used)) or used.max() == self._width:
            self.first_column = 1
        else:
            raise UnknownFirstColumnError(where, len(used) == used.max() == self._width - 1)

    def samples(self, parts: Sequence[SparseRows]) -> tuple[Any, list[str]]:
        """The rows of all parts, and notes."""
        first, width, notes = self.first_column, self._width, []
        for part in parts:
            if first and 0 in part.matrix.indices:
                row = np.searchsorted(part.matrix.indptr, part.matrix.indices.argmin(), "right")
                raise InputError(
                    f"{part.source.name}: line {part.lines[row - 1]} has a column 0, but columns "
                    "were taken to count from 1; pass --first-column 0 if the model has that column"
                )
        widest = max(width, *(part.matrix.shape[1] - first for part in parts))
        blocks = [
            sparse.csr_matrix(
                (rows.data, (rows.indices - first).astype(np.int32), rows.indptr.astype(np.int32)),
                shape=(rows.shape[0], widest),
            )
            for rows in (part.matrix for part in parts)
        ]
        matrix = sparse.vstack(blocks, format="csr")
        if 0 < width < widest:
            notes = [f"Left out the columns past the model's {width:,}, which it has never seen."]
            matrix = matrix[:, :width]
        matrix = _without_columns(matrix, self._dropped, self._where)
        return _as_table(matrix, self._names) if self._names else matrix, notes


def as_table_if_far_too_wide(matrix: Any) -> Any:
    """The columns that have values, named by their numbers, if that table is smaller than a row."""
    if matrix.shape[1] <= _FAR_TOO_WIDE:
        return matrix
    used = np.union1d(matrix.indices, [matrix.shape[1] - 1])
    is_small = matrix.shape[0] * len(used) < matrix.shape[1]
    return _as_table(matrix, [str(number) for number in used.tolist()]) if is_small else matrix


def _as_table(matrix: Any, names: Sequence[str]) -> pd.DataFrame:
    places = pd.Index([int(name) for name in names]).get_indexer(matrix.indices)
    cells = np.zeros((matrix.shape[0], len(names) + 1))  # All other columns land in the last one.
    cells[np.repeat(np.arange(len(cells)), np.diff(matrix.indptr)), places] = matrix.data
    return pd.DataFrame(cells[:, :-1], columns=names)


def _without_columns(matrix: Any, dropped: Sequence[str], where: str) -> Any:
    """Dropped columns are emptied and not removed, so that the others keep their numbers."""
    for column in dropped:
        if not column.strip().isdecimal() or int(column) >= matrix.shape[1]:
            raise InputError(
                f"{where}: --drop {quoted(column)} is not a column number "
                f"from 0 to {matrix.shape[1] - 1}"
            )
    if not dropped:
        return matrix
    # Stored zeros stay: XGBoost takes one for a value, and an absent entry for a gap.
    kept = ~np.isin(matrix.indices, [int(column) for column in dropped])
    starts = np.append(0, kept.cumsum())[matrix.indptr]
    return sparse.csr_matrix((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)
