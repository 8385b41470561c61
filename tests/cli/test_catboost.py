"""CatBoost's models are read exactly, live and from files, or get no proof."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoost
from sklearn.pipeline import make_pipeline

from stockade import InputError, ThreatModel, evade, load, save
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import catboost_trees, library_of
from stockade.hardening.users_model.training_copies import untrained
from stockade.storage.files import read_model
from tests.generated.classifiers import COUNTERS, cat

VALUES = {
    "amount": [0, 1, 2, 3, 4, np.nan],
    "channel": ["web", "007", "7", "é", "NA"],
    "shop": [30, 10, 20],
    "is_new": [True, False],
}
CODED = ["channel", "shop", "is_new"]


def table(count=400):
    random = np.random.default_rng(0)
    drawn = {name: random.integers(len(it), size=count) for name, it in VALUES.items()}
    risk = sum(random.normal(size=6)[it] for it in drawn.values()) + random.normal(0, 0.3, count)
    X = pd.DataFrame({name: [VALUES[name][at] for at in it] for name, it in drawn.items()})
    return X, (risk > np.quantile(risk, 0.3)).astype(int)


X, Y = table()


@pytest.fixture(scope="module")
def model():
    return cat(iterations=20, cat_features=CODED).fit(X, Y)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"one_hot_max_size": 9, "nan_mode": "Max"},
        {"grow_policy": "Depthwise", "loss_function": "MultiClass"},
        {"grow_policy": "Lossguide", "loss_function": "CrossEntropy"},
        *({"simple_ctr": [it]} for it in COUNTERS),
    ],
    ids=str,
)
def test_costs_are_those_of_enumeration(options):
    model = cat(iterations=20, cat_features=CODED, **options).fit(X, Y)
    model.set_scale_and_bias(0.7, [0.2, 0.5] if "MultiClass" in options.values() else 0.3)
    model.set_probability_threshold(0.55)
    unseen = {"channel": [*VALUES["channel"], "other"], "shop": [*VALUES["shop"], 99]}
    every = pd.DataFrame(product(*(VALUES | unseen).values()), columns=X.columns)
    passing = every[model.predict(every) == 0].fillna(-1).to_numpy()
    differences = X[:60].fillna(-1).to_numpy()[:, None] != passing
    found = evade(model, X[:60], ThreatModel("l0"))
    assert found.exact.all()
    assert found.cost.tolist() == differences.sum(axis=2).min(axis=1).tolist()


def test_a_category_that_nothing_names_stops_the_proof_until_it_is_named(model):
    some = X[X.channel != "web"][:30]
    assert evade(model, some).lower_bound.max() <= 1
    assert "trees" not in evade(model, some).method
    assert evade(model, some, reference=X).exact.all()
    assert evade(model, some, ThreatModel(columns={"channel": {"values": ["7"]}})).exact.all()


def test_counters_over_too_many_categories_name_their_cure(monkeypatch):
    monkeypatch.setattr(catboost_trees, "_MOST_NODES", 10)
    model = cat(iterations=40, cat_features=CODED, max_ctr_complexity=3).fit(X, Y)
    assert Detector(model).forest is None
    assert "max_ctr_complexity=1" in library_of(model).name_of(model)


def test_columns_in_another_order_are_refused(model):
    with pytest.raises(InputError, match="order"):
        evade(model, X[["amount", "shop", "channel", "is_new"]])


def test_a_model_from_train_is_proven():
    settings = cat(loss_function="Logloss", cat_features=CODED).get_params()
    assert evade(CatBoost(settings).fit(X, Y), X[:60]).exact.all()


@pytest.mark.parametrize("kind", ["cbm", "json"])
def test_a_file_scores_as_in_catboost(run, model, kind):
    model.save_model("model", kind)
    X[X.columns[::-1]].to_csv("data.csv", index=False)
    scored = run("classify", "model", "data.csv", "--json").record["samples"]
    assert [it["score"] for it in scored] == pytest.approx(model.predict_proba(X)[:, 1])


def test_a_model_that_cannot_be_exported_still_scores(tmp_path):
    numbers = np.where(Y, -np.inf, 1.0)[:, None]
    cat().fit(numbers, Y).save_model(tmp_path / "model")
    detector = Detector(read_model(tmp_path / "model"))
    assert detector.forest is None
    assert (detector.verdicts(numbers) == Y).all()


def test_damaged_files_are_refused(tmp_path, model):
    model.save_model(path := tmp_path / "model", "json")
    document = json.loads(path.read_text())
    document["oblivious_trees"][0]["splits"][0]["split_index"] = 10**6
    model.save_model(path)
    for content in (path.read_bytes()[:-50], json.dumps(document).encode(), b'{"ctr_data": {'):
        path.write_bytes(content)
        with pytest.raises(InputError, match="CatBoost model is damaged"):
            read_model(path)


def test_a_copy_trains_alone_and_writes_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model = cat(iterations=99, early_stopping_rounds=2, class_weights={1: 2, 0: 1})
    model.fit(X[:300], Y[:300], cat_features=CODED, eval_set=(X[300:], Y[300:]))
    model._init_params = {k: v for k, v in model.get_params().items() if k != "allow_writing_files"}
    copy = untrained(make_pipeline(model)).fit(X[:300], Y[:300])
    assert copy[-1].tree_count_ == model.tree_count_ < 99
    assert (copy.predict(X) == model.predict(X)).mean() > 0.9
    assert not list(Path().iterdir())
    assert not capfd.readouterr().out


def test_a_copy_reads_no_file_that_the_model_names(tmp_path):
    (borders := tmp_path / "borders.tsv").write_text("0\t1.5\n")
    model = cat(iterations=2, input_borders=str(borders)).fit(X[["shop"]] / 10, Y)
    borders.unlink()
    assert untrained(model).fit(X[["shop"]], Y).tree_count_ == 2


def test_it_is_saved(tmp_path, model):
    save(model, tmp_path / "model.skops")
    assert (load(tmp_path / "model.skops").predict_proba(X) == model.predict_proba(X)).all()
