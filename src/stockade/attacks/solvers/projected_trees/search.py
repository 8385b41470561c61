"""One sample's search: all changes of one or two columns, and those after a few good ones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.projected_trees.cells import Nodes, leaf_sums, search_plane, slack_for
from stockade.attacks.solvers.projected_trees.segments import ComponentMoves
from stockade.threat.limits import exceeds

# What each plane takes to set up, in nodes visited.
_PLANE = 1500
_MOST_PAIRED = 1000
# A beam of so many edits tries these shares of each segment, or of so many steps along it.
_BEAM, _SHARES, _LONGEST_TRIED = 6, np.geomspace(1e-3, 1, 16), 1e9


class Taken(NamedTuple):
    """The amounts taken of some segments, what they cost, and the components after them."""

    amounts: dict[int, float]
    cost: float
    features: Floats


class SegmentSearch:
    """Searches from the components `features`, whose terms have these `sizes`."""

    def __init__(
        self, nodes: Nodes, moves: ComponentMoves, features: Floats, sizes: Floats
    ) -> None:
        self._nodes, self._moves, self._slack = nodes, moves, slack_for(sizes)
        self._start = Taken({}, 0.0, features)
        # A last segment that stays where it is makes a line a plane like any other.
        stays = (np.zeros((1, *it.shape[1:]), it.dtype) for it in moves)
        self._padded = ComponentMoves._make(map(np.concatenate, zip(moves, stays, strict=True)))
        self._work = 0

    def cheapest(self, aims: Floats, budget: float, work: int) -> tuple[float, Taken | None]:
        """A bound for taking the leaves to the first aim, and an edit that reaches the second."""
        pairs, beyond = _pairs(self._moves)
        pairs = pairs[np.argsort(self._padded.price[pairs].sum(axis=1), kind="stable")]
        self._work = work
        bound, best = self._completed(self._start, pairs, aims, budget)
        bound = min(bound, beyond)
        for start in (it for beam in self.beams(budget) for it in beam):
            if self._work <= 0 or (best and not exceeds(best.cost, max(bound, start.cost))):
                break
            limit = budget if best is None else best.cost * (1 - 1e-6)
            best = self._completed(start, pairs, aims[[1, 1]], limit)[1] or best
        return bound, best

    def beams(self, budget: float) -> Iterator[list[Taken]]:
        """For each number of changes, the edits that lowered the leaves most for their price."""
        moves, beam = self._moves, [self._start]
        amounts = np.minimum(moves.length, _LONGEST_TRIED)[:, None] * _SHARES
        amounts = np.where(moves.is_stepped[:, None], np.floor(amounts), amounts)
        shifts = moves.start[:, None] + amounts[:, :, None] * moves.direction[:, None]
        first = leaf_sums(self._nodes, self._start.features[None])[0]
        while True:
            found: dict[frozenset[int], tuple[float, Taken]] = {}
            for taken, cost, features in beam:
                after = features + shifts
                leaves = leaf_sums(self._nodes, after.reshape(-1, len(features)))
                leaves, costs = leaves.reshape(amounts.shape), cost + moves.price
                is_open = ~np.isin(moves.column, moves.column[list(taken)])
                for at in np.flatnonzero(is_open & ~exceeds(costs, budget)).tolist():
                    share = leaves[at].argmin()
                    edit = Taken(taken | {at: amounts[at, share]}, costs[at], after[at, share])
                    value = (leaves[at, share] - first) / costs[at]
                    if value < found.get(key := frozenset(edit.amounts), (math.inf,))[0]:
                        found[key] = value, edit
            if not found:
                return
            yield (beam := [it[1] for it in sorted(found.values(), key=lambda it: it[0])[:_BEAM]])

    def _completed(
        self, start: Taken, pairs: Ints, aims: Floats, limit: float
    ) -> tuple[float, Taken | None]:
        """As `cheapest`, among the edits that add one of the `pairs` to `start`."""
        moves, bound = self._padded, math.inf
        is_used = np.isin(moves.column, moves.column[list(start.amounts)])
        pairs = pairs[~(is_used[pairs] & (pairs >= 0)).any(axis=1)]
        for pair, cost in zip(
            pairs, (start.cost + moves.price[pairs].sum(axis=1)).tolist(), strict=True
        ):
            if self._work <= 0 or exceeds(cost, limit):
                return min(bound, cost), None
            is_safe, amounts, self._work = search_plane(
                self._nodes, moves, pair, start.features, self._slack, aims, self._work - _PLANE
            )
            bound = bound if is_safe else min(bound, cost)
            if not math.isnan(amounts[0]):
                added = {at: it for at, it in zip(pair.tolist(), amounts, strict=True) if at >= 0}
                shift = moves.start[pair].sum(axis=0) + amounts @ moves.direction[pair]
                return bound, Taken(start.amounts | added, cost, start.features + shift)
        return bound, None


def _pairs(moves: ComponentMoves) -> tuple[Ints, float]:
    """Each segment with -1, the pairs of two columns if they are few, and the price of more."""
    count = len(moves.column)
    most = 2 if count <= _MOST_PAIRED else 1
    pairs = np.column_stack(np.triu_indices(count if most == 2 else 0, 1))
    pairs = pairs[moves.column[pairs[:, 0]] != moves.column[pairs[:, 1]]]
    singles = np.column_stack([np.arange(count), np.full(count, -1)])
    prices = np.sort(moves.price[np.unique(moves.column, return_index=True)[1]])
    beyond = float(prices[: most + 1].sum()) if len(prices) > most else math.inf
    return np.vstack([singles, pairs]), beyond
