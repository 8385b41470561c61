import json
from pathlib import Path

import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

MAIL = ("audit", "--example", "mail", "--limit", 300, "--budget", 20)


def test_milr_brings_good_words_for_every_model(run):
    done = run("audit", "--example", "mail", "--train", "svm,milr", "--out", "out")
    record = json.loads(Path("out/result.json").read_text())
    curves = [(it["model"], it["name"]) for it in record["good_words"]["curves"]]
    assert curves == [(it, name) for it in ("svm", "milr") for name in ("random", "indicative")]
    assert "milr still detects" in done.out
    assert "svm still detects" not in done.out
    assert (
        "good_words" not in run(*MAIL, "--train", "milr", "--good-words", "none", "--json").record
    )


def test_times_are_shown_only_where_they_may_differ(run):
    default, named = run(*MAIL, "--out", "out"), run(*MAIL, "--train", "svm,lr", "--out", "named")
    assert "accuracy" not in default.out
    assert "(of its verdicts), training" in named.out
    assert "Mean absolute error" in Path("out/report.html").read_text()
    text = Path("out/result.json").read_text()
    assert text == Path("named/result.json").read_text()
    record = json.loads(text)
    model, svm = record["models"][0], record["performance"]["models"][0]
    bad, good = model["examined"]["malicious"], model["examined"]["benign"]
    errors = bad * (1 - model["detection_rate"][0]) + good * model["false_positive_rate"]
    assert svm["mean_absolute_error"] == pytest.approx(errors / (bad + good))
    assert svm["accuracy"] == pytest.approx(1 - errors / (bad + good))


def test_poisoning_starts_at_the_audited_model(run):
    record = run(*MAIL, "--train", "lr", "--poison", "--out", "out", "--json").record
    curves = record["poisoning"]["curves"]
    assert [it["attack"] for it in curves] == ["mislabelled", "stuffed", "retrained"]
    assert {it["detection_rate"][0] for it in curves} == {record["models"][0]["detection_rate"][0]}
    assert "20% of the training data" in record["adversary"]["capability"]
    assert "supplies training data" in Path("out/report.html").read_text()


def test_a_model_file_is_poisoned_through_copies(run, table):
    table[["links", "label"]].to_csv("links.csv", index=False)
    model = LogisticRegression().fit(table[["links"]], (table.label == "spam").astype(int))
    skops.io.dump(model, "m.skops")
    record = run("audit", "links.csv", "--model", "m.skops", "--poison", "--json").record
    (curve,) = record["poisoning"]["curves"]
    assert curve["detection_rate"][0] > curve["detection_rate"][-1]


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("command", ["audit", "harden"])
def test_every_output_states_the_adversary(run, command):
    done = run(command, "data.csv", "--budget", 2, "--out", "out")
    adversary = json.loads(Path("out/result.json").read_text())["adversary"]
    assert list(adversary) == ["goal", "knowledge", "capability"]
    assert "up to 2 changed columns" in adversary["capability"]
    for text in adversary.values():
        assert text in done.out
        assert text in Path("out/report.html").read_text()


def test_refusals(run):
    run("audit", "absent", "--filter", "bogofilter", "--poison").assert_refused("never teaches")
    run("audit", "absent", "--good-words", "first,bset").assert_refused("'bset' is none of these")
