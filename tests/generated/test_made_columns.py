"""Pipelines that work out columns which the threat model declares under `derived`."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from stockade import InputError, ThreatModel, audit, evade
from stockade.attacks.checks.stand_in import GUARDED_ZERO, OTHER_FORMULA
from stockade.cli import main

pytestmark = pytest.mark.filterwarnings("ignore")
VALUES = {"amount": range(1, 41), "usual": range(1, 41), "card": ["debit", "credit"]}
GRID = pd.MultiIndex.from_product(VALUES.values(), names=list(VALUES)).to_frame(index=False)
X = GRID.sample(400, random_state=0).reset_index(drop=True)
y = X["amount"] / X["usual"] + (X["card"] == "credit") / 2 - X["usual"] / 50 > 1
RATIO = {"ratio": "amount / usual"}


def with_ratio(frame):
    return frame.assign(ratio=frame["amount"] / frame["usual"])


def in_front():
    coded = make_column_transformer((OneHotEncoder(), ["card"]), remainder=StandardScaler())
    return FunctionTransformer(with_ratio), coded


def in_a_branch():
    ratio = make_pipeline(SimpleImputer(), FunctionTransformer(lambda X: X[:, [0]] / X[:, [1]]))
    branches = (ratio, ["amount", "usual"]), (OneHotEncoder(), ["card"]), ("passthrough", ["usual"])
    return (make_column_transformer(*branches),)


def threat_of(norm, derived=RATIO):
    numbers = {name: {"low": 1, "high": 40, "step": 1} for name in ("amount", "usual")}
    return ThreatModel(norm, columns=numbers, derived=derived)


def trees():
    return LGBMClassifier(n_estimators=8, num_leaves=5, learning_rate=0.5, verbose=-1, n_jobs=1)


@pytest.mark.parametrize(
    ("steps", "norm"), [(in_front, "l0"), (in_front, "l1"), (in_a_branch, "l1")]
)
@pytest.mark.parametrize("head", [LogisticRegression, trees])
def test_a_declared_ratio_gets_exact_costs(steps, head, norm):
    model = make_pipeline(*steps(), head()).fit(X, y)
    samples = X[model.predict(X)][:6]
    found = evade(model, samples, threat_of(norm), reference=X)

    passing, given = (
        it.assign(card=it["card"] == "debit").to_numpy(float)
        for it in (GRID[~model.predict(GRID)], samples)
    )
    cheapest = np.linalg.norm(given[:, None] - passing, int(norm[1]), axis=2).min(axis=1)
    np.testing.assert_allclose(found.cost, cheapest)
    np.testing.assert_allclose(found.lower_bound, cheapest)
    assert list(found.samples) == list(X)
    assert not model.predict(found.samples).any()


@pytest.mark.parametrize("dtype", [int, np.float32])
def test_an_array_names_its_columns_by_position(dtype):
    numbers = X[["amount", "usual"]].to_numpy(dtype)
    step = FunctionTransformer(lambda X: np.c_[X[:, 0] / (X[:, 1] + 1), X])
    model = make_pipeline(step, LogisticRegression()).fit(numbers, y)
    threat = ThreatModel("l1", step=1, derived={"ratio": "`0` / (`1` + 1)"})
    found = evade(model, numbers[model.predict(numbers)][:5], threat, reference=numbers)
    assert found.exact.all()
    assert (found.samples.shape, found.samples.dtype) == ((5, 2), dtype)


def test_a_formula_that_fits_no_output_is_refused():
    model = make_pipeline(*in_front(), LogisticRegression()).fit(X, y)
    with pytest.raises(InputError, match=r"'ratio'.*FunctionTransformer"):
        evade(model, X[:5], threat_of("l0", {"ratio": "usual / amount"}))


def test_a_formula_that_fits_only_the_samples_proves_nothing():
    capped = FunctionTransformer(lambda X: X.assign(ratio=X["ratio"].clip(upper=10)))
    both = FunctionTransformer(lambda X: capped.func(with_ratio(X)))
    model = make_pipeline(both, in_front()[1], LogisticRegression()).fit(X, y)
    found = evade(model, X.query("amount < 9 * usual")[:20], threat_of("l1"), effort=0.1)
    assert found.doubt == OTHER_FORMULA
    assert not found.lower_bound.any()


@pytest.mark.parametrize(
    ("filler", "formula"),
    [
        (0.0, "amount * (usual != 0) / (usual + (usual == 0))"),
        (np.nan, "amount * (usual != 0) / usual"),
    ],
)
def test_a_guarded_division_by_zero_is_a_move(filler, formula):
    guarded = FunctionTransformer(lambda X: with_ratio(X).replace(np.inf, filler))
    numbers = X[["amount", "usual"]]
    model = make_pipeline(guarded, trees()).fit(numbers, X["amount"] > 2 * X["usual"])
    sample = pd.DataFrame({"amount": [30], "usual": [2]})
    assert model.predict(pd.concat([sample, sample.assign(usual=0)])).tolist() == [True, False]

    def found(formula, low, **more):
        columns = {"amount": {"direction": "fixed"}, "usual": {"low": low, "step": 1}, **more}
        threat = ThreatModel("l1", columns=columns, derived={"ratio": formula})
        return evade(model, sample, threat, reference=numbers)

    assert found(RATIO["ratio"], 0).doubt == GUARDED_ZERO
    assert found(RATIO["ratio"], 1).lower_bound > 10
    spelled_out = found(formula, 0, ratio={"blank": True})
    assert (spelled_out.lower_bound, spelled_out.cost) == (2, 2)


def test_a_divisor_may_be_a_constant_or_read_a_category():
    step = FunctionTransformer(
        lambda X: X.assign(ratio=X["amount"] / 2 / (X["usual"] + (X["card"] == "debit")))
    )
    model = make_pipeline(step, in_front()[1], LogisticRegression()).fit(X, y)
    threat = threat_of("l0", {"ratio": "amount / 2 / (usual + (card in ['debit']))"})
    assert evade(model, X[y][:3], threat, reference=X).doubt is None


def test_an_attacker_with_limited_knowledge_edits_only_the_given_columns():
    model = make_pipeline(*in_front(), LogisticRegression()).fit(X, y)
    result = audit(model, X[:40], y[:40], threat_of("l0"), knowledge="limited", effort=0.1)
    assert list(result.evasions.samples) == list(X)
    assert np.isfinite(result.evasions.cost).any()


def test_the_command_takes_the_ratio_from_a_threat_file(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    joblib.dump(make_pipeline(*in_front(), LogisticRegression()).fit(X, y), "model.pkl")
    X.assign(label=y.astype(int))[:40].to_csv("data.csv", index=False)
    (tmp_path / "threat.toml").write_text(threat_of("l1").to_toml())
    command = "audit data.csv --model model.pkl --trust-pickle --threat threat.toml --json"
    assert main(command.split()) == 0
    (model,) = json.loads(capfd.readouterr().out)["models"]
    assert model["samples"]
    assert all(it["lower_bound"] == it["cost"] for it in model["samples"])
