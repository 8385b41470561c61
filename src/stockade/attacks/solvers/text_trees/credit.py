"""Shares the gains of leaves among moves, and finds what an allowance buys of them.

Any shares bound the gain, so they are shifted towards the words that have little else to offer.
Tables have a row for each word that matters, and a column for each number of a move.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled, compiled_in_place
from stockade.attacks.solvers.text_trees.leaves import HIDE, Allowance, Leaves, price_of

_SHARINGS = 4
# Keeps a move's appetite finite. Sharing anew stops once it closes less than this share of the gap.
_DAMPING, _LEAST_PROGRESS = 0.2, 0.1


def shared_gains(
    leaves: Leaves, rows: Ints, height: int, allowance: Allowance, lacking: float
) -> tuple[Floats, float, int]:
    """Each move's credit, the most that the allowance gains, and the work done.

    `rows` has the row of each of the leaves' moves. A gain under `lacking` would settle the matter.
    """
    appetite = np.ones((height, int(allowance.room / allowance.add) + 1))
    credit = _credited(leaves, rows, appetite, allowance)
    gain, work = best_within(credit, allowance), len(rows) + credit.size
    latest = credit
    for _ in range(_SHARINGS if lacking > 0 and len(rows) > len(leaves.gain) else 0):
        if gain <= lacking:
            break
        _curb(appetite, latest, lacking, allowance)
        latest = _credited(leaves, rows, appetite, allowance)
        its_gain, work = best_within(latest, allowance), work + len(rows) + credit.size
        if its_gain > gain - _LEAST_PROGRESS * (gain - lacking):
            gain = min(gain, its_gain)
            break
        credit, gain = latest, its_gain
    return credit, gain, work


@compiled_in_place
def _curb(appetite: Floats, credit: Floats, lacking: float, allowance: Allowance) -> None:
    """Lower the appetite of the moves that have more than their fair credit, and raise the rest."""
    for row in range(len(credit)):
        for times in range(credit.shape[1]):
            fair = lacking * price_of(times, allowance) / allowance.room
            appetite[row, times] /= _DAMPING + credit[row, times] / fair


@compiled
def _credited(leaves: Leaves, rows: Ints, appetite: Floats, allowance: Allowance) -> Floats:
    """Share each leaf's gain by price and appetite. In each tree a move keeps its largest share."""
    _, _, tree, gain, first, _, times, _ = leaves
    credit, in_tree = np.zeros(appetite.shape), np.zeros(appetite.shape)
    start, seen_in = 0, np.full(len(appetite), -1)
    for leaf in range(len(gain)):
        total = 0.0
        for at in range(first[leaf], first[leaf + 1]):
            total += appetite[rows[at], times[at]] * price_of(times[at], allowance)
        for at in range(first[leaf], first[leaf + 1]):
            share = appetite[rows[at], times[at]] * price_of(times[at], allowance) / total
            in_tree[rows[at], times[at]] = max(in_tree[rows[at], times[at]], share * gain[leaf])
        if leaf + 1 < len(gain) and tree[leaf + 1] == tree[leaf]:
            continue
        for row in rows[start : first[leaf + 1]]:
            if seen_in[row] != leaf:
                most, seen_in[row] = 0.0, leaf
                for number in range(appetite.shape[1]):
                    # Adding a word more often also reaches the leaves that need it less often.
                    most = max(most if number > 1 else 0.0, in_tree[row, number])
                    credit[row, number] += most
                    in_tree[row, number] = 0.0
        start = first[leaf + 1]
    return credit


@compiled
def best_within(worth: Floats, allowance: Allowance) -> float:
    """The most that the moves which the allowance buys can be worth together."""
    room, add, hide = allowance
    most_added, best = worth.shape[1] - 1, 0.0
    added = best_totals(worth, 1, most_added + 1, most_added)
    for count, hidden in enumerate(best_totals(worth, HIDE, HIDE + 1, int(room / hide))):
        left = room - count * hide if count else room
        best = max(best, hidden + added[int(max(left, 0.0) / add)])
    return best


@compiled
def best_totals(worth: Floats, start: int, end: int, most: int) -> Floats:
    """For each number of edits, the best sum of at most one of these columns from each row."""
    best, before = np.zeros(most + 1), np.zeros(most + 1)
    for row in range(len(worth)):
        least = 0.0
        for column in range(start, end):
            if worth[row, column] > least:
                least, edits = worth[row, column], column - start + 1
                for total in range(edits, most + 1):
                    best[total] = max(best[total], before[total - edits] + least)
        if least:
            for total in range(most + 1):
                before[total] = best[total]
    return best
