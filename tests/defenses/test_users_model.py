"""Hardening against the user's model, as they run it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, harden
from stockade.defenses.training_copies import untrained

FIXED = ThreatModel(direction="fixed")


def blurred(count, seed, columns=4):
    random = np.random.default_rng(seed)
    y = (random.random(count) < 0.3).astype(int)
    return random.normal(0.6 * y[:, None], 1, (count, columns)), y


def words(count, seed):
    """One word nearly gives the class away, and sixty others each tell a little."""
    y = np.arange(count) % 2
    noise = np.random.default_rng(seed).random((count, 61)) < [0.15, *[0.3] * 60]
    return sparse.csr_array(y[:, None] ^ noise, dtype=float), y


def rates(model, X, y):
    flagged = model.predict(X) == 1
    return flagged[y == 1].mean(), flagged[y == 0].mean()


def test_it_works_at_the_rate_and_threshold_of_a_frozen_model():
    X, y = words(1600, 0)
    sparing = LogisticRegression(C=0.01, solver="liblinear").fit(*words(30, 1))
    mine = FixedThresholdClassifier(FrozenEstimator(sparing), threshold=0.49).fit(X, y)
    hardened, fresh = harden(X, y, mine, budget=30), words(4000, 2)
    (detected, false), (detects, now_false) = rates(mine, *fresh), rates(hardened.model, *fresh)
    assert hardened.helped
    assert false > 0.05
    assert hardened.fpr == pytest.approx(false, abs=0.05)
    assert now_false == pytest.approx(false, abs=0.05)
    assert detects > detected - 0.01
    assert hardened.before.threshold == pytest.approx(np.log(0.49 / 0.51))
    before, after = (it.clean_detection.value for it in (hardened.before, hardened.after))
    assert hardened.loss == pytest.approx(before - after)


def test_where_nothing_helps_the_very_model_comes_back():
    X, y = blurred(1200, 0)
    mine = LogisticRegression(class_weight="balanced").fit(X, y)
    weights, hardened = mine.coef_.copy(), harden(X, y, mine, FIXED)
    assert hardened.model is mine
    np.testing.assert_array_equal(mine.coef_, weights)
    assert (hardened.loss, hardened.measured, hardened.helped) == (0, "model", False)
    assert repr(hardened).startswith("No defence helped, so your model comes back unchanged.")


@pytest.mark.parametrize("model", [None, LogisticRegression().fit(*blurred(500, 1))])
def test_a_rate_that_is_asked_for_sets_the_threshold(model):
    hardened = harden(*blurred(2000, 0), model, FIXED, fpr=0.2)
    assert rates(hardened.model, *blurred(5000, 2))[1] == pytest.approx(0.2, abs=0.04)
    assert hardened.fpr == hardened.after.fpr == 0.2
    assert "unchanged" not in repr(hardened)


def test_a_model_that_learnt_the_samples_by_heart_is_not_flattered():
    X, y = blurred(800, 0)
    mine = DecisionTreeClassifier(random_state=0).fit(X, y)
    hardened, (detected, false) = harden(X, y, mine, budget=2), rates(mine, *blurred(5000, 1))
    assert rates(mine, X, y) == (1, 0)
    assert hardened.measured == "copy"
    assert hardened.fpr == pytest.approx(false, abs=0.06)
    assert hardened.before.clean_detection.value == pytest.approx(detected, abs=0.15)
    assert "was fitted on these samples" in repr(hardened)


def test_a_model_that_learnt_from_more_data_is_not_taken_for_its_copy():
    mine = LogisticRegression(C=0.01).fit(*blurred(20000, 1, columns=25))
    X, y = blurred(200, 0, columns=25)
    hardened = harden(X, y, mine, FIXED)
    assert hardened.measured == "model"
    assert hardened.trials[0].detection > rates(clone(mine).fit(X, y), X, y)[0]


def test_a_table_of_flags_keeps_its_frequencies():
    def flags(seed):
        random = np.random.default_rng(seed)
        y = (random.random(6000) < 0.25).astype(int)
        return (random.random((6000, 6)) < np.where(y[:, None], 0.7, 0.25)).astype(int), y

    X, y = flags(0)
    detected, false = rates(harden(X, y, threat=FIXED, fpr=0.2).model, *flags(1))
    assert detected > 0.7
    # The patterns that were held out had no say in the threshold.
    assert false < 0.3
    mine = DecisionTreeClassifier().fit(X, y)
    hardened = harden(X, y, mine, budget=3)
    assert hardened.measured == "model"
    assert rates(hardened.model, *flags(1))[0] > rates(mine, *flags(1))[0] - 0.02


class Opaque(LogisticRegression):
    """No attack can see inside it, so nothing about it is proven."""

    def decision_function(self, X):
        return np.tanh(super().decision_function(X) / 20)


def test_a_candidates_bound_must_beat_the_cost_found_for_a_bracketed_model():
    mine = Opaque(C=1e-3).fit(*words(5000, 1))
    hardened = harden(*words(120, 0), mine, max_loss=1, budget=30, effort=0.2)
    baseline, *others = hardened.trials
    assert baseline.hardness < max(it.hardness for it in others)
    assert baseline.hardness < baseline.found_hardness
    assert hardened.model is mine or hardened.chosen.hardness > baseline.found_hardness


def stopped_early(library, X, y):
    validation = [blurred(200, 5)]
    if library.__name__ == "xgboost":
        model = library.XGBClassifier(n_estimators=500, early_stopping_rounds=2, max_depth=2)
        model.fit(X, y, eval_set=validation, verbose=False)
        return model, model.best_iteration + 1
    model = library.LGBMClassifier(n_estimators=500, early_stopping_round=2, verbose=-1)
    return model.fit(X, y, eval_set=validation), model.best_iteration_


@pytest.mark.filterwarnings("ignore:The argument .eval_set. is deprecated")
@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_model_that_stopped_early_is_copied_with_the_rounds_that_it_kept(name, request):
    X, y = blurred(300, 0)
    model, rounds = stopped_early(request.getfixturevalue(name), X, y)
    scaler = StandardScaler().fit(X)
    for whole in (make_pipeline(scaler, model), make_pipeline(scaler, FrozenEstimator(model))):
        assert untrained(whole).fit(X, y)[-1].n_estimators == rounds < 100
    np.testing.assert_allclose(untrained(model).fit(X, y).predict_proba(X), model.predict_proba(X))
    assert harden(X, y, model, FIXED).model is model
    booster = model.get_booster() if name == "xgboost" else model.booster_
    assert harden(X, y, booster, FIXED).model is booster


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=2, max_depth=2),
        GradientBoostingClassifier(n_iter_no_change=2, max_depth=2),
    ],
)
def test_scikit_learn_models_may_stop_early(model):
    X, y = blurred(300, 0)
    assert harden(X, y, model.fit(X, y), FIXED).model is model
