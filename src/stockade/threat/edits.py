"""Candidate evasions, as the changes that make them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, distinct, spread

# The kind of change that gives a cell a new value. The other kinds are in `text/kinds.py`.
SET = -1
# The kind that takes an action: its `column` is the action's number, and its `value` how often.
ACT = -2


class Change(NamedTuple):
    """One change of a column. `value` is a cell's new value, or how often a word is edited.

    `variant` picks the place of an added word, or the spelling of a disguised one.
    """

    column: int
    value: float = 1.0
    kind: int = SET
    variant: int = 0


@dataclass(frozen=True)
class Edits:
    """Many candidates in flat arrays.

    Candidate i changes sample `rows[i]`. Its changes are the entries of `columns`, `values`,
    `kinds` and `variants` (0 unless given) where `owners` is i. Owners never decrease, and words
    are added in the order given.
    """

    rows: Ints
    owners: Ints
    columns: Ints
    values: Floats
    kinds: Ints
    variants: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __post_init__(self) -> None:
        if not len(self.variants):
            object.__setattr__(self, "variants", np.zeros(len(self.kinds), np.int64))

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, rows: Sequence[int] | Ints, changes: Sequence[Sequence[Change]]) -> "Edits":
        """One candidate for each row, with its list of changes."""
        numbers = chain.from_iterable(chain.from_iterable(changes))
        fields = np.fromiter(numbers, float).reshape(-1, len(Change._fields)).T
        columns, kinds, variants = fields[[0, 2, 3]].astype(np.int64)
        owners, _ = spread(np.fromiter(map(len, changes), np.int64))
        rows = np.array(rows, dtype=np.int64)
        return cls(rows, owners, columns, fields[1], kinds, variants)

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
            np.concatenate([part.variants for part in parts]),
        )

    @classmethod
    def merged(cls, parts: Sequence["Edits"]) -> "Edits":
        """The same candidates as in each part, with the changes of all."""
        changes = cls.joined(parts)
        owners = np.concatenate([part.owners for part in parts])
        unsorted = cls(parts[0].rows, owners, *changes._fields(slice(None)))
        return unsorted.where(np.argsort(owners, kind="stable"))

    @property
    def on_cells(self) -> "Edits":
        """The same candidates, with only their changes of cells."""
        return self.where(self.kinds == SET)

    @property
    def on_words(self) -> "Edits":
        """The same candidates, with only their edits of text."""
        return self.where(self.kinds > SET)

    def take(self, candidates: Ints) -> "Edits":
        starts = np.searchsorted(self.owners, candidates)
        owners, offsets = spread(np.searchsorted(self.owners, candidates, side="right") - starts)
        at = starts[owners] + offsets
        return Edits(self.rows[candidates], owners, *self._fields(at))

    def changing(self) -> "Edits":
        """Only the candidates that change something."""
        return self.take(distinct(self.owners))

    def where(self, kept: Bools | Ints | slice) -> "Edits":
        """The same candidates, with only some of their changes."""
        return Edits(self.rows, self.owners[kept], *self._fields(kept))

    def changes(self, candidate: int) -> list[Change]:
        its = self.where(slice(*np.searchsorted(self.owners, [candidate, candidate + 1])))
        return list(starmap(Change, its.each_change()))

    def each_change(self) -> Iterator[tuple[int, float, int, int]]:
        """The changes of all candidates, as plain tuples with the fields of `Change`."""
        return zip(*(it.tolist() for it in self._fields(slice(None))), strict=True)

    def _fields(self, at: Bools | Ints | slice) -> tuple[Ints, Floats, Ints, Ints]:
        return self.columns[at], self.values[at], self.kinds[at], self.variants[at]
