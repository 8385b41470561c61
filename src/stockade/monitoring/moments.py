"""The means of some samples' features, and how far those of others lie from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats

_MOST_SHIFTS = 10
# A column has moved if its mean is off by this many standard errors.
_CLEARLY = 3
# In deviations. Rounding to it can move a mean by half as much.
_STEP = 0.25


@dataclass(frozen=True)
class Shift:
    """How far the mean of a column or word lies from that of the reference.

    Attributes
    ----------
    column : str
        Its name, or else its position. A way of writing, such as "(length)", is in brackets.
    deviations : float
        In the reference's standard deviations. It is negative for a fall.

    Examples
    --------
    >>> Shift(column="amount", deviations=-2.5).deviations < 0
    True
    """

    column: str
    deviations: float


@dataclass(frozen=True)
class Moments:
    """Of `count` samples."""

    count: int
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, features: Any) -> "Moments":
        features = sparse.csr_array(features) if sparse.issparse(features) else features
        count = features.shape[0]
        means, squares = (it.sum(axis=0) / max(count, 1) for it in (features, features**2))
        return cls(count, means, np.sqrt(np.maximum(squares - means**2, 0)))

    def coarsened(self, features: Any) -> Any:
        """A copy in steps of up to a quarter of a deviation. Powers of 2 keep flags as they are."""
        steps = 2.0 ** np.floor(np.log2(np.where(self.deviations > 0, self.deviations, 1) * _STEP))
        if not sparse.issparse(features):
            return np.round(features / steps) * steps
        features = sparse.csr_array(features, dtype=float, copy=True)
        features.data = np.round(features.data / steps[features.indices]) * steps[features.indices]
        return features

    def shifts(self, sums: Floats, count: int, names: Sequence[str] | None) -> list[Shift]:
        """The named features in which so many other samples clearly differ, the furthest first."""
        if not (count and self.count):
            return []
        gaps = sums / count - self.means
        # A column that never varied in the reference may have, once in that many samples.
        spreads = np.maximum(self.deviations, np.maximum(np.abs(gaps), 1e-12) / self.count**0.5)
        spreads = np.where(self.deviations > 0, spreads, np.maximum(spreads, self.count**-0.5))
        sizes = gaps / spreads
        least = max(_CLEARLY * (1 / count + 1 / self.count) ** 0.5, _STEP / 2)
        clear = [it for it in np.argsort(-np.abs(sizes), kind="stable") if abs(sizes[it]) > least]
        found = (Shift(names[at] if names else str(at), float(sizes[at])) for at in clear)
        return [it for it in found if it.column][:_MOST_SHIFTS]
