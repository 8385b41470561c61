"""Hardening against the user's model, as they run it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, harden, load, save
from stockade.hardening.users_model.training_copies import untrained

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


# At 0.49 the model flags every sample, and at 0.57 some of the benign ones.
@pytest.mark.parametrize("threshold", [0.49, 0.57])
def test_it_works_at_the_rate_and_threshold_of_a_frozen_model(threshold):
    X, y = words(1600, 0)
    sparing = LogisticRegression(C=0.01, solver="liblinear").fit(*words(30, 1))
    mine = FixedThresholdClassifier(FrozenEstimator(sparing), threshold=threshold).fit(X, y)
    hardened, fresh = harden(X, y, mine, budget=30), words(4000, 2)
    (detected, false), (detects, now_false) = rates(mine, *fresh), rates(hardened.model, *fresh)
    assert hardened.helped
    assert false > 0.05
    assert hardened.fpr == pytest.approx(false, abs=0.05)
    assert now_false == pytest.approx(false, abs=0.05)
    assert detects > detected - 0.01
    assert hardened.before.threshold == pytest.approx(np.log(threshold / (1 - threshold)))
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
    assert false < 0.21
    mine = DecisionTreeClassifier().fit(X, y)
    hardened = harden(X, y, mine, budget=3)
    assert hardened.model is mine
    assert hardened.fpr == pytest.approx(rates(mine, X, y)[1], abs=0.002)
    assert repr(hardened).startswith("No defence could be judged, so your model comes back")
    assert "more columns" in hardened.obstacle


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_ours", [True, False])
def test_on_three_flags_the_threshold_has_the_weight_of_every_pattern(is_ours, seed):
    random = np.random.default_rng(0)
    y = (random.random(4000) < 0.25).astype(int)
    X = (random.random((4000, 3)) < np.where(y[:, None], [0.5, 0.7, 0.9], [0.2, 0.1, 0.03])) * 1
    mine = LogisticRegression().fit(X, y)
    hardened = harden(X, y, None if is_ours else mine, random_state=seed, fpr=0.02)
    detected, false = rates(hardened.model, X, y)
    scores = mine.decision_function(X)
    best = (scores[y == 1] > np.quantile(scores[y == 0], 0.98, method="higher")).mean()
    assert false <= 0.02
    assert detected > best - 0.05 > 0.5
    assert f"detects {detected:.1%} with {false:.1%} false positives" in repr(hardened)
    assert "can be far from those for all your traffic" in repr(hardened)


def test_a_model_is_still_hardened_where_a_few_malicious_samples_are_very_common():
    (good, _), (bad, _) = words(1200, 0), words(160, 1)
    campaigns = np.repeat(np.arange(1, 160, 2), [40] * 8 + [1] * 72)
    X, y = sparse.vstack([good[::2], bad[campaigns]]), np.repeat([0, 1], [600, len(campaigns)])
    mine = LogisticRegression(C=0.01, solver="liblinear").fit(*words(30, 1))
    hardened = harden(X, y, mine, budget=30, fpr=0.05)
    assert hardened.on_whole_table
    assert (hardened.obstacle, hardened.helped) == (None, True)


def forest():
    return RandomForestClassifier(10, random_state=0)


def test_rows_that_were_repeated_are_not_taken_to_come_again():
    X, y = (np.concatenate([it, it]) for it in blurred(400, 0))
    hardened = harden(X, y, forest().fit(X, y), FIXED, fpr=0.05)
    assert hardened.measured == "copy"
    assert rates(hardened.model, *blurred(5000, 1))[1] < 0.08


@pytest.mark.parametrize(
    ("mine", "fitted_on", "weight"),
    [
        (GradientBoostingClassifier(n_estimators=20, max_depth=6, random_state=0), 600, 8),
        (forest(), 2400, 1),
        (DecisionTreeClassifier(random_state=0), 420, 1),
    ],
    ids=["weights", "more samples", "some of the samples"],
)
def test_copies_that_do_not_reproduce_the_model_do_not_stand_in(mine, fitted_on, weight):
    X, y = (it[:fitted_on] for it in blurred(2400, 0))
    mine.fit(X, y, sample_weight=np.where(y, weight, 1))
    hardened = harden(*(it[:600] for it in blurred(2400, 0)), mine, budget=1, fpr=0.05)
    assert hardened.model is mine
    assert hardened.measured == "model"
    assert "unchanged, and not set to 5% false positives" in repr(hardened)
    assert "Give samples that are new to it." in repr(hardened)


def test_a_boosters_memorised_scores_set_no_threshold(xgboost):
    X, y = blurred(500, 0)
    booster = xgboost.XGBClassifier(n_estimators=30, n_jobs=1).fit(X, y).get_booster()
    assert harden(X, y, booster, FIXED, fpr=0.05).obstacle
    assert harden(*blurred(500, 1), booster, FIXED, fpr=0.05).obstacle is None


def test_copies_give_a_booster_a_threshold_in_its_own_units(lightgbm):
    X, y = blurred(800, 0)
    booster = lightgbm.LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X, y).booster_
    hardened = harden(X, y, booster, FIXED, fpr=0.1)
    threshold, (fresh, truth) = float(hardened.notes[-1].split()[-1][:-1]), blurred(5000, 1)
    assert hardened.measured == "copy"
    assert (booster.predict(fresh[truth == 0]) > threshold).mean() == pytest.approx(0.1, abs=0.04)


def test_a_threshold_around_a_fitted_model_is_not_trained_again(tmp_path):
    fitted = LogisticRegression().fit(*blurred(500, 1))
    mine, (X, y) = FixedThresholdClassifier(fitted, threshold=0.3), blurred(300, 0)
    assert harden(X, y, mine, FIXED).model is mine
    save(mine, tmp_path / "model.skops")
    np.testing.assert_array_equal(load(tmp_path / "model.skops").predict(X), mine.predict(X))


def test_an_unfitted_estimator_is_not_said_to_come_back():
    hardened = harden(*blurred(300, 0), LogisticRegression(), FIXED)
    assert hardened.measured == "clone"
    assert repr(hardened).startswith("No defence helped, so the model is your estimator, trained")


def test_a_model_that_cannot_be_copied_is_compared_as_it_is():
    tied = list(KFold(2).split(np.arange(900)))
    mine = CalibratedClassifierCV(LogisticRegression(), cv=tied).fit(*words(900, 1))
    hardened = harden(*words(200, 0), mine, FIXED)
    assert hardened.model is mine
    assert len(hardened.trials) > 1
    assert "a copy of your model cannot be trained" in hardened.notes[0]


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
    model.set_params(random_state=0).fit(X, y)
    assert harden(X, y, model, FIXED).model is model


def test_the_seed_also_fixes_the_copies_of_a_model_that_has_none():
    X, y = blurred(300, 0)
    model = make_pipeline(StandardScaler(), RandomForestClassifier(5, max_depth=3))
    first, second = (harden(X, y, model, FIXED, budget=1, effort=0.1) for _ in range(2))
    assert first.trials == second.trials
    assert np.array_equal(first.model.predict_proba(X), second.model.predict_proba(X))
    assert model[-1].random_state is None
