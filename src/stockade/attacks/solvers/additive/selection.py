"""The cheapest set of moves that gains enough, for many rows at once."""

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats, Ints, marked
from stockade.attacks.solvers.additive.knapsack import search as knapsack
from stockade.attacks.solvers.additive.moves import Moves


def select_moves(
    moves: Moves, needs: Floats, power: int, budget: float, work: int
) -> tuple[Floats, Floats, Bools]:
    """The amount of each move, a lower bound on each row's cost, and which rows gain enough.

    `moves` are sorted by row and column.
    """
    amounts, bounds = np.zeros(len(moves)), np.where(needs > 0, np.inf, 0.0)
    solved = needs <= 0
    uneven = _has_uneven_prices(moves, power, len(needs))

    even = np.flatnonzero(~uneven[moves.row])
    even = even[np.lexsort((-moves.gain[even], moves.row[even]))]
    amounts[even], enough = _largest_first(
        moves.row[even], moves.gain[even], moves.most[even], needs
    )
    spent = np.bincount(moves.row, (moves.price * amounts) ** power, len(needs))
    bounds[enough], solved[enough] = spent[enough], True

    if (is_open := uneven & ~solved).any():
        its = is_open[moves.row]
        amounts[its], least, found = knapsack.solve(
            moves.take(its), needs, power, budget**power, work
        )
        bounds[is_open], solved[is_open] = least[is_open], found[is_open]
    return amounts, bounds ** (1 / power), solved


def _has_uneven_prices(moves: Moves, power: int, rows: int) -> Bools:
    """Rows where some unit of gain costs other than the rest, or moves compete for a column."""
    odd = ~moves.whole | (moves.least != 1) | ((moves.most > 1) & (power == 2))
    same_row = moves.row[1:] == moves.row[:-1]
    differ = ~np.isclose(moves.price[1:], moves.price[:-1], rtol=1e-13, atol=0)
    odd[1:] |= same_row & (differ | (moves.column[1:] == moves.column[:-1]))
    return np.bincount(moves.row[odd], minlength=rows) > 0


def _largest_first(row: Ints, gain: Floats, most: Floats, needs: Floats) -> tuple[Floats, Bools]:
    """With one price, the best gains first are optimal. The moves are in that order in each row."""
    # Summed row by row: one running total over all rows would lose the digits that decide ties.
    gained = pd.Series(gain * most).groupby(row).cumsum().to_numpy()
    before = np.where(np.diff(row, prepend=-1) > 0, 0.0, np.roll(gained, 1))
    amounts = np.clip(np.ceil((needs[row] - before) / gain), 0, most)
    enough = marked(row[gained >= needs[row]], len(needs))
    return amounts * enough[row], enough
