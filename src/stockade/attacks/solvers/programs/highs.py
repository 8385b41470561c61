"""Solves one linear program with HiGHS, which takes some tens of microseconds."""

import math
import threading
from collections.abc import Sequence
from itertools import accumulate, chain

import highspy
import numpy as np

from stockade.attacks.solvers.highs import quiet_highs
from stockade.attacks.solvers.programs.constraints import FEASIBLE, Inequality
from stockade.attacks.solvers.programs.linear import Linear, Variable

_LEAST_WEIGHT, _MOST_LIMIT = 1e-12, 1e18
_OPTIONS = {
    "primal_feasibility_tolerance": FEASIBLE,
    "dual_feasibility_tolerance": FEASIBLE,
    "small_matrix_value": _LEAST_WEIGHT,
    "mip_feasibility_tolerance": FEASIBLE,
    "mip_rel_gap": 1e-7,
    "mip_abs_gap": 0.0,
    "mip_max_nodes": 2000,
    "mip_heuristic_run_feasibility_jump": False,
}
_solvers = threading.local()

# A cost under which there is no solution, and the best one found, if there is any.
Relaxed = tuple[float, list[float] | None]


class UnsolvedError(Exception):
    """HiGHS cannot tell, as with numbers of too many magnitudes."""


def least(
    cost: Linear,
    variables: Sequence[Variable],
    integers: Sequence[int],
    rows: Sequence[Inequality],
    clearance: float,
) -> Relaxed:
    """Minimise the cost within the variables' ranges and the rows. Only `integers` take steps."""
    if not variables:
        return 0.0, []
    weights = np.fromiter(chain.from_iterable(it.weights for it in rows), float)
    limits = np.array([it.limit(clearance) for it in rows])
    costs, is_integer = np.zeros(len(variables)), np.zeros(len(variables), np.int32)
    costs[[it.place for it in cost.terms]] = list(cost.terms.values())
    scale, is_integer[integers] = costs.max() or 1.0, 1
    _, low, high, _ = (np.array(it, float) for it in zip(*variables, strict=True))
    places = np.fromiter(chain.from_iterable(it.places for it in rows), np.int32)
    starts = np.fromiter(accumulate((len(it.places) for it in rows), initial=0), np.int32)
    # HiGHS would drop a weight this small, so its row gives up the most that the term could help.
    if len(tiny := np.flatnonzero((abs(weights) <= _LEAST_WEIGHT) & (weights != 0))):
        ends = np.where(weights[tiny] > 0, low[places[tiny]], high[places[tiny]])
        np.subtract.at(limits, starts.searchsorted(tiny, "right") - 1, weights[tiny] * ends)
        weights[tiny] = 0
    # It would take a limit this large for none.
    if np.isnan(weights).any() or not limits.min(initial=0) > -_MOST_LIMIT:
        raise UnsolvedError
    by_row, minimise = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
    shape = len(variables), len(rows), len(places), by_row, minimise, 0.0
    ranges = low, high, np.full(len(rows), -np.inf), limits

    solver = _solver()
    solver.passModel(*shape, costs / scale, *ranges, starts, places, weights, is_integer)
    solver.run()
    if (status := solver.getModelStatus()) == highspy.HighsModelStatus.kInfeasible:
        return math.inf, None
    if integers and (solution := solver.getSolution()).value_valid:
        return solver.getInfo().mip_dual_bound * scale, solution.col_value
    if status != highspy.HighsModelStatus.kOptimal:
        raise UnsolvedError
    return solver.getObjectiveValue() * scale, solver.getSolution().col_value


def _solver() -> highspy.Highs:
    if not hasattr(_solvers, "highs"):
        _solvers.highs = quiet_highs(**_OPTIONS)
    return _solvers.highs  # type: ignore[no-any-return]
