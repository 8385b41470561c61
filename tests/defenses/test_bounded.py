import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.svm import LinearSVC

from stockade import InputError, ThreatModel, evade
from stockade.defenses import BoundedLinearSVC
from stockade.models.bounded import _HingeObjective

RANDOM = np.random.default_rng(0)
Y = np.arange(300) % 2
X = (RANDOM.random((300, 40)) < np.where(Y[:, None] == np.arange(40) % 2, 0.5, 0.2)).astype(float)


def test_a_loose_bound_gives_the_ordinary_svm():
    ours = BoundedLinearSVC(100, C=0.1, tol=1e-13).fit(X, Y)
    theirs = LinearSVC(C=0.1, intercept_scaling=1000, tol=1e-12, max_iter=10**5).fit(X, Y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


def test_sparse_and_dense_agree_and_keep_the_bound():
    dense, thin = (BoundedLinearSVC(0.2, tol=1e-13).fit(it, Y) for it in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(dense.coef_, thin.coef_, atol=1e-4)
    assert np.abs(dense.coef_).max() == 0.2
    margins = dense.decision_function(X[Y == 1])
    assert (evade(dense, X[Y == 1]).cost >= margins / 0.2 - 1e-9).all()


@pytest.mark.parametrize("labels", [("ham", "spam"), ("legit", "fraud")])
def test_bounds_follow_the_threat_model(labels):
    rules = {"1": {"cost": 0.1}, "3": {"direction": "fixed"}, "0": {"direction": "up"}}
    threat = ThreatModel(columns=rules | {"5": {"direction": "up"}})
    model = BoundedLinearSVC(0.05, threat=threat, one_way_bound=0)
    model.fit(pd.DataFrame(X).rename(columns=str), np.array(labels)[Y])
    weights = model.coef_[0] * (1 if labels[1] == "spam" else -1)
    np.testing.assert_allclose(weights[[0, 1, 7]], [0, 0.005, 0.05])
    assert (weights[[3, 5]] > 0.05).all()


def test_a_word_that_cannot_be_disguised_has_no_upper_bound():
    model = BoundedLinearSVC(0.01, threat=ThreatModel(words={"disguise": False})).fit(X, Y)
    assert model.coef_.min() == -0.01
    assert model.coef_.max() > 0.05


def test_the_worst_case_objective_has_the_right_gradient():
    objective = _HingeObjective(X, Y == 1, np.full(len(Y), 0.5), np.arange(0, 40, 3))
    point = np.random.default_rng(1).normal(size=40 + 14 + 1)
    numeric = approx_fprime(point, lambda it: objective(it)[0])
    np.testing.assert_allclose(objective(point)[1], numeric, atol=1e-3)


def test_worst_case_training_stretches_only_positive_weights():
    weights = BoundedLinearSVC(0.02, worst_case=True).fit(X, Y).coef_
    assert weights.min() >= -0.02
    assert weights.max() > 0.02


@pytest.mark.parametrize("settings", [{"bound": -1}, {"bound": (0.1, 0.2)}, {"C": 0}])
def test_bad_settings(settings):
    with pytest.raises(InputError):
        BoundedLinearSVC(**settings).fit(X, Y)
