"""Splits and folds keep groups and copies apart, and never train on later rows."""

import numpy as np
import pytest

from stockade import InputError
from stockade.samples.dataset import Dataset
from stockade.samples.splits import folds_of, split

COUNT = 1200


def dataset(values, is_malicious, **more):
    return Dataset(values[:, None], is_malicious, [""] * len(values), "bad", "good", **more)


def assert_apart(train, test):
    assert {*train.is_malicious} == {*test.is_malicious} == {False, True}
    assert not np.isin(train.samples, test.samples).any()
    assert train.groups is None or not np.isin(train.groups, test.groups).any()
    assert train.times is None or train.times.max() < test.times.min()


@pytest.mark.parametrize("distinct", [60, 3000, 10**9])
@pytest.mark.parametrize("periods", [None, 6, 10**6])
@pytest.mark.parametrize("customers", [None, 60, 2000])
def test_every_rule_holds_in_the_split_and_in_each_fold(distinct, periods, customers):
    random = np.random.default_rng(0)
    values, times, groups = (
        it and random.integers(it, size=COUNT) for it in (distinct, periods, customers)
    )
    data = dataset(values, random.random(COUNT) < 0.3, times=times, groups=groups)
    seen, held_out = split(data, 0)
    assert_apart(seen, held_out)
    assert len(seen) > COUNT / 3
    assert len(seen) + len(held_out) + seen.split.left_out == COUNT
    folds = folds_of(seen, 0)
    for train, held in folds:
        assert_apart(seen.take(train), seen.take(held))
    assert np.bincount(np.concatenate([held for _, held in folds])).max() == 1


def test_rows_of_one_time_stay_together_at_the_nearest_cut():
    times = np.repeat([0, 1, 2], [60, 20, 20])
    seen, held_out = split(dataset(np.arange(100), np.arange(100) % 2 == 0, times=times), 0)
    assert (len(seen), {*held_out.times}) == (80, {2})


def test_training_rows_of_a_single_time_get_plain_folds():
    data = dataset(np.arange(100), np.arange(100) % 2 == 0, times=np.zeros(100, int))
    assert [len(held) for _, held in folds_of(data, 0)] == [20] * 5


def test_groups_that_share_a_copy_move_together_and_lose_no_row():
    rows = np.arange(400)
    seen, held_out = split(dataset(rows - (rows % 8 == 4), rows % 2 == 0, groups=rows // 4), 0)
    assert_apart(seen, held_out)
    assert seen.split.left_out == 0


def test_folds_follow_a_class_that_starts_late():
    rows = np.arange(400)
    data = dataset(rows, (rows > 300) & (rows % 2 == 0), times=rows)
    assert len(folds_of(data, 0)) == 5
    with pytest.raises(InputError, match="both classes early and late"):
        folds_of(dataset(rows, rows > 300, times=rows), 0)
