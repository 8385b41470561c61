"""Lists every cheap combination of single changes, where there are few."""

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints, spread


def combinations(
    at: Ints, prices: Floats, ceiling: float, most: int
) -> tuple[sparse.csr_array, Floats] | None:
    """The sets of changes to distinct columns that cost less than the ceiling, and their costs.

    Changes come cheapest first, and `at` is the column of each. None if there are over `most` sets.
    """
    sets, costs = np.empty((1, 0), np.int64), np.zeros(1)
    levels, total = [], 0
    while len(sets):
        after = sets[:, -1] + 1 if sets.shape[1] else np.zeros(1, np.int64)
        counts = np.maximum(np.searchsorted(prices, ceiling - costs) - after, 0)
        if total + counts.sum() > 4 * most:
            return None
        parent, further = spread(counts)
        option = after[parent] + further
        fits = (at[sets[parent]] != at[option, None]).all(axis=1)
        parent, option = parent[fits], option[fits]
        sets, costs = np.column_stack([sets[parent], option]), costs[parent] + prices[option]
        levels.append((sets, costs))
        if (total := total + len(sets)) > most:
            return None
    sizes = np.concatenate([np.full(len(sets), sets.shape[1]) for sets, _ in levels])
    members = np.concatenate([sets.ravel() for sets, _ in levels])
    matrix = np.ones(len(members)), members, np.append(0, np.cumsum(sizes))
    return sparse.csr_array(matrix, (total, len(at))), np.concatenate(
        [costs for _, costs in levels]
    )
