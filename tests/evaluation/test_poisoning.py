import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from stockade import InputError, draw_under_attack, poison
from stockade.detectors.detector import Detector
from stockade.evaluation.poisoning.poisons import Poisoner
from stockade.samples.dataset import Dataset

NUMBERS, LABELS = np.arange(1.0, 401)[:, None], np.array(["spam"] * 80 + ["ham"] * 320)


@pytest.fixture(scope="module")
def texts():
    random = np.random.default_rng(0)
    return [
        " ".join(f"{label}{at}" for at in random.integers(150, size=8)) for label in LABELS.tolist()
    ]


def bayes():
    return make_pipeline(CountVectorizer(), MultinomialNB())


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
def test_drawn_sets_have_the_shares_asked_for(container):
    shares = {"spam": 0.5, "ham": 0.1}, {"spam": 1}
    train, test = draw_under_attack(container(NUMBERS), LABELS, lambda X, _: -X, *shares)
    assert sorted([*train.rows, *test.rows]) == list(range(400))
    for drawn, expected in ((train, [60, 30, 240, 24]), (test, [20, 20, 80, 0])):
        classes = [drawn.y == label for label in ("spam", "ham")]
        assert [n for it in classes for n in (it.sum(), drawn.manipulated[it].sum())] == expected
        values = drawn.X.toarray() if sparse.issparse(drawn.X) else np.asarray(drawn.X)
        assert (values[:, 0] == np.where(drawn.manipulated, -1, 1) * (drawn.rows + 1)).all()
        assert (drawn.y == LABELS[drawn.rows]).all()


@pytest.mark.parametrize(
    ("shares", "reason"),
    [({"spma": 0.5}, "the labels are"), ({"spam": 2}, "from 0 to 1"), ({"spam": 1}, "for each")],
)
def test_bad_draws_are_refused(shares, reason):
    with pytest.raises(InputError, match=reason):
        draw_under_attack(NUMBERS, LABELS, lambda X, _: X[:1], shares)


@pytest.mark.parametrize("attack", ["mislabelled", "stuffed", "retrained"])
def test_the_attacker_holds_its_share(texts, attack):
    detector = Detector(bayes().fit(texts, LABELS))
    training = Dataset(texts, LABELS == "spam", [""] * len(texts), "spam", "ham")
    drawn = Poisoner(training, detector, 0).poisoned(attack, 0.2)
    assert (len(drawn.X), drawn.manipulated.sum()) == (500, 100)
    for at in np.flatnonzero(drawn.manipulated):
        assert drawn.X[at].startswith("spam")
        assert drawn.y[at] == ("ham" in drawn.X[at]) == (attack != "mislabelled")


def test_each_poison_has_its_effect(texts):
    # One split holds out only twenty spam.
    runs = [poison(bayes(), texts, LABELS, shares=[0.2], random_state=seed) for seed in range(3)]
    curves = runs[0]
    clean, poisoned = np.mean([it["mislabelled"].detection_rate for it in runs], axis=0)
    assert clean > 0.95 > 0.9 > poisoned
    clean, poisoned = curves["stuffed"].false_positive_rate_at_old_threshold
    assert clean < 0.05 < 0.5 < poisoned
    logistic = make_pipeline(CountVectorizer(), LogisticRegression())
    curves = poison(logistic, texts, LABELS, shares=[0.2])
    clean, retrained = curves["retrained"].attacked_detection_rate
    assert clean < 0.1 < 0.9 < retrained


def test_tables_get_only_wrong_labels():
    assert list(poison(LogisticRegression(), NUMBERS, LABELS, shares=[0.1])) == ["mislabelled"]


def test_what_cannot_be_poisoned_is_refused():
    with pytest.raises(InputError, match="scikit-learn estimator"):
        poison(len, NUMBERS, LABELS)
    with pytest.raises(InputError, match="each share"):
        poison(LogisticRegression(), NUMBERS, LABELS, shares=[1])
