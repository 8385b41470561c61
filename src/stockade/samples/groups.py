"""Groups of samples, such as a customer's, that must stay on one side of every split."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stockade._util.arrays import Ints
from stockade._util.errors import InputError

# Groups are not joined into one that holds more than this share of the samples.
_LARGEST_JOINED = 0.1


def group_numbers(labels: Any, count: int) -> Ints:
    """A number from 0 for each of `count` samples' groups. A gap is a group of its own."""
    labels = np.asarray(labels, dtype=object)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"groups must have one value for each of the {count:,} samples, "
            f"but its shape is {labels.shape}"
        )
    numbers, distinct = pd.factorize(labels.ravel())
    is_gap = numbers < 0
    numbers[is_gap] = len(distinct) + np.arange(is_gap.sum())
    return np.asarray(numbers, np.int64)


def joined_groups(groups: Ints, copies: Ints) -> Ints:
    """The groups, with those that share a copy of a sample as one, numbered from 0.

    A common sample would chain most groups together. Those stay as they are.
    """
    first_copy = groups.max() + 1
    size = first_copy + copies.max() + 1
    links = sparse.coo_array((np.ones(len(groups)), (groups, first_copy + copies)), (size, size))
    joined = connected_components(links, directed=False)[1][groups]
    is_too_large = np.bincount(joined)[joined] > _LARGEST_JOINED * len(groups)
    return np.asarray(pd.factorize(np.where(is_too_large, size + groups, joined))[0], np.int64)
