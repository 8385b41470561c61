"""Security curves: the share of malicious samples still detected at each budget."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.evasions import Evasions
from stockade.threat.limits import TOLERANCE


def detection_rate(evasions: Evasions, budgets: Any) -> Floats:
    """At each budget, the share of samples with no evasion found: an upper bound on detection."""
    return _share_above(evasions.cost, budgets)


def certified_rate(evasions: Evasions, budgets: Any) -> Floats:
    """At each budget, the share of samples proven to have no evasion: a lower bound."""
    return _rate_from_bounds(evasions, evasions.lower_bound, budgets)


def cautious_rate(evasions: Evasions, budgets: Any) -> Floats:
    """The detection rate if each `unknown` sample falls as early as its lower bound allows."""
    costs = np.where(evasions.status == "unknown", evasions.lower_bound, evasions.cost)
    return _rate_from_bounds(evasions, costs, budgets)


def hardness(costs: Floats, budget: float) -> float:
    """The mean cost of evasion, with each capped at the budget."""
    return float(np.minimum(costs, budget).mean())


def _rate_from_bounds(evasions: Evasions, bounds: Floats, budgets: Any) -> Floats:
    # What is flagged with no change needs no proof.
    return np.where(np.equal(budgets, 0), (evasions.cost > 0).mean(), _share_above(bounds, budgets))


def _share_above(costs: Floats, budgets: Any) -> Floats:
    within = np.searchsorted(np.sort(costs), np.multiply(budgets, 1 + TOLERANCE), side="right")
    return np.asarray((len(costs) - within) / len(costs))
