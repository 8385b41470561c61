import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def test_main_job(run, shared_data):
    done = run("audit", shared_data / "spamassassin-public-corpus.tar.xz", "--out", "out")
    assert (done.status, done.err) == (0, "")
    text = Path("out/result.json").read_text()
    record = json.loads(text)
    assert [record["data"][key] for key in ("samples", "malicious", "benign")] == [6046, 1896, 4150]
    assert [model["name"] for model in record["models"]] == ["svm", "lr"]
    for model in record["models"]:
        assert model["detection_rate"] == model["certified_rate"]
        assert model["detection_rate"][0] > 0.9
        assert model["false_positive_rate"] < 0.03
    assert "half the spam gets through with" in record["headline"].lower()
    assert record["headline"] in done.out
    assert record["headline"] in Path("out/report.html").read_text(encoding="utf-8")
    assert str(shared_data) not in text


@pytest.mark.usefixtures("table")
def test_summary_says_how_the_data_was_read_and_writes_nothing(run):
    done = run("audit", "data.csv")
    assert (done.status, done.err) == (0, "")
    for part in ("column 'label'", "column 'id'", "False positives", "certified", "Unknown"):
        assert part in done.out
    assert "Too few benign" in done.out
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_the_manual_shows_what_the_command_prints(run):
    page = (Path(__file__).parents[2] / "docs" / "auditing.md").read_text(encoding="utf-8")
    ((arguments, shown),) = re.findall(r"```console\n\$ stockade (.*?)\n(.*?)```", page, re.DOTALL)
    assert run(*arguments.split()).out == shown


def test_json_is_alone_and_follows_the_seed(run):
    options = ("audit", "--example", "mail", "--limit", 200, "--json")
    first = run(*options, "--out", "out")
    assert first.out == Path("out/result.json").read_text() == run(*options).out
    assert first.record["models"] != run(*options, "--seed", 1).record["models"]
    assert first.record["data"]["samples"] == 2000


@pytest.mark.usefixtures("table")
def test_gate(run):
    passed = run("audit", "data.csv", "--fail-under", "0.5@0")
    assert passed.status == 0
    assert "Gate passed for svm" in passed.out
    assert "; certified" in passed.out

    failed = run("audit", "data.csv", "--fail-under", "0.8@5", "--out", "out", "--json")
    assert failed.status == 1
    assert [gate["passed"] for gate in failed.record["gates"]] == [False, False]
    assert "Gate FAILED for svm: 0.0% detected at cost 5" in failed.err
    assert "Gate failed" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("table")
def test_every_recipe(run):
    names = ["svm", "lr", "rbf", "mlp", "forest", "boosting"]
    done = run("audit", "data.csv", "--train", ",".join(names), "--budget", 3, "--out", "out")
    models = json.loads(Path("out/result.json").read_text())["models"]
    assert [model["name"] for model in models] == names
    for model in models:
        # The label depends on two columns alone.
        assert model["detection_rate"][0] > 0.7
        assert model["detection_rate"][2] == 0
    assert all(model["detection_rate"] == model["certified_rate"] for model in models[-2:])
    headings = [line.split() for line in done.out.splitlines()]
    assert all(names[at : at + 2] in headings for at in (0, 2, 4))
    assert all(name in run("audit", "--help").out for name in names)


def test_limited_knowledge_and_its_gate(run):
    options = ("audit", "--example", "mail", "--limit", 400, "--train", "svm", "--json")
    limited = ("--knowledge", "limited", "--surrogate-samples", 40, "--surrogate-draws", 3)
    known, guessed = (run(*options, *more, "--fail-under", "0.55@5") for more in ((), limited))
    (plain,), (model,) = known.record["models"], guessed.record["models"]
    assert (model["surrogate"], len(model["draws"])) == ({"model": "LinearSVC", "samples": 40}, 3)
    assert model["perfect"]["detection_rate"] == plain["detection_rate"]
    assert model["hardness"] > plain["hardness"]

    assert (known.status, guessed.status) == (1, 1)
    accepted = run(*options, *limited, "--fail-under", "0.55@5", "--accept-uncertified")
    assert accepted.status == 0
    (gate,) = accepted.record["gates"]
    assert not gate["certified"]
    assert gate["reason"].startswith(f"with limited knowledge, {model['detection_rate'][5]:.1%}")
    assert f"with perfect knowledge, {plain['detection_rate'][5]:.1%}" in gate["reason"]


@pytest.mark.usefixtures("table")
def test_a_failed_surrogate_earns_no_pass(run, monkeypatch):
    monkeypatch.setattr("stockade.evaluation.limited.attacker.lower_scores", lambda *_: True)
    gate = "--fail-under", "0.5@5", "--accept-uncertified"
    done = run("audit", "data.csv", "--knowledge", "limited", *gate, "--json")
    assert done.status == 1
    assert done.record["models"][0]["detection_rate"][5] > 0.5
    assert "as evaded leaves 0.0%" in done.err


def test_own_split_and_thresholds(run, table):
    table[:80].to_csv("first.csv", index=False)
    table[80:].to_csv("second.csv", index=False)
    options = ("audit", "first.csv", "--test", "second.csv", "--train", "lr", "--json")
    (model,) = run(*options, "--threshold", -0.25, "--show-samples").record["models"]
    assert (model["threshold"], model["threshold_origin"]) == (-0.25, "given")
    assert [it["name"] for it in model["samples"]] == [*table[80:].query("label == 'spam'").id]
    (model,) = run(*options, "--fpr", 0).record["models"]
    assert (model["false_positive_rate"], model["threshold_origin"]) == (0, "evaluation")


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
def test_the_printed_threat_file_changes_nothing(run, table, norm):
    table.replace("de", "d\u202ee\x9b").to_csv("data.csv", index=False)
    printed = run("threat", "data.csv", "--norm", norm)
    assert printed.out.replace("\n", "").isprintable()
    assert not any(tomllib.loads(printed.out)["columns"].values())
    uncommented = printed.out[printed.out.index("[columns") :].replace("\n# ", "\n")
    assert tomllib.loads(uncommented)["columns"]["country"]["values"][0] == "d\u202ee\x9b"
    assert "column 'label'" in printed.err
    Path("full.toml").write_text(printed.out, encoding="utf-8")
    Path("bare.toml").write_text(f'norm = "{norm}"')
    full, bare = (
        run("audit", "data.csv", "--threat", name, "--json").record["models"][0]["samples"]
        for name in ("full.toml", "bare.toml")
    )
    assert full == bare


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("", "name a command"),
        ("adit", "No such command"),
        ("audit", "no data given"),
        ("audit missing.csv", "missing.csv"),
        ("audit data.csv --nope", "No such option"),
        ("audit data.csv --budget lots", "--budget"),
        ("audit data.csv --label verdict", "'verdict'"),
        ("audit data.csv --example mail", "--example"),
        ("audit --example cats", "mail, payments or digits"),
        ("threat data.csv --norm l3", "l0, l1, l2"),
        # These name a missing file, to show that the option is judged first.
        ("audit missing.csv --budget nan", "--budget"),
        ("audit missing.csv --effort -1", "--effort"),
        ("audit missing.csv --fpr 1", "--fpr"),
        ("audit missing.csv --fpr 0.1 --threshold 0", "not both"),
        ("audit missing.csv --model m.skops --train lr", "not both"),
        ("audit missing.csv --train magic", "--train"),
        ("audit missing.csv --knowledge some", "perfect or limited"),
        ("audit missing.csv --surrogate-draws 3", "need --knowledge limited"),
        ("audit missing.csv --knowledge limited --surrogate-draws 0", "--surrogate-draws"),
        ("audit missing.csv --knowledge limited --surrogate-samples 3", "--surrogate-samples"),
        ("audit missing.csv --limit 0", "--limit"),
        ("audit missing.csv --jobs 0", "--jobs"),
        ("audit missing.csv --seed -1", "--seed"),
        ("audit missing.csv --fail-under 80", "0.8@5"),
        ("audit missing.csv --accept-uncertified", "needs --fail-under"),
        ("audit missing.csv --fail-under 0.8@60", "--budget"),
        ("audit missing.csv --threat none.toml", "none.toml"),
        ("audit missing.csv --out data.csv", "cannot write"),
    ],
)
def test_bad_usage(run, arguments, reason):
    run(*arguments.split()).assert_refused(reason)


def test_a_failed_run_leaves_no_folder(run, table):
    table.assign(label="spam").to_csv("data.csv", index=False)
    run("audit", "data.csv", "--out", "new/out").assert_refused("one class")
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_errors_are_inert(run):
    refused = run("audit", "a\x1b[2J\n\u202e\udcff.csv")
    refused.assert_refused("csv")
    assert refused.err.strip().isprintable()


def test_a_table_of_few_distinct_rows_is_judged_whole_in_the_headline(run):
    random, labels = np.random.default_rng(0), np.arange(2000) % 4 == 0
    flags = random.random((2000, 3)) < np.where(labels, 0.8, 0.1)[:, None]
    pd.DataFrame(flags * 1, columns=list("abc")).assign(label=labels * 1).to_csv(
        "d.csv", index=False
    )
    headline = run("audit", "d.csv", "--train", "lr", "--json").record["headline"]
    detected, false = map(float, re.findall(r"([\d.]+)%", headline.partition("not typical")[2]))
    assert detected > 45
    assert false <= 1
