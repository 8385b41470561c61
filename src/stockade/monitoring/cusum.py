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
# For ranks, the steps are tuned against rates that leave this doubt, unless those are high.
_LIKELY_DOUBT, _TOO_FEW_RANKS = 0.02, 0.3
_HIGHEST_LIMIT = 30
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
    def for_counts(cls, signals: Sequence[int], trials: int, risk: float, horizon: int) -> "Cusum":
        """The test with at most this `risk` of firing in `horizon` trials like the reference's.

        Of those, so many `signals` reached each grade from 1. The sum is a log-likelihood ratio
        against the highest rates that they leave plausible. A climb starts with a signal, and from
        there it reaches h with a chance of at most exp(step - h).
        """
        doubt = risk * FOR_THE_REFERENCE
        ceilings = ceilings_of(np.array(signals), trials, doubt / len(signals))
        if ceilings[0] > 0.9:
            raise InputError(
                f"the signal shows on {signals[0]:,} of the {trials:,} reference samples that "
                "count, so no rise in it could be told; give more clean samples that the model "
                "accepts"
            )
        return cls._against(ceilings, risk - doubt, horizon)

    @classmethod
    def for_ranks(cls, above: Sequence[int], trials: int, risk: float, horizon: int) -> "Cusum":
        """As `for_counts`, for two grades that were cut with so many of the trials `above` them.

        The rates above fixed ranks follow a Dirichlet law. So the chance of firing can be averaged
        over that law, which takes about half the evidence that ruling out its tail does.
        """
        ceilings = ceilings_of(np.array(above), trials, _LIKELY_DOUBT)
        if ceilings[0] > _TOO_FEW_RANKS:
            return cls.for_counts(above, trials, risk, horizon)
        steps = cls._against(ceilings, risk, horizon).steps
        weights, rates = _cells_of_rates(above[0], above[1], trials)
        tilts = _tilts(rates, steps / PER_NAT)
        starts = horizon * (rates * np.exp(np.outer(tilts, steps / PER_NAT)))[:, 1:].sum(axis=1)

        def excess(limit: float) -> float:
            chances = np.where(tilts > 0, np.minimum(starts * np.exp(-tilts * limit), 1), 1)
            return float(weights @ chances - risk)

        # At a tiny risk, the rates at which the sum keeps rising are too likely for any limit.
        if not excess(_HIGHEST_LIMIT) < 0 < excess(0):
            return cls.for_counts(above, trials, risk, horizon)
        return cls(steps, math.ceil(PER_NAT * brentq(excess, 0, _HIGHEST_LIMIT)))

    @classmethod
    def _against(cls, ceilings: Floats, risk: float, horizon: int) -> "Cusum":
        """The test for rates up to these ceilings, tuned for a rise that all grades share."""
        clean = np.maximum(-np.diff([1, *ceilings, 0]), 1e-12)

        def attacked(raised: float) -> Floats:
            return np.append(1 - raised, clean[1:] + (raised - ceilings[0]) / len(ceilings))

        def limit(raised: float) -> float:
            return math.log(max(horizon * raised, 1) / risk)

        def surplus(raised: float) -> float:
            divergence = rel_entr(attacked(raised), clean).sum()
            return float(_TRIALS_TO_NOTICE * divergence - limit(raised))

        highest = 1 - (1 - ceilings[0]) / 10
        raised = brentq(surplus, ceilings[0], highest) if surplus(highest) > 0 else highest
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


def _cells_of_rates(first: int, second: int, trials: int) -> tuple[Floats, Floats]:
    """The chance of each cell of a grid over the Dirichlet law, and its worst corner's rates."""
    tails = np.append(np.geomspace(1, 1e-7, 60), 0)
    between = max(first - second, 1)
    top = betaincinv(second + 1, trials - second, 1 - tails[1:])[:, None]
    middle = (1 - top) * betaincinv(between, trials - second - between, 1 - tails[1:])
    rates = np.stack(np.broadcast_arrays(1 - top - middle, middle, top), axis=2)
    return np.outer(np.diff(tails), np.diff(tails)).ravel(), rates.reshape(-1, 3)


def _tilts(rates: Floats, steps: Floats) -> Floats:
    """For each row of rates, about the largest t at which exp(t * step) averages at most 1."""
    tilts = np.zeros(len(rates))
    for stride in 0.5 ** np.arange(-2, 12):
        tilts += stride * ((rates * np.exp(np.outer(tilts + stride, steps))).sum(axis=1) <= 1)
    return tilts
