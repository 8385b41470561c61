"""What the readers of streams are given, and what they give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stockade.io.options import ReadOptions
from stockade.io.schema import Each, Schema


@dataclass(frozen=True)
class StreamOptions:
    """How to read. `tell` takes notes as they arise.

    If a later run `resumes` the file, a last line without an end is left for that run.
    """

    schema: Schema
    options: ReadOptions
    tell: Callable[[str], None]
    each: Each | None = None
    first_column: int | None = None
    resumes: bool = False

    def takes_unended(self, place: str) -> bool:
        """Such a line may look whole, and yet be cut in its last number or word."""
        fate = "left it for the next run" if self.resumes else "counted it as it is"
        self.tell(f"{place} has no line end, so it may be half-written; {fate}.")
        return not self.resumes


class Record(NamedTuple):
    """One sample, not yet parsed. Its `opening` stays the same when the file grows.

    Where the `file` can be resumed, `mark` is how far it has been read with this sample.
    """

    place: str
    content: Any
    opening: str
    file: str | None = None
    mark: tuple[int, int] = (0, 0)


# From records to their samples and names. No sample may depend on the records beside it.
Parse = Callable[[list[Record]], tuple[Any, list[str]]]


@dataclass(frozen=True)
class Batch:
    records: list[Record]
    parse: Parse
    is_live: bool = False

    def halves(self) -> Iterator["Batch"]:
        middle = len(self.records) // 2
        for records in (self.records[:middle], self.records[middle:]):
            yield replace(self, records=records)


def places(records: list[Record]) -> list[str]:
    return [record.place for record in records]
