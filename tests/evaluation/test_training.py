import numpy as np
import pytest

from stockade.evaluation.training import train
from stockade.models.words import fit_words, word_vectorizer
from stockade.samples.dataset import Dataset
from stockade.samples.splits import split


def noise(random, count):
    words = np.array([f"w{number}" for number in range(3000)])
    texts = [" ".join(random.choice(words, 30)) for _ in range(count)]
    return Dataset(texts, np.arange(count) % 2 == 0, texts, "spam", "ham")


def test_the_threshold_holds_on_new_data_even_where_the_model_only_memorises():
    random = np.random.default_rng(0)
    seen, fresh = noise(random, 2000), noise(random, 3000)
    for trained in train(seen, ["svm", "lr"], seed=0):
        assert (
            0.002
            < (trained.model.decision_function(fresh.samples) > trained.threshold).mean()
            < 0.03
        )


@pytest.mark.parametrize("flags", [4, 6])
def test_on_a_table_of_flags_the_threshold_is_the_lowest_for_the_rows_as_they_come(flags):
    random = np.random.default_rng(1)
    y = random.random(8000) < 0.25
    rates = np.where(y[:, None], np.linspace(0.5, 0.9, flags), np.linspace(0.3, 0.05, flags))
    X = (random.random((8000, flags)) < rates).astype(int)
    [trained] = train(Dataset(X, y, [""] * 8000, "1", "0"), ["lr"], seed=0)
    scores = trained.model.decision_function(X)
    assert (scores[~y] > trained.threshold).mean() <= 0.01
    best = (scores[y] > np.quantile(scores[~y], 0.99, method="higher")).mean()
    assert (scores[y] > trained.threshold).mean() > best - 0.03 > 0.5


@pytest.mark.parametrize("has_test_files", [False, True])
def test_the_patterns_that_a_split_takes_keep_their_weight_in_the_threshold(has_test_files):
    random = np.random.default_rng(0)
    y = random.random(8000) < 0.25
    X = (random.random((8000, 3)) < np.where(y[:, None], [0.5, 0.7, 0.9], [0.2, 0.1, 0.03])) * 1
    is_test = np.arange(8000) >= 6000 if has_test_files else None
    for seed in range(4):
        seen, held_out = split(Dataset(X, y, [""] * 8000, "1", "0", is_test=is_test), seed)
        [trained] = train(seen, ["lr"], seed)
        flagged = trained.model.decision_function(X) > trained.threshold
        assert flagged[~y].mean() < 0.012
        assert flagged[y].mean() > 0.6
        assert len(seen) + len(seen.ceded) == (6000 if has_test_files else 8000)
        assert held_out.warnings


@pytest.mark.parametrize("size", [5, None])
def test_words_are_fitted_as_scikit_learn_fits_them(size):
    words = "Cheap cheap pills a lunch café 今天免费 x_1 notes agenda".split()
    texts = ["", *map(" ".join, np.random.default_rng(0).choice(words, (30, 4)))]
    ours, theirs = word_vectorizer(size), word_vectorizer(size)
    expected = theirs.fit_transform(texts).toarray()
    np.testing.assert_array_equal(fit_words(ours, texts).toarray(), expected)
    np.testing.assert_array_equal(ours.transform(texts).toarray(), expected)
    assert ours.vocabulary_ == theirs.vocabulary_
