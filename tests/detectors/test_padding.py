"""Proofs that padding cannot get a message through, held against enumeration."""

from itertools import product

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.detectors.detector import Detector
from stockade.detectors.views.padding import survives_padding
from stockade.models.any_of import AnyOf
from stockade.models.normalizer.estimator import TextNormalizer
from stockade.models.passage.estimator import PassageClassifier
from stockade.models.words import words_of

WORDS = ["cash", "free", "pills", "win", "lunch", "notes"]
RANDOM, Y = np.random.default_rng(0), np.arange(80) % 2
ODDS = np.array([[1, 1, 1, 2, 4, 4], [3, 3, 3, 2, 1, 1]]) / 13
TEXTS = [" ".join(RANDOM.choice(WORDS, RANDOM.integers(1, 8), p=ODDS[it])) for it in Y]
SPAM = TEXTS[1:24:2]
PADDINGS = [
    "".join(f"{word} " * times for word, times in zip(WORDS, counts, strict=True))
    for counts in product(*[(0, 1)] * 4, *[(0, 1, 40, 60)] * 2)
]


def linear(vectorizer, head=None):
    return make_pipeline(vectorizer, head or LogisticRegression())


def proven(model, threshold=None, threat=None):
    problem = Problem.of(Detector(model, 1, threshold), SPAM, threat, budget=1)
    return survives_padding(problem.detector, problem.pipeline, problem.space, np.arange(len(SPAM)))


def lowest_scores(model, paddings=PADDINGS):
    padded = [[it for pad in paddings for it in (f"{pad}\n{t}", f"{t}\n{pad}")] for t in SPAM]
    return np.array([Detector(model, 1, 0.0).judge(it)[0].min() for it in padded])


# Each model, and how far under the lowest score by enumeration its proof may stop. With counts,
# only endless padding reaches the bound.
MODELS = {
    "binary": (linear(CountVectorizer(binary=True)), 1e-3),
    "bernoulli": (linear(CountVectorizer(), BernoulliNB()), 1e-3),
    "calibrated": (
        linear(CountVectorizer(binary=True), CalibratedClassifierCV(cv=2, ensemble=False)),
        1e-3,
    ),
    "calibrated folds": (linear(CountVectorizer(binary=True), CalibratedClassifierCV(cv=2)), 0.3),
    "tf-idf": (linear(TfidfVectorizer()), 0.5),
    "tf-idf, l1": (linear(TfidfVectorizer(norm="l1")), 0.3),
    "sublinear": (linear(TfidfVectorizer(sublinear_tf=True)), 2),
    "binary tf-idf": (linear(TfidfVectorizer(binary=True)), 0.1),
    "binary tf-idf, l1": (linear(TfidfVectorizer(binary=True, norm="l1")), 1e-3),
    "binary pairs": (linear(CountVectorizer(binary=True, ngram_range=(1, 2))), 6),
    "tf-idf pairs": (linear(TfidfVectorizer(ngram_range=(1, 2))), 2),
    "normalised": (make_pipeline(TextNormalizer(), PassageClassifier()), 1e-3),
    "normalised words": (
        make_pipeline(TextNormalizer(), linear(CountVectorizer(binary=True))),
        1e-3,
    ),
    "passages": (PassageClassifier(), 1e-3),
    "any of": (AnyOf([PassageClassifier(), linear(CountVectorizer())], thresholds=[0, 0]), 1e-3),
}


@pytest.mark.parametrize("name", MODELS)
def test_proofs_are_sound_and_near_the_worst_padding(name):
    model, slack = MODELS[name]
    lowest = lowest_scores(model.fit(TEXTS, Y))
    for threshold in np.quantile(lowest, [0, 0.3, 0.6, 1], method="nearest"):
        assert not proven(model, threshold)[lowest <= threshold].any()
        assert proven(model, threshold - slack)[lowest >= threshold].all()


@pytest.mark.parametrize("head", [LogisticRegression(), MultinomialNB()])
def test_counts_fall_to_one_word_that_is_repeated(head):
    assert not proven(linear(CountVectorizer(), head).fit(TEXTS, Y)).any()


def test_counts_without_a_benign_weight_survive():
    model = linear(CountVectorizer(vocabulary=WORDS[:3])).fit(TEXTS, Y)
    assert proven(model).tolist() == (model.predict(SPAM) == 1).tolist()
    assert proven(model).any()


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(),
        CountVectorizer(binary=True),
        CountVectorizer(binary=True, ngram_range=(1, 2)),
        TfidfVectorizer(),
        TfidfVectorizer(binary=True),
    ],
)
def test_only_words_that_may_be_added_count(vectorizer):
    model, threat = linear(vectorizer).fit(TEXTS, Y), ThreatModel(words={"vocabulary": WORDS[:2]})
    counts = product((0, 1, 3, 200), repeat=2)
    lowest = lowest_scores(model, ["cash " * one + "free " * other for one, other in counts])
    for threshold in lowest[::3]:
        assert not proven(model, threshold, threat)[lowest <= threshold].any()
    assert proven(model, threat=threat).sum() > proven(model).sum()


def test_a_threshold_around_the_model_counts():
    inner = linear(CountVectorizer(binary=True))
    model = FixedThresholdClassifier(inner, threshold=0.4).fit(TEXTS, Y)
    survives = lowest_scores(model.estimator_) > np.log(0.4 / 0.6)
    assert proven(model).tolist() == survives.tolist()
    assert 0 < survives.mean() < 1


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FunctionTransformer(lambda X: [it[:30] for it in X]), PassageClassifier()),
        PassageClassifier(vectorizer=CountVectorizer(token_pattern=r"^\w+")),
        PassageClassifier(vectorizer=CountVectorizer(token_pattern=r"[^ ]+")),
        PassageClassifier(vectorizer=CountVectorizer(preprocessor=lambda it: it[:30])),
        PassageClassifier(vectorizer=CountVectorizer(token_pattern=r"[a-z\12]+")),
        linear(HashingVectorizer(n_features=16)),
    ],
)
def test_nothing_is_proven_where_padding_may_change_how_the_message_is_read(model):
    assert not proven(model.fit(TEXTS, Y), -100).any()


def test_letters_that_may_be_added_can_spell_any_word():
    model = make_pipeline(TextNormalizer(), linear(CountVectorizer())).fit(TEXTS, Y)
    threat = ThreatModel(words={"vocabulary": list("lunch"), "disguise": False})
    assert not model.predict([it + "\nl u n c h" * 50 for it in SPAM]).any()
    assert not proven(model, threat=threat).any()
    assert "safe" not in evade(model, SPAM, threat=threat, budget=300).status


@pytest.mark.parametrize("head", [PassageClassifier(), linear(CountVectorizer(binary=True))])
@pytest.mark.parametrize("spam", ["go\non", "go on today"])
def test_nothing_is_proven_of_words_that_padding_can_join(head, spam):
    texts = ["go", "on", "go on"] * 10 + ["lunch goon", "notes goon"] * 30
    model = make_pipeline(TextNormalizer(), head).fit(texts, [1] * 30 + [0] * 60)
    assert model.predict([spam, f"l un ch no tes lu nch\n{spam}"]).tolist() == [1, 0]
    problem = Problem.of(Detector(model, 1), [spam], None, budget=1)
    assert not survives_padding(problem.detector, problem.pipeline, problem.space, np.arange(1))[0]


def test_stand_ins_give_no_bound_since_one_change_removes_them_all():
    model = make_pipeline(TextNormalizer(), linear(CountVectorizer(binary=True))).fit(TEXTS, Y)
    texts = ["hello \u202eworld", "cash free pills"]
    assert model.predict([*texts, "hello w0rld"]).tolist() == [1, 1, 0]
    tampered, plain = evade(model, texts).lower_bound
    assert tampered <= 1 < plain


def test_padding_in_another_script_leaves_the_words_of_a_message():
    for word in (f"ab{chr(point)}cd" for point in range(0x2C00)):
        assert words_of(f"{word}\n今天") == [*words_of(word), "今天"]
