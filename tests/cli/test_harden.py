import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from stockade import load

MAIL = ("harden", "--example", "mail", "--limit", 300, "--budget", 10)


def test_out_gets_the_report_and_a_model_that_takes_raw_samples(run, tmp_path):
    done, out = run(*MAIL, "--out", "out"), tmp_path / "out"
    assert done.status == 0, done.err
    record = json.loads((out / "result.json").read_text(), parse_constant=pytest.fail)
    assert done.out.startswith(record["headline"])
    assert done.out.endswith("Wrote out/report.html, out/result.json and out/model.skops.\n")
    assert [model["name"] for model in record["models"]] == ["baseline", "hardened"]
    assert record["data"]["samples"] > 300 > record["data"]["trained_on"]
    assert record["headline"] in (out / "report.html").read_text()
    assert load(out / "model.skops").predict(["hello"])[0] in ("ham", "spam")


def test_without_out_it_says_that_nothing_was_saved(run, tmp_path):
    done = run(*MAIL, "--json")
    assert done.record["hardening"]["max_loss"] == 0.01
    assert "The model was not saved" in done.err
    assert not list(tmp_path.iterdir())


def test_the_hardened_model_can_take_the_place_of_the_users(run, table, tmp_path):
    columns, is_ham = table[["links", "account age"]], (table.label == "ham").astype(int)
    skops.io.dump(mine := LogisticRegression().fit(columns, 1 - is_ham), "m.skops")
    done = run("harden", "data.csv", "--model", "m.skops", "--budget", 2, "--out", "out")
    assert done.status == 0, done.err
    predicted = load(tmp_path / "out" / "model.skops").predict(columns)
    assert set(predicted) <= {0, 1}
    assert predicted[is_ham == 1].mean() < mine.predict(columns)[is_ham == 1].mean() + 0.1


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--max-loss", 5), "must be from 0 to 1"),
        (("--max-loss", "nan"), "must be from 0 to 1"),
        (("--max-features", 0), "must be 1 or more"),
        (("--fpr", 5), "must be at least 0 and under 1"),
        (("--effort", -1), "effort (--effort) must be"),
        (("--budget", 0), "the budget must be above 0"),
        (("--out", "taken"), "model.skops: it exists, and is not a file"),
    ],
)
def test_bad_options_are_refused_before_the_run(run, tmp_path, monkeypatch, options, reason):
    monkeypatch.setattr("stockade.workflows.job.Job.read_split", lambda *_: pytest.fail("ran"))
    (tmp_path / "taken" / "model.skops").mkdir(parents=True)
    run(*MAIL, *options).assert_refused(reason)


def test_the_users_model_is_never_written_over(run, table, tmp_path):
    (mine := tmp_path / "model.skops").write_bytes(b"mine")
    done = run("harden", "data.csv", "--model", mine, "--out", ".")
    assert (done.status, mine.read_bytes()) == (2, b"mine")
    assert "read as input" in done.err
    assert done.out.startswith("Nothing was trained or written")


def test_a_held_out_loss_beyond_chance_fails(run, tmp_path):
    def write(name, weak_noise, seed):
        y = np.arange(400) % 2
        noise = np.random.default_rng(seed).random((400, 41)) < [0, *[weak_noise] * 40]
        frame = pd.DataFrame(y[:, None] ^ noise).add_prefix("c")
        frame.assign(label=y).to_csv(name, index=False)
        return frame, y

    # The user's model reads the first column. The others stop telling anything in the test data.
    frame, y = write("train.csv", 0.15, 0)
    write("test.csv", 0.5, 1)
    skops.io.dump(DecisionTreeClassifier().fit(frame, y), "m.skops")
    quick = "--budget", 3, "--effort", 0.1, "--out", "out"
    done = run("harden", "train.csv", "--test", "test.csv", "--model", "m.skops", *quick)
    assert done.status == 1
    assert "by more than chance. Do not use this model." in done.out.splitlines()[0]
    assert json.loads((tmp_path / "out" / "result.json").read_text())["hardening"]["lost_too_much"]


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_booster_that_is_kept_is_saved_with_its_scores_and_proofs(run, request, name):
    library, random = request.getfixturevalue(name), np.random.default_rng(0)
    y = np.arange(400) % 2
    channel = pd.Categorical.from_codes(random.binomial(2, 0.3 + 0.4 * y), ["web", "pos", "app"])
    X = pd.DataFrame({"amount": random.normal(y).round(2), "channel": channel})
    X.assign(label=y)[200:].to_csv("new.csv", index=False)
    if name == "lightgbm":
        booster = library.LGBMClassifier(n_estimators=5, verbose=-1).fit(X[:200], y[:200]).booster_
    else:
        model = library.XGBClassifier(n_estimators=5, max_depth=2, enable_categorical=True)
        booster = model.fit(X[:200], y[:200]).get_booster()
    booster.save_model("mine.json")
    Path("fixed.toml").write_text('[default]\ndirection = "fixed"')
    done = run("harden", "new.csv", "--model", "mine.json", "--threat", "fixed.toml", "--out", "o")
    assert done.status == 0, done.err
    assert "comes back unchanged" in done.out
    files = "mine.json", "o/model.skops"
    scores, saved_scores = (run("classify", file, "new.csv").out for file in files)
    assert scores == saved_scores != ""
    audited, saved = (run("audit", "new.csv", "--model", it, "--json").record for it in files)
    assert audited["headline"] == saved["headline"]
    assert saved["models"][0]["hardness"] == audited["models"][0]["hardness"]
