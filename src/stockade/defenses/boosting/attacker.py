"""The attacker that training plays against: it lowers each row's margin within the budget."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.layout import States
from stockade.attacks.solvers.trees.pricing import state_prices
from stockade.defenses.boosting.growing import BinnedTrees, margins_of
from stockade.defenses.boosting.table import TrainingTable
from stockade.detectors.forest import LEAF
from stockade.threat.limits import TOLERANCE, ColumnLimits

_ONE = np.uint64(1)
# Each power of 2 leaves another remainder by 67, which gives the place of a lone bit.
_PLACE = np.zeros(67, np.int64)
_PLACE[[2**it % 67 for it in range(64)]] = range(64)
# Of two moves that gain as much, the longer is made if it fits: the next split may lie between.
_FOR_LENGTH = 0.01
_VERSIONS = 3
# A row is attacked once in so many rounds: from its worst version or, by this chance, afresh.
_TURNS, _AFRESH = 10, 0.3
# Only so many prices are kept, one for each bin and attacked row.
_MOST_PRICES = 50_000_000


class Attacker:
    """Keeps a few edited versions of malicious `rows`, and their margins under the trees so far.

    Old versions make the next tree answer to more than the latest attack. `moves` says which
    columns can change their bin within the budget.
    """

    def __init__(self, table: TrainingTable, budget: float, random: np.random.Generator) -> None:
        self._first, self._random = table.states.first, random
        malicious = random.permutation(np.flatnonzero(table.is_malicious))
        self.rows = malicious[: _MOST_PRICES // self._first[-1]]
        limit = budget**table.limits.power * (1 + TOLERANCE)
        values, self._homes = table.values[self.rows], table.bins[self.rows]
        self._prices, self._reach = _priced(table.states, table.limits, values, limit)
        self.moves: Bools = (np.bitwise_count(self._reach) > 1).any(axis=0)
        self._versions = np.repeat(self._homes[:, None], _VERSIONS, axis=1)
        self._margins = np.zeros(self._versions.shape[:2])

    def answer(self, trees: BinnedTrees, count: int) -> None:
        """Score the last of `count` trees, and attack the rows whose turn it is."""
        versions, margins, homes = self._versions, self._margins, self._homes
        flat = versions.reshape(margins.size, -1)
        margins += margins_of(trees, count - 1, count, flat).reshape(margins.shape)
        due = np.arange(count % _TURNS, len(margins), _TURNS)
        is_afresh = self._random.random((len(due), 1)) < _AFRESH
        starts = np.where(is_afresh, homes[due], versions[due, margins[due].argmin(axis=1)])
        fees = 10 ** self._random.uniform(-3, 0, len(due))
        found = _responses(
            trees, count, self._first, self._prices, self._reach, homes, due, starts, fees
        )
        mildest = due, margins[due].argmax(axis=1)
        versions[mildest], margins[mildest] = found, margins_of(trees, 0, count, found)

    def worst(self) -> tuple[Any, Floats]:
        """Each row's version with the lowest margin, and that margin."""
        lowest = np.arange(len(self.rows)), self._margins.argmin(axis=1)
        return self._versions[lowest], self._margins[lowest]


@compiled
def _priced(states: States, limits: ColumnLimits, samples: Floats, limit: float) -> tuple[Any, Any]:
    """Each sample's price for each bin, as a share of `limit`; and by column, those in reach."""
    prices = np.empty((len(samples), len(states.least)), np.float32)
    reach = np.zeros(samples.shape, np.uint64)
    for at in range(len(samples)):
        price = state_prices(states, limits, samples[at], limit).price
        prices[at] = price / max(limit, 1e-300)
        for column in range(samples.shape[1]):
            for place in range(states.first[column + 1] - states.first[column]):
                if price[states.first[column] + place] <= limit:
                    reach[at, column] |= _ONE << np.uint64(place)
    return prices, reach


@compiled
def _responses(
    trees: BinnedTrees,
    count: int,
    first: Ints,
    prices: Any,
    reach: Any,
    homes: Any,
    chosen: Ints,
    points: Any,
    fees: Floats,
) -> Any:
    """For the `chosen` rows, the best moves from `homes`, if columns act as they do at `points`."""
    found = homes[chosen]
    for at, row in enumerate(chosen):
        effects = _effects(trees, count, first, reach[row], points[at])
        _spend(first, effects, prices[row], fees[at], found[at])
    return found


@compiled
def _effects(trees: BinnedTrees, count: int, first: Ints, reach: Any, point: Any) -> Floats:
    """For each bin in reach, how the margin changes if its column alone moves there."""
    effects, remaining = np.zeros(first[-1] + 1), reach.copy()
    # Subtrees that a change of one column leads to: the node, the column and its bins.
    size = trees.left.shape[1]
    nodes, moved = np.empty(size, np.uint64), np.empty(size, np.uint64)
    members = np.empty(size, np.uint64)
    column, goes_left, left, value = trees.column, trees.goes_left, trees.left, trees.value
    # Unsigned indices spare the checks for negative ones.
    for tree in range(np.uint64(count)):
        node = waiting = np.uint64(0)
        while left[tree, node] != LEAF:
            at, child = np.uint64(column[tree, node]), np.uint64(left[tree, node])
            bit = goes_left[tree, node] >> np.uint64(point[at]) & _ONE
            others = remaining[at] & (goes_left[tree, node] ^ (np.uint64(0) - bit))
            nodes[waiting], moved[waiting], members[waiting] = child + bit, at, others
            waiting += np.uint64(others != 0)
            remaining[at] ^= others
            node = child + _ONE - bit
        own = value[tree, node]
        while waiting:
            waiting -= _ONE
            node, at, bins = nodes[waiting], moved[waiting], members[waiting]
            remaining[at] = reach[at]
            while left[tree, node] != LEAF:
                split, child = np.uint64(column[tree, node]), np.uint64(left[tree, node])
                mask, elsewhere = goes_left[tree, node], _ONE << np.uint64(point[split])
                lefts = (bins if split == at else elsewhere) & mask
                if split == at and lefts and lefts != bins:
                    nodes[waiting], moved[waiting] = child + _ONE, at
                    members[waiting], bins, waiting = bins ^ lefts, lefts, waiting + _ONE
                node = child + np.uint64(lefts == 0)
            # A run of bins is marked where it starts and ends, and the running sum fills it in.
            change, edges = value[tree, node] - own, bins ^ (bins << _ONE)
            while edges:
                rest = edges & (edges - _ONE)
                effects[np.uint64(first[at] + _PLACE[(edges ^ rest) % np.uint64(67)])] += change
                change, edges = -change, rest
    return np.cumsum(effects)


@compiled
def _spend(first: Ints, effects: Floats, prices: Any, fee: float, point: Any) -> None:
    """Move `point` greedily, by gain for the price. A `fee` on each move favours the large ones."""
    column, place = np.empty(len(prices), np.int64), np.empty(len(prices), np.int64)
    gain, price, count = np.empty(len(prices)), np.empty(len(prices)), 0
    for at in range(len(point)):
        home = effects[first[at] + point[at]]
        for state in range(first[at], first[at + 1]):
            column[count], place[count], price[count] = at, state - first[at], prices[state]
            gain[count] = (home - effects[state]) * (1 + _FOR_LENGTH * prices[state])
            count += (prices[state] <= 1) & (gain[count] > 1e-9)
    # Each move makes the other options of its column cheaper, and worth less.
    left, at, gained, paid = 1 + 1e-6, -1, 0.0, 0.0
    while count:
        kept, best, most = 0, 0, 0.0
        for option in range(count):
            is_same = column[option] == at
            more, dearer = gain[option] - gained * is_same, price[option] - paid * is_same
            if more > 1e-9 and dearer <= left:
                column[kept], place[kept], gain[kept], price[kept] = (
                    column[option],
                    place[option],
                    more,
                    dearer,
                )
                worth = more / (max(dearer, 0.0) + fee)
                if worth > most:
                    best, most = kept, worth
                kept += 1
        count = kept
        if kept:
            at, gained, paid = column[best], gain[best], price[best]
            point[at], left = place[best], left - paid
