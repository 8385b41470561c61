"""What every container of samples offers: numbers to read, and a way to write changes back."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints, marked
from stockade._util.errors import InputError
from stockade._util.sparse_rows import ones_by_column
from stockade.samples.containers import plain
from stockade.threat.containers.cells import Role
from stockade.threat.declaration import suggestion
from stockade.threat.edits import Edits
from stockade.threat.text.rewording import Piece, Rewording

Texts = Mapping[int, list[str]]
# By candidate, and then by text column.
Rewordings = Mapping[int, Mapping[int, Rewording]]


@dataclass(frozen=True, eq=False)
class OneHotGroup:
    """Dummy columns that make up one category, whose code is in the first of them.

    Code 0 is all zeros, which is a category only if the group `has_none`. The codes from 1 are the
    `members`, which stand for the `categories`. Further codes are what rows hold that break it.
    """

    members: Ints
    name: str
    categories: tuple[str, ...]
    has_none: bool
    is_recognised: bool

    @property
    def column(self) -> int:
        return int(self.members[0])


class Container(ABC):
    """Samples as a sparse matrix of `numbers`, and `texts` for the columns that hold free text.

    A category's number is its place in `labels`, a date's is days since 1970, and NaN is missing.
    `largest` is the most that each column can hold.
    """

    names: Sequence[Any] | None = None
    one_hot: tuple[OneHotGroup, ...] = ()

    def __init__(self, raw: Any, numbers: Any, single: Bools, texts: Texts | None = None) -> None:
        self.raw = raw
        self.numbers = sparse.csr_array(numbers, dtype=np.float64)
        self.texts = texts or {}
        self.labels: dict[int, list[Any]] = {}
        self.roles: Mapping[int, Role] = {}
        self.width: int = self.numbers.shape[1]
        self._single = single
        self.largest = np.where(single, float(np.finfo(np.float32).max), np.finfo(float).max)
        if not self.numbers.has_canonical_format:
            self.numbers = self.numbers.copy()
            self.numbers.sum_duplicates()
        self._is_not_one = self.numbers.data != 1
        columns, values = self.beyond_ones
        # The columns in which some value is missing.
        self.has_blanks = marked(columns[np.isnan(values)], self.width)
        if np.isinf(values).any():
            column = columns[np.isinf(values)][0]
            raise InputError(f"column {self.name(column)!r} holds an infinite value")

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    @cached_property
    def ones(self) -> Ints:
        """How often each column holds 1."""
        return ones_by_column(self.numbers)

    @property
    def beyond_ones(self) -> tuple[Ints, Floats]:
        """The stored values other than 1, after their columns."""
        at = np.flatnonzero(self._is_not_one)
        return self.numbers.indices[at], self.numbers.data[at]

    @property
    def unfolded(self) -> "Container":
        """The same samples, with each dummy column on its own."""
        return self

    def dummy(self, column: int) -> tuple[int, Floats] | None:
        """For a member of a one-hot group: the column of the code, and its own value by code."""
        return None

    @abstractmethod
    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        """The edits' rows in the original container, with these changes and these texts."""

    def reworded(self, edits: Edits, rewordings: Rewordings) -> Any:
        """As `rebuild`, with words disguised in the rows' own texts and added to them."""
        return self.rebuild(edits, self.texts_after(edits, rewordings))

    def texts_after(self, edits: Edits, rewordings: Rewordings) -> Texts:
        """By column, the candidates' texts after their rewordings."""
        rows = edits.rows.tolist()
        texts = {column: [its[row] for row in rows] for column, its in self.texts.items()}
        for candidate, by_column in rewordings.items():
            for column, rewording in by_column.items():
                pieces = self.pieces(rows[candidate], column, rewording)
                texts[column][candidate] = "".join(text for _, text in pieces)
        return texts

    def pieces(self, row: int, column: int, rewording: Rewording) -> list[Piece]:
        """One text, with its edits marked."""
        return rewording.pieces(self.texts[column][row])

    def at(self, rows: Ints, columns: Ints) -> Floats:
        """The numbers in these cells."""
        return np.asarray(self.numbers[rows, columns]) if len(rows) else np.empty(0)

    def stored(self, columns: Ints, values: Floats) -> Floats:
        """The values as their columns would hold them: some have single precision."""
        rounded = values.copy()
        single = self._single[columns]
        with np.errstate(over="ignore"):
            rounded[single] = values[single].astype(np.float32)
        return rounded

    def beside(self, columns: Ints, values: Floats, sign: float) -> Floats:
        """The next numbers that these columns can hold, above (`sign` 1) or below (-1)."""
        with np.errstate(over="ignore"):
            single = np.nextafter(values.astype(np.float32), np.float32(sign * np.inf))
            return np.where(self._single[columns], single, np.nextafter(values, sign * np.inf))

    @property
    def has_single_precision(self) -> bool:
        return bool(self._single.any())

    @cached_property
    def dtypes(self) -> list[Any]:
        """The type of each column, or the one type of all."""
        return [getattr(self.raw, "dtype", np.dtype(object))]

    def name(self, column: int) -> Any:
        return int(column) if self.names is None else self.names[column]

    def position(self, key: Any) -> int:
        """Find a column by name or, failing that, by position."""
        names = self.names or []
        if key in names:
            return names.index(key)
        spelled = [str(name) for name in names]
        if str(key) in spelled:
            return spelled.index(str(key))
        if str(key).isdecimal() and int(key) < self.width:
            return int(key)
        cure = suggestion(key, names) if names else f"; columns are numbered 0 to {self.width - 1}"
        raise InputError(f"the threat model names a column {key!r} that the data lacks{cure}")

    def codes(self, column: int, values: Collection[Any]) -> Floats:
        """The numbers that stand for these values of a column."""
        try:
            return np.array(list(values), dtype=float)
        except (TypeError, ValueError):
            raise InputError(
                f"column {self.name(column)!r} holds numbers, but its values are {list(values)}"
            ) from None

    def value(self, column: int, code: float) -> Any:
        """What a number stands for, as a plain Python value; None if it is missing."""
        return None if np.isnan(code) else plain(code)
