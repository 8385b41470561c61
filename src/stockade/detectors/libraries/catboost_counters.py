"""CatBoost's counters: statistics of the training rows that had some categories.

A counter's *elements* are columns of categories and, in a combined counter, tests of other columns.
It finds its statistics by a key, which is a polynomial in the keys of the elements' values.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stockade.detectors.libraries.damage import require

Keys = NDArray[np.uint64]
# A key is a hash times this, twice. A table marks its empty places with all ones.
_MIXER, EMPTY = 0x4906BA494954CB65, 2**64 - 1
# The most combinations of values that are listed for one counter, or for one tree.
MOST_COMBINATIONS = 2_000_000


def key_of(hashed: int) -> int:
    signed = (hashed + 2**31) % 2**32 - 2**31
    return signed * _MIXER * _MIXER % 2**64


def is_column(element: Any) -> bool:
    """Whether an element is a whole column of categories, and not a test."""
    return bool(element["combination_element"] == "cat_feature_value")


def table_of(document: Any, counter: Any) -> dict[int, list[float]]:
    """A counter's statistics for each key."""
    record = document["ctr_data"][counter["identifier"]]
    cells, stride = record["hash_map"], record["hash_stride"]
    require(stride > 1 and len(cells) % stride == 0)
    rows = ((int(cells[at]), cells[at + 1 : at + stride]) for at in range(0, len(cells), stride))
    return {key: statistics for key, statistics in rows if key != EMPTY}


def category_keys(document: Any) -> dict[int, Keys]:
    """For each column of categories, by its number among those, the keys that the model knows."""
    info = document["features_info"]
    columns = info.get("categorical_features") or ()
    keys = {it["feature_index"]: _as_keys(map(key_of, it.get("values") or ())) for it in columns}
    # A column that has no counter of its own shows its categories only beside those of others.
    tables = {it["identifier"]: it for it in info.get("ctrs") or ()}
    for counter in sorted(tables.values(), key=lambda it: len(it["elements"])):
        elements, table = counter["elements"], _as_keys(table_of(document, counter))
        for at, element in enumerate(elements):
            if is_column(element):
                found = _solved_for(at, _values(elements, keys), table)
                column = element["cat_feature_index"]
                keys[column] = np.union1d(keys[column], found)
    return keys


def counter_values(document: Any, counter: Any, keys: Mapping[int, Keys]) -> Any:
    """A counter's value, with an axis for each element. None if those cannot all be listed.

    A column's axis has its `keys` and then an unseen category; a test's has false and true.
    """
    elements, table = counter["elements"], table_of(document, counter)
    values = _values(elements, keys)
    if _count(values) > MOST_COMBINATIONS:
        return None
    places = pd.Index(_as_keys(table)).get_indexer((combined := _combined(values)).ravel())
    if len(np.unique(places[places >= 0])) < len(table):
        return None
    unseen = [(0, int(is_column(it))) for it in elements]
    places = np.pad(places.reshape(combined.shape), unseen, constant_values=-1)
    record = document["ctr_data"][counter["identifier"]]
    counts = [*(table[it] for it in sorted(table)), [0] * (record["hash_stride"] - 1)]
    return _statistic(counter, record, np.array(counts, float))[places]


def _statistic(counter: Any, record: Any, counts: Any) -> Any:
    """The counter for each row of counts, worked out in single precision as CatBoost does."""
    target = counter["target_border_idx"]
    if counter["ctr_type"] == "Borders":
        part, whole = counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
    elif counter["ctr_type"] == "Buckets":
        part, whole = counts[:, target], counts.sum(axis=1)
    elif counter["ctr_type"].endswith("TargetMeanValue"):
        part, whole = counts.T
    else:
        part, whole = counts[:, 0], np.full(len(counts), record["counter_denominator"])
    above, below, shift, scale = (
        np.float32(counter[it]) for it in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    return ((part.astype(np.float32) + above) / (whole.astype(np.float32) + below) + shift) * scale


def _as_keys(keys: Iterable[int]) -> Keys:
    return np.array(sorted(keys), np.uint64)


def _values(elements: Sequence[Any], keys: Mapping[int, Keys]) -> list[Keys]:
    """The keys of each element's values."""
    truths = np.array([key_of(0), key_of(1)], np.uint64)
    return [keys[it["cat_feature_index"]] if is_column(it) else truths for it in elements]


def _count(values: Sequence[Keys]) -> int:
    return math.prod(map(len, values))


def _combined(values: Sequence[Keys]) -> Keys:
    """The key of every combination, with an axis for each element."""
    combined = values[0]
    for its in values[1:]:
        combined = np.add.outer(combined * np.uint64(_MIXER), its)
    return combined


def _solved_for(at: int, values: list[Keys], table: Keys) -> Keys:
    """The keys that one element must have had, for those of the table that its values leave out."""
    if _count(values) > MOST_COMBINATIONS:
        return table[:0]
    unexplained = np.setdiff1d(table, _combined(values))
    others = [*values[:at], np.zeros(1, np.uint64), *values[at + 1 :]]
    if len(values) > 1 and len(unexplained) * _count(others) > MOST_COMBINATIONS:
        return table[:0]
    rest = np.subtract.outer(unexplained, _combined(others).ravel())
    keys = rest * np.uint64(pow(_MIXER, at + 1 - len(values), 2**64))
    # A hash has 32 bits, which a wrong guess at the other elements hardly ever leaves.
    hashes = (keys * np.uint64(pow(_MIXER, -2, 2**64))).view(np.int64)
    return np.asarray(keys[hashes == hashes.astype(np.int32)])
