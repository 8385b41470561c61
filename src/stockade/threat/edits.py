"""Candidate evasions, as the changes that make them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread

# The kind of change that gives a cell a new value. The other kinds are in `text/kinds.py`.
SET = -1


class Change(NamedTuple):
    """One change of a column. `value` is a cell's new value, or how often a word is edited."""

    column: int
    value: float = 1.0
    kind: int = SET


@dataclass(frozen=True)
class Edits:
    """Many candidates in flat arrays.

    Candidate i changes sample `rows[i]`. Its changes are the entries of `columns`, `values` and
    `kinds` where `owners` is i. Owners never decrease, and words are appended in the order given.
    """

    rows: Ints
    owners: Ints
    columns: Ints
    values: Floats
    kinds: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, rows: Sequence[int] | Ints, changes: Sequence[Sequence[Change]]) -> "Edits":
        """One candidate for each row, with its list of changes."""
        numbers = chain.from_iterable(chain.from_iterable(changes))
        columns, values, kinds = np.fromiter(numbers, float).reshape(-1, 3).T
        owners, _ = spread(np.fromiter(map(len, changes), np.int64))
        rows = np.array(rows, dtype=np.int64)
        return cls(rows, owners, columns.astype(np.int64), values, kinds.astype(np.int64))

    @classmethod
    def of_kind(cls, kind: int, rows: Ints, owners: Ints, columns: Ints, values: Floats) -> "Edits":
        return cls(rows, owners, columns, values, np.full(len(owners), kind))

    @classmethod
    def none(cls, rows: Ints) -> "Edits":
        """Candidates that leave their samples as they are."""
        nothing = np.empty(0, np.int64)
        return cls(rows, nothing, nothing, np.empty(0), nothing)

    @classmethod
    def joined(cls, parts: Iterable["Edits"]) -> "Edits":
        """The candidates of all parts, one part after the other."""
        parts = list(parts)
        starts = np.cumsum([0, *map(len, parts)])
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([it.owners + start for it, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.kinds for part in parts]),
        )

    @classmethod
    def merged(cls, parts: Sequence["Edits"]) -> "Edits":
        """The same candidates as in each part, with the changes of all."""
        changes = cls.joined(parts)
        owners = np.concatenate([part.owners for part in parts])
        unsorted = cls(parts[0].rows, owners, changes.columns, changes.values, changes.kinds)
        return unsorted.where(np.argsort(owners, kind="stable"))

    @property
    def on_cells(self) -> "Edits":
        """The same candidates, without their edits of text."""
        return self.where(self.kinds == SET)

    def take(self, candidates: Ints) -> "Edits":
        starts = np.searchsorted(self.owners, candidates)
        owners, offsets = spread(np.searchsorted(self.owners, candidates, side="right") - starts)
        at = starts[owners] + offsets
        return Edits(
            self.rows[candidates], owners, self.columns[at], self.values[at], self.kinds[at]
        )

    def changing(self) -> "Edits":
        """Only the candidates that change something."""
        return self.take(np.unique(self.owners))

    def where(self, kept: Bools | Ints | slice) -> "Edits":
        """The same candidates, with only some of their changes."""
        return Edits(
            self.rows, self.owners[kept], self.columns[kept], self.values[kept], self.kinds[kept]
        )

    def changes(self, candidate: int) -> list[Change]:
        its = self.where(slice(*np.searchsorted(self.owners, [candidate, candidate + 1])))
        fields = its.columns.tolist(), its.values.tolist(), its.kinds.tolist()
        return list(starmap(Change, zip(*fields, strict=True)))
