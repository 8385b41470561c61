"""The folds of a selection, fixed once."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.samples.splits import copy_groups


def folds_for(
    cv: Any, X: Any, y: Any, is_malicious: Bools, groups: Any, seed: int
) -> list[tuple[Ints, Ints]]:
    """A number of folds keeps each group, or else the copies of each sample, on one side."""
    if cv is None or isinstance(cv, Integral):
        count = 5 if cv is None else int(cv)
        if count < 2:
            raise InputError(f"cv must be 2 or more, not {count}")
        if groups is not None and len(groups) != len(y):
            raise InputError(f"there are {len(y)} samples but {len(groups)} groups")
        ids = copy_groups(X) if groups is None else np.unique(groups, return_inverse=True)[1]
        fewest = min(len(np.unique(ids[side])) for side in (is_malicious, ~is_malicious))
        if fewest < count:
            unit = counted(fewest, "distinct sample" if groups is None else "group")
            raise InputError(f"too few samples for {count} folds: one class has only {unit}")
        fold = _dealt_round(ids, is_malicious, count, seed)
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]

    rows = np.arange(len(y))
    folds = [(rows[a], rows[b]) for a, b in check_cv(cv, y, classifier=True).split(X, y, groups)]
    if not folds:
        raise InputError("cv gives no folds; a generator can be used only once, so pass a list")
    if any(len(np.unique(y[seen])) < 2 or not len(held) for seen, held in folds):
        raise InputError("too few samples for these folds: each must train on both classes")
    return folds


def _dealt_round(groups: Ints, is_malicious: Bools, count: int, seed: int) -> Ints:
    """Each row's fold. Groups are dealt round like cards, the largest first, class by class.

    A checkpoint resumes only on the same folds, so this deal is part of its format.
    """
    sizes = np.bincount(groups)
    malicious = np.bincount(groups, weights=is_malicious)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    order = order[np.lexsort((-sizes[order], -malicious[order]))]
    share = malicious[order] / sizes[order]
    mixed = order[(share > 0) & (share < 1)]
    fold = np.zeros(len(sizes), dtype=np.int64)
    for pure in (order[share == 0], order[share == 1]):
        # Groups with both labels open each class's deal, so they land in the same fold in both.
        hand = np.concatenate([mixed, pure])
        fold[hand] = np.arange(len(hand)) % count
    return fold[groups]
