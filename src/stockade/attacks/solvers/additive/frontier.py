"""The dynamic program over the choices that lie within a gap of the relaxation's floor."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.attacks.solvers.additive.moves import Moves
from stockade.attacks.solvers.additive.relaxation import Relaxation
from stockade.attacks.solvers.additive.slides import Slides

_STATES_AT_ONCE = 50_000
# What one column and one set of slides cost to set up, in states.
_OVERHEAD = 300
_STAY = -1

# What a choice adds to a partial solution. A slide's amount is left open until the end: it adds
# no cost or gain, only a range of possible gain and a key that identifies it.
_COST, _GAIN, _LEAST_GAIN, _MOST_GAIN, _EXCESS, _KEY = range(6)


@dataclass(frozen=True)
class FrontierResult:
    """The best solution, the gap that was `examined` in full, and the states spent.

    A relaxed move may take part of a step.
    """

    cost: float
    amounts: Floats | None
    examined: float
    work: int


@dataclass(frozen=True)
class _Choices:
    """What each column may do within a gap, sorted by column. A slide's amount is NaN."""

    slot: Ints
    move: Ints
    amount: Floats
    adds: Floats
    slides: Moves


def _choices(relaxation: Relaxation, gap: float, listed: Ints) -> _Choices:
    moves, slot, best, rate = relaxation.moves, relaxation.slot, relaxation.best, relaxation.rate
    excess = relaxation.net(relaxation.best_amounts(rate), rate) - best[slot]
    low, high = relaxation.window(gap)
    sliding = ~moves.whole | (high - low > listed)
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


def search_within(relaxation: Relaxation, gap: float, listed: Ints) -> FrontierResult:
    """Find the cheapest solution within `gap` of the floor.

    A stepped move is relaxed to a slide if more amounts are in play than are `listed` for it.
    """
    choices, need = _choices(relaxation, gap, listed), relaxation.need
    counts = np.bincount(choices.slot)
    forced = np.flatnonzero(counts[choices.slot] == 1)
    open_slots = np.flatnonzero(counts > 1)
    options = [
        np.flatnonzero(choices.slot == s) for s in open_slots[np.argsort(counts[open_slots])]
    ]
    least_ahead = np.cumsum([0, *(choices.adds[o, _LEAST_GAIN].min() for o in options[::-1])])[::-1]
    most_ahead = np.cumsum([0, *(choices.adds[o, _MOST_GAIN].max() for o in options[::-1])])[::-1]

    states, picks = choices.adds[forced].sum(axis=0)[None], np.empty((1, 0), np.int64)
    examined, work = gap, _OVERHEAD * (1 + len(options))
    for depth, option in enumerate(options, start=1):
        states = (states[:, None] + choices.adds[option]).reshape(-1, 6)
        work += len(states)
        waste = np.maximum(states[:, _LEAST_GAIN] + least_ahead[depth] - need, 0)
        excess = states[:, _EXCESS] + relaxation.rate * waste
        reachable = states[:, _MOST_GAIN] + most_ahead[depth] >= need * (1 - 1e-9)
        alive = np.flatnonzero(reachable & (excess <= gap))
        alive = alive[_undominated(states[alive])]
        room = max(_STATES_AT_ONCE // len(options[min(depth, len(options) - 1)]), 1)
        if depth < len(options) and len(alive) > room:
            alive = alive[np.argsort(excess[alive], kind="stable")]
            alive, examined = alive[:room], min(examined, excess[alive[room]])
        states = states[alive]
        picks = np.column_stack([picks[alive // len(option)], option[alive % len(option)]])
    cost, amounts = _finish(relaxation, choices, states, picks, forced)
    return FrontierResult(
        cost, amounts, examined, work + _OVERHEAD * len(np.unique(states[:, _KEY]))
    )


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
    relaxation: Relaxation, choices: _Choices, states: Floats, picks: Ints, forced: Ints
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
    return best, amounts
