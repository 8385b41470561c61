"""A greedy attack on an RBF SVM, quick enough to run on every candidate. It proves nothing.

Moving column j by d multiplies the term of a support vector s by exp(-gamma d (d + 2 x_j)), which
all share, and by exp(2 gamma d s_j), which is known in advance. So one product values every move.
"""

import math
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled, subroutine
from stockade.threat.limits import ColumnLimits

# A continuous column moves by this share of the budget at a time.
_STRIDES_IN_A_BUDGET = 50
_LARGEST_EXPONENT = 300


class _Moves(NamedTuple):
    """Each move takes a column towards an `end`: by a signed `stride` if sized, or else at once."""

    column: Ints
    stride: Floats
    end: Floats
    rate: Floats
    is_sized: bool
    power: int


class KernelAttack:
    """Takes the move that lowers the margin most for its price, until the sample passes."""

    def __init__(self, limits: ColumnLimits, budget: float) -> None:
        fine = budget / _STRIDES_IN_A_BUDGET / limits.rate
        stepped = np.maximum(fine // np.where(limits.step > 0, limits.step, 1), 1) * limits.step
        strides = np.where(limits.step > 0, stepped, fine)
        is_down, column = np.nonzero([limits.up, limits.down])
        stride = np.where(is_down, -1.0, 1.0) * strides[column]
        end = np.where(is_down, limits.low[column], limits.high[column])
        is_sized = bool(limits.is_sized[0])
        self._moves = _Moves(column, stride, end, limits.rate[column], is_sized, limits.power)
        self._limit = float(budget**limits.power)

    def costs(
        self,
        columns: Ints,
        samples: Floats,
        vectors: Floats,
        terms: Floats,
        bias: float,
        gamma: float,
    ) -> Floats:
        """What it costs to bring `bias` plus each sample's `terms` to 0; `inf` if we fail.

        Samples and support vectors have all columns, of which the model reads these `columns`.
        """
        column, stride, end, rate, is_sized, power = self._moves
        is_read = np.zeros(samples.shape[1], bool)
        is_read[columns] = True
        (at,) = is_read[column].nonzero()
        moves = _Moves(column[at], stride[at], end[at], rate[at], is_sized, power)
        samples, vectors = samples.take(moves.column, axis=1), vectors.take(moves.column, axis=1)
        terms = np.ascontiguousarray(terms)
        return _costs(moves, samples, vectors, terms, bias, gamma, self._limit) ** (1 / power)


@compiled
def _costs(
    moves: _Moves,
    samples: Floats,
    vectors: Floats,
    terms: Floats,
    bias: float,
    gamma: float,
    limit: float,
) -> Floats:
    """Samples and vectors have an entry for each move. Costs are raised to the norm's power."""
    count, costs = len(moves.column), np.zeros(len(samples))
    table, is_tabled = np.empty(vectors.shape), np.empty(count, np.bool_)
    for m in range(count):
        is_tabled[m] = moves.is_sized and _tabulate(
            table, vectors, m, 2 * gamma * moves.stride[m], 0.0
        )
    # For each move: its column's value, and the length, price and shared factor of its next step.
    value, length, price = np.empty(count), np.empty(count), np.empty(count)
    factor, sums = np.empty(count), np.empty(count)
    for i in range(len(samples)):
        own, origin, taken, total, reached = terms[i], samples[i], -1, 0.0, 0.0
        for v in range(len(own)):
            total += own[v]
        while count and len(own) and bias + total > 0 and costs[i] < limit:
            for m in range(count):
                if taken < 0 or moves.column[m] == moves.column[taken]:
                    value[m] = origin[m] if taken < 0 else reached
                    d, price[m] = _next_step(moves, m, origin[m], value[m])
                    length[m], shared = d, -gamma * d * (d + 2 * value[m])
                    factor[m] = math.exp(shared) if is_tabled[m] else 1.0
                    if not is_tabled[m]:
                        _tabulate(table, vectors, m, 2 * gamma * d, shared)
            np.dot(own, table, sums)
            best, taken = 0.0, -1
            for m in range(count):
                merit = (total - sums[m] * factor[m]) / price[m]
                if merit > best:
                    best, taken = merit, m
            if taken < 0:
                break
            for v in range(len(own)):
                own[v] *= table[v, taken] * factor[taken]
            total, reached = sums[taken] * factor[taken], value[taken] + length[taken]
            costs[i] += price[taken]
        if bias + total > 0:
            costs[i] = math.inf
    return costs


@subroutine
def _tabulate(table: Floats, vectors: Floats, m: int, slope: float, offset: float) -> bool:
    """Write how move m multiplies each support vector's term. False if some had to be capped."""
    is_exact = True
    for v in range(len(table)):
        exponent = slope * vectors[v, m] + offset
        table[v, m] = math.exp(min(exponent, _LARGEST_EXPONENT)) if exponent else 1.0
        is_exact &= abs(exponent) < _LARGEST_EXPONENT
    return is_exact


@subroutine
def _next_step(moves: _Moves, m: int, origin: float, value: float) -> tuple[float, float]:
    """The signed length and the price of move m's next step; infinite if it cannot be taken."""
    way, moved = math.copysign(1.0, moves.stride[m]), value - origin
    room = way * (moves.end[m] - value)
    size = abs(moves.stride[m]) if moves.is_sized else min(room, 1e3 * (1 + abs(value)))
    if room <= 0 or size > room or way * moved < 0 or (moved and not moves.is_sized):
        return 0.0, math.inf
    if moves.power == 2:
        return way * size, moves.rate[m] ** 2 * ((moved + way * size) ** 2 - moved**2)
    return way * size, moves.rate[m] * (size if moves.is_sized else 1.0)
