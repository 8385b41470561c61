"""Seeded draws, splits and folds. Copies of one sample are all kept, and stay on one side.

So do the samples of a group. Where samples have times, none trains a model of earlier ones.
"""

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
from stockade.samples.groups import joined_groups
from stockade.samples.summary import SplitSummary

_QUARTERS = 4
_FOLDS, _FEWEST_FOLDS = 5, 2
# With times, this earliest share only trains. A model of less says little about the final one.
_ONLY_TRAINS = 1 / 3
# A sample with so many copies, and such a share of the data, is sure to come again.
_COMMON_COPIES, _COMMON_SHARE = 10, 0.01

# The rows to train on, and those held out.
Sides = tuple[Ints, Ints]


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
    """Training and test samples: the user's own split, or else a quarter held out.

    That is the latest quarter if there are times, and else a quarter of each class.
    """
    groups = copy_groups(dataset.samples)
    if dataset.is_test is None and not dataset.has_times_or_groups:
        train, test, notes = _hold_out(dataset, groups, seed)
        offered = np.arange(len(dataset))
    else:
        offered, tested = _groups_apart(dataset, _planned_sides(dataset, groups, seed), seed)
        train, test = _apart(groups, dataset.is_malicious, (offered, tested), seed)
        notes = _on_copies(groups[train], dataset.is_malicious[train])
        notes += _on_removed(len(offered) - len(train), len(tested) - len(test))
        _check_sides(dataset, groups, (train, test))
    dataset = replace(_noted(dataset, notes), split=_summary(dataset, (train, test)))
    seen, held_out, ceded = dataset.take(train), dataset.take(test), np.setdiff1d(offered, train)
    if not (len(ceded) and _is_lopsided(groups, dataset.is_malicious, test)):
        return seen, held_out
    warning = (
        "A few samples make up much of this data, and their copies stay on one side of the split. "
        f"So the figures are for {len(pd.unique(groups[test])):,} of the {groups.max() + 1:,} "
        "distinct samples, and can be far from those for all your traffic. For those, audit a "
        "saved model with --model on other samples."
    )
    return (
        replace(seen, ceded=dataset.take(ceded)),
        replace(held_out, warnings=(*held_out.warnings, warning)),
    )


def folds(samples: Any, is_malicious: Bools, seed: int, count: int = _FOLDS) -> list[Sides]:
    """Training and validation rows of each stratified fold; fewer folds if a class is small."""
    groups = copy_groups(samples)
    count = min(count, _distinct(groups, is_malicious), _distinct(groups, ~is_malicious))
    if count < _FEWEST_FOLDS:
        raise InputError("cross-validation needs at least 2 distinct samples of each class")
    return folds_of_groups(groups, is_malicious, count, seed)


def folds_of(data: Dataset, seed: int) -> list[Sides]:
    """As `folds`, but groups stay on one side too, and each fold trains only on earlier times.

    So with times, no fold holds out the earliest samples.
    """
    if not data.has_times_or_groups:
        return folds(data.samples, data.is_malicious, seed)
    copies, truth = copy_groups(data.samples), data.is_malicious
    times = data.times if data.times is not None and np.ptp(data.times) else None
    for count in range(_FOLDS, 0, -1):
        if times is None:
            planned = folds_of_groups(units_of(data, copies), truth, count, seed)
        else:
            planned = _forward_folds(times, truth, count)
        found = [_apart(copies, truth, _groups_apart(data, it, seed), seed) for it in planned]
        if all(0 < truth[rows].sum() < len(rows) for sides in found for rows in sides):
            return found
    if times is None:
        raise InputError("cross-validation needs at least 2 distinct groups of each class")
    raise InputError(
        "with --time, cross-validation needs both classes early and late in the training data"
        f"{'' if data.groups is None else ', in different groups'}; give more data, or leave it out"
    )


def units_of(data: Dataset, copies: Ints) -> Ints:
    """A number for each sample, shared by those that are one piece of evidence."""
    return copies if data.groups is None else joined_groups(data.groups, copies)


def folds_of_groups(groups: Ints, is_malicious: Bools, count: int, seed: int) -> list[Sides]:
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


def _planned_sides(dataset: Dataset, copies: Ints, seed: int) -> Sides:
    """The sides that test files, times or groups ask for. They may still share groups or copies."""
    times, groups, is_test = dataset.times, dataset.groups, dataset.is_test
    if groups is not None:
        _check_groups(groups if is_test is None else groups[~is_test])
    if is_test is not None:
        if times is not None:
            _check_order(times, is_test)
    elif times is None:
        units = units_of(dataset, copies)
        _require(dataset, units, np.arange(len(dataset)), _QUARTERS, "the data", "group")
        is_test = _deal(units, dataset.is_malicious, _QUARTERS, seed) == _QUARTERS - 1
    elif np.ptp(times):
        is_test = times >= _cuts(times, times, [1 - 1 / _QUARTERS])[0]
    else:
        raise InputError("every row has the same --time, so none is later; name another column")
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _check_groups(groups: Ints) -> None:
    if 2 * (largest := np.bincount(groups, minlength=1).max()) > len(groups):
        raise InputError(
            f"one group holds {largest:,} of the {len(groups):,} samples, too many to keep on one "
            "side of every split; give finer groups, and leave empty a value that means unknown"
        )


def _check_order(times: Ints, is_test: Bools) -> None:
    if early := int((times[is_test] < times[~is_test].max(initial=0)).sum()):
        raise InputError(
            f"by --time, the --test data has {counted(early, 'row')} from before the end of the "
            "training data; give later rows, or give all files as data and leave out --test"
        )


def _forward_folds(times: Ints, is_malicious: Bools, count: int) -> list[Sides]:
    """Successive periods, each with all that came before. They share the rarer class evenly."""
    rarer = times[is_malicious == (is_malicious.mean() <= 0.5)]
    starts = _cuts(times, rarer, np.linspace(_ONLY_TRAINS, 1, count, endpoint=False))
    period = np.searchsorted(starts, times, "right")
    return [
        (np.flatnonzero(period <= k), np.flatnonzero(period == k + 1)) for k in range(len(starts))
    ]


def _cuts(times: Ints, counted_times: Ints, shares: Any) -> Ints:
    """The distinct `times`, after the first, before which lie about these shares of those counted.

    Samples of one time are thus never parted.
    """
    possible = np.unique(times)[1:]
    before = np.searchsorted(np.sort(counted_times), possible) / len(counted_times)
    return np.unique([possible[np.abs(before - share).argmin()] for share in shares])


def _groups_apart(data: Dataset, sides: Sides, seed: int) -> Sides:
    if data.groups is None:
        return sides
    return _apart(data.groups, data.is_malicious, sides, seed, fewest=1)


def _apart(groups: Ints, is_malicious: Bools, sides: Sides, seed: int, fewest: int = 2) -> Sides:
    """The sides, less the rows that must go for them to share no group. Training gives way.

    But both sides may hold every regular customer, or every common row of a table of flags, which
    would leave nothing to learn from. Then the test side keeps a quarter of the shared groups that
    have at least the `fewest` training rows.
    """
    train, test = sides
    trained, truth = groups[train], is_malicious[train]
    is_shared = (np.bincount(trained)[trained] >= fewest) & np.isin(trained, groups[test])
    if any(2 * is_shared[rows].sum() > rows.sum() for rows in (truth, ~truth)):
        fold = _deal(trained[is_shared], truth[is_shared], _QUARTERS, seed)
        test = test[~np.isin(groups[test], trained[is_shared][fold < _QUARTERS - 1])]
    return train[~np.isin(trained, groups[test])], test


def _check_sides(dataset: Dataset, copies: Ints, sides: Sides) -> None:
    shared = "copies" if dataset.groups is None else "the groups and copies"
    held_out = "the held-out data" if dataset.times is None else "the latest data by --time"
    train, test = sides
    _require(
        dataset, copies, train, _FEWEST_FOLDS, f"the training data, less {shared} of test data,"
    )
    _require(dataset, copies, test, 1, held_out if dataset.is_test is None else "the --test data")


def _summary(dataset: Dataset, sides: Sides) -> SplitSummary:
    groups, (training, held_out) = dataset.groups, map(len, sides)
    return SplitSummary(
        dataset.is_test is not None,
        dataset.times is not None,
        groups is not None,
        training,
        held_out,
        len(dataset) - training - held_out,
        *(() if groups is None else (len(pd.unique(groups[rows])) for rows in sides)),
    )


def _on_removed(leaked: int, ceded: int) -> list[str]:
    notes = []
    if leaked:
        notes.append(f"Removed {counted(leaked, 'training sample')} also found in the test data.")
    if ceded:
        notes.append(
            f"Removed {counted(ceded, 'test sample')} also found in the training data, "
            "which would else have lost its commonest samples."
        )
    return notes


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


def _require(
    dataset: Dataset, groups: Ints, rows: Ints, fewest: int, where: str, unit: str = "sample"
) -> None:
    for is_malicious, label in ((True, dataset.malicious_label), (False, dataset.benign_label)):
        found = _distinct(groups[rows], dataset.is_malicious[rows] == is_malicious)
        if found < fewest:
            raise InputError(
                f"{where} has {counted(found, f'distinct {unit}')} labelled {label}, "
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
