"""Greedy attacks on bare arrays, quick enough to run on every candidate. They prove nothing."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled, compiled_in_place, subroutine
from stockade.threat.limits import ColumnLimits, Limits


def move_limits(limits: Limits) -> ColumnLimits:
    """The limits for these attacks, which take `rate` for the price of every move.

    Either all columns are sized, or none is.
    """
    columns = limits.with_words(np.empty(0), np.empty(0))
    if limits.norm != "l0":
        return columns
    # Flipping a binary column is one step of l1, where the order of moves is the same for all.
    is_sized = np.full(len(limits.cost), limits.is_binary.all())
    return columns._replace(rate=limits.cost, is_sized=is_sized)


def linear_costs(
    values: Floats, at: Ints, weights: Floats, needs: Floats, limits: ColumnLimits, budget: float
) -> Floats:
    """What it costs, at most the budget, to lower each model's margin for each sample by its need.

    Model m has `weights[m]` for the columns `at[m]`, and `values` has a row for each column. Exact
    where prices are equal.
    """
    order = np.argsort(-np.abs(weights) / limits.rate[at], axis=1)
    attack = _sliding_costs if limits.power == 1 and limits.is_sized[0] else _other_costs
    needs, costs = np.array(needs, order="C"), np.zeros(needs.shape)
    values, weights = np.ascontiguousarray(values), np.ascontiguousarray(weights)
    attack(values, at, weights, order, needs, limits, float(budget), costs)
    return np.minimum(costs, budget)


@subroutine
def _way_and_end(limits: ColumnLimits, column: int, weight: float) -> tuple[float, float]:
    """Which way a column lowers the margin, and how far it may go."""
    if weight > 0:
        return -1.0, limits.low[column] if limits.down[column] else np.inf
    return 1.0, limits.high[column] if limits.up[column] and weight else -np.inf


@compiled_in_place
def _sliding_costs(
    values: Floats,
    at: Ints,
    weights: Floats,
    order: Ints,
    needs: Floats,
    limits: ColumnLimits,
    budget: float,
    costs: Floats,
) -> None:
    """Under `l1`, all samples use the columns in one order, and so move side by side."""
    for model in range(len(weights)):
        need, cost = needs[model], costs[model]
        for j in order[model]:
            column, size, left = at[model, j], abs(weights[model, j]), 0
            if not size:
                break
            way, end = _way_and_end(limits, column, weights[model, j])
            rate, step, value = limits.rate[column], limits.step[column], values[column]
            # This has no branch, so that the processor takes several samples at once.
            for i in range(len(need)):
                room, lacking = way * (end - value[i]), need[i]
                room, lacking = room if room > 0 else 0.0, lacking if lacking > 0 else 0.0
                enough = np.ceil(lacking / (size * step)) * step if step else lacking / size
                is_short = room * size < lacking
                cost[i] += rate * (room if is_short else enough)
                need[i] = lacking - room * size if is_short else 0.0
                left += is_short & (cost[i] < budget)
            if not left:
                break
        for i in range(len(need)):
            cost[i] = budget if need[i] > 0 else cost[i]


@compiled
def _other_costs(
    values: Floats,
    at: Ints,
    weights: Floats,
    order: Ints,
    needs: Floats,
    limits: ColumnLimits,
    budget: float,
    costs: Floats,
) -> None:
    sizes, rates, rooms = np.empty(at.shape[1]), np.empty(at.shape[1]), np.empty(at.shape[1])
    for model in range(len(weights)):
        for i, need in enumerate(needs[model]):
            if need <= 0:
                continue
            for place, j in enumerate(order[model]):
                column = at[model, j]
                way, end = _way_and_end(limits, column, weights[model, j])
                sizes[place], rates[place] = abs(weights[model, j]), limits.rate[column]
                rooms[place] = max(way * (end - values[column, i]), 0.0)
            costs[model, i] = (
                _euclidean_cost(need, sizes / rates, rooms * rates)
                if limits.power == 2
                else _count_cost(need, sizes * rooms, rates)
            )


@compiled
def _count_cost(need: float, gains: Floats, prices: Floats) -> float:
    cost = 0.0
    while need > 0:
        best = np.argmax(np.minimum(gains, need) / prices)
        if gains[best] == 0:
            return np.inf
        need, cost, gains[best] = need - gains[best], cost + prices[best], 0.0
    return cost


@compiled
def _euclidean_cost(need: float, slopes: Floats, rooms: Floats) -> float:
    """Move along the slopes, and hold each column that reaches its end."""
    spent = 0.0
    while slopes.any():
        scale = need / (slopes**2).sum()
        full = (slopes > 0) & (scale * slopes > rooms)
        if not full.any():
            return float(np.sqrt(spent + scale * need))
        need, spent = need - (slopes[full] * rooms[full]).sum(), spent + (rooms[full] ** 2).sum()
        slopes[full] = 0.0
    return np.inf
