"""`PassageClassifier` and `AnyOf`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from stockade import InputError, load, save
from stockade.models.any_of import AnyOf, any_of_fitted, shared_thresholds
from stockade.models.passage.estimator import PassageClassifier
from stockade.models.passage.runs import best_runs
from stockade.models.passage.sequences import WordSequences
from stockade.models.words import word_vectorizer

WORDS = np.array([f"w{at}" for at in range(60)])


def corpus(count=300, seed=0):
    """Spam leans to the first words, and ham to the last."""
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    odds = np.linspace(1, 0.02, len(WORDS)) ** 2
    odds = [odds[::-1] / odds.sum(), odds / odds.sum()]
    return [" ".join(random.choice(WORDS, random.integers(4, 20), p=odds[it])) for it in y], y


TEXTS, Y = corpus()


@pytest.fixture(scope="module")
def model():
    return PassageClassifier().fit(TEXTS, Y)


def test_the_best_run_is_that_of_enumeration():
    random = np.random.default_rng(0)
    for _ in range(400):
        weights = random.integers(-4, 5, random.integers(1, 14)).astype(float)
        texts = [random.integers(-1, len(weights), random.integers(30)) for _ in range(2)]
        found = best_runs(np.concatenate(texts), np.cumsum([0, *map(len, texts)]), weights)
        for text, total, (start, end) in zip(texts, *found, strict=True):
            runs = {
                (a, b): weights[list(set(text[a:b]) - {-1})].sum()
                for b in range(len(text) + 1)
                for a in range(b + 1)
            }
            assert total == max(runs.values()) == runs[start, end]


def test_it_learns_and_keeps_to_its_bound(model):
    assert model.score(*corpus(seed=1)) > 0.9
    assert np.abs(model.weights_).max() <= model.bound


def test_a_pair_tells_apart_texts_with_the_same_words():
    texts = ["click here now", "here click now"] * 10
    model = PassageClassifier(passes=30).fit(texts, [1, 0] * 10)
    assert model.predict([*texts[:2], "click unknown here"]).tolist() == [1, 0, 0]
    assert model.worst_passage("Please click here.").text == "click here"


def test_no_pair_spans_two_texts_or_a_stop_word():
    vectorizer = CountVectorizer(stop_words=["the"])
    texts = ["cheap", "pills", "cheap the pills", "lunch"] * 5
    assert not len(PassageClassifier(vectorizer=vectorizer).fit(texts, [1, 1, 1, 0] * 5).pairs_)


def test_padding_never_lowers_a_score(model):
    padded = map("\n".join, zip(corpus(seed=1)[0], TEXTS, corpus(seed=2)[0][::-1], strict=True))
    assert (model.decision_function(list(padded)) >= model.decision_function(TEXTS)).all()


def test_long_ham_stays_ham(model):
    ham = corpus(2000, seed=3)[0][::2]
    ham = np.array(ham)[model.predict(ham) == 0]
    long = [" ".join(it) for it in np.array_split(ham, 50)]
    assert model.predict(long).mean() < 0.5


def test_the_worst_passage_has_the_score_of_the_text(model):
    for text in ("", "w59 unknown", *(f"İé, {it.upper()}!" for it in TEXTS[:20])):
        passage = model.worst_passage(text)
        assert passage.text == text[passage.start : passage.end] == passage.text.strip(" ,!")
        assert len(set(model.decision_function([text, passage.text]))) == 1


def test_texts_that_are_cut_once_give_the_same_model():
    cut, rows = WordSequences.of(["other words", *TEXTS]), np.arange(1, 101)
    once = PassageClassifier(max_features=40).fit(cut[rows], Y[:100])
    plain = PassageClassifier(max_features=40).fit(pd.Series(TEXTS[:100]), Y[:100])
    expected = plain.decision_function(TEXTS)
    np.testing.assert_array_equal(once.decision_function(cut)[1:], expected)
    np.testing.assert_array_equal(once.decision_function(TEXTS), expected)


def test_the_first_class_may_be_the_malicious_one(model):
    turned = PassageClassifier(malicious=0).fit(TEXTS, 1 - Y)
    np.testing.assert_array_equal(turned.decision_function(TEXTS), -model.decision_function(TEXTS))


def test_it_cuts_words_as_a_given_vectorizer_does():
    vectorizer = TfidfVectorizer(stop_words=["w0"], ngram_range=(1, 2), min_df=1000)
    known = PassageClassifier(vectorizer=vectorizer).fit(TEXTS, Y).vectorizer_.vocabulary_
    assert set(known) == set(WORDS[1:])


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"bound": 0}, ["aa", "bb"], "bound must"),
        ({"passes": 1.5}, ["aa", "bb"], "passes must"),
        ({"max_features": 0}, ["aa", "bb"], "max_features must"),
        ({"vectorizer": CountVectorizer(analyzer="char")}, ["aa", "bb"], "into words"),
        ({}, ["aa", None], "sample 1 is of type NoneType"),
        ({}, "aa", "list, array or series"),
        ({}, pd.DataFrame({"aa": ["aa", "bb"], "bb": 1}), "list, array or series"),
        ({}, ["aa"], "1 samples but 2 labels"),
        ({}, ["", "!"], "no words"),
    ],
)
def test_bad_input_is_refused(options, X, message):
    with pytest.raises(InputError, match=message):
        PassageClassifier(**options).fit(X, [0, 1])


def members():
    return [PassageClassifier(), make_pipeline(CountVectorizer(), MultinomialNB())]


def test_any_of_flags_what_a_member_flags_and_can_be_saved(tmp_path):
    model = AnyOf(members(), fpr=0.1, cv=3).fit(TEXTS, Y)
    texts, y = corpus(2000, seed=1)
    (passages, bayes), (first, second) = model.estimators_, model.thresholds_
    flags = passages.decision_function(texts) > first, bayes.predict_proba(texts)[:, 1] > second
    np.testing.assert_array_equal(model.predict(texts), flags[0] | flags[1])
    assert 0.04 < model.predict(texts)[y == 0].mean() < 0.16
    save(model, tmp_path / "model.skops")
    again = any_of_fitted(model.estimators_, model.thresholds_, 1)
    for other in load(tmp_path / "model.skops"), again, clone(again).fit(TEXTS, Y):
        np.testing.assert_array_equal(other.predict(texts), model.predict(texts))


@pytest.mark.parametrize(
    "words",
    [
        word_vectorizer(30),
        word_vectorizer().set_params(lowercase=False),
        word_vectorizer().set_params(ngram_range=(1, 2)),
        word_vectorizer().set_params(binary=False),
    ],
)
def test_members_that_share_their_words_score_as_they_do_alone(model, words):
    texts = ["", "unknown", *(f"W1 {it}" for it in TEXTS)]
    other = make_pipeline(words, LogisticRegression()).fit(texts[2:], Y)
    expected = np.maximum(model.decision_function(texts) - 1, other.decision_function(texts))
    both = any_of_fitted([model, other], [1, 0], 1)
    np.testing.assert_array_equal(both.decision_function(texts), expected)


@pytest.mark.filterwarnings("ignore")
def test_any_of_keeps_the_contract_of_scikit_learn():
    check_estimator(AnyOf([LogisticRegression()], thresholds=[0]))


def test_members_share_the_false_positives():
    apart = np.random.default_rng(0).normal(size=(1000, 2))
    flags = apart > shared_thresholds(apart, 0.04, [3, 1])
    assert flags.any(axis=1).sum() in (39, 40)
    assert flags[:, 0].sum() == pytest.approx(3 * flags[:, 1].sum(), abs=3)
    alike = apart[:, [0, 0]]
    assert (alike > shared_thresholds(alike, 0.04)).sum(axis=0).tolist() == [40, 40]
    assert not (apart > shared_thresholds(apart, 0)).any()


@pytest.mark.parametrize(
    "options",
    [{"estimators": []}, {"fpr": 1}, {"shares": [0]}, {"thresholds": [0, 0]}, {"cv": 1}],
)
def test_any_of_refuses_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        AnyOf([LogisticRegression()]).set_params(**options).fit([[0], [1]], [0, 1])
