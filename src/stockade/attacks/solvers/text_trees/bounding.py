"""How low the margin of a text can go with a few more edits, while its length is in an interval.

Each leaf's gain is shared among the moves that it needs. That makes the gain at most a sum over
words, which a knapsack bounds. If the interval is not where the text is now, the same edits must
also bring it there: that enters the knapsack with a Lagrange multiplier.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.text_trees.credit import best_totals, best_within, shared_gains
from stockade.attacks.solvers.text_trees.layout import (
    Weighting,
    WordCounts,
    WordTrees,
    length_of,
    mass_of,
    total_mass,
)
from stockade.attacks.solvers.text_trees.leaves import HIDE, Allowance, reachable_leaves

# What the whole change of mass is worth, as a share of the gain that the edits could have without.
_MULTIPLIERS = (0.15, 0.35, 0.7, 1.5)


class TextOutlook(NamedTuple):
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


def outlook(
    trees: WordTrees,
    weighting: Weighting,
    draft: WordCounts,
    rarest_first: Ints,
    low: float,
    high: float,
    allowance: Allowance,
    aim: float,
) -> TextOutlook:
    """Bound the margin, only as tightly as it takes to reach the `aim`."""
    order, rounding = weighting.order, weighting.rounding
    most_added = int(allowance.room / allowance.add)
    # The words of the text, and so many others that none that is left would add more mass.
    count = len(draft.words) + most_added
    words = _numbered(draft.words, rarest_first[:count], len(draft.counts))[0][:count]
    mass = total_mass(weighting, draft.words, draft.counts)
    shifts = _mass_shifts(weighting, draft, words, most_added)
    most_lost = best_totals(shifts, HIDE, HIDE + 1, int(allowance.room / allowance.hide))[-1]
    most_gained = best_totals(shifts, 1, most_added + 1, most_added)[-1]
    low = max(low, length_of(mass * (1 - rounding) - most_lost, order))
    high = min(high, length_of((mass + most_gained) * (1 + rounding), order))
    if low > high:
        return TextOutlook(np.inf, np.inf, np.inf, low, high, words, shifts, shifts, shifts.size)

    lengths = low, min(max(length_of(mass, order), low), high), high
    leaves = reachable_leaves(trees, weighting, draft, lengths, allowance)
    words, rows = _numbered(words, leaves.word, len(draft.counts))
    lacking = leaves.free - aim
    credit, gain, work = shared_gains(leaves, rows, len(words), allowance, lacking)

    progress = np.zeros(credit.shape)
    to_gain = mass_of(low * (1 - rounding), order) - mass
    to_lose = mass - mass_of(high * (1 + rounding), order)
    if order and gain > lacking and max(to_gain, to_lose) > 0:
        shifts, ungained = _mass_shifts(weighting, draft, words, most_added), gain
        for moves, needed in ((slice(HIDE + 1), to_lose), (slice(HIDE + 1, None), to_gain)):
            if needed > 0:
                progress[:, moves] = np.minimum(shifts[:, moves], needed) / needed
        for multiplier in _MULTIPLIERS:
            if gain > lacking >= 0:
                worth = multiplier * ungained
                gain = min(gain, best_within(credit + worth * progress, allowance) - worth)
                work += credit.size
    summary = leaves.free - gain, leaves.present, leaves.free, low, high
    return TextOutlook(*summary, words, credit, progress, leaves.work + work)


@compiled
def _mass_shifts(weighting: Weighting, draft: WordCounts, words: Ints, most_added: int) -> Floats:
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
    words, rows = np.empty(len(listed) + len(further), np.int64), np.empty(len(further), np.int64)
    place, count = np.zeros(width, np.int32), 0
    for word in listed:
        words[count], place[word], count = word, count + 1, count + 1
    for at, word in enumerate(further):
        if not place[word]:
            words[count], place[word], count = word, count + 1, count + 1
        rows[at] = place[word] - 1
    return words[:count], rows
