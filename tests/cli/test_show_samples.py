"""Secrets are planted in the data, and looked for in all that a command prints and writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import audit

SPAM = "pills 4929123456789012 or 5500-8231 7766-9044 from qzalice@qzbank.example"
HAM = "meeting at https://qzintranet.example/qzpath on 203.0.113.77, call 07700900123"
# Whole, and in the pieces that a tokenizer makes of them.
IN_TEXTS = ["4929123456789012", "8231", "qzalice", "qzbank", "qzintranet", "qzpath", "07700900123"]
# Its words may be changes, but only an excerpt has them in a row.
UNCHANGED = "a grave diagnosis"
LABELS = ["ham", "spam"] * 40
TEXTS = [f"{UNCHANGED} {SPAM if it == 'spam' else HAM} n{at}" for at, it in enumerate(LABELS)]


def outputs(run, *arguments):
    done = run(*arguments, "--out", "out")
    assert done.status == 0, done.err
    files = (Path("out", name).read_text() for name in ("report.html", "result.json"))
    return "\n".join([done.out, done.err, *files])


def found(secrets, text):
    return [secret for secret in secrets if secret in text]


def sample_names():
    samples = json.loads(Path("out/result.json").read_text())["models"][0]["samples"]
    return [sample["name"] for sample in samples]


@pytest.fixture
def model():
    return make_pipeline(CountVectorizer(), LogisticRegression()).fit(TEXTS, LABELS)


@pytest.fixture
def texts(tmp_path, model):
    names = [f"qzticket{at}" for at in range(len(TEXTS))]
    table = pd.DataFrame({"id": names, "text": TEXTS, "label": LABELS})
    table.to_csv(tmp_path / "texts.csv", index=False)
    skops.io.dump(model, tmp_path / "m.skops")
    return [*IN_TEXTS, UNCHANGED, "qzticket"]


@pytest.fixture
def mail(tmp_path):
    for at, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        head = f"From: qzbob@example.org\nMessage-ID: <qzid{at}@example.org>\nSubject: hello"
        (tmp_path / label / f"qzfile{at}.eml").write_text(f"{head}\n\n{text}\n")
    return [*IN_TEXTS, UNCHANGED, "qzfile", "qzbob", "qzid"]


@pytest.fixture
def payments(tmp_path):
    """Fraud has a large amount, a high card number and one of two payees."""
    is_fraud, random = np.arange(120) % 2 == 1, np.random.default_rng(0)
    pd.DataFrame(
        {
            "id": [f"qzpayment{at}" for at in range(120)],
            "amount": np.where(is_fraud, 87654.31, random.uniform(1, 9, 120).round(2)),
            "card": np.where(is_fraud, 4929123456789012, 4000987654321098),
            "payee": np.where(is_fraud, "qzmule@qzbank.example", "qzshop@qzbank.example"),
            "age": random.integers(20, 80, 120),
            "ward": random.choice(["qzoncology", "qzmaternity"], 120),
            "label": np.where(is_fraud, "fraud", "legit"),
        }
    ).to_csv(tmp_path / "payments.csv", index=False)
    return ["qzpayment", "87654.31", "4929123456789012", "4000987654321098", "qzbank", "qzoncology"]


@pytest.mark.parametrize(
    "command",
    [
        ["audit", "--model", "m.skops", "--good-words", "frequent,indicative", "--poison"],
        ["audit", "--train", "lr", "--knowledge", "limited", "--surrogate-draws", 1, "--budget", 9],
        ["harden", "--budget", 3, "--effort", 0.1],
    ],
)
def test_texts_stay_out(run, texts, command):
    assert found(texts, outputs(run, *command, "texts.csv")) == []


def test_positions_and_changes_stay_in(run, texts):
    shown = outputs(run, "audit", "texts.csv", "--model", "m.skops")
    assert sample_names()[:2] == ["sample 2", "sample 4"]
    assert "[number]" in shown or "[address]" in shown
    pd.read_csv("texts.csv").drop(columns="id").to_csv("texts.csv", index=False)
    outputs(run, "audit", "texts.csv", "--model", "m.skops")
    assert sample_names()[:2] == ["texts.csv, row 2", "texts.csv, row 4"]


def test_texts_are_shown_when_asked(run, texts):
    asked = "--model", "m.skops", "--good-words", "frequent", "--show-samples"
    assert found(texts, outputs(run, "audit", "texts.csv", *asked)) == texts
    assert sample_names()[:2] == ["qzticket1", "qzticket3"]


def test_harden_shows_texts_when_asked(run, texts):
    shown = outputs(run, "harden", "texts.csv", "--budget", 20, "--effort", 0.1, "--show-samples")
    assert {"qzticket", UNCHANGED} <= {*found(texts, shown)}


@pytest.mark.parametrize("given", ["*am", "*am/*"])
def test_mail_and_its_file_names_stay_out(run, mail, given):
    command = "audit", *sorted(Path().glob(given)), "--train", "lr"
    assert found(mail, outputs(run, *command)) == []
    assert {"qzfile", UNCHANGED} <= {*found(mail, outputs(run, *command, "--show-samples"))}


def test_mail_for_a_filter_stays_out(run, mail):
    command = "audit", "ham", "spam", "--filter", "awk '/qzalice/ {n++} END {print n+0}'"
    command += "--threshold", 0.5, "--limit", 4, "--budget", 1
    assert found(mail, outputs(run, *command)) == []
    assert "qzalice" in outputs(run, *command, "--show-samples")


def test_cells_stay_out_unless_asked(run, payments):
    command = "audit", "payments.csv", "--train", "lr"
    assert found(payments, shown := outputs(run, *command)) == []
    assert "one of 3 values" in shown
    assert found(payments, outputs(run, *command, "--show-samples")) == payments


def test_notes_quote_no_cell_or_line(run, payments):
    header, first, *rows = Path("payments.csv").read_text().splitlines()
    cells = first.split(",")
    cells[header.split(",").index("age")] = "qzstray"
    lines = ["Statement for qztitle", "", header, ",".join(cells), *rows, "Printed by qzfooter", ""]
    Path("payments.csv").write_text("\n".join(lines))
    command, quotations = ("audit", "payments.csv"), ["qztitle", "qzstray", "qzfooter"]
    assert found(quotations, shown := outputs(run, *command)) == []
    assert "Took 1 cell in 1 row as missing for not fitting the column's type, in 'age'." in shown
    assert found(quotations, outputs(run, *command, "--show-samples")) == quotations


def test_notes_name_no_file_that_was_left_out(run, mail):
    Path("drafts").mkdir()
    Path("drafts/qzdraft.eml").write_text("From: a@example.org\nSubject: hi\n\nhello\n")
    Path("ham/qzphoto.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    command, names = ("audit", "ham", "spam", "drafts", "--train", "lr"), ["qzdraft", "qzphoto"]
    assert found(names, outputs(run, *command)) == []
    assert found(names, outputs(run, *command, "--show-samples")) == names


def test_probing_shows_no_cell_unless_asked(run, payments):
    command = "probe", "payments.csv", "--designs", "simple", "--attackers", "benign"
    assert found(payments, outputs(run, *command)) == []
    assert found(payments, outputs(run, *command, "--show-samples")) == payments[1:]


def test_python_has_the_same_choice(model, tmp_path):
    result, path = audit(model, TEXTS, LABELS), tmp_path / "output"
    for write in (result.to_html, result.to_json):
        write(path)
        assert found([*IN_TEXTS, UNCHANGED], path.read_text()) == []
        write(path, show_samples=True)
        assert found(IN_TEXTS, path.read_text())
    assert found(IN_TEXTS, repr(result) + result._repr_html_()) == []
