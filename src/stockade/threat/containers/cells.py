"""One column of a data frame as numbers or texts, and back in its own type."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.io.tables.roles import is_free_text
from stockade.samples.foreign import as_pandas, converted_like

Role = Literal["label", "number"]

_DAY = pd.Timedelta(days=1)
_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "empty")


@dataclass(frozen=True)
class Cells:
    """One column. `numbers` are its values, or places in `labels`, or days since 1970."""

    series: pd.Series
    numbers: Floats
    labels: list[Any] | None = None
    texts: list[str] | None = None
    # The column's own type, where `series` stands in for it.
    arrow_type: Any = None

    def codes(self, values: Collection[Any]) -> Floats:
        """The numbers for these labels. A label that no sample has gets a new one."""
        assert self.labels is not None
        index = {label: code for code, label in enumerate(self.labels)}
        codes = [index.setdefault(value, len(index)) for value in values]
        self.labels[:] = index
        return np.array(codes, dtype=float)

    def decoded(self, codes: Floats) -> Any:
        """The values that these numbers stand for."""
        if self.labels is not None:
            # None and NaN are different categories to an encoder, so keep the column's own.
            blanks = self.series[self.series.isna()].head(1).tolist() or [np.nan]
            choices = pd.Series([*self.labels, *blanks], dtype=object).to_numpy()
            return choices[np.nan_to_num(codes, nan=-1).astype(int)]
        if self.series.dtype.kind == "M":
            return _epoch(self.series) + pd.to_timedelta(codes, unit="D").round("s")
        return codes

    @property
    def is_single(self) -> bool:
        """Whether the column holds numbers in single precision."""
        return bool(getattr(self.series.dtype, "numpy_dtype", self.series.dtype) == np.float32)

    @property
    def is_plain(self) -> bool:
        """Whether the column holds numbers in one of NumPy's own types."""
        dtype = self.series.dtype
        is_numpy = self.arrow_type is None and isinstance(dtype, np.dtype)
        return is_numpy and self.labels is None and dtype.kind in "biuf"

    def written(self, rows: Ints, positions: Ints, codes: Floats) -> pd.Series:
        """The cells of these rows, with new values at some positions among them."""
        cells, new = self.series.iloc[rows], pd.Series(self.decoded(codes))
        if self.arrow_type is not None:
            written = replace(self, arrow_type=None).written(rows, positions, codes)
            return _in_arrow_type(written, self.arrow_type)
        if isinstance(cells.dtype, pd.SparseDtype):
            dense = replace(self, series=self.series.sparse.to_dense())
            written = dense.written(rows, positions, codes)
            return written.astype(pd.SparseDtype(written.dtype, cells.dtype.fill_value))
        if isinstance(cells.dtype, pd.CategoricalDtype):
            unseen = pd.Index(new.dropna().unique()).difference(cells.cat.categories)
            cells = cells.cat.add_categories(unseen) if len(unseen) else cells
        elif self.labels is None:
            cells = cells.astype(holding(cells.dtype, codes))
        else:
            new = pd.Series(self.decoded(codes), dtype=object)
            cells = cells if _holds_labels(cells.dtype, new) else cells.astype(object)
        return _replaced(cells, positions, new.astype(cells.dtype).array)

    def rewritten(self, rows: Ints, texts: list[str]) -> pd.Series:
        """The cells of these rows with new texts. A missing text stays missing unless edited."""
        cells = self.series.iloc[rows]
        filled = np.flatnonzero(cells.notna().to_numpy() | [bool(text) for text in texts])
        if not (isinstance(cells.dtype, pd.StringDtype) or cells.dtype.kind == "U"):
            cells = cells.astype(object)
        return _replaced(cells, filled, np.array(texts, dtype=object)[filled])


def cells_of(series: pd.Series, is_text: bool | None, role: Role | None = None) -> Cells:
    """Read a column. `role` overrules its type, where the model is known to read it otherwise."""
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind in "MO" and role != "label":
        # pandas can compute little with Arrow's dates, decimals and dictionaries.
        usual = as_pandas(series.array.__arrow_array__()).set_axis(series.index)
        return replace(cells_of(usual.rename(series.name), is_text, role), arrow_type=series.dtype)
    kind = series.dtype.kind
    if role == "number" and kind == "O":
        with suppress(TypeError, ValueError):
            series, kind = series.astype(object).where(series.notna(), np.nan).astype(float), "f"
    if kind == "M" and role != "label":
        return Cells(series, ((series - _epoch(series)) / _DAY).to_numpy(float))
    holds_numbers = kind in "biuf" or (
        series.dtype == object and pd.api.types.infer_dtype(series) in _NUMERIC_OBJECTS
    )
    if holds_numbers and role != "label":
        return Cells(series, series.to_numpy(float, na_value=np.nan))
    if is_free_text(str(series.name), series) if is_text is None else is_text:
        texts = [text if isinstance(text, str) else "" for text in series]
        return Cells(series, np.zeros(len(series)), texts=texts)
    try:
        codes, labels = pd.factorize(series, sort=True)
    except TypeError:
        raise InputError(f"column {series.name!r} holds lists or the like; leave it out") from None
    return Cells(series, np.where(codes < 0, np.nan, codes), labels=labels.tolist())


def holding(dtype: Any, values: Floats) -> Any:
    """`dtype` if it can hold these values, else float64."""
    return dtype if fit_in(dtype, values).all() else np.dtype(float)


def fit_in(dtype: Any, values: Floats) -> Bools:
    """Which values a column of this type can hold. Single precision may round them."""
    if dtype.kind not in "biu" and dtype != np.float16:
        return np.ones(len(values), bool)
    with np.errstate(invalid="ignore", over="ignore"):
        fits: Bools = values.astype(getattr(dtype, "numpy_dtype", dtype)) == values
    return fits if isinstance(dtype, np.dtype) else fits | np.isnan(values)


def _holds_labels(dtype: Any, labels: pd.Series) -> bool:
    """Whether they come back from that type as they are. None is a label too, and NaN a blank."""
    try:
        with warnings.catch_warnings(action="ignore"):
            back = labels.astype(dtype).astype(object)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return False
    is_blank = labels.isna().to_numpy()
    if dtype != np.dtype(object) and any(it is None for it in labels[is_blank]):
        return False
    return bool(back[is_blank].isna().all() and (back[~is_blank] == labels[~is_blank]).all())


def _in_arrow_type(cells: pd.Series, dtype: Any) -> pd.Series:
    template = pd.array([], dtype).__arrow_array__()
    return pd.Series(pd.arrays.ArrowExtensionArray(converted_like(cells, template)), cells.index)


def _epoch(series: pd.Series) -> pd.Timestamp:
    return pd.Timestamp("1970-01-01", tz=series.dt.tz)


def _replaced(cells: pd.Series, positions: Ints, new: Any) -> pd.Series:
    array = cells.array.copy()
    array[positions] = new
    return pd.Series(array, cells.index, cells.dtype)
