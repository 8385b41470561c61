import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import LinearSVC

from stockade import ThreatModel, evade
from tests import oracles

MODELS = [
    make_pipeline(TfidfVectorizer(), LinearSVC()),
    make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10)),
    make_pipeline(TfidfVectorizer(binary=True), LinearSVC()),
    make_pipeline(TfidfVectorizer(norm="l1"), LinearSVC()),
    make_pipeline(TfidfVectorizer(norm=None, sublinear_tf=True), LinearSVC()),
    make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()),
    make_pipeline(TfidfVectorizer(ngram_range=(1, 3), stop_words=["the"]), MultinomialNB()),
    make_pipeline(TfidfVectorizer(ngram_range=(2, 2)), LinearSVC()),
    make_pipeline(TfidfVectorizer(), SelectKBest(chi2, k=5), LinearSVC()),
    make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), BernoulliNB()),
    make_pipeline(CountVectorizer(ngram_range=(1, 2)), LogisticRegression()),
    make_pipeline(CountVectorizer(), SelectKBest(chi2, k=5), TfidfTransformer(), LinearSVC()),
    make_pipeline(CountVectorizer(), Normalizer(), LinearSVC()),
]


@pytest.mark.parametrize("prices", [(1, 1), (1, False), (False, 1), (1.5, 1)])
@pytest.mark.parametrize(("seed", "model"), list(enumerate(MODELS)))
def test_bounds_hold_wherever_words_are_added(seed, model, prices):
    add, disguise = prices
    texts, labels = oracles.random_texts(np.random.default_rng([seed, int(add * 2), disguise]))
    model, spam = clone(model).fit(texts, labels), texts[1:12:2]

    def flags(messages):
        return model.predict(messages) == 1

    found = evade(model, spam, ThreatModel(words={"add": add, "disguise": disguise}), budget=2)
    truth = np.array([oracles.true_word_cost(flags, t, add, disguise, 2, True) for t in spam])
    oracles.assert_brackets(found, truth)
    assert (flags(found.samples) == np.isinf(found.cost)).all()
    assert set(found.method) <= {"", "terms"}


def test_the_search_is_nearly_always_optimal_and_often_proves_it():
    optimal, proven = [], []
    for seed in range(12):
        texts, labels = oracles.random_texts(np.random.default_rng(seed))
        model, spam = clone(MODELS[[0, 1, 5][seed % 3]]).fit(texts, labels), texts[1:16:2]
        found = evade(model, spam, budget=2)
        truth = [
            oracles.true_word_cost(lambda m, model=model: model.predict(m) == 1, t, 1, 1, 2, True)
            for t in spam
        ]
        oracles.assert_brackets(found, np.array(truth))
        optimal += (found.cost == truth).tolist()
        proven += found.exact.tolist()
    assert np.mean(optimal) >= 0.95
    assert np.mean(proven) >= 0.9


def test_one_text_column_of_a_frame_gets_the_same_search():
    texts, labels = oracles.random_texts(np.random.default_rng(0))
    frame = pd.DataFrame({"number": range(len(texts)), "body": texts})
    model = make_pipeline(make_column_transformer((TfidfVectorizer(), "body")), LinearSVC())
    found = evade(model.fit(frame, labels), frame)
    expected = evade(clone(MODELS[0]).fit(texts, labels), texts)
    assert found.samples.body.tolist() == expected.samples
    np.testing.assert_array_equal(found.lower_bound, expected.lower_bound)
