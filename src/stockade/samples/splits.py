"""Seeded draws, splits and folds. Copies of one sample are all kept, and stay on one side."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.samples.containers import are_texts
from stockade.samples.dataset import Dataset
from stockade.samples.foreign import as_pandas

_QUARTERS = 4
_FEWEST_FOLDS = 2
# A sample with so many copies, and such a share of the data, is sure to come again.
_COMMON_COPIES, _COMMON_SHARE = 10, 0.01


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
    if are_texts(samples):
        return _numbered(samples)
    groups = np.zeros(len(samples), dtype=np.int64)
    for _, column in pd.DataFrame(as_pandas(samples)).items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        groups, distinct = pd.factorize(groups * len(values) + codes)
        if len(distinct) == len(groups):
            break
    return groups


def is_common(groups: Ints, share: float = _COMMON_SHARE) -> Bools:
    """Whether each sample has so many copies that it is sure to come again."""
    return np.bincount(groups)[groups] >= max(_COMMON_COPIES, share * len(groups))


def split(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Training and test samples: the user's own split, or else a quarter of each class held out."""
    groups = copy_groups(dataset.samples)
    if dataset.is_test is None:
        train, test, notes = _hold_out(dataset, groups, seed)
    else:
        train, test, notes = _own_split(dataset, groups, dataset.is_test, seed)
    seen, held_out = (_noted(dataset.take(rows), notes) for rows in (train, test))
    is_ceded = np.ones(len(dataset), bool) if dataset.is_test is None else ~dataset.is_test
    is_ceded[train] = False
    if not (is_ceded.any() and _is_lopsided(groups, dataset.is_malicious, test)):
        return seen, held_out
    warning = (
        "A few samples make up much of this data, and their copies stay on one side of the split. "
        f"So the figures are for {len(pd.unique(groups[test])):,} of the {groups.max() + 1:,} "
        "distinct samples, and can be far from those for all your traffic. For those, audit a "
        "saved model with --model on other samples."
    )
    return (
        replace(seen, ceded=dataset.take(np.flatnonzero(is_ceded))),
        replace(held_out, warnings=(*held_out.warnings, warning)),
    )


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
    """Stratified folds that keep each group on one side. Groups are numbered from 0."""
    fold = _deal(groups, is_malicious, count, seed)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def _is_lopsided(groups: Ints, is_malicious: Bools, test: Ints) -> bool:
    """Whether several rows are common, and such rows are much of a class on the test side."""
    common = is_common(groups)
    classes = test[is_malicious[test]], test[~is_malicious[test]]
    is_much = any(_QUARTERS * common[rows].sum() > len(rows) for rows in classes)
    return is_much and _distinct(groups, common) >= _QUARTERS


def _hold_out(dataset: Dataset, groups: Ints, seed: int) -> tuple[Ints, Ints, list[str]]:
    rows = np.arange(len(dataset))
    _require(dataset, groups, rows, _QUARTERS, "the data")
    held_out = _deal(groups, dataset.is_malicious, _QUARTERS, seed) == _QUARTERS - 1
    return rows[~held_out], rows[held_out], _on_copies(groups, dataset.is_malicious)


def _own_split(
    dataset: Dataset, groups: Ints, is_test: Bools, seed: int
) -> tuple[Ints, Ints, list[str]]:
    for_training = _common_for_training(groups, dataset.is_malicious, is_test, seed)
    test = np.flatnonzero(is_test & ~for_training)
    is_unseen = ~np.isin(groups, groups[test])
    train = np.flatnonzero(is_unseen & ~is_test)
    notes = _on_copies(groups[train], dataset.is_malicious[train])
    if leaked := int((~is_test & ~is_unseen).sum()):
        notes.append(f"Removed {counted(leaked, 'training sample')} also found in the test data.")
    if ceded := int((is_test & for_training).sum()):
        notes.append(
            f"Removed {counted(ceded, 'test sample')} also found in the training data, "
            "which would else have lost its commonest samples."
        )
    _require(dataset, groups, train, _FEWEST_FOLDS, "the training data, less copies of test data,")
    _require(dataset, groups, test, 1, "the --test data")
    return train, test, notes


def _common_for_training(groups: Ints, is_malicious: Bools, is_test: Bools, seed: int) -> Bools:
    """The rows whose copies in the test data give way. Usually there are none.

    In a table of a few flags, both sides hold every common sample, and removing those would leave
    nothing to learn from. There, the test data keeps a quarter of them.
    """
    in_training = np.bincount(groups, ~is_test)[groups]
    is_shared = (in_training > 1) & np.isin(groups, groups[is_test])
    classes = ~is_test & is_malicious, ~is_test & ~is_malicious
    if all(2 * is_shared[rows].sum() <= rows.sum() for rows in classes):
        return np.zeros(len(groups), dtype=bool)
    rows = np.flatnonzero(is_shared & ~is_test)
    fold = _deal(groups[rows], is_malicious[rows], _QUARTERS, seed)
    return np.isin(groups, groups[rows[fold < _QUARTERS - 1]])


def _on_copies(groups: Ints, is_malicious: Bools) -> list[str]:
    distinct, notes = len(pd.unique(groups)), []
    if copies := len(groups) - distinct:
        notes.append(
            f"Found {counted(copies, 'copy', 'copies')} of other samples. "
            "Each counts, and equal samples stay on one side of every split."
        )
    if both := _distinct(groups, is_malicious) + _distinct(groups, ~is_malicious) - distinct:
        notes.append(f"Found {counted(both, 'sample')} under both labels.")
    return notes


def _require(dataset: Dataset, groups: Ints, rows: Ints, fewest: int, where: str) -> None:
    for is_malicious, label in ((True, dataset.malicious_label), (False, dataset.benign_label)):
        found = _distinct(groups[rows], dataset.is_malicious[rows] == is_malicious)
        if found < fewest:
            raise InputError(
                f"{where} has {counted(found, 'distinct sample')} labelled {label}, "
                f"and needs at least {fewest}"
            )


def _deal(groups: Ints, is_malicious: Bools, count: int, seed: int) -> Ints:
    """Each row's fold. Whole groups are dealt so that the folds share each class's rows evenly."""
    sizes = np.bincount(groups)
    malicious = np.bincount(groups[is_malicious], minlength=len(sizes))
    rows = np.column_stack([sizes - malicious, malicious])
    random = np.random.default_rng(seed)
    order = random.permutation(np.flatnonzero(sizes))
    repeated, single = order[sizes[order] > 1], order[sizes[order] == 1]
    fold = np.zeros(len(sizes), dtype=np.int64)
    fold[repeated] = _deal_repeated(rows[repeated] / np.maximum(rows.sum(axis=0), 1), count, random)
    for of_class in rows.T:
        # Single samples level the folds: each takes the lowest place that is still free.
        hand = single[of_class[single] == 1]
        filled = np.bincount(fold[repeated], of_class[repeated], minlength=count)
        places = filled + np.arange(len(hand))[:, None]
        fold[hand] = np.argsort(places, axis=None, kind="stable")[: len(hand)] % count
    return fold[groups]


def _deal_repeated(shares: Floats, count: int, random: np.random.Generator) -> Ints:
    """Each group's fold, given its share of each class. It joins the fold that lacks it most."""
    # The large ones go first, but only roughly, or every seed would split a table of flags alike.
    order = np.argsort(-shares.sum(axis=1) * random.uniform(0.5, 1, len(shares)), kind="stable")
    # Groups with both labels open the folds, so that none is left without one of the classes.
    openers = order[shares[order].all(axis=1)][:count]
    order = np.append(openers, order[~np.isin(order, openers)])
    filled, fold = np.zeros((count, 2)), np.empty(len(shares), dtype=np.int64)
    for group in order.tolist():
        fold[group] = emptiest = (filled @ shares[group]).argmin()
        filled[emptiest] += shares[group]
    return fold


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
