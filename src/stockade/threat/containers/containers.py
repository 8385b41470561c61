"""One view of every container of samples: numbers to read, and a way to write changes back."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints, groups
from stockade._util.errors import InputError
from stockade.mail.editing.message import RawMail
from stockade.samples.containers import as_container, plain
from stockade.samples.dataset import take_rows
from stockade.threat.containers.cells import Cells, Role, cells_of, holding
from stockade.threat.edits import Edits
from stockade.threat.model import suggestion
from stockade.threat.text.words import Piece, Rewording

# pandas counts nanoseconds in 64 bits, which last for some 290 years.
_MOST_DAYS = 100_000

Texts = Mapping[int, list[str]]
# By candidate, and then by text column.
Rewordings = Mapping[int, Mapping[int, Rewording]]


class Container(ABC):
    """Samples as a sparse matrix of `numbers`, and `texts` for the columns that hold free text.

    A category's number is its place in `labels`, a date's is days since 1970, and NaN is missing.
    `largest` is the most that each column can hold.
    """

    names: Sequence[Any] | None = None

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
        if np.isinf(self.numbers.data).any():
            column = self.numbers.indices[np.isinf(self.numbers.data)][0]
            raise InputError(f"column {self.name(column)!r} holds an infinite value")

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    @abstractmethod
    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        """The edits' rows in the original container, with these changes and these texts."""

    def reworded(self, edits: Edits, rewordings: Rewordings) -> Any:
        """As `rebuild`, with words disguised in the rows' own texts and added to them."""
        return self.rebuild(edits, self.texts_after(edits, rewordings))

    def texts_after(self, edits: Edits, rewordings: Rewordings) -> Texts:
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

    def alike(self, X: Any) -> "Container":
        """Other samples with the same columns, read in the same way."""
        is_text = dict.fromkeys(self.labels, False) | dict.fromkeys(self.texts, True)
        other = container_of(X, is_text, self.roles)
        if (other.width, other.names) != (self.width, self.names):
            raise InputError("the reference samples have other columns than the samples examined")
        return other

    def at(self, rows: Ints, columns: Ints) -> Floats:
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
        is_frame = isinstance(self.raw, pd.DataFrame)
        return list(self.raw.dtypes) if is_frame else [getattr(self.raw, "dtype", np.dtype(object))]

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


class TextList(Container):
    """Texts in a list, array or series: one text column."""

    def __init__(self, raw: Any) -> None:
        texts = list(raw)
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"sample {row} is {text!r:.40}, where a text is expected")
        super().__init__(raw, sparse.csr_array((len(texts), 1)), np.zeros(1, bool), {0: texts})

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        if isinstance(self.raw, pd.Series):
            dtype = self.raw.dtype if self.raw.dtype != "category" else object
            return pd.Series(texts[0], self.raw.index[edits.rows], dtype, self.raw.name)
        if isinstance(self.raw, np.ndarray):
            return np.array(texts[0], dtype=self.raw.dtype.kind)
        return texts[0]


class MailList(Container):
    """Raw messages. The one text column is what they decode to; edits go into their MIME parts."""

    def __init__(self, raw: list[RawMail]) -> None:
        texts = [mail.text for mail in raw]
        super().__init__(raw, sparse.csr_array((len(raw), 1)), np.zeros(1, bool), {0: texts})

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        """A text that is not the row's own has no place in its parts, and stands alone."""
        mails = take_rows(self.raw, edits.rows)
        pairs = zip(mails, texts[0], strict=True)
        return [mail if text == mail.text else text.encode() for mail, text in pairs]

    def reworded(self, edits: Edits, rewordings: Rewordings) -> Any:
        mails = take_rows(self.raw, edits.rows)
        for candidate, by_column in rewordings.items():
            respell = by_column[0].respellings if by_column[0].disguised else None
            added = by_column[0].lexicon.spelled(by_column[0].added)
            mails[candidate] = mails[candidate].template.written(respell, added)
        return mails

    def pieces(self, row: int, column: int, rewording: Rewording) -> list[Piece]:
        # The subject is a header, and so is never edited.
        subject, gap, body = self.texts[column][row].partition("\n\n")
        (_, opening), *rest = rewording.pieces(body)
        return [("kept", subject + gap + opening), *rest]

    def alike(self, X: Any) -> Container:
        """Mail has no limits to infer, so other messages need not be parsed."""
        return self


class DenseMatrix(Container):
    def __init__(self, raw: Any) -> None:
        super().__init__(raw, raw.astype(float), np.full(raw.shape[1], raw.dtype == np.float32))

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        samples = self.raw[edits.rows].astype(holding(self.raw.dtype, edits.values), copy=False)
        samples[edits.owners, edits.columns] = edits.values
        return samples


class SparseMatrix(Container):
    def __init__(self, raw: Any) -> None:
        self._format = raw.format
        raw = raw.tocsr()
        super().__init__(raw, raw, np.full(raw.shape[1], raw.dtype == np.float32))

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        return with_cells(self.raw[edits.rows], edits).asformat(self._format)


def with_cells(rows: Any, edits: Edits) -> Any:
    """A sparse matrix with a row for each candidate, after their changes."""
    old, width = rows.tocoo(), rows.shape[1]
    changed = edits.owners * width + edits.columns
    kept = ~np.isin(old.row.astype(np.int64) * width + old.col, changed)
    # A removed value must be absent, not a stored zero: XGBoost tells the two apart.
    dtype = holding(rows.dtype, edits.values)
    new = edits.values.astype(dtype) != 0
    data = np.concatenate([old.data[kept], edits.values[new].astype(dtype)], dtype=dtype)
    at = np.concatenate([old.row[kept], edits.owners[new]], dtype=old.row.dtype)
    columns = np.concatenate([old.col[kept], edits.columns[new]], dtype=old.col.dtype)
    return type(rows)((data, (at, columns)), shape=old.shape)


class Frame(Container):
    """A data frame, or an array of mixed types."""

    def __init__(self, raw: Any, is_text: Mapping[int, bool], roles: Mapping[int, Role]) -> None:
        self._frame = frame = pd.DataFrame(raw)
        if isinstance(raw, pd.DataFrame):
            self.names = list(raw.columns)
        self._cells: list[Cells] = [
            cells_of(frame.iloc[:, column], is_text.get(column), roles.get(column))
            for column in range(frame.shape[1])
        ]
        super().__init__(
            raw,
            np.column_stack([cells.numbers for cells in self._cells]),
            np.array([cells.series.dtype in ("float32", "Float32") for cells in self._cells]),
            {j: cells.texts for j, cells in enumerate(self._cells) if cells.texts is not None},
        )
        self.roles = roles
        self.labels = {j: c.labels for j, c in enumerate(self._cells) if c.labels is not None}
        self.largest[[it.series.dtype.kind == "M" and it.labels is None for it in self._cells]] = (
            _MOST_DAYS
        )

    def rebuild(self, edits: Edits, texts: Texts) -> Any:
        old, changed = take_rows(self._frame, edits.rows), np.unique(edits.columns).tolist()
        kept = np.setdiff1d(np.arange(self.width), [*changed, *texts])
        # pandas is slow to set a column, and scrambles several that are set at once. So plain
        # numbers of one type are made into one frame, and the parts are joined.
        parts: list[tuple[Any, Any]] = [(kept, old.iloc[:, kept])]
        blocks: dict[Any, dict[int, Any]] = {}
        for column, mine in groups(edits.columns):
            cells, change = (
                self._cells[column],
                (edits.rows, edits.owners[mine], edits.values[mine]),
            )
            if cells.is_plain:
                numbers = cells.written_plainly(*change)
                blocks.setdefault(numbers.dtype, {})[column] = numbers
            else:
                parts.append(([column], cells.written(*change)))
        parts += [(list(it), pd.DataFrame(np.array([*it.values()]).T)) for it in blocks.values()]
        parts += [([at], self._cells[at].rewritten(edits.rows, it)) for at, it in texts.items()]
        joined = pd.concat([part.reset_index(drop=True) for _, part in parts], axis=1)
        samples = joined.take(np.argsort(np.concatenate([at for at, _ in parts])), axis=1)
        samples.index, samples.columns = old.index, old.columns
        return samples if self.names is not None else samples.to_numpy(dtype=object)

    def codes(self, column: int, values: Collection[Any]) -> Floats:
        if column not in self.labels:
            return super().codes(column, values)
        return self._cells[column].codes(values)

    def value(self, column: int, code: float) -> Any:
        return None if np.isnan(code) else plain(self._cells[column].decoded(np.array([code]))[0])


def container_of(
    X: Any, is_text: Mapping[int, bool] | None = None, roles: Mapping[int, Role] | None = None
) -> Container:
    """Wrap samples. `is_text` settles, by position, which columns of strings are free text."""
    X, roles = as_container(X), roles or {}
    if sparse.issparse(X):
        return SparseMatrix(X)
    if isinstance(X, list) and isinstance(X[0], RawMail):
        return MailList(X)
    if isinstance(X, list) or X.ndim == 1:
        return TextList(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and "label" not in roles.values():
        return DenseMatrix(X)
    return Frame(X, is_text or {}, roles)
