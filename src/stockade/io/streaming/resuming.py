"""Skips the samples of a file that an earlier run has counted."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from stockade.io.streaming.batch import Batch

# A file is the same as before if so many samples at its start are.
_CHECKED = 200


def unread(
    batches: Iterator[Batch], file: str, mark: Sequence[int], on_replaced: Callable[[], None]
) -> Iterator[Batch]:
    """The samples after `mark`, each with its own; all of them if the file starts differently."""
    done, checksum = mark
    marked, start = _marked(batches, file), []
    if done:
        for batch in marked:
            start.append(batch)
            if batch.records[-1].mark[0] >= min(done, _CHECKED):
                break
        if not any(it.mark == (min(done, _CHECKED), checksum) for b in start for it in b.records):
            done = 0
            on_replaced()
    for batch in chain(start, marked):
        if records := [record for record in batch.records if record.mark[0] > done]:
            yield replace(batch, records=records)


def _marked(batches: Iterator[Batch], file: str) -> Iterator[Batch]:
    count = checksum = 0
    for batch in batches:
        records = []
        for record in batch.records:
            count += 1
            if count <= _CHECKED:
                checksum = zlib.crc32(record.opening.encode(errors="replace"), checksum)
            records.append(record._replace(file=file, mark=(count, checksum)))
        yield replace(batch, records=records)
