from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from stockade import ThreatModel, probe
from stockade.report.html import as_page
from stockade.report.sections.probing import answers, headline, probing_blocks
from stockade.report.terminal import as_text

Y = np.arange(600) % 2
X = np.random.default_rng(0).normal(Y[:, None], 0.15, (600, 2))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_hiding_notices_an_attack_but_not_one_from_benign_samples():
    frame = pd.DataFrame(X, columns=["<b>x", "y"])
    found = probe(frame, Y, designs="hidden", attackers="anchor,benign")
    anchor, benign = found.models[0].outcomes
    assert anchor.attack_rate > 0.8
    assert anchor.alarm_after < 1000
    assert anchor.mean("hidden_attack_rate") < benign.mean("hidden_attack_rate")
    assert sum(found.parts.values()) == len(Y)
    assert found.timelines[1].alarms
    page = as_page(probing_blocks(found))
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page


def test_no_seed_is_an_outcome_and_not_a_rate():
    found = probe(X, Y, lambda rows: np.ones(len(rows), int), attackers="anchor")
    assert found.models[0].outcomes[0].attack_rate is None
    assert "does not show that none exists" in headline(found)
    assert "no seed found" in as_text(probing_blocks(found))
    said = answers(found.models[0])
    assert "cannot be watched" in said["noticed"]
    assert "cannot be retrained" in said["recovered"]


def test_a_model_whose_first_class_is_malicious_is_retrained():
    labels = np.where(Y, "fraud", "legit")
    model = LogisticRegression().fit(X[:100], labels[:100])
    [probed] = probe(X[100:], labels[100:], model, attackers="anchor").models
    assert probed.clean_accuracy > 0.95
    assert probed.outcomes[0].count("confirmed") == 1


def test_a_fixed_column_keeps_the_attack_from_the_benign_data():
    frame, threat = pd.DataFrame(X, columns=["a", "b"]), {"b": {"direction": "fixed"}}
    found = probe(
        frame, Y, designs="simple", attackers="benign", threat=ThreatModel(columns=threat)
    )
    assert (found.models[0].outcomes[0].mean("data_leak") or 0) < 0.3


def test_one_class_accepts_new_benign_samples_of_wide_sparse_data():
    wide = sparse.csr_matrix(np.random.default_rng(0).random((200, 600)) < 0.2, dtype=float)
    found = probe(wide, Y[:200], designs="around-benign", attackers="benign")
    assert found.models[0].false_positive_rate < 0.7


def test_the_command_takes_categories_and_gaps(run, table):
    table.assign(links=table.links.mask(table.index % 9 == 0)).to_csv("data.csv", index=False)
    options = "--designs", "simple", "--attackers", "benign", "--repeats", 2
    record = run("probe", "data.csv", *options, "--json", "--out", "out").record
    assert (record["format"], record["data"]["samples"]) == (1, 120)
    assert [it["queries"] for it in record["models"][0]["attackers"][0]["runs"]] == [10, 10]
    assert "Would we notice?" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--designs", "best"], "--designs knows"),
        (["--attackers", ""], "--attackers knows"),
        (["--repeats", 0], "1 or more"),
        (["--threshold", 1], "needs --model"),
        (["--model", "m.skops", "--designs", "simple"], "not both"),
    ],
)
def test_bad_options_fail_before_any_data_is_read(run, options, reason):
    run("probe", "absent.csv", *options).assert_refused(reason)
