import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, SplineTransformer
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, audit, evade

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (60, 2)), columns=["amount", "age"])
y = (X["amount"] + X["age"] > 10).astype(int)
SIZED = ThreatModel("l1")


def with_ratio(frame):
    return frame.assign(ratio=frame["amount"] / frame["age"])


def vote_of(*members):
    return VotingClassifier([(str(at), it) for at, it in enumerate(members)], voting="soft")


def linear_on(*steps):
    return make_pipeline(*steps, LogisticRegression(C=100))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ((FunctionTransformer(with_ratio), LogisticRegression()), ("(with_ratio)", "derived")),
        ((PCA(), DecisionTreeClassifier()), ("PCA", "linear classifier")),
        (
            (SplineTransformer(extrapolation="periodic"), LogisticRegression()),
            ("SplineTransformer", "'amount', 'age'"),
        ),
        ((KNeighborsClassifier(),), ("KNeighborsClassifier", "trees get exact proofs")),
        ((vote_of(LogisticRegression(), GaussianNB()),), ("the member GaussianNB",)),
    ],
)
def test_a_missing_proof_is_explained(steps, words):
    result = audit(make_pipeline(*steps).fit(X, y), X[:12], y[:12], SIZED, effort=0.05)
    assert all(it in result.evasions.obstacle for it in words)
    assert any(result.evasions.obstacle in note for note in result.notes)


def test_categories_that_only_catboost_knows_are_blamed():
    shops = pd.DataFrame({"shop": list("abcd") * 10})
    settings = {"one_hot_max_size": 9, "verbose": 0, "allow_writing_files": False}
    model = CatBoostClassifier(5, cat_features=["shop"], thread_count=1, **settings)
    model.fit(shops, shops["shop"].isin(["a", "b"]).astype(int))
    assert "categories of 'shop'" in evade(model, shops[:2], effort=0.05).obstacle


def test_the_cure_works():
    model = make_pipeline(SplineTransformer(extrapolation="periodic"), LogisticRegression()).fit(
        X, y
    )
    rules = {name: {"low": 1, "high": 9, "step": 0.5} for name in X}
    found = evade(model, X[:12], ThreatModel("l1", columns=rules))
    assert found.exact.all()
    assert found.obstacle is None


TEXTS = ["Win free cash prize now", "claim free Cash today urgent", "lunch at noon", "see notes"]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (
            linear_on(FunctionTransformer(lambda X: [it[:40] for it in X]), CountVectorizer()),
            "each word between spaces on its own",
        ),
        (
            linear_on(TfidfVectorizer(), TruncatedSVD(3, random_state=0), Normalizer()),
            "TruncatedSVD and Normalizer",
        ),
        (
            vote_of(linear_on(CountVectorizer(lowercase=False)), linear_on(CountVectorizer())),
            "give them one vectoriser",
        ),
    ],
)
def test_a_vectoriser_is_not_blamed_for_its_company(model, words):
    assert words in evade(model.fit(TEXTS, [1, 1, 0, 0]), TEXTS[:2], effort=0.05).obstacle


def test_a_calibration_of_many_classes_is_blamed():
    model = CalibratedClassifierCV(LogisticRegression(), ensemble=False, cv=2)
    model.fit(X, y * (1 + (X["age"] > 6)))
    assert "calibration" in evade(model, X[:6], SIZED, benign=0, effort=0.05).obstacle


def test_actions_are_blamed_where_a_committee_would_be_proven_without_them():
    model = vote_of(LogisticRegression(), DecisionTreeClassifier(max_depth=2, random_state=0)).fit(
        X, y
    )
    threat = ThreatModel("l1", actions={"wait": {"cost": 3, "changes": {"amount": -1, "age": 1}}})
    assert "under actions" in evade(model, X[:6], threat, effort=0.05).obstacle


@pytest.mark.parametrize(
    "other", [LogisticRegression(C=0.01), DecisionTreeClassifier(max_depth=2, random_state=0)]
)
def test_steps_close_the_last_gap_of_a_committee(other):
    model = vote_of(LogisticRegression(), other).fit(X, y)
    assert "give each column a step" in evade(model, X[:12], SIZED).obstacle
    assert evade(model, X[:12], ThreatModel("l1", step=0.25, cost=1)).obstacle is None
