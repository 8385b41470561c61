"""The moves that gain most within a budget, for many rows at once."""

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats
from stockade.attacks.solvers.additive.moves import Moves


def by_value(moves: Moves) -> Moves:
    """Each cell's move with the most gain for its price, in that order within each row."""
    moves = moves.take(np.lexsort((-moves.gain / moves.price, moves.row)))
    cells = moves.row * (moves.column.max(initial=0) + 1) + moves.column
    return moves.take(np.sort(np.unique(cells, return_index=True)[1]))


def amounts_within(moves: Moves, budget: float, power: int) -> Floats:
    """The best that `budget` buys where prices are equal or moves continuous; else nearly so."""
    limit, amounts = budget**power, np.zeros(len(moves))
    rows = moves.row.max(initial=0) + 1
    if power == 2:
        low, high = np.full(rows, 1e-15), np.full(rows, 1e15)
        for _ in range(24):
            rate = np.sqrt(low * high)
            spent = (
                moves.price * _allowed(moves, rate[moves.row] * moves.gain / moves.price**2)
            ) ** 2
            fits = np.bincount(moves.row, spent, rows) <= limit
            low, high = np.where(fits, rate, low), np.where(fits, high, rate)
        amounts = _allowed(moves, low[moves.row] * moves.gain / moves.price**2)

    # Fill what is left in order of value. A second pass skips the moves that no longer fit.
    for _ in range(3):
        spent = (moves.price * amounts) ** power
        left = (limit - np.bincount(moves.row, spent, rows))[moves.row]
        alone = _allowed(moves, np.maximum(spent + left, 0) ** (1 / power) / moves.price)
        extra = np.maximum((moves.price * alone) ** power - spent, 0)
        left -= pd.Series(extra).groupby(moves.row).cumsum().to_numpy() - extra
        reached = _allowed(moves, np.maximum(spent + left, 0) ** (1 / power) / moves.price)
        amounts = np.maximum(amounts, reached)
    return amounts


def _allowed(moves: Moves, wanted: Floats) -> Floats:
    amounts = np.minimum(np.where(moves.whole, np.floor(wanted), wanted), moves.most)
    return np.where(amounts < moves.least, 0.0, amounts)
