"""The containers of samples that Stockade works on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.errors import InputError
from stockade.mail.editing.message import RawMail


def as_container(X: Any) -> Any:
    """The samples in a container that we can index; nested lists become an array.

    Raw messages become a list of their written-back copies.
    """
    if isinstance(X, list | tuple):
        if X and isinstance(X[0], list | tuple | np.ndarray):
            numeric = np.asarray(X).dtype.kind in "biuf"
            X = np.array(X, dtype=None if numeric else object)
        else:
            X = list(X)
    elif isinstance(X, np.matrix) or (hasattr(X, "__array__") and not hasattr(X, "shape")):
        X = np.asarray(X)
    elif not (sparse.issparse(X) or isinstance(X, np.ndarray | pd.Series | pd.DataFrame)):
        raise InputError(
            "samples must be an array, a sparse matrix, a pandas data frame or a list of texts, "
            f"not {type(X).__name__}"
        )
    shape = (len(X),) if isinstance(X, list) else X.shape
    if 0 in shape or len(shape) not in (1, 2):
        raise InputError(f"samples must be rows and columns, or texts; these have shape {shape}")
    if len(shape) == 1 and not sparse.issparse(X) and isinstance(next(iter(X)), bytes):
        return [_raw_mail(row, message) for row, message in enumerate(X)]
    return X


def _raw_mail(row: int, message: Any) -> RawMail:
    if not isinstance(message, bytes):
        raise InputError(f"sample {row} is {message!r:.40}, where a message's bytes are expected")
    return RawMail.of(message)


def plain(value: Any) -> Any:
    """A value as JSON, TOML and people write it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if isinstance(value, str | int | float | None) else str(value)
