"""Greedy attacks on bare arrays, quick enough to run on every candidate. They prove nothing."""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.threat.limits import ColumnLimits, Limits

# A continuous column moves by this share of the budget at a time.
_STRIDES_IN_A_BUDGET = 50
_LARGEST_EXPONENT = 300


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

    Model m has `weights[m]` for the columns `at[m]` of `values`. Exact where prices are equal.
    """
    order = np.argsort(-np.abs(weights) / limits.rate[at], axis=1)
    at, weights = np.take_along_axis(at, order, 1), np.take_along_axis(weights, order, 1)
    values, needs = np.ascontiguousarray(values), np.ascontiguousarray(needs)
    return _linear_costs(values, at, weights, needs, limits, float(budget))


@compiled
def _linear_costs(
    values: Floats, at: Ints, weights: Floats, needs: Floats, limits: ColumnLimits, budget: float
) -> Floats:
    costs, rooms = np.zeros(needs.shape), np.empty(at.shape[1])
    for model in range(len(weights)):
        columns, sizes = at[model], np.abs(weights[model])
        ways = -np.sign(weights[model])
        may_move = np.where(weights[model] > 0, limits.down[columns], limits.up[columns])
        ends = np.where(ways < 0, limits.low[columns], limits.high[columns])
        ends = np.where(may_move, ends, np.copysign(np.inf, -ways))
        rates, steps = limits.rate[columns], limits.step[columns]
        for sample in range(len(values)):
            need, cost = needs[model, sample], 0.0
            if limits.power == 1 and limits.is_sized[0]:
                for j in range(len(columns)):
                    if need <= 0 or cost >= budget or sizes[j] == 0:
                        break
                    length = max(ways[j] * (ends[j] - values[sample, columns[j]]), 0.0)
                    if length * sizes[j] >= need:
                        length = need / sizes[j]
                        length = np.ceil(length / steps[j]) * steps[j] if steps[j] else length
                        need = 0.0
                    need, cost = need - length * sizes[j], cost + length * rates[j]
                cost = cost if need <= 0 else budget
            elif need > 0:
                for j in range(len(columns)):
                    room = ways[j] * (ends[j] - values[sample, columns[j]]) if sizes[j] else 0.0
                    rooms[j] = max(room, 0.0)
                cost = (
                    _euclidean_cost(need, sizes / rates, rooms * rates)
                    if limits.power == 2
                    else _count_cost(need, sizes * rooms, rates)
                )
            costs[model, sample] = min(cost, budget)
    return costs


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


def kernel_costs(
    samples: Floats,
    terms: Floats,
    bias: float,
    vectors: Floats,
    gamma: float,
    limits: ColumnLimits,
    budget: float,
) -> Floats:
    """What it costs to bring `bias` plus each sample's Gaussian `terms` to 0; `inf` if we fail.

    Moving column j by d multiplies the term of a support vector s by exp(-gamma d (d + 2 x_j)),
    which all share, and by exp(2 gamma d s_j), which is known in advance.
    """
    fine = budget / _STRIDES_IN_A_BUDGET / limits.rate
    stepped = np.maximum(fine // np.where(limits.step > 0, limits.step, 1), 1) * limits.step
    strides = np.where(limits.step > 0, stepped, fine)
    exponents = 2 * gamma * strides * vectors
    is_tabled = (np.abs(exponents).max(axis=0) < _LARGEST_EXPONENT) & limits.is_sized
    rises = np.exp(np.where(is_tabled, exponents, 0))
    table = np.ascontiguousarray(np.hstack([rises, 1 / rises]))
    samples, terms, by_column = map(np.ascontiguousarray, (samples, terms, vectors.T))
    kernel = _KernelArrays(bias, float(gamma), by_column, strides, is_tabled, table)
    limit = budget**limits.power
    return _kernel_costs(samples, terms, kernel, limits, float(limit)) ** (1 / limits.power)


class _KernelArrays(NamedTuple):
    bias: float
    gamma: float
    by_column: Floats
    strides: Floats
    is_tabled: Floats
    table: Floats


@compiled
def _kernel_costs(
    samples: Floats, terms: Floats, kernel: _KernelArrays, limits: ColumnLimits, limit: float
) -> Floats:
    costs, width = np.zeros(len(samples)), samples.shape[1]
    for i, origin in enumerate(samples):
        point, own = origin.copy(), terms[i].copy()
        margin = kernel.bias + own.sum()
        while margin > 0 and costs[i] < limit:
            sums, best, column, stride = own @ kernel.table, 0.0, -1, 0.0
            for move in range(2 * width):
                j, way = move % width, 1.0 if move < width else -1.0
                if not (limits.up[j] if way > 0 else limits.down[j]):
                    continue
                is_sized = limits.is_sized[j]
                room = way * ((limits.high[j] if way > 0 else limits.low[j]) - point[j])
                length = kernel.strides[j] if is_sized else min(room, 1e3 * (1 + abs(point[j])))
                retreats = way * (point[j] - origin[j]) < 0 or not (
                    is_sized or point[j] == origin[j]
                )
                if room <= 0 or length > room or retreats:
                    continue
                d = way * length
                if kernel.is_tabled[j]:
                    after = sums[move] * np.exp(-kernel.gamma * d * (d + 2 * point[j]))
                else:
                    after = _moved(own, kernel, j, point[j], d).sum()
                merit = (margin - kernel.bias - after) / _price(limits, j, point[j] - origin[j], d)
                if merit > best:
                    best, column, stride = merit, j, d
            if column < 0:
                break
            own = _moved(own, kernel, column, point[column], stride)
            costs[i] += _price(limits, column, point[column] - origin[column], stride)
            point[column], margin = point[column] + stride, kernel.bias + own.sum()
        if margin > 0:
            costs[i] = np.inf
    return costs


@compiled
def _moved(terms: Floats, kernel: _KernelArrays, j: int, value: float, d: float) -> Floats:
    exponents = -kernel.gamma * d * (d + 2 * (value - kernel.by_column[j]))
    return np.asarray(terms * np.exp(np.minimum(exponents, _LARGEST_EXPONENT)))


@compiled
def _price(limits: ColumnLimits, j: int, moved: float, d: float) -> float:
    if limits.power == 2:
        return float(limits.rate[j] ** 2 * ((moved + d) ** 2 - moved**2))
    return float(limits.rate[j] * (abs(d) if limits.is_sized[j] else 1.0))
