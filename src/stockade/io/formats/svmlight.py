"""svmlight (LIBSVM) files."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util import size_limits
from stockade._util.arrays import Floats
from stockade._util.formatting import printable
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.sources.files import File, Location
from stockade.io.sources.lines import Lines, lines_of

_NO_LABEL = re.compile(r"^(?=[ \t]*(?:qid|\d+):)", re.MULTILINE)


@dataclass(frozen=True)
class SparseRows:
    """Rows with columns numbered as the file numbers them. A label that is lacking is NaN."""

    source: Location
    matrix: Any
    labels: Floats
    lines: list[int]


def svmlight_batches(file: File, context: ParseContext) -> Iterator[Batch]:
    for block in lines_of(file, context.file_notes):
        rows = [it for it in zip(*block.filled(), strict=True) if it[1].lstrip()[0] != "#"]
        last = block.first + len(block.texts) - 1
        if block.is_unended and not context.takes_unended(f"{file.source.name}, line {last}"):
            rows = [row for row in rows if row[0] != last]
        if rows:
            yield from _parsed(rows, block, file.source)


def _parsed(rows: list[tuple[int, str]], block: Lines, source: Location) -> Iterator[Batch]:
    """The library names no line, so rows that fail are halved, down to the one at fault."""
    from sklearn.datasets import load_svmlight_file

    numbers, lines = [row[0] for row in rows], [row[1] for row in rows]
    text = "\n".join(["nan " + line if _NO_LABEL.match(line) else line for line in lines])
    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
        fault = _fault_in(matrix)
    except (ValueError, OverflowError) as error:
        fault = f"is not in svmlight format ({printable(str(error))[:100]})"
    if fault is None:
        yield Batch(SparseRows(source, matrix, labels, numbers), lines)
    elif len(rows) == 1:
        raise block.bad_line(source, numbers[0], fault)
    else:
        yield from _parsed(rows[: len(rows) // 2], block, source)
        yield from _parsed(rows[len(rows) // 2 :], block, source)


def _fault_in(matrix: Any) -> str | None:
    if matrix.shape[1] > size_limits.SPARSE_COLUMNS:
        return f"has a column past the limit of {size_limits.SPARSE_COLUMNS:,}"
    return None if np.isfinite(matrix.data).all() else "has a value that is not a finite number"
