"""Names for array types, and helpers for work on arrays."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from functools import cache
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class ParallelArrays:
    """A base for dataclasses whose fields are all arrays, with one entry for each item."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, which: Any) -> Self:
        """The items at these positions. A slice or a mask need not copy them."""
        if isinstance(which, np.ndarray) and which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)  # Or each field would search the mask again.
        return type(self)(*(getattr(self, it.name)[which] for it in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, it.name) for p in parts]) for it in fields(cls)))


def spread(lengths: Ints) -> tuple[Ints, Ints]:
    """For runs of these lengths laid end to end: each item's run, and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def places(sorted_keys: Ints | Floats) -> Ints:
    """Each item's place among the items with the same key."""
    return np.arange(len(sorted_keys)) - np.searchsorted(sorted_keys, sorted_keys)


def groups(keys: Ints) -> list[tuple[int, Ints]]:
    """Each distinct key, in rising order, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    found, starts = np.unique(keys[order], return_index=True)
    return list(zip(found.tolist(), np.split(order, starts)[1:], strict=True))


def least_of_each(keys: Ints, *values: Floats) -> Ints:
    """For each distinct key, in rising order, the position of its least value.

    Further values break ties, and then the first position does.
    """
    order = np.lexsort((*values[::-1], keys))
    return np.asarray(order[places(keys[order]) == 0])


def distinct(keys: Ints) -> Ints:
    """As `np.unique`, which hashes integers and is many times slower than a sort."""
    keys = np.sort(keys)
    return np.asarray(keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]])


def is_among(keys: Ints, sorted_keys: Ints) -> Bools:
    """As `np.isin`, without sorting anything."""
    if not len(sorted_keys):
        return np.zeros(len(keys), bool)
    return np.asarray(sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys)


def marked(positions: Ints | Collection[int], count: int) -> Bools:
    """So many flags, of which those at these positions are set."""
    flags = np.zeros(count, bool)
    flags[positions if isinstance(positions, np.ndarray) else list(positions)] = True
    return flags


def differs(old: Floats, new: Floats) -> Bools:
    """Where the values are not the same. Two blanks are the same."""
    return np.asarray((old != new) & ~(np.isnan(old) & np.isnan(new)))


def batches(sizes: Ints, limit: int) -> list[slice]:
    """Cut items of these sizes into runs that each hold about `limit` at most."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // limit, prepend=-1)).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(sizes)])]


def one_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread: more gain little on small matrices, and slow a busy machine."""
    return cast(AbstractContextManager[Any], _thread_pools().limit(limits=1, user_api="blas"))


_thread_pools = cache(ThreadpoolController)
