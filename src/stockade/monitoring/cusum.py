"""CUSUM, a sequential test for a rise in the rate of a signal, in whole numbers."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, rel_entr

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError

# Most of the allowed risk goes to a misleading reference set, since that is the dearer to rule out.
_FOR_THE_REFERENCE = 0.8
# The test is tuned for the least rise that it can show in about this many trials.
_TRIALS_TO_NOTICE = 500
# Whole numbers add up the same in any order, so the size of the batches cannot matter.
_PER_NAT = 2**20


@dataclass(frozen=True)
class Cusum:
    """A sum that fires at `limit`. A signal adds `rise`; other trials take off `fall`, down to 0.

    `ceiling` is the highest rate that the reference set leaves plausible for clean traffic.
    """

    ceiling: float
    rise: int
    fall: int
    limit: int

    @classmethod
    def calibrated(cls, signals: int, trials: int, risk: float, horizon: int) -> "Cusum":
        """The test with at most this `risk` of firing in `horizon` trials like the reference's.

        The sum is a log-likelihood ratio. A climb starts with a signal, and from there it reaches h
        with a chance of at most exp(rise - h).
        """
        doubt = risk * _FOR_THE_REFERENCE
        ceiling = (
            float(betaincinv(signals + 1, trials - signals, 1 - doubt)) if signals < trials else 1
        )
        if ceiling > 0.9:
            raise InputError(
                f"the signal shows on {signals:,} of the {trials:,} reference samples that count, "
                "so no rise in it could be told; give more clean samples that the model accepts"
            )

        def limit(raised: float) -> float:
            return math.log(max(horizon * raised, 1) / (risk - doubt))

        def surplus(raised: float) -> float:
            divergence = rel_entr(raised, ceiling) + rel_entr(1 - raised, 1 - ceiling)
            return float(_TRIALS_TO_NOTICE * divergence - limit(raised))

        highest = 1 - (1 - ceiling) / 10
        raised = brentq(surplus, ceiling, highest) if surplus(highest) > 0 else highest
        return cls(
            ceiling,
            math.floor(_PER_NAT * math.log(raised / ceiling)),
            math.ceil(_PER_NAT * math.log((1 - ceiling) / (1 - raised))),
            math.ceil(_PER_NAT * limit(raised)),
        )

    def levels(self, start: int, signals: Bools) -> Ints:
        """The sum after each of these trials."""
        walk = start + np.cumsum(np.where(signals, self.rise, -self.fall), dtype=np.int64)
        return np.asarray(walk - np.minimum(np.minimum.accumulate(walk), 0))
