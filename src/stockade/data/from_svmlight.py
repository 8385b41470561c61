"""From svmlight (LIBSVM) files to a sparse data set."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade.arrays import Floats
from stockade.data import limits
from stockade.data.classes import classes_of
from stockade.data.dataset import Dataset, ReadOptions
from stockade.data.decoding import to_text
from stockade.data.files import File, Source
from stockade.data.giveaways import giveaway_warnings
from stockade.data.wording import listed, printable, quoted
from stockade.errors import InputError


@dataclass(frozen=True)
class SparseRows:
    """One file's rows, with columns numbered as the file numbers them."""

    source: Source
    matrix: Any
    labels: Floats


def read_svmlight(file: File) -> SparseRows:
    """Parse one file."""
    from sklearn.datasets import load_svmlight_file

    name = file.source.name
    try:
        matrix, labels = load_svmlight_file(
            io.BytesIO(to_text(file.data).encode()), zero_based=True
        )
    except (ValueError, OverflowError) as error:
        cause = printable(str(error))[:100]
        raise InputError(f"{name} is truncated, or is not in svmlight format ({cause})") from error
    if not matrix.nnz:
        raise InputError(f"{name} holds no rows with features")
    if matrix.shape[1] > limits.SPARSE_COLUMNS:
        raise InputError(f"{name} has more than the limit of {limits.SPARSE_COLUMNS:,} columns")
    if not np.isfinite(matrix.data).all():
        row = np.searchsorted(matrix.indptr, np.argmin(np.isfinite(matrix.data)), side="right")
        raise InputError(f"{name}: row {row} has a value that is not a finite number")
    return SparseRows(file.source, matrix, labels)


def dataset_from_svmlight(parts: Sequence[SparseRows], options: ReadOptions) -> Dataset:
    """Stack the files' rows at one width."""
    where = listed([part.source.name for part in parts], 3)
    if options.label or options.text:
        raise InputError(f"{where}: svmlight has no named columns for --label or --text to choose")
    labels = pd.Series(np.concatenate([part.labels for part in parts]))
    classes = classes_of(labels, options.malicious, where)
    matrix = _without_columns(_stacked(parts), options.drop, where)[classes.is_labelled]
    names = (f"{it.source.name}, row {row + 1}" for it in parts for row in range(len(it.labels)))
    is_test = np.repeat([it.source.is_test for it in parts], [len(it.labels) for it in parts])
    notes = classes.row_notes("the start of each line")
    if options.drop:
        notes.append(f"Emptied the columns numbered {listed(options.drop)} from 0, as asked.")
    return Dataset(
        samples=matrix,
        is_malicious=classes.is_malicious,
        names=list(compress(names, classes.is_labelled.tolist())),
        malicious_label=classes.malicious_label,
        benign_label=classes.benign_label,
        notes=tuple(notes),
        warnings=giveaway_warnings(matrix, classes.is_malicious),
        unlabelled=classes.unlabelled,
        is_test=is_test[classes.is_labelled] if is_test.any() else None,
    )


def _stacked(parts: Sequence[SparseRows]) -> Any:
    # As in scikit-learn, files count their columns from 1 unless one of them has a column 0.
    first = min(1, *(int(part.matrix.indices.min()) for part in parts))
    width = max(part.matrix.shape[1] for part in parts) - first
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
        matrix.data[matrix.indices == int(column)] = 0
    matrix.eliminate_zeros()
    return matrix
