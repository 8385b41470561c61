"""Helpers for checking a model file before its library parses it.

Libraries trust the sizes and indices in a file, so a damaged one can take the process down.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stockade._util.errors import InputError


def within(indices: Any, count: int) -> bool:
    """Whether all are positions in a list of this length."""
    indices = np.asarray(indices)
    return bool(((indices >= 0) & (indices < count)).all())


def rises_to(bounds: Any, end: int) -> bool:
    """Whether these cut a list of length `end` into consecutive parts."""
    return bool((np.diff(bounds, prepend=0) >= 0).all() and bounds[-1] == end)


def require(holds: object) -> None:
    if not holds:
        raise ValueError("sizes or indices do not agree")


@contextmanager
def as_damage(library: str) -> Iterator[None]:
    """A failed `require`, or any failure to parse, becomes an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"the {library} model is damaged or cut short") from error
