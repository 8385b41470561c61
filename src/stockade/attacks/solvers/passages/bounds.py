"""A lower bound on the cost of taking every passage of a text under the threshold.

Whatever is changed, the stretch from the first term of a run to its last is still a run, and new
pairs can only make it heavier. A disguise takes at most its word and that word's pairs from it. An
added word, wherever it stands, takes at most its own weight and the one pair that it parts. Of runs
that do not overlap, it is in only one. So every set of such runs gives a bound.
"""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.passages.stakes import stakes
from stockade.models.passage.runs import best_run, heavy_runs

_RUNS = 4


def least_cost(
    words: Ints,
    terms: Ints,
    known: Ints,
    weights: Floats,
    marks: Ints,
    prices: Floats,
    parting_price: float,
    room: float,
) -> float:
    """The cost under which some run of `terms` still weighs more than `room`.

    `words` are the text's words as places in `known`. `prices` has a row for adding each of those,
    and one for disguising it; all finite prices of one kind are the same. `parting_price` is that
    of adding any word at all.
    """
    if room < 0:
        return np.inf
    (add, disguise), own = prices, weights[known]
    # Nothing can be put inside a run of one word.
    bound = disguise[np.unique(words[(words >= 0) & (own[words] > room)])].sum()
    of_adds = np.where(np.isfinite(add), -own, 0.0)
    need, by_adds, by_parting, by_disguises = 0.0, np.empty(0), np.empty(0), np.zeros(len(known))
    for run in heavy_runs(terms, weights, marks, room, _RUNS):
        by_word, is_in, pairs = stakes(words, terms, run, weights, marks, len(known))
        need += (its := best_run(terms[run[0] : run[1]], weights, marks)[0] - room)
        # No change does more for a run than all that it needs.
        by_adds = np.append(by_adds, np.minimum(of_adds[~is_in], its))
        by_parting = np.append(by_parting, np.minimum(pairs, its) * np.isfinite(parting_price))
        by_disguises += np.clip(by_word, 0, its) * np.isfinite(disguise)
        adding = _running_sums(by_adds, by_parting)
        cost = _cheapest(need, adding, parting_price, _running_sums(by_disguises), disguise.min())
        bound = max(bound, cost)
    return float(bound)


def _running_sums(*gains: Floats) -> Floats:
    """The most that 0, 1, 2, ... changes gain, if each takes one gain from every list."""
    falling = [-np.sort(-it[it > 0]) for it in gains]
    steps = np.zeros(1 + max(map(len, falling)))
    for it in falling:
        steps[1 : 1 + len(it)] += it
    return np.cumsum(steps)


def _cheapest(need: float, first: Floats, price: float, second: Floats, other: float) -> float:
    """The least cost of gaining `need` from two running sums of gains, each with its price."""
    counts = np.searchsorted(second, need * (1 - 1e-12) - first)
    # A change that is not allowed has no gains, so its infinite price is never paid.
    price, other = np.nan_to_num([price, other], posinf=0)
    costs = np.arange(len(first)) * price + counts * other
    return float(costs[counts < len(second)].min(initial=np.inf))
