"""What an attacker may do to one batch of samples."""

import numpy as np

from stockade._util.arrays import Floats, Ints, differs
from stockade.attacks.solvers.smooth.landscape import Points

# A column with no end is searched this many times its value, or its step, away.
_OPEN_END = 1000


class Region:
    """The range of each cell of some samples, `low` to `high`. It always holds its own value."""

    def __init__(self, origin: Points) -> None:
        self.origin, self.landscape = origin, origin.landscape
        land, values = origin.landscape, origin.values
        most = np.where(land.is_step, np.floor(land.cut) + 1, np.inf)
        anchor = np.nan_to_num(values)
        reach = _OPEN_END * np.maximum(np.abs(anchor), np.maximum(land.limits.step, 1e-3))
        low, high = land.limits.low, np.where(land.is_word, most, land.limits.high)
        low = np.where(np.isfinite(low), low, np.minimum(anchor, high) - reach)
        high = np.where(np.isfinite(high), high, np.maximum(anchor, low) + reach)
        missing = np.isnan(values)
        self.low = np.where(land.limits.down | missing, np.fmin(low, values), values)
        self.high = np.where(land.limits.up | missing, np.fmax(high, values), values)

    def nearest(self, sample: Ints, at: Ints, wanted: Floats) -> Floats:
        """The allowed values nearest to those wanted."""
        land, plain = self.landscape, ~self.landscape.is_word[at]
        old = self.origin.values[sample, at]
        values = np.round(np.clip(wanted, self.low[sample, at], self.high[sample, at])).astype(
            float
        )
        values[plain] = land.space.limits.nearest(
            land.columns[at[plain]], old[plain], wanted[plain]
        )
        return values

    def snapped(self, samples: Ints, wanted: Floats, inwards: bool = False) -> Floats:
        """The allowed rows nearest to those wanted, or else the nearest that cost no more."""
        values = self.origin.values[samples]
        row, at = np.nonzero(differs(values, wanted))
        old, new = values[row, at], wanted[row, at]
        if inwards:
            new = new - np.sign(new - old) * self.landscape.limits.step[at] * (0.5 - 1e-9)
        values[row, at] = self.nearest(samples[row], at, new)
        return values

    def prices(self, samples: Ints, values: Floats) -> Floats:
        """The price of each cell's value, raised to the norm's power."""
        origin, prices = self.origin.values[samples], np.zeros(values.shape)
        row, at = np.nonzero(differs(origin, values))
        prices[row, at] = self.landscape.prices(at, origin[row, at], values[row, at])
        return prices
