import gzip
import json
import signal
import subprocess
import sys
import threading
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import InputError, Monitor, load, save
from stockade.defenses import HiddenFeatureClassifier
from stockade.io.sources import files
from stockade.monitoring import state_files
from stockade.monitoring.readiness import carry_reference

WATCH = ("monitor", "model.skops")
RESUMED = (*WATCH, "log.csv", "--state", "state.json", "--json")


def traffic(count, links=0, age=0, seed=0):
    numbers = np.random.default_rng(seed).normal([links, age], 0.1, (count, 2)).round(4)
    return pd.DataFrame(numbers, columns=["links", "age"])


def labelled(count):
    rows = pd.concat([traffic(count, seed=1), traffic(count, 1, 1, seed=2)], ignore_index=True)
    return rows, np.repeat(["ham", "spam"], count)


CLEAN = traffic(300)
ATTACKED = pd.concat([CLEAN, traffic(40, age=1)], ignore_index=True)


@pytest.fixture(autouse=True)
def _model(tmp_path):
    model = HiddenFeatureClassifier(LogisticRegression(), hide=[1]).fit(*labelled(50))
    carry_reference(model, traffic(300, seed=3))
    save(model, tmp_path / "model.skops")


def write(text, name="log.csv"):
    Path(name).write_text(text if isinstance(text, str) else text.to_csv(index=False))


def read_in_chunks_of(size, monkeypatch):
    monkeypatch.setattr(files, "HEAD_BYTES", size)
    monkeypatch.setattr(files, "CHUNK_BYTES", size)


def saved():
    return json.loads(Path("state.json").read_text())


def test_no_alarm_is_no_proof(run):
    write(CLEAN)
    done = run(*WATCH, "log.csv")
    assert (done.status, done.err) == (0, "")
    for words in ("No alarm in 300 samples", "not rule out", "10,000 samples is at most 1%"):
        assert words in done.out


def test_an_alarm_names_samples_and_columns_as_plain_text(run):
    write(ATTACKED.assign(id=[f"\x1b[2J{at}" for at in range(340)])[["id", "age", "links"]])
    done = run(*WATCH, "log.csv", "--out", "out", "--show-samples")
    record = json.loads(Path("out/monitor.json").read_text())
    assert (done.status, record["format"], record["alarm"]) == (1, 1, True)
    assert 300 <= record["alarm_at"] < 320
    worst = ATTACKED.age.idxmax()
    assert f"?[2J{worst} (log.csv, line {worst + 2})" in done.out
    assert "age: up" in done.out
    assert "matched them by name" in done.err


def test_by_default_an_alarm_gives_positions_and_quotes_nothing(run):
    write(ATTACKED.assign(id=[f"qzuser{at}" for at in range(340)]))
    with Path("log.csv").open("a") as log:
        log.write("qzstray,0,qzuser\n")
    done = run(*WATCH, "log.csv", "--out", "out")
    assert f"  log.csv, line {ATTACKED.age.idxmax() + 2}\n" in done.out
    saved = Path("out/monitor.json").read_text()
    assert "is no number" in saved
    assert "qz" not in done.out + done.err + saved


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("1,2,3\n0,0\n", "line 302 has 3 cells"),
        ("0.1", "line 302 has 1 cell where 2 are expected; it may be half-written"),
        ('0,"0.1\n', "line 302 has a quoted cell"),
        ("oops,0\n0,0\n", "line 302 has no value for 'links'"),
    ],
)
def test_rows_before_a_bad_one_count_once(run, bad, message):
    write(CLEAN.to_csv(index=False) + bad)
    done = run(*RESUMED)
    assert (done.status, saved()["samples"]) == (2, 300)
    assert message in done.err
    assert message in json.loads(done.out)["error"]
    write(ATTACKED)
    record = run(*RESUMED).record
    assert (record["samples"], record["new_samples"], record["alarm"]) == (340, 40, True)


def test_a_missing_column_is_named_and_the_state_survives(run):
    write(CLEAN)
    run(*RESUMED)
    before = saved()
    write(CLEAN[["links"]].assign(other=1), "new.csv")
    run(*WATCH, "new.csv", "--state", "state.json").assert_refused("lacks: 'age'")
    assert saved() == before


def test_resuming_in_the_middle_of_a_number_changes_nothing(run):
    whole = ATTACKED.to_csv(index=False)
    write(whole[: whole.index("\n", len(whole) // 3) - 2])
    assert "left it for the next run" in run(*RESUMED).err
    write(whole)
    resumed, at_once = run(*RESUMED).record, run(*WATCH, "log.csv", "--json").record
    assert resumed | {"new_samples": 340} == at_once
    assert run(*RESUMED).record["new_samples"] == 0
    assert run(*(it for it in RESUMED if it != "--json")).out.endswith("added 0 new samples.\n")


def test_a_replaced_file_is_read_from_its_start(run):
    write(CLEAN)
    run(*RESUMED)
    write(traffic(400, seed=9))
    done = run(*RESUMED)
    assert (done.record["samples"], "was replaced" in done.err) == (700, True)


NOTED = ATTACKED.assign(note='two\nlines; "é"')
FORMS = {
    "title.csv": ("Export\n\n" + NOTED.to_csv(sep=";", decimal=",", index=False)).encode("cp1252"),
    "wide.tsv": NOTED.to_csv(sep="\t", index=False, lineterminator="\r\n").encode("utf-16"),
    "bare.csv": ATTACKED.to_csv(index=False, header=False).rstrip().encode(),
    "footer.csv": (ATTACKED.to_csv(index=False) + "(340 rows)\n").encode(),
    "log.jsonl.gz": gzip.compress(NOTED.to_json(orient="records", lines=True).encode()),
    "whole.json": ATTACKED.to_json(orient="records", indent=1).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_neither_format_nor_batch_size_changes_the_result(run, monkeypatch, name):
    def result(path):
        record = run(*WATCH, path, "--json").record
        suspects = [(it["position"], it["suspicion"]) for it in record["suspects"]]
        return record["stream"], record["alarm_at"], record["moved"], suspects

    write(ATTACKED)
    Path(name).write_bytes(FORMS[name])
    expected = result("log.csv")
    assert result(name) == expected
    read_in_chunks_of(301, monkeypatch)
    assert result(name) == expected


def test_a_half_written_json_line_is_named(run):
    write(CLEAN.to_json(orient="records", lines=True) + '{"links": 0', "log.jsonl")
    done = run(*WATCH, "log.jsonl", "--state", "state.json")
    assert (done.status, saved()["samples"]) == (2, 300)
    assert "line 301 is not valid JSON" in done.err


def test_svmlight_with_a_labelled_reference(run):
    rows, labels = labelled(100)
    save(LogisticRegression().fit(rows.to_numpy(), labels), "model.skops")
    dump_svmlight_file(rows, labels == "spam", "clean.svm", zero_based=False)
    write(Path("clean.svm").read_text() + "0 1:x\n", "log.svm")
    done = run(*WATCH, "log.svm", "--reference", "clean.svm", "--state", "state.json")
    assert (done.status, saved()["samples"], "margin density" in saved()["tallies"]) == (
        2,
        200,
        True,
    )
    assert "log.svm: line 201" in done.err


@pytest.mark.parametrize("form", ["lines.txt", "box.mbox", "folder"])
def test_texts_that_grow_count_once(run, monkeypatch, form):
    texts = [f"{words} n{at}" for at in range(40) for words in ("cheap pills", "meeting notes")]
    labels = ["spam", "ham"] * 40
    save(make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels), "model.skops")
    write(pd.DataFrame({"text": texts, "kind": labels}), "clean.csv")
    mails = [f"From a Mon\nFrom: a@example.org\nSubject: {it}\n\n{it}\n" for it in texts * 4]
    read_in_chunks_of(301, monkeypatch)
    options = ("--reference", "clean.csv", "--label", "kind", "--state", "state.json", "--json")
    for count in (30, 320):
        if form == "folder":
            Path(form).mkdir(exist_ok=True)
            for at, mail in enumerate(mails[:count]):
                write(mail, f"folder/{at}")
        else:
            write("\n".join((mails if "mbox" in form else texts * 4)[:count]) + "\n", form)
        record = run(*WATCH, form, *options).record
        assert (record["samples"], record["stream"]["accepted"]) == (count, count // 2)


def test_memory_does_not_grow_with_the_stream(run, monkeypatch):
    def peak(count):
        write(traffic(count).assign(note="x" * 200))
        tracemalloc.start()
        try:
            assert run(*RESUMED).record["new_samples"] == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            Path("state.json").unlink()

    read_in_chunks_of(2**18, monkeypatch)
    peak(10)
    assert peak(4_000) * 1.3 > peak(40_000)


def test_an_open_pipe_raises_the_alarm_and_ctrl_c_keeps_the_state(tmp_path):
    command = [sys.executable, "-m", "stockade", *WATCH, "-", "--state", "state.json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, text=True, preexec_fn=heed, **pipes) as process:
        watchdog = threading.Timer(90, process.kill)
        watchdog.start()
        process.stdin.write(ATTACKED.tail(60).to_csv(index=False))
        process.stdin.flush()
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        status = process.wait()
        watchdog.cancel()
    assert first.startswith("ALARM")
    assert status == 130
    assert json.loads((tmp_path / "state.json").read_text())["samples"] == 60


def test_a_state_in_use_is_refused_until_its_monitor_is_killed(run, monkeypatch):
    monkeypatch.setattr(state_files, "_SECONDS_TO_WAIT", 0)
    write(CLEAN)
    command = [sys.executable, "-m", "stockade", *WATCH, "-", "--state", "state.json"]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
        try:
            it.stdin.write(ATTACKED.tail(60).to_csv(index=False))
            it.stdin.flush()
            assert it.stdout.readline().startswith("ALARM")
            run(*RESUMED).assert_refused("another monitor is using state.json")
            with pytest.raises(InputError, match="another monitor is using"):
                Monitor(load("model.skops")).resume("state.json").save("state.json")
        finally:
            it.kill()
    assert run(*RESUMED).status == 1
    assert saved()["samples"] == 360


def test_a_model_from_harden_needs_no_reference(run):
    rows, labels = labelled(150)
    write(rows.assign(label=labels), "data.csv")
    quick = "--budget", 2, "--effort", 0.1
    assert run("harden", "data.csv", "--hide", 0.5, *quick, "--out", ".").status == 0
    write(CLEAN)
    assert run(*WATCH, "log.csv").status == 0
    write(pd.concat([traffic(100, links=1), traffic(100, age=1)]))
    assert run(*WATCH, "log.csv").status == 1


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((), "no stream"),
        (("absent.csv",), "cannot read absent.csv"),
        (("empty.csv",), "no samples"),
        (("log.csv", "--threshold", "1"), "--reference"),
        (("log.csv", "--threat", "threat.toml"), "--reference"),
        (("log.csv", "--false-alarm-rate", "2"), "between 0 and 1"),
        (("log.csv", "--state", "log.csv"), "not a monitor's state"),
    ],
)
def test_bad_usage(run, arguments, reason):
    write(CLEAN)
    write("", "empty.csv")
    run(*WATCH, *arguments).assert_refused(reason)


def test_a_model_without_names_takes_the_order_of_the_reference(run):
    rows, labels = labelled(100)
    save(HiddenFeatureClassifier(hide=[1]).fit(rows.to_numpy(), labels), "model.skops")
    write(CLEAN, "reference.csv")
    write(ATTACKED[["age", "links"]])
    assert run(*WATCH, "log.csv", "--reference", "reference.csv", "--json").record["alarm"]
    write(ATTACKED.rename(columns={"age": "size"}))
    assert "lacks columns" in run(*WATCH, "log.csv", "--reference", "reference.csv").err


def test_the_outputs_show_the_evidence_and_keep_names_as_text(run):
    write(ATTACKED.assign(id=[f"<script>qz{at}</script>" for at in range(340)]))
    record = run(*WATCH, "log.csv", "--out", "out", "--json", "--show-samples").record
    page = BeautifulSoup(Path("out/monitor.html").read_text(), "html.parser")
    assert page.svg
    assert not page.script
    assert record["finding"] in page.text
    assert "</script> (log.csv, line " in record["finding"]
    lines = Path("out/monitor.prom").read_text().splitlines()
    metrics = dict(it.rsplit(" ", 1) for it in lines if not it.startswith("#"))
    assert metrics['stockade_monitor_alarm{monitor="out"}'] == "1"
    assert metrics['stockade_monitor_samples_total{monitor="out"}'] == "340"
    for name, its in record["signals"].items():
        evidence = metrics[f'stockade_monitor_evidence{{monitor="out",signal="{name}"}}']
        assert float(evidence) == pytest.approx(its["evidence"])


def test_a_shift_is_reported_and_is_no_alarm(run):
    write(traffic(300, age=-0.3))
    done = run(*WATCH, "log.csv", "--out", "out")
    assert (done.status, "but the traffic has shifted" in done.out) == (0, True)
    assert json.loads(Path("out/monitor.json").read_text())["shifted"] == {"age": "down"}
