"""A LightGBM or XGBoost file scores as in its own library, or is refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_svmlight_file
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stockade.attacks.survey.survey import categories_of
from stockade.detectors.detector import Detector
from stockade.detectors.input_spec import input_spec_of
from stockade.storage.files import read_model
from tests.models.libraries import library

COUNT = 160
STRINGS = ["web", "app", "pos", "atm"]
CATEGORIES = {
    "strings": STRINGS,
    "padded numbers": ["07", "7", "NA", "1.0"],
    "integers": [30, 10, 40, 20],
    "integers like codes": [3, 0, 2, 1],
    "small integers": pd.Index([4, 1, 3, 2], dtype="int8"),
}
FILES = ["lightgbm.txt", "lightgbm.skops", "xgboost.json", "xgboost.ubj", "xgboost.skops"]


def frame(gaps=0.1, **columns):
    """A column of numbers, and these: categories if given as such, else plain values."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"amount": random.integers(0, 9, COUNT)})
    risk = X.amount / 8 + random.normal(0, 0.2, COUNT)
    for name, values in columns.items():
        is_typed = isinstance(values, pd.CategoricalDtype)
        choices = pd.Series(values.categories, dtype=values) if is_typed else pd.Series(values)
        drawn, is_gap = random.integers(0, len(choices), COUNT), random.random(COUNT) < gaps
        X[name] = choices[drawn].reset_index(drop=True).mask(is_gap)
        risk += np.where(is_gap, 1, drawn % 2)
    return X, (risk > risk.median()).astype(int)


def category(values, ordered=False):
    return pd.CategoricalDtype(values, ordered)


def classifier(path, **options):
    options = {"n_estimators": 5, "max_depth": 3, "n_jobs": 1} | options
    if path.startswith("lightgbm"):
        small = {"min_child_samples": 2, "min_data_per_group": 2, "verbose": -1}
        return library("lightgbm").LGBMClassifier(**small, **options)
    return library("xgboost").XGBClassifier(enable_categorical=True, **options)


def saved(model, path):
    if path.endswith(".skops"):
        skops.io.dump(model, path)
    else:
        getattr(model, "booster_", model).save_model(path)
    return model


@pytest.fixture
def agrees(run):
    """Asserts that `classify` gives the library's scores, and `audit` its verdicts."""

    def agrees(path, model, X, data=None, audit=True):
        flagged = model.predict(X) == 1
        if data is None:
            X.assign(label=flagged.astype(int)).to_csv(data := "data.csv", index=False)
        has_margins = path.endswith(".skops") and hasattr(model, "decision_function")
        expected = model.decision_function(X) if has_margins else model.predict_proba(X)[:, 1]
        scored = run("classify", path, data, "--json").record["samples"]
        assert [it["score"] for it in scored] == pytest.approx(expected, abs=1e-6)
        if audit:
            options = "--json", "--budget", 1, "--effort", 0.05
            [result] = run("audit", data, "--model", path, *options).record["models"]
            assert (result["clean_detection"]["value"], result["false_positive_rate"]) == (1, 0)
            assert result["status_counts"]["evaded"]

    return agrees


@pytest.fixture
def refuses(run):
    def refuses(path, X, reason):
        X.assign(label=np.arange(len(X)) % 2).to_csv("data.csv", index=False)
        run("classify", path, "data.csv").assert_refused(reason)
        run("audit", "data.csv", "--model", path).assert_refused(reason)

    return refuses


@pytest.mark.parametrize(
    ("path", "kind"),
    [(path, kind) for path in ("lightgbm.txt", "xgboost.json") for kind in CATEGORIES]
    + [(path, "integers") for path in ("lightgbm.skops", "xgboost.ubj", "xgboost.skops")],
)
def test_categories_in_any_order_with_one_absent_today(agrees, path, kind):
    X, y = frame(channel=category(CATEGORIES[kind]))
    model = saved(classifier(path).fit(X, y), path)
    agrees(path, model, X[X.channel != CATEGORIES[kind][1]])
    agrees(path, model, X[X.channel.isna()][:1], audit=False)
    for live_or_read in (model, read_model(Path(path))):
        assert input_spec_of(live_or_read).categories == {1: list(CATEGORIES[kind])}


@pytest.mark.parametrize(
    "values",
    [[True, False], [2.5, 0.1, 7.0], pd.Index([0.3, 0.1], dtype="float32"), ["東京", "Köln", "é"]],
)
def test_other_categories_that_lightgbm_takes(agrees, values):
    X, y = frame(channel=category(values))
    agrees("lightgbm.txt", saved(classifier("lightgbm").fit(X, y), "lightgbm.txt"), X)


@pytest.mark.parametrize(("kind", "unseen"), [("strings", "fax"), ("integers", 2)])
def test_an_unseen_category(agrees, refuses, kind, unseen):
    X, y = frame(channel=category(CATEGORIES[kind]))
    today = X.assign(channel=X.channel.cat.add_categories(unseen).fillna(unseen))
    agrees("lightgbm.txt", saved(classifier("lightgbm").fit(X, y), "lightgbm.txt"), today)
    saved(classifier("xgboost").fit(X, y), "xgboost.json")
    refuses("xgboost.json", today, f"'{unseen}', and XGBoost cannot score")


def test_unseen_categories_are_counted(run):
    saved(classifier("lightgbm").fit(*frame(channel=category(STRINGS))), "lightgbm.txt")
    Path("new.csv").write_text("amount,channel\n1,Web\n2,web\n3,\n4,fax\n")
    assert "'channel' has 2 cells with a category" in run("classify", "lightgbm.txt", "new.csv").err


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("is_named", [True, False])
def test_integer_codes(agrees, path, is_named):
    X, y = frame(code=[7, 2, 5, 1])
    training = X if is_named else X.to_numpy()
    if path.startswith("lightgbm"):
        model = classifier(path).fit(training, y, categorical_feature=[1])
    else:
        model = classifier(path, feature_types=["q", "c"]).fit(training, y)
    agrees(path, saved(model, path), X.replace({"code": {2: 9}}))
    assert set(categories_of(Detector(model), training)[1].known) & {1, 2, 5, 7}


@pytest.mark.parametrize("values", [STRINGS, [30, 10, 40, 20], [4, 1, 3, 2], [0, 1, 2, 3]])
@pytest.mark.parametrize("order", [1, -1])
def test_lightgbm_codes_beside_categories(agrees, values, order):
    X, y = frame(code=[0, 1, 2, 3], channel=category(values))
    X = X.iloc[:, ::order]
    model = classifier("lightgbm").fit(X, y, categorical_feature=["code", "channel"])
    agrees("lightgbm.txt", saved(model, "lightgbm.txt"), X)
    typed = input_spec_of(model).typed(X)
    assert typed.code.equals(X.code)
    assert typed.channel.cat.categories.tolist() == values
    known = {X.columns[at]: it.known for at, it in categories_of(Detector(model), typed).items()}
    assert known["channel"] == values
    assert set() < set(known["code"]) <= {0, 1, 2, 3}


def test_a_row_that_fits_two_readings_of_a_lightgbm_file(run):
    X, y = frame(code=[0, 1, 2, 3], channel=category([4, 1, 3, 2]))
    model = classifier("lightgbm").fit(X, y, categorical_feature=["code", "channel"])
    saved(model, "lightgbm.txt")
    Path("row.csv").write_text("amount,code,channel\n5,1,2\n")
    run("classify", "lightgbm.txt", "row.csv").assert_refused("does not say which column")


@pytest.mark.parametrize("values", [["low", "NA", "high"], [10, 20, 30], [1, 2, 3]])
def test_lightgbm_ordered_and_unused_categories(agrees, values):
    X, y = frame(flag=[0, 1], level=category(values, True), channel=category(STRINGS))
    X.insert(0, "site", pd.Categorical(["shop"] * COUNT))
    X["flag"] = X.flag == 1
    agrees("lightgbm.txt", saved(classifier("lightgbm").fit(X, y), "lightgbm.txt"), X)


@pytest.mark.parametrize("values", [["Köln", "Bern", "Genève", "Oslo"], ["de", "fr", "ös"]])
def test_xgboost_names_that_are_not_ascii(agrees, run, values):
    X, y = frame(city=category(values))
    model = saved(classifier("xgboost").fit(X, y), "xgboost.json")
    agrees("xgboost.json", model, X)
    assert input_spec_of(model).typed(X.astype({"city": object})).city.equals(X.city)
    assert "cells with a category" not in run("classify", "xgboost.json", "data.csv").err
    # The file has only the start of the last name, so no attack could try that category.
    agrees("xgboost.json", model, X[X.city != values[-1]], audit=False)
    run("audit", "data.csv", "--model", "xgboost.json").assert_refused("not ASCII")


def test_xgboost_names_that_are_lost(refuses):
    X, y = frame(city=category(["東京", "大阪", "京都", "札幌"]))
    saved(classifier("xgboost").fit(X, y), "xgboost.json")
    refuses("xgboost.json", X, "not ASCII")


@pytest.mark.parametrize("kind", ["strings", "integers", "small integers"])
def test_xgboost_files_that_do_not_list_their_categories(agrees, refuses, kind):
    X, y = frame(channel=category(CATEGORIES[kind]))
    model = saved(classifier("xgboost").fit(X, y), "xgboost.json")
    document = json.loads(Path("xgboost.json").read_text())
    del document["learner"]["gradient_booster"]["model"]["cats"]
    Path("old.json").write_text(json.dumps(document | {"version": [2, 1, 4]}))
    model.get_booster()[:5].save_model("slice.json")
    codes = X.channel.cat.codes.replace(-1, np.nan)
    X.assign(channel=codes, label=model.predict(X)).to_csv("codes.csv", index=False)
    for path in ("old.json", "slice.json"):
        refuses(path, X, "does not list the categories of column 'channel'")
        agrees(path, model, X, "codes.csv")


@pytest.mark.parametrize(
    ("path", "options"),
    [(path, {}) for path in FILES] + [("xgboost.json", {"booster": "dart"})],
)
def test_early_stopping(agrees, path, options):
    X, y = frame(channel=category(STRINGS))
    options |= {"n_estimators": 60, "learning_rate": 0.9, "early_stopping_rounds": 3}
    noisy = y ^ (np.arange(COUNT) % 7 == 0)
    quiet = {"verbose": False} if path.startswith("xgboost") else {}
    model = classifier(path, **options).fit(X, y, eval_set=[(X, noisy)], **quiet)
    assert (getattr(model, "best_iteration_", None) or model.best_iteration) < 50
    agrees(path, saved(model, path), X[X.channel != "app"])


def test_a_linear_xgboost_model_ignores_its_early_stop(agrees):
    X, y = frame(links=[0, 5], gaps=0)
    model = library("xgboost").XGBClassifier(booster="gblinear", early_stopping_rounds=2, n_jobs=1)
    model.fit(X, y, eval_set=[(X, y ^ (np.arange(COUNT) % 7 == 0))], verbose=False)
    agrees("xgboost.json", saved(model, "xgboost.json"), X)


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("lightgbm.txt", {}),
        ("lightgbm.txt", {"zero_as_missing": True}),
        ("lightgbm.txt", {"use_missing": False}),
        ("lightgbm.txt", {"linear_tree": True}),
        ("xgboost.json", {}),
        ("xgboost.skops", {"missing": 0}),
    ],
)
def test_gaps_and_zeros_in_tables_and_svmlight_files(agrees, path, options):
    X, y = frame(links=[0, 3, -2, 1], gaps=0.3)

    def write(labels):
        # A gap is left out, and a zero is spelled out.
        cells = ([f"{at}:{it}" for at, it in enumerate(row) if it == it] for row in X.to_numpy())
        lines = (f"{label} {' '.join(row)}\n" for label, row in zip(labels, cells, strict=True))
        Path("data.svm").write_text("".join(lines))
        return load_svmlight_file("data.svm")[0]

    rows = write(y)
    for training in (X.to_numpy(), rows):
        model = saved(classifier(path, **options).fit(training, y), path)
        agrees(path, model, X)
        agrees(path, model, write(model.predict(rows)), "data.svm")


@pytest.mark.parametrize("path", ["lightgbm.skops", "xgboost.skops"])
@pytest.mark.parametrize("wrapping", ["pipeline", "folds"])
def test_a_booster_inside_another_model(agrees, path, wrapping):
    X, y = frame(channel=category([3, 1, 4, 2]), device=category(STRINGS))
    if wrapping == "folds":
        model = CalibratedClassifierCV(classifier(path), cv=2)
    else:
        scaler = make_column_transformer((StandardScaler(), ["amount"]), remainder="passthrough")
        model = make_pipeline(scaler.set_output(transform="pandas"), classifier(path))
    agrees(path, saved(model.fit(X, y), path), X[X.channel != 1])
    assert input_spec_of(model).categories == {1: [3, 1, 4, 2], 2: STRINGS}


def test_histogram_boosting_with_categories_of_its_own(agrees):
    X, y = frame(channel=category(["07", "7", "NA", "web"]), code=category([30, 10]))
    model = saved(HistGradientBoostingClassifier(max_iter=5).fit(X, y), "model.skops")
    agrees("model.skops", model, X)
    assert input_spec_of(model).categories == {1: ["07", "7", "NA", "web"], 2: [10, 30]}


def test_lightgbm_takes_infinity_for_a_number(agrees, run):
    X, y = frame(ratio=[0.5, np.inf, 2, -np.inf], gaps=0.3)
    model = saved(classifier("lightgbm").fit(X, y), "lightgbm.txt")
    agrees("lightgbm.txt", model, X, audit=False)
    run("audit", "data.csv", "--model", "lightgbm.txt").assert_refused("infinit")


def test_two_targets_are_not_two_classes(refuses):
    X, y = frame()
    saved(classifier("xgboost").fit(X, np.column_stack([y, y])), "xgboost.json")
    refuses("xgboost.json", X, "2 targets")
