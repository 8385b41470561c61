"""Samples as people hold them in Python, and the operations on rows and columns that all share."""

from collections.abc import Collection, Mapping
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade.mail.editing.message import RawMail
from stockade.samples.foreign import as_pandas, converted_like, foreign


def as_container(X: Any, model: Any = None) -> Any:
    """A batch of samples: an array, a sparse matrix, a frame, texts, or a list of raw messages.

    A single sample becomes a batch of one, and a gap among texts an empty text. The `model` tells
    a row that holds strings from a batch of texts, if it knows its columns.
    """
    if isinstance(X, str | bytes):
        X = [X]
    elif isinstance(X, Mapping) and not sparse.issparse(X):  # The format "dok" is a dict.
        X = _frame_of(X, model)
    elif isinstance(X, list | tuple):
        X = _from_sequence(X, model)
    elif isinstance(view := foreign(X), nw.LazyFrame):
        X = view.collect().to_native()
    elif view is not None:
        # An Arrow array hands out scalars of its own, which no model takes for texts.
        X = view.to_list() if view.implementation.is_pyarrow() and len(view.shape) == 1 else X
    elif not (sparse.issparse(X) or isinstance(X, pd.Series | pd.DataFrame)):
        if not hasattr(X, "__array__"):
            raise InputError(
                "samples must be an array, a sparse matrix, a data frame or a list of texts, "
                f"not {type(X).__name__}"
            )
        X = np.asarray(X)
    shape = (len(X),) if isinstance(X, list) else X.shape
    if 0 in shape or len(shape) not in (1, 2):
        raise InputError(f"samples must be rows and columns, or texts; these have shape {shape}")
    if len(shape) == 2:
        return X
    return X.reshape(1, -1).tocsr() if sparse.issparse(X) else _row_or_texts(X, model)


def _from_sequence(X: Any, model: Any) -> Any:
    if X and isinstance(X[0], Mapping):
        return _frame_of(list(X), model)
    if X and isinstance(X[0], list | tuple | np.ndarray):
        return np.array(X, dtype=None if np.asarray(X).dtype.kind in "biuf" else object)
    return list(X)


def _frame_of(records: Any, model: Any) -> pd.DataFrame:
    """From one record, a list of them, or a mapping of whole columns. Keys have no order."""
    is_one = isinstance(records, Mapping) and not any(map(np.ndim, records.values()))
    frame = pd.DataFrame([dict(records)] if is_one else records)
    names = list(getattr(model, "feature_names_in_", ()))
    return frame[names] if set(names) == set(frame.columns) else frame


def _row_or_texts(X: Any, model: Any) -> Any:
    """Values in one dimension are texts, unless they are plainly the cells of one row."""
    values = list(X)
    kind: Any = next((it for value in values for it in (str, bytes) if isinstance(value, it)), str)
    others = [row for row, value in enumerate(values) if not isinstance(value, kind)]
    strays = [row for row in others if pd.isna(values[row]) is not True]
    if (single := _as_row(X, model, [values[row] for row in strays])) is not None:
        return single
    if strays:
        wanted = "a text is" if kind is str else "a message's bytes are"
        raise InputError(
            f"sample {strays[0]} is {values[strays[0]]!r:.40}, where {wanted} expected"
        )
    for row in others:
        values[row] = kind()
    if kind is bytes:
        return [RawMail.of(message) for message in values]
    return texts_like(values, X) if others else X


def _as_row(X: Any, model: Any, strays: list[Any]) -> Any:
    """A batch of one row, or else None. `strays` are the values that are neither text nor gap."""
    names = list(getattr(model, "feature_names_in_", ()))
    is_numbers = not are_texts(X) and all(isinstance(it, Number | np.bool_) for it in strays)
    fits = bool(strays) and (is_numbers or len(X) == getattr(model, "n_features_in_", None))
    if isinstance(X, pd.Series):
        is_named = X.index.inferred_type == "string" and (strays or set(X.index) == set(names))
        if fits or is_named:
            return _frame_of(X.to_dict(), model).set_axis([0 if X.name is None else X.name])
    elif fits and names and not is_numbers:
        return _frame_of(dict(zip(names, X, strict=False)), model)
    elif fits:
        return X[None] if isinstance(X, np.ndarray) else _from_sequence([list(X)], model)
    return None


def texts_like(texts: list[str], template: Any) -> Any:
    """These texts in the container of `template`, which holds as many."""
    if isinstance(template, pd.Series):
        holds_any_text = template.dtype != "category" and template.dtype.kind in "OU"
        dtype = template.dtype if holds_any_text else object
        return pd.Series(texts, template.index, dtype, template.name)
    if isinstance(template, np.ndarray):
        return np.array(texts, dtype="U" if template.dtype.kind == "U" else object)
    return texts if isinstance(template, list) else converted_like(pd.Series(texts), template)


def with_empty_texts(X: Any, columns: Collection[int]) -> Any:
    """The samples with an empty text for each gap in these columns of a frame."""
    if not (columns and is_frame(X)):
        return X
    frame = as_pandas(X).copy(deep=False)
    gappy = [column for column in columns if frame.iloc[:, column].hasnans]
    for column in gappy:
        texts = frame.iloc[:, column]
        frame.isetitem(column, texts_like(texts.astype(object).fillna("").tolist(), texts))
    return X if not gappy else frame if foreign(X) is None else converted_like(frame, X)


def is_frame(X: Any) -> bool:
    """Whether the samples are a data frame, of any library."""
    return isinstance(X, pd.DataFrame) or isinstance(foreign(X), nw.DataFrame)


def are_texts(X: Any) -> bool:
    """Whether the samples are texts or raw messages, and so have no columns."""
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_flat and any(isinstance(sample, str | bytes) for sample in X)


def is_numeric(frame: Any) -> bool:
    """Whether every column of a frame holds numbers."""
    if (view := foreign(frame)) is not None:
        return all(it.is_numeric() or it == nw.Boolean for it in view.schema.values())
    return all(dtype.kind in "biuf" for dtype in frame.dtypes)


def column_names(X: Any) -> list[Any] | None:
    """The names of a frame's columns. None for any other container."""
    if not is_frame(X):
        return None
    return list(X.columns if isinstance(X, pd.DataFrame) else foreign(X).columns)


def count_of(samples: Any) -> int:
    """The number of samples in a container."""
    return int(samples.shape[0]) if hasattr(samples, "shape") else len(samples)


def take_rows(samples: Any, rows: Ints) -> Any:
    """Rows by position, in the same container."""
    if isinstance(samples, list):
        return [samples[row] for row in rows.tolist()]
    if isinstance(samples, pd.DataFrame | pd.Series):
        return samples.iloc[rows]
    if (view := foreign(samples)) is not None:
        return view[np.arange(len(view))[rows]].to_native()
    return (samples.tocsr() if hasattr(samples, "tocsr") else samples)[rows]


def take_columns(X: Any, columns: Ints) -> Any:
    """Columns by position, in the same container."""
    if (view := foreign(X)) is not None:
        return view[:, np.asarray(columns)].to_native()
    return X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]


def stacked(*parts: Any) -> Any:
    """The rows of all parts, in the container of the first."""
    first, parts = parts[0], tuple(map(as_pandas, parts))
    if foreign(first) is not None:
        return converted_like(stacked(*parts), first)
    if isinstance(first, list):
        return [sample for part in parts for sample in part]
    if isinstance(first, pd.DataFrame):
        frames = (pd.DataFrame(part, columns=first.columns) for part in parts)
        return pd.concat(frames, ignore_index=True)
    if isinstance(first, pd.Series):
        return pd.concat((pd.Series(it, name=first.name) for it in parts), ignore_index=True)
    return sparse.vstack(parts, format="csr") if sparse.issparse(first) else np.concatenate(parts)


def plain(value: Any) -> Any:
    """A value as JSON, TOML and people write it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if isinstance(value, str | int | float | None) else str(value)
