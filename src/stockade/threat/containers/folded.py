"""A table in which each group of dummy columns reads as one category."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints
from stockade.threat.containers.base import Container, OneHotGroup, Texts
from stockade.threat.edits import SET, Edits


class FoldedTable(Container):
    """A group's first column holds its code, and its other columns read as 0.

    Attacks thus see a category like any other. Samples are rebuilt with their dummy columns.
    """

    def __init__(self, table: Container, one_hot: Sequence[OneHotGroup]) -> None:
        by_column = table.numbers.tocsc()
        self._codes = {
            it.column: _Codes.of(flags_of(table, by_column, it.members)) for it in one_hot
        }
        self._groups = {member: it for it in one_hot for member in it.members.tolist()}
        old = table.numbers.tocoo()
        # A stored 0 stays, since XGBoost tells it from an absent value.
        kept = ~np.isin(old.col, list(self._groups)) | (old.data == 0)
        cells = [(old.data[kept], old.row[kept], old.col[kept])]
        for column, codes in self._codes.items():
            rows = np.flatnonzero(codes.of_row)
            cells.append((codes.of_row[rows], rows, np.full(len(rows), column)))
        values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
        numbers = sparse.csr_array((values, (rows, columns)), old.shape)
        super().__init__(table.raw, numbers, table._single, table.texts)
        self._table, self.one_hot = table, tuple(one_hot)
        self.names, self.dtypes, self.roles = table.names, table.dtypes, table.roles
        self.largest = table.largest
        self.labels = {at: it for at, it in table.labels.items() if at not in self._groups}
        self.labels |= {at: list(range(it.patterns.shape[0])) for at, it in self._codes.items()}

    @property
    def unfolded(self) -> Container:
        return self._table

    def dummy(self, column: int) -> tuple[int, Floats] | None:
        if (group := self._groups.get(column)) is None:
            return None
        values = self._codes[group.column].patterns[:, np.flatnonzero(group.members == column)]
        return group.column, values.toarray().ravel()

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        parts = [edits.where(~np.isin(edits.columns, list(self._groups)))]
        for column in self._codes.keys() & set(np.unique(edits.columns).tolist()):
            parts.append(self._on_dummies(column, edits.where(edits.columns == column)))
        return self._table.rebuild(Edits.merged(parts), texts)

    def _on_dummies(self, column: int, switches: Edits) -> Edits:
        """These changes of one group's code, as changes of its members."""
        codes, table = self._codes[column], self._table
        old = codes.patterns[codes.of_row[switches.rows[switches.owners]]]
        new = codes.patterns[switches.values.astype(np.int64)]
        switch, member = (old != new).nonzero()
        if not len(switch):
            return Edits.none(switches.rows)
        columns, values = self._groups[column].members[member], np.asarray(new[switch, member])
        for labelled in table.labels.keys() & set(columns.tolist()):
            at = np.flatnonzero((columns == labelled) & ~np.isnan(values))
            is_bool = all(isinstance(it, bool) for it in table.labels[labelled])
            values[at] = table.codes(labelled, values[at].astype(bool if is_bool else int).tolist())
        return Edits.of_kind(SET, switches.rows, switches.owners[switch], columns, values)

    def name(self, column: int) -> Any:
        return self._groups[column].name if column in self._codes else self._table.name(column)

    def codes(self, column: int, values: Collection[Any]) -> Floats:
        if column in self._groups:
            return super().codes(column, values)
        return self._table.codes(column, values)

    def value(self, column: int, code: float) -> Any:
        if column not in self._codes:
            return self._table.value(column, code)
        known = ("none", *self._groups[column].categories)
        return known[int(code)] if code < len(known) else "invalid"


@dataclass(frozen=True)
class _Codes:
    """The code of each row, and for each code a row of `patterns`: what the members then hold."""

    of_row: Ints
    patterns: Any

    @classmethod
    def of(cls, flags: Any) -> "_Codes":
        count = flags.shape[1]
        is_odd = (np.diff(flags.indptr) > 1) | ~np.isin(flags.sum(axis=1), (0, 1))
        of_row = np.where(is_odd, 0, flags @ np.arange(1, count + 1)).astype(np.int64)
        odd = flags[np.flatnonzero(is_odd)].toarray()
        # No two NaN are equal, and no table holds an infinity.
        keys = np.nan_to_num(odd, nan=np.inf)
        _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        of_row[is_odd] = count + 1 + which.ravel()
        valid = sparse.eye_array(count + 1, count, k=-1)
        return cls(of_row, sparse.vstack([valid, sparse.csr_array(odd[first])], format="csr"))


def flags_of(table: Container, by_column: Any, members: Ints) -> Any:
    """The values of these columns, of `table.numbers` in CSC form. Any labels must be numbers."""
    flags = by_column[:, members]
    if table.labels.keys() & set(members.tolist()):
        flags = flags.toarray()
        for at, column in enumerate(members.tolist()):
            if column in table.labels:
                values = np.array([*table.labels[column], np.nan], float)
                flags[:, at] = values[np.nan_to_num(flags[:, at], nan=-1).astype(np.int64)]
    flags = sparse.csr_array(flags)
    flags.eliminate_zeros()
    return flags
