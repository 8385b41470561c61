"""The cheapest set of one row's moves that gains enough, when prices differ.

Put a rate on gain, and each column has a best move on its own. Those give a floor under the cost,
and any solution costs the floor plus the excess of each choice over its column's best, plus the
gain it wastes. So a solution within some gap of the floor uses only choices with less excess than
the gap. Those are few, and a dynamic program tries them all. The gap widens until one is found.
"""

import math
from dataclasses import replace

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.additive.frontier import search_within
from stockade.attacks.solvers.additive.moves import Moves
from stockade.attacks.solvers.additive.relaxation import Relaxation
from stockade.threat.limits import TOLERANCE, exceeds

# A stepped move with more amounts in play is relaxed to a continuous one, until that misleads.
_FEW_AMOUNTS = 8
_MANY_AMOUNTS = 4096


def solve(
    moves: Moves, need: float, power: int, limit: float, work: int
) -> tuple[float, Floats | None]:
    """A lower bound on the sum of prices raised to `power`, and the best amounts found.

    The two meet, unless the cost is past `limit` or the proof needs more than `work` states.
    """
    starts = np.flatnonzero(np.diff(moves.column, prepend=-1))
    if np.maximum.reduceat(moves.gain * moves.most, starts).sum() < need:
        return math.inf, None
    moves = _trimmed(moves, need)
    relaxation = Relaxation(moves, starts, need, power)
    floor = relaxation.floor
    gap = max(floor / 64, 1e-9 * relaxation.rate * need)
    listed = np.full(len(moves), _FEW_AMOUNTS)
    best, amounts, proven = math.inf, None, floor
    while work > 0 and exceeds(best, proven) and not exceeds(proven, limit * (1 + 2 * TOLERANCE)):
        outcome = search_within(relaxation, gap, listed)
        work -= outcome.work
        proven = max(proven, min(outcome.cost, floor + outcome.examined))
        if outcome.amounts is not None:
            whole = _made_whole(moves, outcome.amounts, need, power)
            if (cost := ((moves.price * whole) ** power).sum()) < best:
                best, amounts = cost, whole
        if outcome.amounts is None or exceeds(outcome.cost, floor + gap):
            if floor + gap > 2 * limit:
                break
            gap = min(4 * gap, (outcome.cost - floor) * 1.001)
            continue
        # The best relaxed solution takes part of a step, so list the steps of the coarsest such.
        split = np.flatnonzero(moves.whole & (outcome.amounts % 1 > 0) & (listed < _MANY_AMOUNTS))
        if not len(split):
            break
        listed[split[np.argsort(-moves.price[split])[: 1 + len(split) // 4]]] = _MANY_AMOUNTS
        gap = (best - floor) * 1.001
    return proven, amounts


def _made_whole(moves: Moves, amounts: Floats, need: float, power: int) -> Floats:
    """Round to the nearest steps, and let the one move that does it cheapest meet the need."""
    if not (amounts[moves.whole] % 1).any():
        return amounts
    rounded = np.where(moves.whole, np.round(amounts), amounts)
    mended = rounded + (need - moves.gain @ rounded) / moves.gain
    mended = np.where(moves.whole, np.ceil(mended), mended)
    extra = (moves.price * mended) ** power - (moves.price * rounded) ** power
    extra[(amounts == 0) | (mended < moves.least) | (mended > moves.most)] = np.inf
    if np.isinf(extra.min()):
        return np.where(moves.whole, np.ceil(amounts), amounts)
    rounded[extra.argmin()] = mended[extra.argmin()]
    return rounded


def _trimmed(moves: Moves, need: float) -> Moves:
    """Cap the moves' gains at the need. More is worth nothing, and the cap raises the floor."""
    # Past 2**53 steps, rounding up adds nothing, and could leave the move just short.
    ample = need / moves.gain
    ample = np.where(moves.whole, np.ceil(ample * (1 + 1e-14)), ample * (1 + 1e-6))
    most = np.clip(ample, moves.least, moves.most)
    single = moves.whole & (most == 1)
    return replace(
        moves, most=most, gain=np.where(single, np.minimum(moves.gain, need), moves.gain)
    )
