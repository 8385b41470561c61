"""Skips the samples of a file that an earlier run has counted.

Saved states hold the checksums made here, so what goes into them must not change.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import pandas as pd

from stockade.io.formats.mail import StoredMessage
from stockade.io.sources.files import File
from stockade.io.unlabelled.conversion import Converted
from stockade.io.unlabelled.samples import Mark, Unlabelled

# A file is the same as before if so many records at its start are.
_CHECKED = 200


def unread(
    batches: Iterator[tuple[File, Converted]],
    path: str,
    mark: Sequence[int],
    on_replaced: Callable[[], None],
) -> Iterator[Unlabelled]:
    """The samples after `mark`, each with its own; all of them if the file starts differently."""
    done, checksum = mark
    checksums = [0]
    marked, start = _marked(batches, path, checksums), []
    if done:
        checked = min(done, _CHECKED)
        for batch in marked:
            start.append(batch)
            if len(checksums) > checked:
                break
        if checksums[checked : checked + 1] != [checksum]:
            done = 0
            on_replaced()
    for batch in chain(start, marked):
        rows = [at for at, it in enumerate(batch.marks) if it and it.samples > done]
        yield batch if len(rows) == len(batch) else batch.take(rows)


def _marked(
    batches: Iterator[tuple[File, Converted]], path: str, checksums: list[int]
) -> Iterator[Unlabelled]:
    """Extends `checksums`, which has the checksum after each of the first records."""
    count = 0
    for file, converted in batches:
        openings, positions = _records(file, converted, max(_CHECKED - count, 0))
        for opening in openings[: max(_CHECKED - count, 0)]:
            checksums.append(zlib.crc32(opening.encode(errors="replace"), checksums[-1]))
        counts = (count + position + 1 for position in positions)
        marks: list[Mark | None] = [Mark(path, it, checksums[min(it, _CHECKED)]) for it in counts]
        count += len(openings)
        yield replace(converted.samples, marks=marks)


def _records(file: File, converted: Converted, wanted: int) -> tuple[list[str], Sequence[int]]:
    """What identifies each record, at least the first `wanted`; and each sample's position."""
    batch, samples = converted.batch, converted.samples.samples
    if batch.openings is not None and not file.is_member:
        start = [_as_western(it, file) for it in batch.openings[:wanted]]
        return [*start, *batch.openings[wanted:]], converted.positions
    if isinstance(batch.content, list) and isinstance(batch.content[0], StoredMessage):
        texts = [it.text if at < wanted else "" for at, it in enumerate(batch.content)]
        return texts, converted.positions
    if isinstance(samples, pd.DataFrame):
        # A later gap turns a column's whole numbers into floats.
        floats = samples.astype(dict.fromkeys(samples.select_dtypes("number"), float))
        samples = list(map(str, pd.util.hash_pandas_object(floats, index=False).tolist()))
    records = samples if isinstance(samples, list) else converted.samples.names
    return records, range(len(converted.samples))


def _as_western(line: str, file: File) -> str:
    """The same bytes must give the same checksum, whichever code page a longer file suggests."""
    if file.code_page is None:
        return line
    data = line.encode(file.code_page, "replace")
    with suppress(UnicodeDecodeError):
        file.head.decode("cp1252")
        return data.decode("cp1252")
    return data.decode("latin-1")
