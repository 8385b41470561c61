"""CUSUM, a sequential test for a rise in the rate of a signal, in whole numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, rel_entr

from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError

# Most of the allowed risk goes to a misleading reference set, since that is the dearer to rule out.
FOR_THE_REFERENCE = 0.8
# The test is tuned for the least rise that it can show in about this many trials.
_TRIALS_TO_NOTICE = 500
# Whole numbers add up the same in any order, so the size of the batches cannot matter.
PER_NAT = 2**20


@dataclass(frozen=True)
class Cusum:
    """A sum that fires at `limit`. A trial adds the step of its grade, but the sum stays above 0.

    Grade 0 is no signal, and has a negative step.
    """

    steps: Ints
    limit: int

    @classmethod
    def calibrated(cls, signals: Sequence[int], trials: int, risk: float, horizon: int) -> "Cusum":
        """The test with at most this `risk` of firing in `horizon` trials like the reference's.

        Of those, so many `signals` reached each grade from 1. The sum is a log-likelihood ratio
        against the highest rates that they leave plausible. A climb starts with a signal, and from
        there it reaches h with a chance of at most exp(step - h).
        """
        doubt, counts = risk * FOR_THE_REFERENCE, np.array(signals)
        ceilings = ceilings_of(counts, trials, doubt / len(counts))
        if (ceiling := ceilings[0]) > 0.9:
            raise InputError(
                f"the signal shows on {counts[0]:,} of the {trials:,} reference samples that count, "
                "so no rise in it could be told; give more clean samples that the model accepts"
            )
        clean = np.maximum(-np.diff([1, *ceilings, 0]), 1e-12)

        def attacked(raised: float) -> Floats:
            return np.append(1 - raised, clean[1:] + (raised - ceiling) / len(counts))

        def limit(raised: float) -> float:
            return math.log(max(horizon * raised, 1) / (risk - doubt))

        def surplus(raised: float) -> float:
            return float(_TRIALS_TO_NOTICE * rel_entr(attacked(raised), clean).sum() - limit(raised))

        highest = 1 - (1 - ceiling) / 10
        raised = brentq(surplus, ceiling, highest) if surplus(highest) > 0 else highest
        # Only steps that rise with the grade make the highest rates the worst case.
        steps = np.minimum.accumulate(np.log(attacked(raised) / clean)[::-1])[::-1]
        return cls(np.floor(PER_NAT * steps).astype(np.int64), math.ceil(PER_NAT * limit(raised)))

    def levels(self, start: int, grades: Ints) -> Ints:
        """The sum after each of these trials."""
        walk = start + np.cumsum(self.steps[grades])
        return np.asarray(walk - np.minimum(np.minimum.accumulate(walk), 0))


def ceilings_of(counts: Ints, trials: int, doubt: float) -> Floats:
    """The highest rates that are plausible, but for this `doubt`, after so many in the trials."""
    rest = np.maximum(trials - counts, 1)
    return np.where(counts < trials, betaincinv(counts + 1, rest, 1 - doubt), 1.0)
