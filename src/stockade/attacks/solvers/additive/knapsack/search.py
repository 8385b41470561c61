"""Widens each row's gap until its cheapest solution is proven."""

from dataclasses import replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, batches, least_of_each, places
from stockade.attacks.solvers.additive.knapsack.frontier import search_within
from stockade.attacks.solvers.additive.knapsack.relaxation import Lagrangian
from stockade.attacks.solvers.additive.moves import Moves
from stockade.threat.limits import TOLERANCE, exceeds

# A stepped move with more amounts in play is relaxed to a continuous one, until that misleads.
_FEW_AMOUNTS = 8
_MANY_AMOUNTS = 4096
_MOVES_AT_ONCE = 40_000
_ROWS_AT_ONCE = 1000


def solve(
    moves: Moves, needs: Floats, power: int, limit: float, work: int
) -> tuple[Floats, Floats, Bools]:
    """The best amounts found, a bound on each row's sum of prices to `power`, and if it has any.

    The amounts meet the bound, unless the cost is past `limit` or the proof needs more than `work`
    states. `moves` are sorted by row and column, and their rows' needs are above 0.
    """
    amounts, bounds = np.zeros(len(moves)), np.full(len(needs), np.inf)
    solved, firsts = np.zeros(len(needs), bool), moves.first_of_each_cell()
    most_gains = np.maximum.reduceat(moves.gain * moves.most, firsts)
    is_in_reach = np.bincount(moves.row[firsts], most_gains, len(needs)) >= needs
    useful = np.flatnonzero(is_in_reach[moves.row])
    rows, starts, sizes = np.unique(moves.row[useful], return_index=True, return_counts=True)
    for part in batches(np.maximum(sizes, _MOVES_AT_ONCE // _ROWS_AT_ONCE), _MOVES_AT_ONCE):
        its, at = rows[part], useful[starts[part.start] :][: sizes[part].sum()]
        own = replace(moves.take(at), row=np.searchsorted(its, moves.row[at]))
        relaxation = Lagrangian.of(_trimmed(own, needs[its]), needs[its], power)
        amounts[at], bounds[its], solved[its] = _widened(relaxation, limit, work)
    return amounts, bounds, solved


def _widened(relaxation: Lagrangian, limit: float, work: int) -> tuple[Floats, Floats, Bools]:
    moves, floor, count = relaxation.moves, relaxation.floor, len(relaxation.need)
    gap = np.maximum(floor / 64, 1e-9 * relaxation.rate * relaxation.need)
    listed, amounts = np.full(len(moves), _FEW_AMOUNTS), np.zeros(len(moves))
    best, proven, left = np.full(count, np.inf), floor, np.full(count, work)
    is_open = np.ones(count, bool)
    while True:
        is_open &= (
            (left > 0) & exceeds(best, proven) & ~exceeds(proven, limit * (1 + 2 * TOLERANCE))
        )
        if not is_open.any():
            return amounts, proven, best < np.inf
        at = np.flatnonzero(is_open[moves.row])
        part = relaxation.take(at)
        found, row = search_within(part, gap, listed[at]), part.moves.row
        left = left - found.work
        shown = np.minimum(found.cost, floor + found.examined)
        proven = np.where(is_open, np.maximum(proven, shown), proven)

        whole = _made_whole(part, found.amounts)
        cost = np.bincount(row, (part.moves.price * whole) ** part.power, count)
        is_better = (found.cost < np.inf) & (cost < best)
        best[is_better], amounts[at[is_better[row]]] = cost[is_better], whole[is_better[row]]

        is_narrow = exceeds(found.cost, floor + gap)
        # Otherwise the best relaxed solution takes part of a step, and steps must be listed.
        is_split = part.moves.whole & (found.amounts % 1 > 0) & (listed[at] < _MANY_AMOUNTS)
        split = at[is_split & ~is_narrow[row]]
        listed[_coarsest(moves, split)] = _MANY_AMOUNTS
        has_split = np.bincount(moves.row[split], minlength=count) > 0
        is_open &= np.where(is_narrow, floor + gap <= 2 * limit, has_split)
        wider = np.minimum(4 * gap, (found.cost - floor) * 1.001)
        gap = np.where(is_open, np.where(is_narrow, wider, (best - floor) * 1.001), gap)


def _coarsest(moves: Moves, among: Ints) -> Ints:
    """The quarter of each row's moves among these whose steps are dearest."""
    among = among[np.lexsort((-moves.price[among], moves.row[among]))]
    rows = moves.row[among]
    return np.asarray(among[places(rows) <= np.bincount(rows)[rows] // 4])


def _made_whole(relaxation: Lagrangian, amounts: Floats) -> Floats:
    """Round to the nearest steps, and let the one move that does it cheapest meet the need."""
    moves, power = relaxation.moves, relaxation.power
    rounded = np.where(moves.whole, np.round(amounts), amounts)
    is_split = relaxation.by_row(rounded != amounts)[moves.row] > 0
    if not is_split.any():
        return amounts
    lacking = relaxation.need - relaxation.by_row(moves.gain * rounded)
    mended = rounded + lacking[moves.row] / moves.gain
    mended = np.where(moves.whole, np.ceil(mended), mended)
    extra = (moves.price * mended) ** power - (moves.price * rounded) ** power
    can_mend = is_split & (amounts > 0) & (mended >= moves.least) & (mended <= moves.most)
    menders = np.flatnonzero(can_mend)[least_of_each(moves.row[can_mend], extra[can_mend])]
    rounded[menders] = mended[menders]
    is_stuck = relaxation.by_row(can_mend)[moves.row] == 0
    return np.where(is_stuck & moves.whole, np.ceil(amounts), rounded)


def _trimmed(moves: Moves, needs: Floats) -> Moves:
    """Cap the moves' gains at the need. More is worth nothing, and the cap raises the floor."""
    need = needs[moves.row]
    # Past 2**53 steps, rounding up adds nothing, and could leave the move just short.
    ample = need / moves.gain
    ample = np.where(moves.whole, np.ceil(ample * (1 + 1e-14)), ample * (1 + 1e-6))
    most = np.clip(ample, moves.least, moves.most)
    single = moves.whole & (most == 1)
    return replace(
        moves, most=most, gain=np.where(single, np.minimum(moves.gain, need), moves.gain)
    )
