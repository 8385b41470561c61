"""How low the margin of a text can go with a few more edits, while its length is in an interval.

Each leaf's gain is shared among the moves that it needs. That makes the gain at most a sum over
words, which a knapsack bounds. Any shares will do, so they are shifted towards the words that have
little else to offer. If the interval is not where the text is now, the same edits must also bring
it there: that enters the knapsack with a Lagrange multiplier.

Tables have a row for each word that matters, and a column for each number of a move.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.text_trees.layout import (
    Draft,
    Weighting,
    WordTrees,
    length_of,
    mass_of,
    total_mass,
)
from stockade.attacks.solvers.text_trees.leaves import (
    HIDE,
    Allowance,
    Leaves,
    price_of,
    reachable_leaves,
)

_SHARINGS = 4
# What the whole change of mass is worth, as a share of the gain that the edits could have without.
_MULTIPLIERS = (0.15, 0.35, 0.7, 1.5)


class Outlook(NamedTuple):
    """A `floor` under the margin, and what a search needs to know to raise it.

    The edits can reach only the lengths from `low` to `high`. `present` is the margin at the one
    nearest the text's own, and `free` a floor without moves. For each move of the `words`, `credit`
    is its share of the gains, and `progress` its share of the mass that must be gained or lost.
    """

    floor: float
    present: float
    free: float
    low: float
    high: float
    words: Ints
    credit: Floats
    progress: Floats
    work: int


@compiled
def outlook(
    trees: WordTrees,
    weighting: Weighting,
    draft: Draft,
    rarest_first: Ints,
    low: float,
    high: float,
    allowance: Allowance,
    aim: float,
) -> Outlook:
    """Bound the margin, only as tightly as it takes to reach the `aim`."""
    order, rounding = weighting.order, weighting.rounding
    most_added = int(allowance.room / allowance.add)
    words = _heaviest(draft, rarest_first, most_added)
    shifts, mass = (
        _mass_shifts(weighting, draft, words, most_added),
        total_mass(weighting, *draft[:2]),
    )
    most_lost = _best_totals(shifts, HIDE, HIDE + 1, int(allowance.room / allowance.hide))[-1]
    most_gained = _best_totals(shifts, 1, most_added + 1, most_added)[-1]
    low = max(low, length_of(mass * (1 - rounding) - most_lost, order))
    high = min(high, length_of((mass + most_gained) * (1 + rounding), order))
    if low > high:
        return Outlook(np.inf, np.inf, np.inf, low, high, words, shifts, shifts, shifts.size)

    lengths = low, min(max(length_of(mass, order), low), high), high
    leaves = reachable_leaves(trees, weighting, draft, lengths, allowance)
    words, rows = _numbered(words, leaves.word, len(draft.counts))
    lacking = leaves.free - aim
    credit, gain, work = _shared(leaves, rows, len(words), allowance, lacking)

    progress = np.zeros(credit.shape)
    to_gain = mass_of(low * (1 - rounding), order) - mass
    to_lose = mass - mass_of(high * (1 + rounding), order)
    if order and gain > lacking and max(to_gain, to_lose) > 0:
        shifts, ungained = _mass_shifts(weighting, draft, words, most_added), gain
        for row in range(len(words)):
            for times in range(most_added + 1):
                needed = to_lose if times == HIDE else to_gain
                progress[row, times] = min(shifts[row, times] / needed, 1.0) if needed > 0 else 0.0
        for multiplier in _MULTIPLIERS:
            if gain > lacking >= 0:
                worth = multiplier * ungained
                gain = min(gain, _best_within(credit + worth * progress, allowance) - worth)
                work += credit.size
    summary = leaves.free - gain, leaves.present, leaves.free, low, high
    return Outlook(*summary, words, credit, progress, leaves.work + work)


@compiled
def _heaviest(draft: Draft, rarest_first: Ints, count: int) -> Ints:
    """The words of the text, and so many others that none that is left would add more mass."""
    words, seen = list(draft.words), set(draft.words)
    for word in rarest_first:
        if len(words) == len(draft.words) + count:
            break
        if word not in seen:
            words.append(word)
    return np.array(words)


@compiled
def _mass_shifts(weighting: Weighting, draft: Draft, words: Ints, most_added: int) -> Floats:
    """The most mass that each move takes away or adds."""
    idf, frequency, order, _ = weighting
    shifts = np.zeros((len(words), most_added + 1))
    for row, word in enumerate(words):
        count = draft.counts[word]
        mass = mass_of(idf[word] * frequency[count], order)
        shifts[row, HIDE] = mass * draft.may_hide[word]
        for times in range(1, most_added + 1):
            grown = count + min(times, draft.spare[word])
            shifts[row, times] = mass_of(idf[word] * frequency[grown], order) - mass
    return shifts


@compiled
def _numbered(listed: Ints, further: Ints, width: int) -> tuple[Ints, Ints]:
    """The listed words and then the further ones, once each; and the place of each further one."""
    words, place, rows = list(listed), np.zeros(width, np.int32), np.empty_like(further)
    for at, word in enumerate(listed):
        place[word] = at + 1
    for at, word in enumerate(further):
        if not place[word]:
            words.append(word)
            place[word] = len(words)
        rows[at] = place[word] - 1
    return np.array(words), rows


@compiled
def _shared(
    leaves: Leaves, rows: Ints, height: int, allowance: Allowance, lacking: float
) -> tuple[Floats, float, int]:
    """Each move's credit, the most that the allowance gains, and the work done."""
    appetite = np.ones((height, int(allowance.room / allowance.add) + 1))
    credit = _credited(leaves, rows, appetite, allowance)
    gain, work = _best_within(credit, allowance), len(rows) + credit.size
    latest = credit
    for _ in range(_SHARINGS if lacking > 0 and len(rows) > len(leaves.gain) else 0):
        if gain <= lacking:
            break
        for row in range(height):
            for times in range(latest.shape[1]):
                fair = lacking * price_of(times, allowance) / allowance.room
                appetite[row, times] /= 0.2 + latest[row, times] / fair
        latest = _credited(leaves, rows, appetite, allowance)
        its_gain, work = _best_within(latest, allowance), work + len(rows) + credit.size
        if its_gain > gain - 0.1 * (gain - lacking):
            gain = min(gain, its_gain)
            break
        credit, gain = latest, its_gain
    return credit, gain, work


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
def _best_within(worth: Floats, allowance: Allowance) -> float:
    """The most that the moves which the allowance buys can be worth together."""
    room, add, hide = allowance
    most_added, best = worth.shape[1] - 1, 0.0
    added = _best_totals(worth, 1, most_added + 1, most_added)
    for count, hidden in enumerate(_best_totals(worth, HIDE, HIDE + 1, int(room / hide))):
        left = room - count * hide if count else room
        best = max(best, hidden + added[int(max(left, 0.0) / add)])
    return best


@compiled
def _best_totals(worth: Floats, start: int, end: int, most: int) -> Floats:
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
