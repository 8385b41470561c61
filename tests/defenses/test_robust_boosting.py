"""Boosted trees that are trained against a threat model."""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse

from stockade import InputError, ThreatModel, evade, load, save
from stockade.defenses import RobustBoostingClassifier
from stockade.storage.files import read_model

LEVELS = {"count": range(5), "size": [0, 1, 2, 3, np.nan], "kind": ["a", "b", "c", np.nan]}


def mixed(rows=600, seed=0):
    """A table with a count, a number with gaps and a category with gaps; and its labels."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: pd.Series(it)[random.integers(len(it), size=rows)].to_numpy()
                      for name, it in LEVELS.items()})  # fmt: skip
    score = X["count"] / 2 - X["size"].fillna(-1) / 2 + 2 * X["kind"].isin(["b", np.nan])
    return X, np.where(score + random.normal(0, 0.5, rows) > 1.5, "fraud", "ok")


def two_signs(rows=2000):
    """Column 0 tells the classes apart best, and column 1 nearly as well."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % 2
    return np.column_stack([y ^ (random.random(rows) < it) for it in (0.01, 0.1)]) * 4.0, y


def proven(model, X, threat, budget):
    return np.mean(evade(model, X, threat, budget=budget).status == "safe")


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
@pytest.mark.parametrize("monotone", [True, False])
def test_its_hardness_equals_enumeration(norm, monotone):
    X, y = mixed()
    rules = {
        "count": {"low": 0, "high": 4, "step": 1, "cost": 0.7},
        "size": {"low": 0, "high": 3, "step": 1, "blank": True},
        "kind": {"values": ["a", "b", "c"], "cost": 1.3, "blank": True},
    }
    threat = ThreatModel(norm, columns=rules)
    model = RobustBoostingClassifier(threat, 1, monotone=monotone, n_estimators=20).fit(X, y)
    everything = pd.DataFrame(itertools.product(*LEVELS.values()), columns=list(LEVELS))
    accepted = everything[model.predict(everything) == "ok"]

    def price(name, old, new):
        if old == new or (pd.isna(old) and pd.isna(new)):
            return 0
        is_sized = norm != "l0" and name != "kind" and not pd.isna(old - new)
        return rules[name].get("cost", 1) * (abs(old - new) if is_sized else 1)

    def cost(old, new):
        return np.linalg.norm(list(map(price, LEVELS, old, new)), 2 if norm == "l2" else 1)

    cheapest = [min(cost(old, new) for new in accepted.values) for old in everything.values]
    found = evade(model, everything, threat)
    assert max(cheapest) > 1
    np.testing.assert_allclose(found.cost, cheapest)
    np.testing.assert_allclose(found.lower_bound, cheapest)


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_it_leans_on_the_column_that_is_dear_to_move(norm, container):
    X, y = two_signs()
    dear = {"cost": 10, "step": 4}
    threat = ThreatModel(norm, low=0, high=4, columns={0: {"cost": 0.25, "step": 4}, 1: dear})
    plain, robust = (
        RobustBoostingClassifier(threat, budget, robustness=1).fit(container(X), y)
        for budget in (0, 1)
    )
    samples = container(X[y == 1][:100])
    assert proven(plain, samples, threat, 1) == 0
    assert proven(robust, samples, threat, 1) > 0.8
    assert robust.score(container(X), y) > 0.88


@pytest.mark.parametrize("direction", ["up", "fixed"])
def test_it_gives_up_nothing_for_moves_that_are_not_allowed(direction):
    X, y = two_signs()
    threat = ThreatModel(direction=direction)
    model = RobustBoostingClassifier(threat, 5).fit(X, y)
    assert model.score(X, y) > 0.98
    assert proven(model, X[y == 1][:100], threat, 5) > 0.95


@pytest.mark.parametrize(
    "rules",
    [
        {"derived": {"sign": "4 * cause"}, "columns": {"cause": {"direction": "any"}}},
        {"actions": {"hide": {"cost": 1, "changes": {"sign": -4, "cause": -1}}}},
    ],
)
@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
def test_it_allows_for_columns_that_rules_move(rules, norm):
    X, y = two_signs()
    X = pd.DataFrame({"sign": X[:, 0], "cause": X[:, 0] / 4, "steady": X[:, 1]})
    threat = ThreatModel(norm, direction="fixed", cost=1, blank=False, **rules)
    fixed = ThreatModel(norm, direction="fixed")
    plain, robust = (
        RobustBoostingClassifier(it, 1, robustness=1).fit(X, y) for it in (fixed, threat)
    )
    moved = X[y == 1].assign(sign=0.0, cause=0.0)
    assert not plain.predict(moved).any()
    assert robust.predict(moved).mean() > 0.8


@pytest.mark.parametrize(
    ("threat", "budget"),
    [
        (ThreatModel(one_hot=[["a", "b"]]), 1),
        (ThreatModel("l1", columns={"a": {"direction": "fixed"}, "b": {"direction": "fixed"}}), 5),
        (ThreatModel("l1", columns={"a": {"cost": 3}, "b": {"cost": 3}}, one_hot=[["a", "b"]]), 3),
        (ThreatModel(direction="fixed", actions={"grow": {"cost": 2, "changes": {"n": 1}}}), 2),
    ],
)
def test_the_default_budget_buys_one_whole_change(threat, budget):
    y = np.arange(200) % 2
    X = pd.DataFrame({"a": y, "b": 1 - y, "n": np.arange(200)})
    assert RobustBoostingClassifier(threat, n_estimators=1).fit(X, y).budget_ == budget


def test_a_blank_that_training_never_showed_is_no_way_out():
    X, y = two_signs()
    model = RobustBoostingClassifier(ThreatModel("l1"), 1).fit(X, y)
    assert model.predict([[np.nan, 4], [np.nan, np.nan]]).tolist() == [1, 1]


def test_without_the_constraint_both_ends_may_be_suspect():
    X = np.random.default_rng(0).uniform(-1, 1, (500, 1))
    y = np.abs(X[:, 0]) > 0.5
    free, monotone = (
        RobustBoostingClassifier(ThreatModel("l1"), 2, monotone=it).fit(X, y)
        for it in (False, True)
    )
    assert free.score(X, y) > 0.9
    steps = np.diff(monotone.decision_function(np.sort(X, axis=0)))
    assert (steps >= 0).all() or (steps <= 0).all()


def test_only_the_malicious_class_is_attacked_whichever_it_is():
    X, y = mixed()
    first, second = (
        RobustBoostingClassifier(n_estimators=10, malicious=bad).fit(X, np.where(y == "ok", 1, bad))
        for bad in (0, 2)
    )
    np.testing.assert_allclose(first.decision_function(X), -second.decision_function(X))


@pytest.mark.parametrize("monotone", [True, False])
def test_lightgbm_scores_the_file_alike(monotone, tmp_path):
    X, y = mixed(2000)
    shops = np.random.default_rng(0).integers(80, size=len(X))
    X = X.assign(shop=[f"é {it}" for it in shops], day=pd.Timestamp("2020-01-01"), new=shops > 40)
    X = X.rename(columns={"count": "a: count"}).assign(code=pd.Categorical(shops % 3 * 10))
    y[shops % 7 == 0] = "fraud"
    model = RobustBoostingClassifier(monotone=monotone, n_estimators=30).fit(X, y)
    (tmp_path / "model.txt").write_text(model.to_lightgbm(), encoding="utf-8")

    X.loc[:50, "shop"], X.loc[30:80, "a: count"] = "unseen", np.nan
    typed = X.astype(dict.fromkeys(["kind", "shop", "day"], "category"))
    booster = lightgbm.Booster(model_file=tmp_path / "model.txt")
    np.testing.assert_allclose(booster.predict(typed), model.predict_proba(X)[:, 0], atol=1e-12)
    explained = booster.predict(typed[:20], pred_contrib=True).sum(axis=1)
    np.testing.assert_allclose(explained, -model.decision_function(X[:20]), atol=1e-9)
    assert read_model(tmp_path / "model.txt", False).num_trees() == 30


def test_a_model_that_never_splits_is_written_too():
    model = RobustBoostingClassifier(n_estimators=2).fit(np.zeros((4, 1)), [0, 1, 1, 1])
    booster = lightgbm.Booster(model_str=model.to_lightgbm(threshold=1))
    np.testing.assert_allclose(booster.predict([[0]], raw_score=True), np.log(3) - 1)


def test_of_a_wide_matrix_it_reads_the_telling_columns():
    X = sparse.random_array((300, 2000), density=0.01, rng=0, format="lil")
    y = np.arange(300) % 2 == 0
    X[:, [1999]] = y[:, None]
    assert RobustBoostingClassifier(budget=0, n_estimators=10).fit(X, y).score(X, y) == 1


def test_categories_survive_saving_and_damage_is_refused(tmp_path):
    X, y = mixed()
    model = RobustBoostingClassifier(ThreatModel("l1"), n_estimators=5).fit(X, y)
    save(model, path := tmp_path / "model.skops")
    np.testing.assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
    model.trees_["left"][0, 0] = 0
    skops.io.dump(model, path)
    with pytest.raises(InputError, match="damaged tree"):
        load(path)


@pytest.mark.parametrize(
    "settings",
    [{"budget": -1}, {"budget": np.nan}, {"robustness": 2}, {"n_estimators": 0}, {"threat": "l1"}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RobustBoostingClassifier(**settings).fit(*two_signs(20))
