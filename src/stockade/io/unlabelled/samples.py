"""Batches of samples in the form that a model takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stockade._util.errors import InputError
from stockade.samples.containers import stacked, take_rows

# A model takes about as long over one sample as over so many.
_FEWEST = 1000
_BY_SAMPLE = ("samples", "names", "places", "keys", "faults", "marks")


class Mark(NamedTuple):
    """How far a file has been read: so many samples, the first of which have this checksum."""

    file: str
    samples: int
    checksum: int


@dataclass(frozen=True)
class Unlabelled:
    """Consecutive samples.

    Attributes
    ----------
    samples
        A list of texts, a data frame or a sparse matrix.
    names
        For each sample its identifier, or else its file with its row, line or message.
    places
        For each sample its file, with the true line if it has one.
    keys
        For each sample its identifier, or an empty string.
    faults
        For each sample, why it could not be read, or None. Then its row means nothing.
    marks
        For each sample, how far its file is read with it. None if that cannot be resumed.
    is_live
        Whether they came through a pipe, so that the next may be long in coming.
    """

    samples: Any
    names: list[str]
    places: list[str]
    keys: list[str]
    faults: list[str | None]
    marks: list[Mark | None]
    is_live: bool = False

    @classmethod
    def of(cls, samples: Any, names: list[str], places: list[str]) -> "Unlabelled":
        """Samples without identifiers, faults or marks."""
        count = len(names)
        return cls(samples, names, places, [""] * count, [None] * count, [None] * count)

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Sequence[int]) -> "Unlabelled":
        """The samples at these positions."""
        positions = np.asarray(rows, dtype=np.int64)
        return replace(self, **{it: take_rows(getattr(self, it), positions) for it in _BY_SAMPLE})

    @staticmethod
    def joined(batches: Sequence["Unlabelled"]) -> "Unlabelled":
        if len(batches) == 1:
            return batches[0]
        return Unlabelled(*(stacked(*(getattr(it, name) for it in batches)) for name in _BY_SAMPLE))


def gathered(batches: Iterator[Unlabelled]) -> Iterator[Unlabelled]:
    """Joins the batches of small files. All before a fault are given first."""
    held: list[Unlabelled] = []
    count, fault = 0, None
    try:
        for batch in filter(None, batches):
            if held and (batch.is_live or type(batch.samples) is not type(held[0].samples)):
                yield Unlabelled.joined(held)
                held, count = [], 0
            held.append(batch)
            count += len(batch)
            if batch.is_live or count >= _FEWEST:
                yield Unlabelled.joined(held)
                held, count = [], 0
    except InputError as error:
        fault = error
    if held:
        yield Unlabelled.joined(held)
    if fault:
        raise fault
