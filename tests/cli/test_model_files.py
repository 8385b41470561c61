import pickle
import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.models.libraries import library

NUMBERS = ["account age", "links"]


def audited(run, path, *options, data="data.csv"):
    done = run("audit", data, "--model", path, "--json", "--budget", 2, "--effort", 0.05, *options)
    assert done.err == ""
    return done.record["models"][0]


def assert_same_verdicts(result, flagged, is_spam):
    flagged, is_spam = np.asarray(flagged, bool), np.asarray(is_spam, bool)
    assert flagged[is_spam].mean() > 0.5
    assert [it["status"] != "missed" for it in result["samples"]] == flagged[is_spam].tolist()
    assert result["false_positive_rate"] == pytest.approx(flagged[~is_spam].mean())
    assert result["status_counts"]["evaded"]


def booster(name, **options):
    if name == "lightgbm":
        quiet = {"min_child_samples": 2, "min_data_per_group": 2, "verbose": -1}
        return library(name).LGBMClassifier(n_estimators=8, n_jobs=1, **quiet, **options)
    return library(name).XGBClassifier(n_estimators=8, n_jobs=1, enable_categorical=True, **options)


def save(model, path):
    if path.endswith(".skops"):
        skops.io.dump(model, path)
    else:
        getattr(model, "booster_", model).save_model(path)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(3, random_state=0),
        HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_columns_go_by_name_and_numbers_stand_for_labels(run, table, model):
    is_spam = table.label == "spam"
    save(model.fit(table[NUMBERS], is_spam.astype(int)), "mine.skops")
    result = audited(run, "mine.skops")
    assert result["name"] == "mine"
    assert_same_verdicts(result, model.predict(table[NUMBERS]), is_spam)


@pytest.mark.parametrize(
    "codes",
    [
        ("049", "033", "043"),
        ("DE", "NA", "AT"),
        ("Low", "None", "High"),
        ("1", "4+", "2"),
        ("true", "N/A", "false"),
        ("1,000", "2,000", "3,000"),
    ],
)
def test_codes_that_look_like_numbers_or_gaps_stay_the_models_strings(run, table, codes):
    table["country"] = table.country.map(dict(zip(("de", "fr", "ös"), codes, strict=True)))
    table.to_csv("data.csv", index=False)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["country"]), remainder="passthrough"
    )
    X = table[["country", *NUMBERS]]
    model = make_pipeline(encoder, LogisticRegression()).fit(X, table.label)
    save(model, "m.skops")
    assert_same_verdicts(audited(run, "m.skops"), model.predict(X) == "spam", table.label == "spam")


@pytest.mark.parametrize("codes", [["de", "fr", "ös"], [49, 33, 43], ["049", "033", "043"]])
@pytest.mark.parametrize(
    "path", ["lightgbm.txt", "lightgbm.skops", "xgboost.json", "xgboost.ubj", "xgboost.skops"]
)
def test_boosters_with_native_categories(run, table, path, codes):
    country = pd.Categorical(table.country, ["de", "fr", "ös"]).rename_categories(codes)
    table["country"] = pd.Series(country).mask(table.index == 0)
    table.to_csv("data.csv", index=False)
    X, is_spam = table[["country", *NUMBERS]], table.label == "spam"
    model = booster(Path(path).stem).fit(X, is_spam.astype(int))
    save(model, path)
    assert_same_verdicts(audited(run, path), model.predict(X), is_spam)


@pytest.mark.parametrize("path", ["lightgbm.txt", "xgboost.json"])
def test_boosters_without_names(run, table, path):
    X, is_spam = table[NUMBERS[::-1]].to_numpy(), table.label == "spam"
    model = booster(Path(path).stem).fit(X, is_spam)
    save(model, path)
    run("audit", "data.csv", "--model", path).assert_refused("takes 2 unnamed columns")
    assert_same_verdicts(audited(run, path, "--drop", "country"), model.predict(X), is_spam)


@pytest.mark.parametrize("empty_column", [0, 2])
@pytest.mark.parametrize("path", ["lightgbm.txt", "xgboost.json"])
def test_svmlight_with_an_empty_column(run, table, path, empty_column):
    X = csr_matrix(np.insert(table[NUMBERS].to_numpy(float), empty_column, 0, axis=1))
    is_spam = table.links > 6
    dump_svmlight_file(X, is_spam.astype(int), "data.svm")
    model = booster(Path(path).stem).fit(X, is_spam)
    save(model, path)
    assert_same_verdicts(audited(run, path, data="data.svm"), model.predict(X), is_spam)


def test_a_text_model_gets_the_one_text_column(run, table):
    is_spam = table.label == "spam"
    table["text"] = np.where(is_spam, "buy cheap pills", "see you at lunch")
    table.to_csv("data.csv", index=False)
    joblib.dump(make_pipeline(CountVectorizer(), MultinomialNB()).fit(table.text, is_spam), "m")
    run("audit", "data.csv", "--model", "m").assert_refused("--trust-pickle")
    assert_same_verdicts(audited(run, "m", "--trust-pickle", "--budget", 9), is_spam, is_spam)


def test_a_threat_file_may_name_columns_that_the_model_ignores(run, table):
    save(LogisticRegression().fit(table[["links"]], table.label), "m.skops")
    Path("t.toml").write_text('columns.country.cost = 2\ncolumns.links.direction = "fixed"')
    assert audited(run, "m.skops", "--threat", "t.toml")["status_counts"]["evaded"] == 0


@pytest.mark.parametrize(
    ("rule", "reason"),
    [("links <= `account age`", "which the model does not take"), ("`0` < 9", "use its name")],
)
def test_a_rule_must_name_columns_that_the_model_takes(run, table, rule, reason):
    save(LogisticRegression().fit(table[["links"]], table.label), "m.skops")
    Path("t.toml").write_text(f'relations = ["{rule}"]')
    run("audit", "data.csv", "--model", "m.skops", "--threat", "t.toml").assert_refused(reason)


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.9])
@pytest.mark.parametrize("path", ["lightgbm.txt", "xgboost.json", "xgboost.ubj", "xgboost.skops"])
def test_truncated_files(run, table, path, share):
    save(booster(Path(path).stem).fit(table[NUMBERS], table.label == "spam"), path)
    whole = Path(path).read_bytes()
    Path(path).write_bytes(whole[: int(share * len(whole))])
    run("audit", "data.csv", "--model", path).assert_refused(path)


@pytest.mark.parametrize("path", ["lightgbm.txt", "xgboost.json", "xgboost.skops"])
def test_many_classes_need_a_benign_one(run, table, path):
    save(booster(Path(path).stem).fit(table[NUMBERS], table.links % 3), path)
    run("audit", "data.csv", "--model", path).assert_refused("--benign")


def test_unusable_models(run, table):
    def refuses(model, reason, data="data.csv"):
        Path("m").write_bytes(pickle.dumps(model))
        run("audit", data, "--model", "m", "--trust-pickle").assert_refused(reason)

    refuses(LogisticRegression(), "not fitted", "missing.csv")
    refuses(make_pipeline(CountVectorizer(), MultinomialNB()), "not fitted", "missing.csv")
    refuses({"weights": [1]}, "not dict", "missing.csv")
    model = LogisticRegression().fit(table[NUMBERS], table.label)
    refuses(model, "the samples are texts", "--example=mail")
    table.drop(columns="links").to_csv("fewer.csv", index=False)
    refuses(model, "'links'", "fewer.csv")
    model.coef_[:] = np.nan
    refuses(model, "NaN scores")
    run("audit", "data.csv", "--model", "data.csv").assert_refused("not a skops")
    run("audit", "data.csv", "--model", "none").assert_refused("No such file")


def test_dates_that_a_booster_knows_as_numbers_are_refused_with_the_cure(run, table):
    save(booster("lightgbm").fit(table[NUMBERS], table.label == "spam"), "m.txt")
    table.assign(links="2026-01-31").to_csv("data.csv", index=False)
    run("audit", "data.csv", "--model", "m.txt").assert_refused("'links' as numbers")


def test_a_threat_file_for_a_model_has_its_columns_and_spellings(run, table):
    table = table.replace("de", "NA")
    table.to_csv("data.csv", index=False)
    inputs = table[["links", "country"]].astype({"country": "category"})
    save(booster("lightgbm").fit(inputs, table.label == "spam"), "m.txt")
    printed = run("threat", "data.csv", "--model", "m.txt").out
    assert list(tomllib.loads(printed)["columns"]) == ["links", "country"]
    assert '"NA"' in printed


def test_bare_labels_do_not_read_as_counts(run, table):
    table.assign(label=(table.label == "spam").astype(int)).to_csv("data.csv", index=False)
    record = run("audit", "data.csv", "--train", "lr", "--budget", 1, "--json").record
    assert record["adversary"]["goal"] == "to get malicious samples taken for benign"
