"""From svmlight (LIBSVM) files to a sparse data set."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util import size_limits
from stockade._util.arrays import Floats, Ints
from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.formatting import listed, printable, quoted
from stockade.io.labelling.classes import classes_of
from stockade.io.labelling.giveaways import giveaway_warnings
from stockade.io.options import ReadOptions
from stockade.io.sources.files import File, Location
from stockade.samples.dataset import Dataset

_NO_LABEL = re.compile(r"^(?=[ \t]*(?:qid|\d+):)", re.MULTILINE)


@dataclass(frozen=True)
class SparseRows:
    """One file's rows, with columns numbered as the file numbers them."""

    source: Location
    matrix: Any
    labels: Floats


def read_svmlight(file: File, needs_labels: bool = True) -> SparseRows:
    """Parse one file."""
    from sklearn.datasets import load_svmlight_file

    name = file.source.name
    text = to_text(file.data) if needs_labels else _NO_LABEL.sub("0 ", to_text(file.data))
    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        cause = printable(str(error))[:100]
        raise InputError(f"{name} is truncated, or is not in svmlight format ({cause})") from error
    if not (matrix.nnz if needs_labels else len(labels)):
        raise InputError(f"{name} holds no rows with features")
    if matrix.shape[1] > size_limits.SPARSE_COLUMNS:
        raise InputError(
            f"{name} has more than the limit of {size_limits.SPARSE_COLUMNS:,} columns"
        )
    if not np.isfinite(matrix.data).all():
        row = np.searchsorted(matrix.indptr, np.argmin(np.isfinite(matrix.data)), side="right")
        raise InputError(f"{name}: row {row} has a value that is not a finite number")
    return SparseRows(file.source, matrix, labels)


def dataset_from_svmlight(parts: Sequence[SparseRows], options: ReadOptions) -> Dataset:
    """Stack the files' rows at one width."""
    where = listed([part.source.name for part in parts], 3)
    _check_options(options, where)
    labels = pd.Series(np.concatenate([part.labels for part in parts]))
    classes = classes_of(labels, options.malicious, where)
    # As in scikit-learn, files count their columns from 1 unless one of them has a column 0.
    first = 0 if 0 in _columns_in(parts) else 1
    matrix = _without_columns(_stacked(parts, first), options.drop, where)[classes.is_labelled]
    is_test = np.repeat([it.source.is_test for it in parts], [len(it.labels) for it in parts])
    notes = classes.row_notes("the start of each line")
    if options.drop:
        notes.append(f"Emptied the columns numbered {listed(options.drop)} from 0, as asked.")
    return Dataset(
        samples=matrix,
        is_malicious=classes.is_malicious,
        names=list(compress(_row_names(parts), classes.is_labelled.tolist())),
        malicious_label=classes.malicious_label,
        benign_label=classes.benign_label,
        notes=tuple(notes),
        warnings=giveaway_warnings(matrix, classes.is_malicious),
        unlabelled=classes.unlabelled,
        is_test=is_test[classes.is_labelled] if is_test.any() else None,
        first_column=first,
    )


def rows_at_width(
    parts: Sequence[SparseRows], width: int, first: int | None, options: ReadOptions
) -> tuple[Any, list[str], tuple[str, ...]]:
    """The rows for a model of this many columns, 0 if unknown; their names; and notes."""
    where, notes = listed([part.source.name for part in parts], 3), []
    _check_options(options, where)
    columns = _columns_in(parts)
    if first is None:
        first = first_column_shown(columns, width, where)
    elif first == 1 and 0 in columns:
        raise InputError(
            f"{where} has a column 0, but columns were taken to count from 1; "
            "pass --first-column 0 if that is the model's first column"
        )
    matrix = _stacked(parts, first, width)
    if width and matrix.shape[1] > width:
        notes.append(f"Left out the columns past the model's {width:,}, which it has never seen.")
        matrix = matrix[:, :width]
    return _without_columns(matrix, options.drop, where), _row_names(parts), tuple(notes)


def first_column_shown(columns: Collection[int], width: int, where: str) -> int:
    """Whether rows with these columns count from 0 or 1. A wrong guess would shift them all."""
    if 0 in columns:
        return 0
    if max(columns, default=width) == width:
        return 1
    raise InputError(
        f"{where} does not show whether its columns count from 0 or 1, and the model does not "
        "say; pass --first-column 0 if its training data has a column 0, else --first-column 1"
    )


def _check_options(options: ReadOptions, where: str) -> None:
    if (options.label or options.text) and not options.is_shared:
        raise InputError(f"{where}: svmlight has no named columns for --label or --text to choose")


def _columns_in(parts: Sequence[SparseRows]) -> Ints:
    return np.concatenate([pd.unique(part.matrix.indices) for part in parts])


def _row_names(parts: Sequence[SparseRows]) -> list[str]:
    return [f"{it.source.name}, row {row + 1}" for it in parts for row in range(len(it.labels))]


def _stacked(parts: Sequence[SparseRows], first: int, least_width: int = 0) -> Any:
    width = max(least_width, *(part.matrix.shape[1] - first for part in parts))
    blocks = [
        sparse.csr_matrix(
            (rows.data, (rows.indices - first).astype(np.int32), rows.indptr.astype(np.int32)),
            shape=(rows.shape[0], width),
        )
        for rows in (part.matrix for part in parts)
    ]
    return sparse.vstack(blocks, format="csr")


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
