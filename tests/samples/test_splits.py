from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stockade._util.errors import InputError
from stockade.samples.dataset import Dataset
from stockade.samples.splits import copy_groups, draw, folds, split


def dataset(ham, spam):
    samples = [*map(str, ham), *map(str, spam)]
    return Dataset(samples, np.arange(len(samples)) >= len(ham), samples, "spam", "ham")


def test_a_draw_is_seeded_stratified_and_not_the_first_rows():
    data = dataset(range(900), range(900, 1000))
    drawn = draw(data, 100, seed=0)
    assert (len(drawn), drawn.is_malicious.sum()) == (100, 10)
    assert drawn.samples[:90] != data.samples[:90]
    assert drawn.samples == draw(data, 100, seed=0).samples != draw(data, 100, seed=1).samples
    assert draw(dataset(range(999), [999]), 10, seed=0).is_malicious.sum() == 1


ARRAY = np.array([[1, 0], [0, 1], [1, -0.0], [np.nan, 1], [np.nan, 1]])


@pytest.mark.parametrize(
    "samples",
    [
        ["a", "a\0b", "a", "", ""],
        ARRAY,
        pd.DataFrame(ARRAY, index=[7, 7, 3, 2, 1]).assign(kind=["x", "x", "x", None, None]),
        sparse.csc_array(ARRAY),
        sparse.csr_matrix(([1, 1, 0, 1], [0, 1, 1, 0], [0, 1, 2, 4, 4, 4])),
    ],
)
def test_equal_samples_share_a_number(samples):
    assert copy_groups(samples).tolist() == [0, 1, 0, 2, 2]


def test_a_quarter_of_each_class_is_held_out_and_copies_count():
    train, test = split(dataset([*range(76), 0, 0, 1, 2], range(80, 120)), seed=0)
    assert np.bincount(train.is_malicious).tolist() == [60, 30]
    assert np.bincount(test.is_malicious).tolist() == [20, 10]
    assert not set(train.samples) & set(test.samples)
    assert train.notes == test.notes
    assert train.notes[0].startswith("Found 4 copies of other samples.")


def test_a_table_of_flags_is_split_by_its_rows_and_by_the_seed():
    random = np.random.default_rng(0)
    y = random.random(8000) < 0.25
    X = random.random((8000, 6)) < np.where(y[:, None], 0.7, 0.25)
    data, patterns = Dataset(X, y, [""] * 8000, "1", "0"), set()
    for seed in range(3):
        train, test = split(data, seed)
        assert len(train) + len(test) == 8000
        assert np.bincount(test.is_malicious) / np.bincount(y) == pytest.approx(0.25, abs=0.02)
        assert not set(map(bytes, train.samples)) & set(map(bytes, test.samples))
        patterns.add(frozenset(map(bytes, test.samples)))
    assert len(patterns) == 3


def test_a_sample_that_outweighs_a_quarter_is_trained_on():
    train, test = split(dataset(range(40), ["x"] * 50 + list(range(50, 80))), seed=0)
    assert (train.samples.count("x"), test.is_malicious.sum()) == (50, 10)


def test_every_fold_has_both_classes_however_the_copies_fall():
    for seed in range(200):
        random = np.random.default_rng(seed)
        rows = random.choice([0, 1, 2, 30], size=(7, 2))
        rows[:2, 0] = rows[-2:, 1] = 1
        samples = np.repeat(np.repeat(np.arange(7), 2), rows.ravel())[:, None]
        is_malicious = np.repeat(np.tile([False, True], 7), rows.ravel())
        for _, held in folds(samples, is_malicious, seed):
            assert 0 < is_malicious[held].mean() < 1


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_with_both_labels_stays_on_one_side(seed):
    train, test = split(dataset(range(30), range(20, 40)), seed)
    assert len(train) + len(test) == 50
    assert not set(train.samples) & set(test.samples)


def test_the_users_test_side_stays_whole():
    data = dataset("abbctt", "xyztz")
    train, test = split(replace(data, is_test=np.isin(np.arange(11), [4, 5, 10])), seed=0)
    assert (train.samples, test.samples) == (list("abbcxy"), list("ttz"))
    assert "Removed 2 training samples also found in the test data." in train.notes


def test_the_users_test_side_does_not_take_every_common_row_from_training():
    random = np.random.default_rng(0)
    y = random.random(8000) < 0.25
    X = random.random((8000, 6)) < np.where(y[:, None], 0.7, 0.25)
    train, test = split(Dataset(X, y, [""] * 8000, "1", "0", is_test=np.arange(8000) < 4000), 0)
    assert not set(map(bytes, train.samples)) & set(map(bytes, test.samples))
    assert (test.is_test.all(), train.is_test.any()) == (True, False)
    assert len(train) == pytest.approx(3000, abs=100)
    assert train.is_malicious.mean() == pytest.approx(0.25, abs=0.03)


def test_too_few_distinct_samples():
    with pytest.raises(InputError, match="2 distinct samples labelled spam"):
        split(dataset(range(20), "xyxyxy"), seed=0)
    with pytest.raises(InputError, match="at least 2"):
        folds(list("abcxx"), np.array([0, 0, 0, 1, 1], dtype=bool), seed=0)


@pytest.mark.parametrize("seed", range(5))
def test_folds_cover_every_row_once_and_keep_copies_together(seed):
    random = np.random.default_rng(seed)
    samples, is_malicious = random.integers(60, size=(200, 1)), random.random(200) < 0.2
    found = folds(samples, is_malicious, seed)
    assert sorted(np.concatenate([held for _, held in found])) == list(range(200))
    for train, held in found:
        assert len(train) + len(held) == 200
        assert not np.isin(samples[train], samples[held]).any()
    malicious = [is_malicious[held].sum() for _, held in found]
    assert np.ptp(malicious) <= np.bincount(samples[is_malicious, 0]).max()


def test_a_small_class_gets_fewer_folds():
    data = dataset(range(30), "xyz")
    found = folds(data.samples, data.is_malicious, seed=0)
    assert [np.bincount(data.is_malicious[held]).tolist() for _, held in found] == [[10, 1]] * 3
