"""Word changes against `PassageClassifier`, alone and in an `AnyOf`, held against enumeration."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from stockade import ThreatModel, audit, evade
from stockade.attacks import committee
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.defenses import AnyOf, BoundedLinearSVC, PassageClassifier, TextNormalizer
from stockade.detectors.detector import Detector
from stockade.models.any_of import any_of_fitted
from tests import oracles

THREATS = [
    {"add": 1, "disguise": 1},
    {"add": 1, "disguise": False},
    {"add": False, "disguise": 1},
    {"add": 1, "disguise": 1.5},
    {"add": 1.2, "disguise": 0.8, "keep": oracles.WORDS[:2], "vocabulary": oracles.WORDS[3:]},
]
BESIDE = {
    "bounded": make_pipeline(CountVectorizer(binary=True), BoundedLinearSVC(0.5)),
    "bayes": make_pipeline(CountVectorizer(), MultinomialNB()),
    "tf-idf": make_pipeline(TfidfVectorizer(), LogisticRegression()),
}


def model_for(beside, texts, labels, random):
    """Thresholds lie among the scores, so that evasions are of every cost."""
    members = [PassageClassifier(passes=30, vectorizer=CountVectorizer())]
    members += [BESIDE[beside]] if beside else []
    whole = AnyOf(members, thresholds=[0] * len(members)).fit(texts, labels)
    scores = whole._scores(whole.estimators_, texts)
    thresholds = np.quantile(scores, random.uniform(0.4, 0.7), axis=0) + 1e-4
    if beside:
        return any_of_fitted(whole.estimators_, thresholds, 1), 0.0
    return whole.estimators_[0], thresholds[0]


@pytest.mark.parametrize("beside", [None, *BESIDE])
def test_enumeration_is_bracketed_and_mostly_met(beside):
    met, proven = [], []
    for seed, words in enumerate(THREATS * (1 if beside == "tf-idf" else 2)):
        random = np.random.default_rng(seed)
        texts, labels = oracles.random_texts(random)
        model, threshold = model_for(beside, texts, labels, random)

        def flags(samples, model=model, threshold=threshold):
            return model.decision_function(samples) > threshold

        texts = list(np.array(texts)[flags(texts)][:5])
        found = evade(model, texts, ThreatModel(words=words), threshold=threshold, budget=2.5)
        assert found.doubt is None
        assert (flags(found.samples) == np.isinf(found.cost)).all()
        truth = [
            oracles.true_word_cost(flags, it, budget=2.5, anywhere=True, **words) for it in texts
        ]
        oracles.assert_brackets(found, np.array(truth))
        met += list(np.isclose(found.cost, truth))
        proven += list(np.isclose(found.lower_bound, truth) | (found.status == "safe"))
    assert np.mean(met) >= 0.95
    assert np.mean(proven) >= 0.85


def test_what_the_search_of_all_members_has_tried_is_spared_the_black_box_search():
    random = np.random.default_rng(0)
    texts, labels = oracles.random_texts(random)
    model, threshold = model_for("bounded", texts, labels, random)
    long_texts = [" ".join(random.choice(texts, 12)) for _ in range(20)]
    problem = Problem.of(
        Detector(model, 1, threshold), long_texts, None, budget=50, effort=1, seed=0
    )
    rows, verifier = problem.flagged_targets, Verifier(problem)
    assert not len(committee.attack(problem, verifier, rows, lambda _: None))
    assert not verifier.is_settled(rows).all()


def test_a_word_inside_a_passage_splits_it():
    model = PassageClassifier().fit(["cheap pills", "lunch"], [1, 0])
    model.weights_, model.bias_ = np.array([1.0, -1.0, 1.0]), -1.5
    found = evade(model, ["cheap pills"], ThreatModel(words={"disguise": False}))
    assert (found.samples, found.cost, found.lower_bound) == (["cheap lunch pills"], 1, 1)


def test_an_unknown_word_parts_a_pair():
    model = PassageClassifier(passes=30).fit(["click here", "here click"] * 10, [1, 0] * 10)
    threat = ThreatModel(words={"disguise": False, "vocabulary": ["unheard"]})
    assert model.predict(["click here", "click unheard here"]).tolist() == [1, 0]
    assert evade(model, ["click here"], threat).lower_bound[0] <= 1


@pytest.mark.parametrize("malicious", [0, 1])
def test_proofs_hold_behind_the_normaliser_for_either_class(malicious):
    texts, labels = oracles.random_texts(np.random.default_rng(0), 100)
    members = [
        PassageClassifier(vectorizer=CountVectorizer(), malicious=malicious),
        BESIDE["bounded"],
    ]
    model = make_pipeline(TextNormalizer(), AnyOf(members, 0.1, cv=2, malicious=malicious))
    found = evade(model.fit(texts, labels), texts, malicious=malicious)
    flagged = model.predict(texts) == malicious
    assert flagged.any()
    assert (found.lower_bound[flagged] >= 1).all()
    assert (model.predict(found.samples) != malicious).all()


def test_a_passage_model_is_attacked_with_limited_knowledge():
    texts, labels = oracles.random_texts(np.random.default_rng(0), 200)
    model = PassageClassifier().fit(texts, labels)
    result = audit(model, texts, labels, budget=6, knowledge="limited", surrogate_draws=1)
    assert result.perfect.hardness <= result.hardness


def test_a_word_that_the_normaliser_would_rewrite_leaves_the_proofs_standing():
    texts, labels = ["cheap pills", "lunch n\u043etes"] * 5, [1, 0] * 5
    normalizer = TextNormalizer().fit(["cheap pills", "lunch notes"])
    model = make_pipeline(normalizer, PassageClassifier().fit(texts, labels))
    found = evade(model, ["cheap pills"])
    assert found.doubt is None
    assert 1 <= found.lower_bound[0] <= found.cost[0] < np.inf
