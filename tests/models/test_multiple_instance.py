import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import InputError, load, save
from stockade.defenses import MultipleInstanceLR
from stockade.detectors.input_spec import input_spec_of
from stockade.models.multiple_instance.likelihood import BagLikelihood
from tests import oracles

TEXTS, Y = oracles.random_texts(np.random.default_rng(0), 60)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_bags_of_one_give_logistic_regression(container):
    X = np.random.default_rng(0).normal(Y[:, None], 1, (60, 5))
    ours = MultipleInstanceLR(C=2, tol=1e-14).fit([container(row[None]) for row in X], Y)
    theirs = LogisticRegression(C=2, tol=1e-10).fit(X, Y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X[:, None]), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("split", "HTPS")
def test_gradients_match_finite_differences(split):
    model = MultipleInstanceLR(split).fit(TEXTS, Y)
    objective = BagLikelihood(model._bags(TEXTS), Y == 1, 0.7)
    point = np.random.default_rng(1).normal(size=model.coef_.size + 1)
    numeric = approx_fprime(point, lambda it: objective(it)[0])
    np.testing.assert_allclose(objective(point)[1], numeric, atol=1e-4)


@pytest.mark.parametrize("split", "HTPS")
def test_each_split_makes_the_instances_that_it_should(split):
    model, text = MultipleInstanceLR(split).fit(TEXTS, Y), "cheap the notes lunch cheap offer pills"
    X = model.vectorizer_.transform(TEXTS).toarray()
    whole, *halves = model.vectorizer_.transform([text, text[:21], text[21:]]).toarray()
    means = spam, ham = X[Y == 1].mean(axis=0), X[Y == 0].mean(axis=0)
    leaning = (spam + 1 / 60) / (spam + ham + 2 / 60)
    instances = {
        "H": halves,
        "T": [whole * (leaning >= 0.35), whole * (leaning <= 0.65)],
        "P": [whole @ mean / (mean @ mean) * mean for mean in means],
        "S": [whole - mean for mean in means],
    }[split]
    chances = expit(instances @ model.coef_[0] + model.intercept_)
    np.testing.assert_allclose(model.instance_probabilities([text])[0], chances)
    assert model.predict_proba([text])[0, 1] == pytest.approx(1 - np.prod(1 - chances))
    assert model.culprits([text]) == [chances.argmax()]


def test_it_finds_the_one_bad_instance_of_a_bag():
    random = np.random.default_rng(0)
    bags = [random.normal(size=(random.integers(1, 6), 2)) for _ in Y]
    planted = [random.integers(len(bag)) for bag in bags]
    for bag, at, label in zip(bags, planted, Y, strict=True):
        bag[at, 0] += 7 * label
    model = MultipleInstanceLR().fit(bags, Y)
    np.testing.assert_array_equal(model.predict(bags), Y)
    np.testing.assert_array_equal(model.culprits(bags)[Y == 1], np.array(planted)[Y == 1])


def test_texts_a_matrix_and_either_order_of_labels_agree():
    plain = MultipleInstanceLR().fit(TEXTS, Y)
    piped = make_pipeline(CountVectorizer(binary=True), MultipleInstanceLR()).fit(TEXTS, Y)
    renamed = MultipleInstanceLR().fit(pd.Series(TEXTS), np.where(Y, "fraud", "legit"))
    texts = [*TEXTS, "", "\N{GRINNING FACE}"]
    np.testing.assert_allclose(piped.decision_function(texts), plain.decision_function(texts))
    np.testing.assert_allclose(-renamed.decision_function(texts), plain.decision_function(texts))


def test_a_saved_model_still_reads_texts(tmp_path):
    save(model := MultipleInstanceLR("H").fit(TEXTS, Y), tmp_path / "model.skops")
    restored = load(tmp_path / "model.skops")
    np.testing.assert_array_equal(restored.predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert input_spec_of(restored).reads_text


@pytest.mark.parametrize(
    ("split", "X", "message"),
    [
        ("Q", TEXTS[:2], "one of H, T, P, S"),
        ("H", np.eye(2), "order of the words"),
        ("T", [np.ones((1, 2)), np.ones((0, 2))], "at least one row"),
        ("T", TEXTS[:3], "3 samples but 2 labels"),
    ],
)
def test_clear_errors(split, X, message):
    with pytest.raises(InputError, match=message):
        MultipleInstanceLR(split).fit(X, [0, 1])
