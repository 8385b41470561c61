"""Frames and series of other libraries than pandas, such as polars and Arrow, through narwhals.

They stay as they are on their way to a model. Stockade reads them from a copy in pandas.
"""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse


def foreign(X: Any) -> Any:
    """The narwhals view of another library's frame or series. None for any other container."""
    if isinstance(X, list | np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(X):
        return None
    view = nw.from_native(X, pass_through=True, allow_series=True)
    return None if view is X else view


def as_pandas(X: Any) -> Any:
    """Another library's frame or series in pandas. Any other container is returned as it is."""
    if (view := foreign(X)) is None:
        return X
    if isinstance(view, nw.Series):
        return _pandas_column(view)
    return pd.DataFrame({it.name: _pandas_column(it) for it in view.iter_columns()})


def converted_like(samples: Any, template: Any) -> Any:
    """A pandas frame or series in the library of `template`, and in its types where they serve."""
    view = foreign(template)
    if isinstance(view, nw.Series):
        return _column_like(samples, view)
    first, *others = (
        nw.from_native(_column_like(column, view[name]), series_only=True).alias(name)
        for name, column in samples.items()
    )
    return first.to_frame().with_columns(*others).to_native()


def _pandas_column(column: Any) -> pd.Series:
    """polars' own `to_pandas` needs pyarrow, which its users may lack."""
    dtype = column.dtype
    if dtype == nw.Decimal:
        return _pandas_column(column.cast(nw.Float64))
    if dtype in (nw.Date, nw.Datetime):
        times, zone = pd.Series(column.to_numpy()), getattr(dtype, "time_zone", None)
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    is_whole = dtype.is_integer() or dtype == nw.Boolean
    if dtype.is_float() or (is_whole and not column.null_count()):
        return pd.Series(column.to_numpy())
    if is_whole:
        return pd.Series(column.to_list(), dtype="boolean" if dtype == nw.Boolean else str(dtype))
    if dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_list(), dtype.categories))
    return pd.Series(column.to_list(), dtype="category" if dtype == nw.Categorical else object)


def _column_like(column: pd.Series, template: Any) -> Any:
    if column.dtype == "datetime64[s]":  # polars has no such unit.
        column = column.dt.as_unit("us")
    is_gap = column.isna()
    gaps_are_nan = template.dtype.is_float() and template.is_nan().any()
    if isinstance(column.dtype, np.dtype) and (gaps_are_nan or not is_gap.any()):
        values = column.tolist() if column.dtype == object else column.to_numpy()
    else:
        values = column.astype(object).mask(is_gap, None).tolist()
    new = nw.new_series(template.name, values, backend=template.implementation)
    # narwhals has one type for several of Arrow's, so the library's own cast is used.
    with suppress(Exception):
        typed = new.to_native().cast(_native_type(template))
        if is_gap.all() or gaps_are_nan or typed.cast(_native_type(new)).equals(new.to_native()):
            return typed
    return new.to_native()


def _native_type(column: Any) -> Any:
    native = column.to_native()
    return native.type if column.implementation.is_pyarrow() else native.dtype
