"""Parquet, through the optional pyarrow."""

import io
from typing import Any

import pandas as pd

from stockade._util import size_limits
from stockade._util.decoding import to_text
from stockade._util.errors import missing_extra
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.sources.files import File
from stockade.io.tables.raw_table import RawTable, column_names


def parquet_batches(file: File, _: ParseContext) -> list[Batch]:
    """The table in a Parquet file, with the types that the same data has in a CSV file."""
    name = file.source.name
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise missing_extra(f"reading {name}", "parquet") from None
    try:
        parquet = ParquetFile(io.BytesIO(file.data))
        _check_size(parquet.metadata, file)
        frame = parquet.read().to_pandas(ignore_metadata=True)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error
    columns = (_plain(column) for _, column in frame.items())
    cells = pd.DataFrame(dict(zip(column_names(frame.columns), columns, strict=True)))
    return [Batch(RawTable(file.source, cells))]


def _check_size(metadata: Any, file: File) -> None:
    name = file.source.name
    size_limits.check_cells(name, metadata.num_rows, metadata.num_columns, size_limits.TABLE_CELLS)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    size_limits.ExpansionLimit(name, len(file.data)).spend(
        sum(group.total_byte_size for group in groups)
    )


def _text(cell: object) -> str:
    """Hive and Impala store strings as plain bytes."""
    return to_text(cell) if isinstance(cell, bytes) else str(cell)


def _plain(column: Any) -> Any:
    """Categories, decimals, days and lists become text, to be typed as in any other file."""
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(object).map(_text, na_action="ignore")
    return column.dt.total_seconds() if column.dtype.kind == "m" else column
