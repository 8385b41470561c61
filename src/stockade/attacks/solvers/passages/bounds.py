"""A lower bound on the cost of taking every passage of a text under the threshold.

Whatever is changed, the stretch from the first word of a run to its last is still a run. A disguise
takes at most its word's weight from it, and an added word, wherever it stands, at most its own. Of
runs that do not overlap, an added word is in only one. So every set of such runs gives a bound.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.models.passage.runs import distinct_words, heavy_runs

_RUNS = 4


def least_cost(words: Ints, weights: Floats, add: Floats, disguise: Floats, room: float) -> float:
    """The cost under which some run of `words` still weighs more than `room`.

    `add` and `disguise` are each word's prices. All finite prices of one kind are the same.
    """
    if room < 0:
        return np.inf
    # Nothing can be put inside a run of one word.
    bound = disguise[distinct_words(words, len(weights)) & (weights > room)].sum()
    of_adds = np.where(np.isfinite(add), -weights, 0.0)
    of_disguises = np.where(np.isfinite(disguise), weights, 0.0)
    spans = heavy_runs(words, weights, np.zeros(len(weights), np.int64), room, _RUNS)
    runs = np.array([distinct_words(words[start:end], len(weights)) for start, end in spans])
    for count in range(1, len(runs) + 1):
        is_in, needs = runs[:count], runs[:count] @ weights - room
        # No change does more for a run than all that it needs.
        by_adds = np.minimum(of_adds, needs[:, None])[~is_in]
        by_disguises = (np.minimum(of_disguises, needs[:, None]) * is_in).sum(axis=0)
        bound = max(bound, _cheapest(needs.sum(), by_adds, add.min(), by_disguises, disguise.min()))
    return float(bound)


def _cheapest(need: float, first: Floats, price: float, second: Floats, other: float) -> float:
    """The least cost of gaining `need` from two lists of gains, each with its price."""
    one, two = (np.append(0, np.cumsum(-np.sort(-it[it > 0]))) for it in (first, second))
    counts = np.searchsorted(two, need * (1 - 1e-12) - one)
    # A change that is not allowed has no gains, so its infinite price is never paid.
    costs = np.arange(len(one)) * np.nan_to_num(price, posinf=0) + counts * np.nan_to_num(
        other, posinf=0
    )
    return float(costs[counts < len(two)].min(initial=np.inf))
