"""Floating point to the last bit: where a function crosses a threshold, and which sums round."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints

# From here on every number is whole, and the next is more than 1 away.
_ALL_WHOLE = 2.0**53
_ALL_WHOLE_BITS = int(np.float64(_ALL_WHOLE).view(np.int64))
_EXACT_BITS = 12
# A curve may overflow far beyond the value that is sought, so these hints feel the way there.
OUTWARDS = tuple(sign * it for it in (1.0, 1e3, 1e6, 1e12, 1e30, 1e100) for sign in (-1, 1))


def first_above(
    is_above: Callable[[Ints, Floats], Bools],
    low: Floats,
    high: Floats,
    whole: Bools,
    hints: Sequence[Floats],
) -> Floats:
    """Bisect many rising functions at once, for the least value in range that `is_above`.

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
        middle = next(guesses, (below >> 1) + (above >> 1) + (below & above & 1))
        middle = np.clip(middle, below + 1, above - 1)[unsettled]
        exceeds = is_above(unsettled, _values(middle, whole[unsettled]))
        above[unsettled[exceeds]], below[unsettled[~exceeds]] = middle[exceeds], middle[~exceeds]
    return np.select([above > last, below < first], [np.inf, -np.inf], _values(above, whole))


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
