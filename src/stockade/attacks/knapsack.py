"""The cheapest set of one row's moves that gains enough, when prices differ.

Put a rate on gain, and each column has a best move on its own. Those give a floor under the cost,
and any solution costs the floor plus the excess of each choice over its column's best, plus the
gain it wastes. So a solution within some gap of the floor uses only choices with less excess than
the gap. Those are few, and a dynamic program tries them all. The gap widens until one is found.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from stockade.arrays import Bools, Floats, Ints, spread
from stockade.attacks.moves import Moves
from stockade.attacks.slides import Slides
from stockade.threat.limits import TOLERANCE, exceeds

# A stepped move with more amounts than this in play is solved as continuous, then rounded up.
_MOST_AMOUNTS = 4096
_STAY = -1

# What a choice adds to a partial solution. A slide's amount is left open until the end: it adds
# no cost or gain, only a range of possible gain and a random key that identifies it.
_COST, _GAIN, _LEAST_GAIN, _MOST_GAIN, _EXCESS, _KEY = range(6)


def solve(
    moves: Moves, need: float, power: int, limit: float, work: int
) -> tuple[float, Floats | None]:
    """A lower bound on the sum of prices raised to `power`, and the best amounts found.

    The two meet, unless the cost is past `limit` or a step would need more than `work` states.
    """
    starts = np.flatnonzero(np.diff(moves.column, prepend=-1))
    if np.maximum.reduceat(moves.gain * moves.most, starts).sum() < need:
        return math.inf, None
    relaxation = _Relaxation(_trimmed(moves, need), starts, need, power)
    floor = relaxation.floor
    gap = min([floor / 100, *moves.price[moves.whole] ** power])
    gap = max(gap, 1e-9 * relaxation.rate * need)
    best, amounts, proven = math.inf, None, floor
    while not exceeds(proven, limit * (1 + 2 * TOLERANCE)) and exceeds(best, proven) and work > 0:
        cost, found, examined = _search(relaxation, gap, work)
        if cost < best:
            best, amounts = cost, found
        proven = max(proven, min(best, floor + examined))
        if floor + gap >= min(best, 2 * limit):
            break
        gap = min(4 * gap, (best - floor) * (1 + 1e-9))
    return proven, amounts


def _trimmed(moves: Moves, need: float) -> Moves:
    """Gain beyond the need is worth nothing, and not counting it raises the floor."""
    ample = np.where(moves.whole, np.ceil(need / moves.gain), need / moves.gain * (1 + 1e-6))
    most = np.clip(ample, moves.least, moves.most)
    single = moves.whole & (most == 1)
    return replace(
        moves, most=most, gain=np.where(single, np.minimum(moves.gain, need), moves.gain)
    )


class _Relaxation:
    """The rate on gain that gives the highest floor."""

    def __init__(self, moves: Moves, starts: Ints, need: float, power: int) -> None:
        self.moves, self.need, self.power = moves, need, power
        self.slot, _ = spread(np.diff(starts, append=len(moves)))
        slopes = power * moves.price**power / moves.gain
        timid = 2 * need / (moves.gain**2 / moves.price**2).sum() if power == 2 else math.inf
        low, high = min(slopes.min(), timid) / 4, (slopes * moves.most ** (power - 1)).max() * 2
        for _ in range(7):
            rates = np.geomspace(low, high, 17)[:, None]
            nets = self.net(self.best_amounts(rates), rates)
            bests = np.minimum(np.minimum.reduceat(nets, starts, axis=1), 0)
            floors = rates[:, 0] * need + bests.sum(axis=1)
            top = int(floors.argmax())
            low, high = rates[max(top - 1, 0), 0], rates[min(top + 1, 16), 0]
        self.rate, self.floor, self.best = float(rates[top, 0]), float(floors[top]), bests[top]

    def net(
        self, amounts: Floats, rate: Floats | float, which: Ints | slice = slice(None)
    ) -> Floats:
        price, gain = self.moves.price[which], self.moves.gain[which]
        return (price * amounts) ** self.power - rate * gain * amounts

    def best_amounts(self, rate: Floats | float) -> Floats:
        moves = self.moves
        if self.power == 1:
            return np.where(rate * moves.gain > moves.price, moves.most, moves.least)
        vertex = rate * moves.gain / (2 * moves.price**2)
        return np.clip(np.where(moves.whole, np.round(vertex), vertex), moves.least, moves.most)

    def window(self, gap: float) -> tuple[Floats, Floats]:
        """For each move, a range that holds every amount with an excess of at most `gap`."""
        moves, ceiling = self.moves, self.best[self.slot] + gap
        if self.power == 1:
            slope = moves.price - self.rate * moves.gain
            edge = ceiling / np.where(slope == 0, 1, slope)
            low, high = np.where(slope < 0, edge, 0), np.where(slope > 0, edge, np.inf)
        else:
            vertex = self.rate * moves.gain / (2 * moves.price**2)
            radius = np.sqrt(np.maximum(vertex**2 + ceiling / moves.price**2, 0))
            low, high = vertex - radius, vertex + radius
        low, high = (
            np.where(moves.whole, f(end), end) for f, end in ((np.floor, low), (np.ceil, high))
        )
        return np.clip(low, moves.least, moves.most), np.clip(high, moves.least, moves.most)


@dataclass(frozen=True)
class _Choices:
    """What each column may do within a gap, sorted by column. A slide's amount is NaN."""

    slot: Ints
    move: Ints
    amount: Floats
    adds: Floats
    slides: Moves


def _choices(relaxation: _Relaxation, gap: float) -> _Choices:
    moves, slot, best, rate = relaxation.moves, relaxation.slot, relaxation.best, relaxation.rate
    excess = relaxation.net(relaxation.best_amounts(rate), rate) - best[slot]
    low, high = relaxation.window(gap)
    sliding = ~moves.whole | (high - low > _MOST_AMOUNTS)
    from_rest = sliding & (moves.least <= moves.whole)

    move, further = spread(np.where(sliding | (excess > gap), 0, high - low + 1).astype(np.int64))
    amount = low[move] + further
    gain = moves.gain[move] * amount
    cost = (moves.price[move] * amount) ** relaxation.power
    steps = [
        cost,
        gain,
        gain,
        gain,
        relaxation.net(amount, rate, move) - best[slot[move]],
        0 * cost,
    ]

    slide = np.flatnonzero(sliding)
    reach = moves.gain * np.where(from_rest & (-best[slot] <= gap), 0, low), moves.gain * high
    excess = np.where(from_rest, np.minimum(excess, -best[slot]), excess)
    keys = np.sqrt(slide + np.pi)
    slides = [0 * keys, 0 * keys, reach[0][slide], reach[1][slide], excess[slide], keys]

    # A slide that may start from rest already covers staying put.
    stay = np.setdiff1d(np.arange(len(best)), slot[from_rest])
    stays = np.zeros((6, len(stay)))
    stays[_EXCESS] = -best[stay]

    slots = np.concatenate([slot[move], slot[slide], stay])
    adds = np.hstack([np.array(steps), np.array(slides), stays]).T
    kept = np.flatnonzero(adds[:, _EXCESS] <= gap)
    kept = kept[np.argsort(slots[kept], kind="stable")]
    return _Choices(
        slot=slots[kept],
        move=np.concatenate([move, slide, np.full(len(stay), _STAY)])[kept],
        amount=np.concatenate([amount, np.full(len(slide), np.nan), np.zeros(len(stay))])[kept],
        adds=adds[kept],
        slides=replace(moves, least=np.where(from_rest, 0, moves.least)),
    )


def _search(relaxation: _Relaxation, gap: float, work: int) -> tuple[float, Floats | None, float]:
    """The best cost and amounts among choices within `gap`, and the gap that was fully examined."""
    choices, need = _choices(relaxation, gap), relaxation.need
    counts = np.bincount(choices.slot)
    forced = np.flatnonzero(counts[choices.slot] == 1)
    open_slots = np.flatnonzero(counts > 1)
    options = [
        np.flatnonzero(choices.slot == s) for s in open_slots[np.argsort(counts[open_slots])]
    ]
    least_ahead = np.cumsum([0, *(choices.adds[o, _LEAST_GAIN].min() for o in options[::-1])])[::-1]
    most_ahead = np.cumsum([0, *(choices.adds[o, _MOST_GAIN].max() for o in options[::-1])])[::-1]

    states, picks = choices.adds[forced].sum(axis=0)[None], np.empty((1, 0), np.int64)
    examined = gap
    for depth, option in enumerate(options, start=1):
        states = (states[:, None] + choices.adds[option]).reshape(-1, 6)
        waste = np.maximum(states[:, _LEAST_GAIN] + least_ahead[depth] - need, 0)
        excess = states[:, _EXCESS] + relaxation.rate * waste
        reachable = states[:, _MOST_GAIN] + most_ahead[depth] >= need * (1 - 1e-9)
        alive = np.flatnonzero(reachable & (excess <= gap))
        alive = alive[_undominated(states[alive])]
        room = max(work // len(options[min(depth, len(options) - 1)]), 1)
        if depth < len(options) and len(alive) > room:
            alive = alive[np.argsort(excess[alive], kind="stable")]
            alive, examined = alive[:room], min(examined, excess[alive[room]])
        states = states[alive]
        picks = np.column_stack([picks[alive // len(option)], option[alive % len(option)]])
    cost, amounts = _finish(relaxation, choices, states, picks, forced)
    return cost, amounts, examined


def _undominated(states: Floats) -> Ints:
    """States for which no other with the same slides gains as much for as little."""
    # Sums of the same prices in another order must count as equal.
    mantissa, exponent = np.frexp(states[:, _COST])
    cost = np.ldexp(np.round(mantissa, 13), exponent)
    order = np.lexsort((-states[:, _GAIN], cost, states[:, _KEY]))
    group = np.unique(states[order, _KEY], return_inverse=True)[1]
    standing = group * len(order) + np.unique(states[order, _GAIN], return_inverse=True)[1]
    record: Bools = standing > np.maximum.accumulate(np.append(-1, standing))[:-1]
    return order[record]


def _finish(
    relaxation: _Relaxation, choices: _Choices, states: Floats, picks: Ints, forced: Ints
) -> tuple[float, Floats | None]:
    """Let each state's slides make up what it lacks, and take the cheapest."""
    best, amounts = math.inf, None
    by_promise = np.argsort(states[:, _EXCESS], kind="stable")
    for first in by_promise[np.sort(np.unique(states[by_promise, _KEY], return_index=True)[1])]:
        if relaxation.floor + states[first, _EXCESS] >= best:
            break
        taken = np.concatenate([forced, picks[first]])
        sliding = choices.move[taken[np.isnan(choices.amount[taken])]]
        slides = Slides(choices.slides.take(sliding), relaxation.power)
        group = np.flatnonzero(states[:, _KEY] == states[first, _KEY])
        lacking = relaxation.need - states[group, _GAIN]
        costs = states[group, _COST] + slides.cost(lacking)
        cheapest = np.lexsort((lacking, costs))[0]
        if costs[cheapest] < best:
            best, amounts = costs[cheapest], np.zeros(len(relaxation.moves))
            taken = np.concatenate([forced, picks[group[cheapest]]])
            taken = taken[choices.move[taken] != _STAY]
            amounts[choices.move[taken]] = choices.amount[taken]
            amounts[sliding] = slides.amounts(lacking[cheapest])
            amounts = np.where(relaxation.moves.whole, np.ceil(amounts), amounts)
    return best, amounts
