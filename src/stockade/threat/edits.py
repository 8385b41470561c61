"""Candidate evasions, as the changes that make them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread

Change = tuple[int, float]

# As the value of a word's column. Any other value is a number of occurrences to append.
DISGUISE = 0.0


@dataclass(frozen=True)
class Edits:
    """Many candidates in four flat arrays.

    Candidate i changes sample `rows[i]`. Its changes are the entries of `columns` and `values`
    where `owners` is i. Owners never decrease, and words are appended in the order given.
    """

    rows: Ints
    owners: Ints
    columns: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, rows: Sequence[int] | Ints, changes: Sequence[Sequence[Change]]) -> "Edits":
        flat = np.array([change for one in changes for change in one], dtype=float).reshape(-1, 2)
        owners, _ = spread(np.array([len(one) for one in changes], dtype=np.int64))
        return cls(np.array(rows, dtype=np.int64), owners, flat[:, 0].astype(np.int64), flat[:, 1])

    @classmethod
    def none(cls, rows: Ints) -> "Edits":
        """Candidates that leave their samples as they are."""
        return cls(rows, np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    @classmethod
    def joined(cls, parts: Iterable["Edits"]) -> "Edits":
        batches = list(parts)
        starts = np.cumsum([0, *map(len, batches)])
        return cls(
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([b.owners + start for b, start in zip(batches, starts, strict=False)]),
            np.concatenate([batch.columns for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
        )

    @classmethod
    def merged(cls, parts: Sequence["Edits"]) -> "Edits":
        """The same candidates as in each part, with the changes of all."""
        owners, columns, values = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("owners", "columns", "values")
        )
        order = np.argsort(owners, kind="stable")
        return cls(parts[0].rows, owners[order], columns[order], values[order])

    def take(self, candidates: Ints) -> "Edits":
        starts = np.searchsorted(self.owners, candidates)
        owners, offsets = spread(np.searchsorted(self.owners, candidates, side="right") - starts)
        entries = starts[owners] + offsets
        return Edits(self.rows[candidates], owners, self.columns[entries], self.values[entries])

    def changing(self) -> "Edits":
        """Only the candidates that change something."""
        return self.take(np.unique(self.owners))

    def where(self, kept: Bools | Ints) -> "Edits":
        """The same candidates, with only some of their changes."""
        return Edits(self.rows, self.owners[kept], self.columns[kept], self.values[kept])

    def changes(self, candidate: int) -> list[Change]:
        entries = slice(*np.searchsorted(self.owners, [candidate, candidate + 1]))
        return list(zip(self.columns[entries].tolist(), self.values[entries].tolist(), strict=True))
