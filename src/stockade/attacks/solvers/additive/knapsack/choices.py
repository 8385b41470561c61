"""What each slot may do within a gap of the relaxation's floor."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints, marked, spread
from stockade.attacks.solvers.additive.knapsack.relaxation import Lagrangian
from stockade.attacks.solvers.additive.moves import Moves

STAY = -1
# What a choice adds to a partial solution. A slide's amount is left open until the end: it adds
# no cost or gain, only a range of possible gain and a key that identifies it.
COST, GAIN, LEAST_GAIN, MOST_GAIN, EXCESS, KEY = TOTALS = range(6)


@dataclass(frozen=True)
class Choices:
    """Sorted by slot. A slide's amount is NaN, and `slides` has its range."""

    slot: Ints
    move: Ints
    amount: Floats
    adds: Floats
    slides: Moves

    @classmethod
    def within(cls, relaxation: Lagrangian, gaps: Floats, listed: Ints) -> Self:
        """A stepped move is relaxed to a slide if more amounts are in play than are `listed`."""
        moves, slot, best = relaxation.moves, relaxation.slot, relaxation.best
        gap, excess = gaps[moves.row], relaxation.least_net - best[slot]
        low, high = relaxation.window(gap)
        sliding = ~moves.whole | (high - low > listed)
        from_rest = sliding & (moves.least <= moves.whole)

        move, further = spread(np.where(sliding | (excess > gap), 0, high - low + 1).astype(int))
        amount = low[move] + further
        steps = np.zeros((len(move), len(TOTALS)))
        steps[:, COST] = (moves.price[move] * amount) ** relaxation.power
        steps[:, [GAIN, LEAST_GAIN, MOST_GAIN]] = (moves.gain[move] * amount)[:, None]
        steps[:, EXCESS] = relaxation.net(amount, move) - best[slot[move]]

        slide = np.flatnonzero(sliding)
        slides = np.zeros((len(slide), len(TOTALS)))
        least = np.where(from_rest & (-best[slot] <= gap), 0, low)
        slides[:, LEAST_GAIN], slides[:, MOST_GAIN] = (moves.gain * (least, high))[:, slide]
        slides[:, EXCESS] = np.where(from_rest, np.minimum(excess, -best[slot]), excess)[slide]
        slides[:, KEY] = np.sqrt(slide - np.searchsorted(moves.row, moves.row[slide]) + np.pi)

        # A slide that may start from rest already covers staying put.
        stay = np.flatnonzero(~marked(slot[from_rest], len(best)))
        stays = np.zeros((len(stay), len(TOTALS)))
        stays[:, EXCESS] = -best[stay]

        slots, adds = (
            np.concatenate([slot[move], slot[slide], stay]),
            np.vstack([steps, slides, stays]),
        )
        kept = np.flatnonzero(adds[:, EXCESS] <= gaps[relaxation.row_of_slot[slots]])
        kept = kept[np.argsort(slots[kept], kind="stable")]
        return cls(
            slot=slots[kept],
            move=np.concatenate([move, slide, np.full(len(stay), STAY)])[kept],
            amount=np.concatenate([amount, np.full(len(slide), np.nan), np.zeros(len(stay))])[kept],
            adds=adds[kept],
            slides=replace(moves, least=np.where(from_rest, 0, moves.least)),
        )
