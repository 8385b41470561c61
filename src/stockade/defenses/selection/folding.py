"""The folds of a selection, fixed once."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from stockade.arrays import Bools, Ints
from stockade.data.splits import copy_groups, folds_of_groups
from stockade.data.wording import counted
from stockade.errors import InputError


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
        return folds_of_groups(ids, is_malicious, count, seed)

    rows = np.arange(len(y))
    folds = [(rows[a], rows[b]) for a, b in check_cv(cv, y, classifier=True).split(X, y, groups)]
    if not folds:
        raise InputError("cv gives no folds; a generator can be used only once, so pass a list")
    if any(len(np.unique(y[seen])) < 2 or not len(held) for seen, held in folds):
        raise InputError("too few samples for these folds: each must train on both classes")
    return folds
