"""Security curves: the share of malicious samples still detected at each budget."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.evasions import Evasions
from stockade.threat.limits import TOLERANCE


def detection_rate(evasions: Evasions, budgets: Any) -> Floats:
    """The truth is at most this."""
    return _share_above(evasions.cost, budgets)


def certified_rate(evasions: Evasions, budgets: Any) -> Floats:
    """The truth is at least this."""
    detected = (evasions.cost > 0).mean()
    return np.where(np.equal(budgets, 0), detected, _share_above(evasions.lower_bound, budgets))


def cautious_rate(evasions: Evasions, budgets: Any) -> Floats:
    """The detection rate if each `unknown` sample falls as early as its lower bound allows."""
    costs = cautious_costs(evasions)
    return np.where(np.equal(budgets, 0), (evasions.cost > 0).mean(), _share_above(costs, budgets))


def cautious_costs(evasions: Evasions) -> Floats:
    return np.where(evasions.status == "unknown", evasions.lower_bound, evasions.cost)


def cautious_hardness(evasions: Evasions) -> float:
    return hardness(cautious_costs(evasions), evasions.budget)


def hardness(costs: Floats, budget: float) -> float:
    return float(np.minimum(costs, budget).mean())


def _share_above(costs: Floats, budgets: Any) -> Floats:
    within = np.searchsorted(np.sort(costs), np.multiply(budgets, 1 + TOLERANCE), side="right")
    return np.asarray((len(costs) - within) / len(costs))
