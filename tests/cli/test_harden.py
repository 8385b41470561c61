import json

import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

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
    skops.io.dump(LogisticRegression().fit(columns, 1 - is_ham), "m.skops")
    done = run("harden", "data.csv", "--model", "m.skops", "--budget", 2, "--out", "out")
    assert done.status == 0, done.err
    predicted = load(tmp_path / "out" / "model.skops").predict(columns)
    assert set(predicted) <= {0, 1}
    assert predicted[is_ham == 1].mean() < 0.2


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--max-loss", 5), "must be from 0 to 1"),
        (("--max-loss", "nan"), "must be from 0 to 1"),
        (("--max-features", 0), "must be 1 or more"),
        (("--budget", 0), "the budget must be above 0"),
        (("--out", "taken"), "model.skops: it exists, and is not a file"),
    ],
)
def test_bad_options_are_refused_before_the_run(run, tmp_path, monkeypatch, options, reason):
    monkeypatch.setattr("stockade.workflows.harden.run_harden", lambda _: pytest.fail("ran"))
    (tmp_path / "taken" / "model.skops").mkdir(parents=True)
    run(*MAIL, *options).assert_refused(reason)
