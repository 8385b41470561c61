"""Parquet, through the optional pyarrow."""

import io

import pandas as pd

from stockade._util import size_limits
from stockade._util.errors import missing_extra
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.sources.files import File
from stockade.io.sources.lines import text_of
from stockade.io.tables.raw_table import RawTable, column_names


def parquet_batches(file: File, context: ParseContext) -> list[Batch]:
    """The table in a Parquet file, with the types that the same data has in a CSV file."""
    name = file.source.name
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise missing_extra(f"reading {name}", "parquet") from None
    try:
        parquet = ParquetFile(io.BytesIO(file.data))
        sizes = parquet.metadata
        size_limits.check_cells(name, sizes.num_rows, sizes.num_columns, size_limits.TABLE_CELLS)
        unpacked = sum(sizes.row_group(at).total_byte_size for at in range(sizes.num_row_groups))
        size_limits.ExpansionLimit(name, len(file.data)).spend(unpacked)
        frame = parquet.read().to_pandas(ignore_metadata=True)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error

    def as_text(cell: object) -> str:
        """Hive and Impala store strings as plain bytes."""
        if isinstance(cell, bytes):
            return text_of(cell, file.source, context.file_notes)
        return str(cell)

    cells = {}
    for title, (_, column) in zip(column_names(frame.columns), frame.items(), strict=True):
        # Categories, decimals, days and lists become text, to be typed as in any other file.
        if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
            cells[title] = column.astype(object).map(as_text, na_action="ignore")
        else:
            cells[title] = column.dt.total_seconds() if column.dtype.kind == "m" else column
    return [Batch(RawTable(file.source, pd.DataFrame(cells)))]
