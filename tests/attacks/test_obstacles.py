import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, audit, evade

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (60, 2)), columns=["amount", "age"])
y = (X["amount"] + X["age"] > 10).astype(int)
SIZED = ThreatModel("l1")


def with_ratio(frame):
    return frame.assign(ratio=frame["amount"] / frame["age"])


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
