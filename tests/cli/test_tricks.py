import pandas as pd
import pytest

from stockade import save
from tests.attacks.test_tricks import X, Y, bag

AUDIT = "audit", "mail.csv", "--model", "model.skops", "--text", "text", "--budget", 1, "--json"


@pytest.fixture(autouse=True)
def files(run):
    """Under padding 40% is detected and proven; every other trick lets all through."""
    pd.DataFrame({"text": X, "label": Y}).to_csv("mail.csv", index=False)
    save(bag([2, -1, -1, 1, 3, -1], -1.1), "model.skops")


def test_every_gate_must_pass(run):
    passed = run(*AUDIT, "--fail-under", "0.4@padding", "--fail-under", "80%@0")
    assert passed.status == 0
    assert [gate["certified"] for gate in passed.record["gates"]] == [True, True]
    failed = run(*AUDIT, "--fail-under", "0.5@padding", "--fail-under", "80%@0")
    assert failed.status == 1
    assert [gate["passed"] for gate in failed.record["gates"]] == [False, True]
    assert "40.0% detected with padding, under the required 50%" in failed.err


def test_a_trick_without_a_proof_passes_only_if_that_is_accepted(run):
    save(bag([2, 0, 0, 1, 3, 0], 1), "model.skops")
    gate = "--fail-under", "0.9@spacing+padding"
    assert run(*AUDIT, *gate).status == 1
    accepted = run(*AUDIT, *gate, "--accept-uncertified")
    assert accepted.status == 0
    assert accepted.record["gates"][0]["certified"] is False


def test_tricks_can_be_turned_off(run):
    assert run(*AUDIT, "--no-tricks").record["models"][0]["tricks"] == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["0.5@paddding"], "or a trick (padding, "),
        (["0.5@hidden_html"], "does not apply here"),
        (["0.5@padding", "--no-tricks"], "leave out --no-tricks"),
    ],
)
def test_a_gate_on_a_trick_that_is_not_tried_is_refused(run, options, message):
    refused = run(*AUDIT, "--fail-under", *options)
    assert refused.status == 2
    assert message in refused.err
