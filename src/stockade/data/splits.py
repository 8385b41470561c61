"""Seeded draws, splits and folds. Copies of one sample always stay on one side."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade.arrays import Bools, Ints
from stockade.data.dataset import Dataset
from stockade.data.wording import counted
from stockade.errors import InputError

_QUARTERS = 4
_FEWEST_FOLDS = 2


def draw(dataset: Dataset, limit: int, seed: int) -> Dataset:
    """At most `limit` samples, drawn at random with each class in proportion, in their order."""
    if len(dataset) <= limit:
        return dataset
    if limit < 2:
        raise InputError(f"a limit of {counted(limit, 'sample')} cannot hold both classes")
    strata = dataset.is_malicious + (0 if dataset.is_test is None else 2 * dataset.is_test)
    random = np.random.default_rng(seed)
    turn = np.empty(len(dataset))
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        # Every stratum's first turn is 0, so that even a rare class is drawn.
        turn[rows] = random.permutation(len(rows)) / len(rows)
    drawn = dataset.take(np.sort(np.argsort(turn, kind="stable")[:limit]))
    return _noted(drawn, [f"Drew {limit:,} of the {len(dataset):,} samples at random."])


def copy_groups(samples: Any) -> Ints:
    """A number for each sample, shared by equal samples. They count up from 0 as they appear."""
    if sparse.issparse(samples):
        return _numbered(_sparse_rows(samples))
    if isinstance(samples, list) and all(isinstance(sample, str | bytes) for sample in samples):
        return _numbered(samples)
    groups = np.zeros(len(samples), dtype=np.int64)
    for _, column in pd.DataFrame(samples).items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        groups, distinct = pd.factorize(groups * len(values) + codes)
        if len(distinct) == len(groups):
            break
    return groups


def split(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Training and test samples: the user's own split, or else a quarter of each class held out."""
    groups = copy_groups(dataset.samples)
    if dataset.is_test is None:
        train, test, notes = _hold_out(dataset, groups, seed)
    else:
        train, test, notes = _own_split(dataset, groups, dataset.is_test)
    return _noted(dataset.take(train), notes), _noted(dataset.take(test), notes)


def folds(samples: Any, is_malicious: Bools, seed: int, count: int = 5) -> list[tuple[Ints, Ints]]:
    """Training and validation rows of each stratified fold; fewer folds if a class is small."""
    groups = copy_groups(samples)
    count = min(count, _distinct(groups, is_malicious), _distinct(groups, ~is_malicious))
    if count < _FEWEST_FOLDS:
        raise InputError("cross-validation needs at least 2 distinct samples of each class")
    return folds_of_groups(groups, is_malicious, count, seed)


def folds_of_groups(
    groups: Ints, is_malicious: Bools, count: int, seed: int
) -> list[tuple[Ints, Ints]]:
    """Groups are numbered from 0."""
    fold = _deal(groups, is_malicious, count, seed)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def _hold_out(dataset: Dataset, groups: Ints, seed: int) -> tuple[Ints, Ints, list[str]]:
    rows, notes = _without_copies(np.arange(len(dataset)), groups, dataset.is_malicious)
    _require(dataset, groups, rows, _QUARTERS, "the data")
    held_out = _deal(groups[rows], dataset.is_malicious[rows], _QUARTERS, seed) == _QUARTERS - 1
    return rows[~held_out], rows[held_out], notes


def _own_split(dataset: Dataset, groups: Ints, is_test: Bools) -> tuple[Ints, Ints, list[str]]:
    test = np.flatnonzero(is_test)
    is_unseen = ~np.isin(groups, groups[test])
    train, notes = _without_copies(np.flatnonzero(is_unseen), groups, dataset.is_malicious)
    if leaked := int((~is_test & ~is_unseen).sum()):
        notes.append(f"Removed {counted(leaked, 'training sample')} also found in the test data.")
    _require(dataset, groups, train, _FEWEST_FOLDS, "the training data, less copies of test data,")
    _require(dataset, groups, test, 1, "the --test data")
    return train, test, notes


def _without_copies(rows: Ints, groups: Ints, is_malicious: Bools) -> tuple[Ints, list[str]]:
    _, firsts = np.unique(2 * groups[rows] + is_malicious[rows], return_index=True)
    kept = rows[np.sort(firsts)]
    notes = []
    if copies := len(rows) - len(kept):
        notes.append(f"Removed {counted(copies, 'copy', 'copies')} of other samples.")
    if conflicts := len(kept) - len(np.unique(groups[kept])):
        notes.append(
            f"Found {counted(conflicts, 'sample')} under both labels, "
            "and kept each such pair on one side of the split."
        )
    return kept, notes


def _require(dataset: Dataset, groups: Ints, rows: Ints, fewest: int, where: str) -> None:
    for is_malicious, label in ((True, dataset.malicious_label), (False, dataset.benign_label)):
        found = _distinct(groups[rows], dataset.is_malicious[rows] == is_malicious)
        if found < fewest:
            raise InputError(
                f"{where} has {counted(found, 'distinct sample')} labelled {label}, "
                f"and needs at least {fewest}"
            )


def _deal(groups: Ints, is_malicious: Bools, count: int, seed: int) -> Ints:
    """Each row's fold. Groups are dealt round like cards, the largest first, class by class."""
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


def _distinct(groups: Ints, chosen: Bools) -> int:
    return len(pd.unique(groups[chosen]))


def _numbered(keys: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), dtype=np.int64)


def _sparse_rows(samples: Any) -> Iterable[bytes]:
    matrix = sparse.csr_matrix(samples, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    entries = np.rec.fromarrays([matrix.indices, matrix.data])
    packed = entries.tobytes()
    ends = (matrix.indptr.astype(np.int64) * entries.itemsize).tolist()
    return (packed[start:end] for start, end in pairwise(ends))


def _noted(dataset: Dataset, notes: list[str]) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, *notes))
