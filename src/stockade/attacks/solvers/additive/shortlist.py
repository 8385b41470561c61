"""For each row, the few moves among which its cheapest evasion lies.

A column's moves from 0, and from 1, are the same in every row, so they are found once. A move is
left out where a row has more better ones at the same price than it could use. Together, that keeps
wide sparse data cheap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, batches, is_among, places, spread
from stockade._util.sparse_rows import cells_where, columns_with_zeros, ones_by_column
from stockade.attacks.solvers.additive.moves import MoveFinder, Moves
from stockade.threat.limits import TOLERANCE

_MOVES_AT_ONCE = 1_000_000
# Gains that differ by less than this part of a plentiful one could change places in rounding.
_CLEARLY = 1e-6


def moves_by_row(
    find: MoveFinder, values: Any, needs: Floats | None = None
) -> Iterator[tuple[slice, Moves, Floats]]:
    """Batches of rows with their moves, and the cost up to which those moves are all that matter.

    Given the most gain that each row `needs`, the lists serve only to reach that at the least cost.
    """
    width = values.shape[1]
    zeros, ones = columns_with_zeros(values), np.flatnonzero(ones_by_column(values))
    held = np.repeat([0, 1], [len(zeros), len(ones)])
    common = find(held, np.append(zeros, ones), held.astype(float))
    split = common.row.searchsorted(1)
    from_zero = _Ranking.of(common.take(slice(split)), find.space.power)
    quotas = _Quotas.of(find, from_zero, values, needs)

    from_one = common.take(slice(split, None))
    if needs is not None:
        longest = quotas.ranks.max()
        rivals = from_zero.beating(from_one, _CLEARLY * find.plenty, longest)
        from_one = from_one.take(rivals < longest)
    counts = np.bincount(from_one.column, minlength=width)
    firsts, has_moves = np.cumsum(counts) - counts, counts > 0
    rows, columns, numbers = cells_where(values, lambda at, it: has_moves.take(at) | (it != 1))
    starts = rows.searchsorted(np.arange(values.shape[0] + 1))
    takes = from_zero.ranks.searchsorted(quotas.ranks)

    for batch in batches(takes + 4 * np.diff(starts), _MOVES_AT_ONCE):
        own = np.arange(starts[batch.start], starts[batch.stop])
        at_one, others = own[numbers[own] == 1], own[numbers[own] != 1]
        cell, place = spread(counts[columns[at_one]])
        cell = at_one[cell]
        parts = [replace(from_one.take(firsts[columns[cell]] + place), row=rows[cell])]
        if len(others):
            parts.append(find(rows[others], columns[others], numbers[others]))

        row, rank = spread(takes[batch])
        row += batch.start
        clashes = slice(*quotas.clashes.searchsorted([batch.start * width, batch.stop * width]))
        is_zero = ~is_among(row * width + from_zero.moves.column[rank], quotas.clashes[clashes])
        parts.append(replace(from_zero.moves.take(rank[is_zero]), row=row[is_zero]))

        moves = Moves.joined(parts)
        moves = moves.take(np.argsort(moves.row * width + moves.column, kind="stable"))
        yield batch, replace(moves, row=moves.row - batch.start), quotas.ceilings[batch]


@dataclass(frozen=True)
class _Ranking:
    """Moves by their `ranks` in gain among those of the same price that could replace them."""

    moves: Moves
    ranks: Ints
    power: int

    @classmethod
    def of(cls, moves: Moves, power: int) -> "_Ranking":
        order = np.lexsort((-moves.gain, moves.price))
        is_ranked, ranks = _is_replaceable(moves, power)[order], np.zeros(len(moves), np.int64)
        ranks[is_ranked] = places(moves.price[order[is_ranked]])
        by_rank = np.argsort(ranks, kind="stable")
        return cls(moves.take(order[by_rank]), ranks[by_rank], power)

    def best(self, count: float) -> Moves:
        """So many of the replaceable moves at each price."""
        moves = self.moves.take(slice(self.ranks.searchsorted(count)))
        return moves.take(_is_replaceable(moves, self.power))

    def beating(self, others: Moves, by: float, most: float) -> Ints:
        """How many of these moves, up to `most`, gain more than each other one at its price."""
        best = self.best(most)
        # Complex numbers are in the order of their real parts, and then of the imaginary ones.
        keys = np.sort(best.price - 1j * best.gain)
        dearer = keys.searchsorted(others.price - 1j * (others.gain + by))
        counts = dearer - keys.real.searchsorted(others.price)
        return np.asarray(counts * _is_replaceable(others, self.power))


@dataclass(frozen=True)
class _Quotas:
    """For each row, how many `ranks` of moves from 0 it takes, and the cost that those cover.

    `clashes` are the cells, as `row * width + column` in order, that lack such a move since they
    do not hold 0.
    """

    ranks: Floats
    ceilings: Floats
    clashes: Ints

    @classmethod
    def of(
        cls, find: MoveFinder, ranking: _Ranking, values: Any, needs: Floats | None
    ) -> "_Quotas":
        space, (count, width), columns = find.space, values.shape, ranking.moves.column
        cheapest = space.cheapest**space.power if math.isfinite(space.cheapest) else 0.0

        def more_than(cost: Any) -> Any:
            """More moves than this cost, raised to the power, pays for."""
            return np.floor(cost * (1 + 3 * TOLERANCE) / cheapest) + 1 if cheapest else math.inf

        spare = np.full(count, more_than(find.budget**space.power))
        per_column = np.bincount(columns).max(initial=1)
        ranks = per_column * (spare + np.diff(values.indptr))
        first_rank, within = np.full(width, np.inf), slice(ranking.ranks.searchsorted(ranks.max()))
        np.minimum.at(first_rank, columns[within], ranking.ranks[within].astype(float))
        is_ranked = np.isfinite(first_rank)
        rows, columns, _ = cells_where(values, lambda at, _: is_ranked.take(at))
        best = ranking.best(ranks.max())
        # A row needs further moves only to make up for clashes, and a shorter list has fewer.
        for _ in range(3):
            clashes = np.bincount(rows, minlength=count)
            if needs is not None and len(best):
                spare = np.minimum(spare, more_than(_ample(best, needs, clashes, space.power)))
            ranks = per_column * (spare + clashes)
            is_listed = first_rank[columns] < ranks[rows]
            rows, columns = rows[is_listed], columns[is_listed]

        is_cut = np.isfinite(spare) & (ranks <= ranking.ranks.max(initial=-1) + 1)
        ceilings = np.full(count, find.ceiling)
        ceilings[is_cut] = np.minimum((spare[is_cut] * cheapest) ** (1 / space.power), find.ceiling)
        return cls(ranks, ceilings, np.sort(rows * width + columns))


def _is_replaceable(moves: Moves, power: int) -> Bools:
    """The moves that come in units, each of which costs the same."""
    return np.asarray(moves.whole & (moves.least == 1) & ((moves.most == 1) | (power == 1)))


def _ample(best: Moves, needs: Floats, clashes: Ints, power: int) -> Floats:
    """A cost, raised to the power, that buys each need, even if the best columns clash."""
    best = best.take(best.price == best.price.min())
    gains = best.gain[np.sort(np.unique(best.column, return_index=True)[1])]
    totals, lost = np.append(0, np.cumsum(gains)), np.minimum(clashes, len(gains))
    last = totals.searchsorted((totals[lost] + needs) * (1 + TOLERANCE), "right")
    return np.where(last < len(totals), (last - lost) * best.price[0] ** power, np.inf)
