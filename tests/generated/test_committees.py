"""Votes, bags, calibrations over folds and stacks, against enumeration."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.attacks.solvers.committees import search, words
from stockade.attacks.solvers.committees.solver import CommitteeSolver
from stockade.attacks.verifier import Verifier
from stockade.detectors.detector import Detector
from tests import oracles
from tests.generated.classifiers import LINEAR, TREES, flags

pytestmark = pytest.mark.filterwarnings("ignore")

LOGISTIC, SVM, BAYES = LINEAR["logistic"], LINEAR["svm"], LINEAR["multinomial"]
MIXED = [("a", LOGISTIC), ("b", TREES["forest"]), ("c", TREES["light"])]
CURVED = make_pipeline(FunctionTransformer(np.log1p), LOGISTIC)
COMMITTEES = {
    "sigmoid": CalibratedClassifierCV(SVM, cv=3),
    "isotonic": CalibratedClassifierCV(SVM, cv=3, method="isotonic"),
    "calibrated trees": CalibratedClassifierCV(TREES["shallow forest"], cv=3),
    "soft": VotingClassifier(MIXED, voting="soft", weights=[2, 1, 1]),
    "hard": VotingClassifier(MIXED),
    "even vote": VotingClassifier([("a", CURVED), ("b", LINEAR["bernoulli"])]),
    "nested": VotingClassifier(
        [("a", CalibratedClassifierCV(SVM, cv=2)), ("b", TREES["extreme"])], voting="soft"
    ),
    "bag": BaggingClassifier(LOGISTIC, 3, max_features=0.8, random_state=0),
    "bag of votes": BaggingClassifier(SVM, 4, random_state=0),
    "stack": StackingClassifier([*MIXED, ("d", SVM)], cv=2),
    "passthrough": StackingClassifier([("a", CURVED), MIXED[1]], cv=2, passthrough=True),
}


def check_table(name, seed):
    random, norm = np.random.default_rng(seed), ["l0", "l1", "l2"][seed % 3]
    frame, labels = oracles.random_table(random, 90, 3, missing=seed % 2, category=True)
    steps = make_column_transformer(
        (SimpleImputer(), ["n0", "n1", "n2"]), (OneHotEncoder(sparse_output=False), ["colour"])
    )
    model = make_pipeline(steps, clone(COMMITTEES[name])).fit(frame, labels)
    frame, threat, malicious = frame[:10], oracles.random_threat(random, frame, norm), seed // 2 % 2
    found = evade(model, frame, threat, malicious, budget=6)

    def flagged(samples):
        return model.predict(samples) == malicious

    oracles.assert_real(found, flagged, frame, threat)
    oracles.assert_brackets(found, truth := oracles.true_costs(flagged, frame, threat))
    assert found.doubt is None
    return certified_share(found, truth)


def certified_share(found, truth):
    return np.minimum(found.lower_bound, found.budget).sum() / np.minimum(truth, found.budget).sum()


@pytest.mark.parametrize(("seed", "name"), list(enumerate(COMMITTEES)))
def test_a_committee_on_a_table_is_proven_as_one(name, seed):
    assert check_table(name, seed) >= 0.95


@pytest.mark.parametrize(("seed", "name"), list(enumerate(COMMITTEES, 1))[::2])
def test_blends_alone_bound_a_committee(name, seed, monkeypatch):
    monkeypatch.setattr(search, "FEW_CHANGES", 0)
    assert check_table(name, seed) >= 0.6


def check_plane(name, seed):
    """Two continuous columns, against a fine grid."""
    random, norm = np.random.default_rng(seed), ["l1", "l2", "l0"][seed % 3]
    X = random.uniform(0, 4, (150, 2))
    y = (
        X @ random.normal(size=2) + np.sin(3 * X[:, 0]) + random.normal(size=150) / 2
    ).argsort().argsort() // 75
    model = clone(COMMITTEES[name]).fit(X, y)
    found = evade(model, X[:8], ThreatModel(norm, low=0, high=4, cost=1), budget=6)
    truth = []
    for sample in X[:8]:
        axes = (np.append(np.linspace(0, 4, 60), it) for it in sample)
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        moves = grid[model.predict(grid) == 0] - sample
        truth.append(np.linalg.norm(moves, int(norm[1]), axis=1).min(initial=np.inf))
    assert found.doubt is None
    assert (found.lower_bound <= np.array(truth) * (1 + 1e-9)).all()
    return certified_share(found, found.cost)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(["soft", "isotonic", "bag", "stack"])))
def test_no_bound_exceeds_an_evasion_on_a_grid(name, seed):
    assert check_plane(name, seed) >= 0.9


def vote(first, second):
    return VotingClassifier([("a", first), ("b", second)], voting="soft")


READERS = {
    "counts": make_pipeline(CountVectorizer(), COMMITTEES["sigmoid"]),
    "weighted": make_pipeline(TfidfVectorizer(), COMMITTEES["isotonic"]),
    "sublinear": make_pipeline(
        TfidfVectorizer(sublinear_tf=True, norm="l1"), vote(BAYES, LOGISTIC)
    ),
    "own weights": CalibratedClassifierCV(make_pipeline(TfidfVectorizer(min_df=9), SVM), cv=3),
    "own readers": vote(
        make_pipeline(CountVectorizer(binary=True), BAYES),
        make_pipeline(TfidfVectorizer(), LOGISTIC),
    ),
    "with trees": make_pipeline(CountVectorizer(dtype=float), COMMITTEES["stack"]),
}


def check_texts(name, seed):
    texts, labels = oracles.random_texts(np.random.default_rng(seed))
    model, spam = clone(READERS[name]).fit(texts, labels), texts[1:12:2]
    add, disguise = [(1, 1), (1.5, 0.8), (1, 0)][seed % 3]
    found = evade(
        model, spam, ThreatModel(words={"add": add, "disguise": disguise or False}), budget=3
    )
    truth = np.array(
        [
            oracles.true_word_cost(lambda it: flags(model, it), text, add, disguise, 3)
            for text in spam
        ]
    )
    oracles.assert_brackets(found, truth)
    assert found.doubt is None
    return certified_share(found, truth)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(READERS)))
def test_a_committee_on_words_is_proven_as_one(name, seed):
    assert check_texts(name, seed) >= 0.75


@pytest.mark.parametrize(("seed", "name"), list(enumerate(READERS, 1)))
def test_stand_ins_cover_the_words_that_are_not_listed(name, seed, monkeypatch):
    monkeypatch.setattr(words, "_LISTED", 0)
    monkeypatch.setattr(words, "_LISTED_IN_BAND", 0)
    assert check_texts(name, seed) > 0


def test_a_raw_margin_is_not_taken_for_a_share_of_votes():
    frame, labels = oracles.random_table(np.random.default_rng(0))
    model = vote(TREES["extreme raw"], LOGISTIC).fit(frame, labels)
    problem = Problem.of(Detector(model), frame, None, budget=3)
    assert CommitteeSolver.of(problem, problem.flagged_targets) is None


@pytest.mark.parametrize("reader", ["counts", "weighted"])
def test_descent_shows_the_judge_an_evasion_within_each_budget(reader):
    texts, labels = oracles.random_texts(np.random.default_rng(0))
    problem = Problem.of(Detector(clone(READERS[reader]).fit(texts, labels)), texts, None, budget=6)
    rows, verifier = problem.flagged_targets[:5], Verifier(problem)

    def judge(edits, budget):
        assert (problem.space.costs(edits) <= budget).all()
        return verifier.submit(edits, "descent")[1]

    assert lower_scores(problem, rows, problem.budgets[1:], judge)
    assert np.isfinite(verifier.cost[rows]).all()
