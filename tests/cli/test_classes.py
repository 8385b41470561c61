"""Data and models of many classes, as a user gives them."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import stockade
from stockade import InputError
from stockade.hardening.candidates.security_filter import try_security_filter

CLASSES = ["dos", "normal", "probe", "video"]
QUICK = "--budget", 3, "--effort", 0.2, "--json"


@pytest.fixture
def traffic(tmp_path):
    """Saved as traffic.csv, with its linear model as linear.skops."""
    random = np.random.default_rng(0)
    y = random.choice(4, 240, p=[0.2, 0.45, 0.2, 0.15])
    X = pd.DataFrame((random.normal(np.eye(4, 6)[y] * 3) + 4).round().clip(0)).add_prefix("c")
    y = np.array(CLASSES)[y]
    X.assign(label=y).to_csv(tmp_path / "traffic.csv", index=False)
    model = LogisticRegression(max_iter=500).fit(X, y)
    stockade.save(model, tmp_path / "linear.skops")
    return X, y, model


def test_the_command_audits_a_model_of_many_classes(run, traffic):
    X, y, model = traffic
    benign = "--benign", "normal", "--benign", "Video"
    record = run("audit", "traffic.csv", "--model", "linear.skops", *benign, *QUICK).record
    is_malicious = np.isin(y, ["dos", "probe"])
    detected = np.isin(model.predict(X), ["dos", "probe"])[is_malicious].mean()
    [audited] = record["models"]
    assert audited["detection_rate"][0] == pytest.approx(detected)
    assert audited["certified_rate"] == audited["detection_rate"]
    assert "dos, probe are malicious and normal, video are benign" in str(record)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ((), "found 4 classes (dos, normal, probe, video); name the benign one with --benign"),
        (("--malicious", "dos"), "name the benign one with --benign"),
        (("--benign", "fine"), "the benign label fine is not one of the labels: dos, normal"),
        (("--benign", "normal", "--malicious", "dos"), "not both"),
        ([it for name in CLASSES for it in ("--benign", name)], "every label is benign"),
    ],
)
def test_refusals_name_the_cure(run, traffic, options, reason):
    run("audit", "traffic.csv", *options).assert_refused(reason)
    run("classify", "linear.skops", "traffic.csv", *options).assert_refused(reason)


def test_classify_gives_the_models_own_class_and_the_lead(run, traffic):
    X, _, model = traffic
    command = "classify", "linear.skops", "traffic.csv", "--benign", "normal"
    scored, margins = pd.read_csv(io.StringIO(run(*command).out)), model.decision_function(X)
    assert scored.label.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(scored.score, margins[:, [0, 2, 3]].max(axis=1) - margins[:, 1])
    record = run(*command, "--threshold", 3, "--json").record
    assert record["benign_labels"] == ["normal"]
    assert [it["label"] == "normal" for it in record["samples"]] == (scored.score <= 3).tolist()


def lightgbm_file(X, numbers):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=4, objective="multiclassova", verbose=-1, n_jobs=1)
    model.fit(X, numbers).booster_.save_model("model.txt")
    return model, "model.txt"


def xgboost_file(X, numbers):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=4, objective="multi:softmax", n_jobs=1)
    model.fit(X, numbers).save_model("model.json")
    return model, "model.json"


def catboost_file(X, numbers):
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostClassifier(5, silent=True, allow_writing_files=False, thread_count=1)
    model.fit(X, numbers).save_model("model.cbm")
    return model, "model.cbm"


@pytest.mark.parametrize("write", [lightgbm_file, xgboost_file, catboost_file])
def test_a_boosters_numbers_stand_for_the_sorted_labels(run, traffic, write):
    X, y, _ = traffic
    model, path = write(X, np.searchsorted(CLASSES, y))
    record = run("audit", "traffic.csv", "--model", path, "--benign", "normal", *QUICK).record
    [audited] = record["models"]
    detected = (model.predict(X).ravel() != 1)[y != "normal"].mean()
    assert audited["detection_rate"][0] == pytest.approx(detected)
    assert audited["certified_rate"] == audited["detection_rate"]
    assert "with 1 for normal" in str(record)


def test_a_model_of_many_classes_is_the_baseline_of_defences_that_learn_two(traffic, monkeypatch):
    X, y, model = traffic
    before = pickle.dumps(model)
    monkeypatch.setattr("stockade.hardening.harden.DEFENCES", [try_security_filter])
    hardened = stockade.harden(X, y, model, benign="normal", budget=2, effort=0.1, max_features=3)
    assert hardened.before.evasions.lower_bound.max() > 0
    assert hardened.model.classes_.tolist() == ["malicious", "normal"]
    assert pickle.dumps(model) == before


def test_monitor_and_probe_take_the_benign_class(run, traffic):
    watch = "monitor", "linear.skops", "traffic.csv", "--reference", "traffic.csv", "--json"
    record = run(*watch, "--benign", "normal").record
    assert (record["samples"], record["alarm"]) == (240, False)
    probe = "probe", "traffic.csv", "--model", "linear.skops", "--attackers", "anchor", "--json"
    assert "it has many classes" in str(run(*probe, "--benign", "normal").record)


def test_folders_other_than_the_benign_ones_are_malicious(run, tmp_path):
    for folder, words in {"work": "agenda", "ads": "cheap", "scams": "prince"}.items():
        (tmp_path / "mail" / folder).mkdir(parents=True)
        for at in range(12):
            (tmp_path / "mail" / folder / f"{at}.eml").write_text(
                f"From: a@example.org\nSubject: {words}\n\n{words} number{at}\n"
            )
    command = "audit", "mail", "--train", "lr", "--no-tricks", *QUICK, "--benign"
    data = run(*command, "work").record["data"]
    assert (data["malicious"], data["benign"]) == (24, 12)
    run(*command, "home").assert_refused("no file or folder has a name that matches --benign")


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@pytest.mark.parametrize("is_bound", [True, False])
def test_a_function_may_give_many_labels_or_columns(traffic, method, is_bound):
    X, y, model = traffic
    function = getattr(model, method) if is_bound else lambda rows: getattr(model, method)(rows)
    result = stockade.audit(function, X[:24], y[:24], benign="normal", budget=2, effort=0.1)
    found = result.evasions
    assert "evaded" in found.status
    assert ((model.predict(found.samples) == "normal") == np.isfinite(found.cost)).all()


def test_a_rate_sets_a_threshold_on_the_lead(traffic):
    X, y, model = traffic
    result = stockade.audit(model, X[:80], y[:80], benign="normal", fpr=0.0, budget=2)
    margins = model.decision_function(X[:80][y[:80] == "normal"])
    assert result.threshold == pytest.approx((margins[:, [0, 2, 3]].T - margins[:, 1]).max())
    assert result.certified_rate.tolist() == result.detection_rate.tolist()


@pytest.mark.parametrize("names", [(0, 1), ("normal", "odd"), ("ham", "spam")])
def test_a_model_of_two_classes_takes_data_of_many(traffic, names):
    X, y, _ = traffic
    model = LogisticRegression(max_iter=500).fit(X, np.where(y == "normal", *names))
    result = stockade.audit(model, X, y, benign="normal", budget=1)
    assert result.detection_rate[0] == (model.predict(X) == names[1])[y != "normal"].mean()


def test_benign_names_the_other_of_two_classes(traffic):
    X, y, _ = traffic
    model = LogisticRegression(max_iter=500).fit(X, np.where(y == "dos", "a", "b"))
    costs = [
        stockade.evade(model, X[:9], **it).cost for it in ({"benign": "b"}, {"malicious": "a"})
    ]
    np.testing.assert_array_equal(*costs)
    with pytest.raises(InputError, match="at least one label"):
        stockade.evade(model, X, benign=[])
