"""A bag is malicious unless every instance is benign: P = 1 - Π(1 - expit(margin))."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from stockade._util.arrays import Bools, Floats, Ints
from stockade.models.multiple_instance.bags import Bags

_TINY = 1e-300


def suspicion(margins: Floats, owners: Ints) -> Floats:
    """For each bag, minus the log of the chance that it is benign."""
    return np.maximum(np.bincount(owners, np.logaddexp(0, margins)), _TINY)


def log_odds(suspicions: Floats) -> Floats:
    """The log-odds of bags with such suspicions, which is the margin of a lone instance."""
    return np.asarray(suspicions + np.log(-np.expm1(-suspicions)))


@dataclass(frozen=True)
class BagLikelihood:
    """The bags' negative log-likelihood times C, plus half the squared weights.

    `C` is one number, or one for each bag.
    """

    bags: Bags
    is_malicious: Bools
    C: float | Floats

    def __call__(self, variables: Floats) -> tuple[float, Floats]:
        """The value and the gradient, for the weights followed by the bias."""
        weights, owners = variables[:-1], self.bags.owners
        margins = self.bags.margins(weights) + variables[-1]
        totals = suspicion(margins, owners)
        chances = -np.expm1(-totals)
        loss = (self.C * np.where(self.is_malicious, -np.log(chances), totals)).sum()
        slopes = (self.C * np.where(self.is_malicious, 1 - 1 / chances, 1))[owners] * expit(margins)
        gradient = np.append(weights + self.bags.gradient(slopes), slopes.sum())
        return float(loss + weights @ weights / 2), gradient
