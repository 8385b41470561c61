"""A lower bound on the cost of taking every passage of a text under the threshold.

Whatever is changed, the stretch from the first word of a run to its last is still a run. Each
disguise takes at most its word's weight from it, and each added word, wherever it stands, at most
its own. So every run gives a bound, and the highest holds.
"""

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled
from stockade.models.passage.runs import best_run

# The hardest run to undo may be one of many light words. Capping the weights finds those.
_CAPS = (1.0, 0.5, 0.25, 0.1)


@compiled
def least_cost(words: Ints, weights: Floats, add: Floats, disguise: Floats, room: float) -> float:
    """The cost under which some run of `words` still weighs more than `room`.

    `weights` rise, and `add` and `disguise` are each word's prices. All finite prices of one kind
    are the same.
    """
    if room < 0:
        return np.inf
    marks, heaviest = np.zeros(len(weights), np.int64), 0.0
    for word in words:
        if word >= 0:
            heaviest = max(heaviest, weights[word])
    # Nothing can be put inside a run of one word.
    is_in = _members(words, len(weights))
    bound = disguise[is_in & (weights > room)].sum()
    for cap in _CAPS:
        _, start, end = best_run(words, np.minimum(weights, cap * heaviest), marks)
        is_in = _members(words[start:end], len(weights))
        of_adds = -weights[~is_in & (weights < 0) & (add < np.inf)]
        of_disguises = weights[is_in & (weights > 0) & (disguise < np.inf)][::-1]
        need = weights[is_in].sum() - room
        bound = max(bound, _cheapest(need, of_adds, add.min(), of_disguises, disguise.min()))
    return float(bound)


@compiled
def _members(words: Ints, count: int) -> Bools:
    is_in = np.zeros(count, np.bool_)
    for word in words:
        if word >= 0:
            is_in[word] = True
    return is_in


@compiled
def _cheapest(need: float, first: Floats, price: float, second: Floats, other: float) -> float:
    """The least cost of gaining `need` from two falling lists of gains, each with its price."""
    best, taken, rest = np.inf, len(second), second.sum()
    for count in range(len(first) + 1):
        while taken and rest - second[taken - 1] >= need:
            taken -= 1
            rest -= second[taken]
        if rest >= need:
            best = min(best, (count * price if count else 0.0) + (taken * other if taken else 0.0))
        if count < len(first):
            need -= first[count]
    return best
