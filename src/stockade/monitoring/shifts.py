"""Tells a plain shift, in which most of the traffic changes, from an attack by a part of it."""

import math
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.monitoring.cusum import FOR_THE_REFERENCE, PER_NAT, ceilings_of
from stockade.monitoring.records import check_lengths

# About this share of clean samples lies beyond each cut.
_TAIL = 0.3
# Each test is tuned for a rise by this much, and never fires while the rise is under half of it.
_RISE = 0.4


@dataclass(frozen=True)
class Tails:
    """Two cuts for each number of a description, and how many of some clean `trials` lay beyond.

    `counts` are first of those under `low`, and then of those over `high`.
    """

    low: Floats
    high: Floats
    trials: int
    counts: Ints

    @classmethod
    def of(cls, studied: Floats, unseen: Floats) -> "Tails":
        low, high = np.quantile(studied, [_TAIL, 1 - _TAIL], axis=0)
        # Rounded outwards, so that no cut is one sample's own value.
        step = 10 ** np.floor(np.log10(np.where(high > low, high - low, np.abs(high) + 1)) - 2)
        low, high = (np.floor(low / step) - 0.5) * step, (np.ceil(high / step) + 0.5) * step
        return cls(low, high, len(unseen), np.hstack([unseen < low, unseen > high]).sum(axis=0))

    def beyond(self, numbers: Floats) -> Bools:
        return np.hstack([numbers < self.low, numbers > self.high])


class ShiftTest:
    """A CUSUM for each tail. Together they fire in `horizon` clean samples with at most `risk`."""

    def __init__(self, tails: Tails, risk: float, horizon: int) -> None:
        self.tails, each = tails, risk / max(len(tails.counts), 1)
        ceilings = ceilings_of(tails.counts, tails.trials, each * FOR_THE_REFERENCE).clip(0, 0.99)
        raised = np.minimum(ceilings + _RISE, (1 + ceilings) / 2 + 0.2).clip(0, 0.999)
        self._rises = np.floor(PER_NAT * np.log(raised / ceilings)).astype(np.int64)
        self._falls = np.ceil(PER_NAT * np.log((1 - ceilings) / (1 - raised))).astype(np.int64)
        self.limit = math.ceil(PER_NAT * math.log(horizon / (each * (1 - FOR_THE_REFERENCE))))

    def run(self, numbers: Floats, counts: Bools, levels: Ints, peaks: Ints) -> Ints:
        """The highest sum after each row, of which only some count. The last two are updated."""
        from stockade.monitoring.shift_sums import highest_sums

        is_beyond = self.tails.beyond(numbers)
        check_lengths(is_beyond.T, self._rises, levels, peaks)
        return highest_sums(is_beyond, counts, self._rises, self._falls, levels, peaks)
