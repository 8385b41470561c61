"""Floating point to the last bit: where a function crosses a threshold, and which sums round."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints

# From here on every number is whole, and the next is more than 1 away.
_ALL_WHOLE = 2.0**53
_ALL_WHOLE_BITS = int(np.float64(_ALL_WHOLE).view(np.int64))
_EXACT_BITS = 12
# A call to a user's pipeline costs about as much for some thousand values as for one.
_TRIED_AT_ONCE, _MOST_PARTS = 4096, 16
# A curve may overflow far beyond the value that is sought, so these hints feel the way there.
OUTWARDS = tuple(sign * it for it in (1.0, 1e3, 1e6, 1e12, 1e30, 1e100) for sign in (-1, 1))


def first_above(
    is_above: Callable[[Ints, Floats], Bools],
    low: Floats,
    high: Floats,
    whole: Bools,
    hints: Sequence[Floats],
) -> Floats:
    """Search many rising functions at once, for the least value in range that `is_above`.

    It is infinite if none is, and minus infinity if all are. `is_above` is told which functions
    to try, and at what. `hints` are tried first, in pairs of a lower and an upper guess.
    """
    first, last = _keys(np.floor, low, whole), _keys(np.ceil, high, whole)
    guesses = (
        _keys(np.ceil if at % 2 else np.floor, np.clip(hint, low, high), whole)
        for at, hint in enumerate(hints)
    )
    below, above = first - 1, last + 1
    while len(unsettled := np.flatnonzero(below + 1 < above)):
        start, end = below[unsettled, None], above[unsettled, None]
        guess = next(guesses, None)
        tried = _spread(start, end) if guess is None else guess[unsettled, None]
        tried = np.clip(tried, start + 1, end - 1)
        which = np.repeat(unsettled, tried.shape[1])
        exceeds = is_above(which, _values(tried.ravel(), whole[which])).reshape(tried.shape)
        passed = np.logical_and.accumulate(~exceeds, axis=1).sum(axis=1)
        edges, rows = np.hstack([start, tried, end]), np.arange(len(unsettled))
        below[unsettled], above[unsettled] = edges[rows, passed], edges[rows, passed + 1]
    return np.select([above > last, below < first], [np.inf, -np.inf], _values(above, whole))


def _spread(start: Ints, end: Ints) -> Ints:
    """Keys at even steps within each range. The fewer the ranges, the more in each."""
    parts = int(np.clip(_TRIED_AT_ONCE // len(start), 2, _MOST_PARTS))
    # The length of a range may overflow, but that of a part cannot.
    step = np.maximum(end // parts - start // parts, 1)
    return np.asarray(start + step * np.arange(1, parts))


def _keys(rounding: np.ufunc, values: Floats, whole: Bools) -> Ints:
    """Integers in the order of the values, which are consecutive for neighbouring values."""
    sizes = np.abs(np.where(whole, rounding(values), values))
    counted = np.minimum(sizes, _ALL_WHOLE).astype(np.int64)
    counted += np.maximum(sizes, _ALL_WHOLE).view(np.int64) - _ALL_WHOLE_BITS
    return np.where(values < 0, -1, 1) * np.where(whole, counted, sizes.view(np.int64))


def _values(keys: Ints, whole: Bools) -> Floats:
    sizes = np.abs(keys)
    beyond = np.where(whole, np.maximum(sizes - int(_ALL_WHOLE), 0), 0)
    counted = np.where(beyond > 0, (beyond + _ALL_WHOLE_BITS).view(float), sizes)
    return np.asarray(np.copysign(np.where(whole, counted, sizes.view(float)), keys))


def sums_exactly(numbers: Any) -> bool:
    """Whether sums of these numbers round to nothing, in whatever order they are taken."""
    return bool(is_short(numbers).all())


def is_short(numbers: Any) -> Bools:
    """Which numbers have so few binary digits that no sum of such numbers rounds."""
    return np.asarray((np.ldexp(numbers, _EXACT_BITS) % 1 == 0) & (np.abs(numbers) < 2**30))
