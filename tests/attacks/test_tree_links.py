"""Trees whose score is no logistic function of their sum are proven too."""

from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest

from stockade import ThreatModel, audit, evade

GRID = np.array(list(product(range(6), repeat=3)), float)
THREAT = ThreatModel("l1", low=0, high=5, step=1)
RANDOM = np.random.default_rng(0)
X = RANDOM.binomial(5, [0.2, 0.5, 0.7], (200, 3)).astype(float)
Y = (X @ [1, 1, -1] + RANDOM.normal(0, 0.5, 200) > 0).astype(int)


def assert_as_enumerated(found, is_flagged):
    costs = np.abs(GRID[:, None] - GRID[~is_flagged]).sum(axis=2).min(axis=1)
    assert found.exact.all()
    assert found.cost.tolist() == costs.tolist()
    assert costs.max() > 1


@pytest.mark.parametrize(
    "options", [{}, {"max_features": 2, "contamination": 0.2}, {"bootstrap": True}]
)
def test_an_isolation_forest_is_evaded_by_its_outliers(options):
    model = IsolationForest(n_estimators=10, random_state=0, **options).fit(X)
    assert_as_enumerated(evade(model, GRID, THREAT), model.predict(GRID) == -1)
    found = evade(model, GRID, THREAT, threshold=0.05)
    assert_as_enumerated(found, model.decision_function(GRID) < -0.05)


def test_an_audit_takes_outliers_for_malicious_whatever_the_scores():
    model = IsolationForest(n_estimators=10, random_state=0).fit(X)
    is_inlier = model.predict(GRID) == 1
    result = audit(model, GRID, np.where(is_inlier, "fraud", "legit"), threat=THREAT)
    assert result.detection_rate[0] == 0


@pytest.mark.parametrize("malicious", [0, 1])
@pytest.mark.parametrize("objective", ["binary:hinge", "binary:logitraw"])
def test_the_other_objectives_of_xgboost(xgboost, objective, malicious):
    model = xgboost.XGBClassifier(objective=objective, n_estimators=8, n_jobs=1).fit(X, Y)
    is_flagged = model.predict(GRID) == malicious
    assert_as_enumerated(evade(model, GRID, THREAT, malicious), is_flagged)
    if objective == "binary:hinge":
        assert_as_enumerated(evade(model.get_booster(), GRID, THREAT, malicious), is_flagged)
