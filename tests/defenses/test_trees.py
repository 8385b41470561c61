import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit
from stockade.defenses import EvasionRetrainer, MonotoneClassifier

RANDOM = np.random.default_rng(0)
Y = np.arange(400) % 2
X = pd.DataFrame(
    RANDOM.binomial(8, np.array([[0.2, 0.7, 0.8], [0.7, 0.2, 0.2]])[Y]), columns=[*"abc"]
)
ONE_WAY = ThreatModel(direction="up", columns={"b": {"direction": "down"}})


@pytest.mark.parametrize("library", ["boosting", "forest", "lightgbm", "xgboost"])
@pytest.mark.parametrize("malicious", [0, 1])
def test_monotone_trees_cannot_be_evaded_by_one_way_moves(library, malicious, lightgbm, xgboost):
    head = {
        "boosting": HistGradientBoostingClassifier(max_iter=10),
        "forest": RandomForestClassifier(5, random_state=0),
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
        "xgboost": xgboost.XGBClassifier(n_estimators=10),
    }[library]
    y = Y if malicious else 1 - Y
    monotone = MonotoneClassifier(head, ONE_WAY, malicious).fit(X, y)
    before, after = (audit(it, X, y, ONE_WAY, malicious) for it in (head.fit(X, y), monotone))
    assert "evaded" in before.evasions.status
    assert set(after.evasions.status) <= {"safe", "missed"}
    assert after.detection_rate[0] > 0.85


def test_constraints_follow_columns_through_a_pipeline():
    frame = X.assign(colour=RANDOM.choice(["red", "blue"], len(X)))
    front = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["b", "a"]))
    pipeline = make_pipeline(front, HistGradientBoostingClassifier(max_iter=5))
    model = MonotoneClassifier(pipeline, ONE_WAY).fit(frame, Y)
    assert model.estimator_[-1].monotonic_cst == [0, 0, -1, 1]


def test_a_pipeline_of_one_step_is_constrained():
    pipeline = make_pipeline(HistGradientBoostingClassifier(max_iter=5))
    model = MonotoneClassifier(pipeline, ONE_WAY).fit(X, Y)
    assert model.estimator_[-1].monotonic_cst == [1, -1, 1]


def test_a_model_without_constraints_is_refused():
    with pytest.raises(InputError, match="no monotone constraints"):
        MonotoneClassifier(SVC(), ONE_WAY).fit(X, Y)


def test_retraining_raises_held_out_hardness():
    tree, threat = DecisionTreeClassifier(random_state=0), ThreatModel("l1", step=1, direction="up")
    retrained = EvasionRetrainer(tree, threat, budget=5).fit(X[:300], Y[:300])
    before, after = (
        audit(it, X[300:], Y[300:], threat, budget=5)
        for it in (tree.fit(X[:300], Y[:300]), retrained)
    )
    assert after.evasions.exact.all()
    assert after.hardness > before.hardness
