"""Archives, workbooks and the other formats that cannot be read a part at a time."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.io.streaming.batch import Batch, Record, StreamOptions, places
from stockade.io.streaming.feed import Feed
from stockade.io.unlabelled import read_unlabelled
from stockade.samples.containers import take_rows

_ROWS = 4096


def whole_batches(path: Path, feed: Feed, reading: StreamOptions) -> Iterator[Batch]:
    with TemporaryDirectory() as folder:
        if feed.is_pipe or str(path) == "-":
            path = _spooled(feed, Path(folder, "input"))

        def renamed(text: str) -> str:
            return text.replace(str(path), feed.source.name)

        try:
            read = read_unlabelled(
                [path], reading.schema, reading.options, reading.each, reading.first_column
            )
        except InputError as error:
            raise InputError(renamed(str(error))) from error
    for note in (*read.notes, *read.fault_notes):
        reading.tell(renamed(note))
    names = [renamed(name) for at, name in enumerate(read.names) if at not in read.faults]
    openings = _openings(read.samples, names)

    def parse(records: list[Record]) -> tuple[Any, list[str]]:
        return take_rows(read.samples, np.array([it.content for it in records])), places(records)

    for start in range(0, len(names), _ROWS):
        rows = range(start, min(start + _ROWS, len(names)))
        yield Batch([Record(names[at], at, str(openings[at])) for at in rows], parse)


def _openings(samples: Any, names: list[str]) -> Any:
    if not isinstance(samples, pd.DataFrame):
        return samples if isinstance(samples, list) else names
    # A later gap turns a column's whole numbers into floats.
    floats = dict.fromkeys(samples.select_dtypes("number"), float)
    return pd.util.hash_pandas_object(samples.astype(floats), index=False).tolist()


def _spooled(feed: Feed, path: Path) -> Path:
    """A pipe cannot be rewound to the start, which has been read already."""
    with path.open("wb") as file:
        for chunk in feed:
            file.write(chunk)
            size_limits.check_file_size(feed.source.name, file.tell())
    return path
