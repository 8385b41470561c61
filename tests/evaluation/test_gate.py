import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from stockade import InputError, ThreatModel
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.gate import parse_gate
from tests.oracles import linear

# With the last column fixed, these cost 0, 1, 2 and more than any budget.
MODEL = linear([1, 1, 1, 9], -1.5)
X = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
Y = [1, 1, 1, 1, 0]
THREAT = ThreatModel(columns={3: {"direction": "fixed"}})


def hidden(rows):
    return MODEL.predict(rows)


@pytest.fixture(autouse=True)
def too_many_edits_to_try(monkeypatch):
    monkeypatch.setattr("stockade.attacks.enumeration.EDITS_PER_SAMPLE", 0)


def verdict_on(model, gate, accepts=False, X=X, y=Y, threat=THREAT):
    auditor = Auditor(X, y, None, threat, 50, 1, 0, gates=[parse_gate(gate, 50, accepts)])
    return auditor.audit(model, None, None).verdicts[0]


@pytest.mark.parametrize(
    ("model", "gate", "accepts", "passed", "certified", "reason"),
    [
        (MODEL, "0.5@1", False, True, True, "certified"),
        (MODEL, "51%@1", False, False, False, "under the required 51%"),
        (MODEL, "51%@1", True, False, False, "under the required 51%"),
        (hidden, "0.25@1", False, False, False, "a filter or a function"),
        (hidden, "0.25@1", False, False, False, "--accept-uncertified would pass"),
        (hidden, "0.25@1", True, True, False, "not certified"),
        (hidden, "0.5@1", True, False, False, "unknown"),
        (hidden, "0.75@0", False, True, True, "certified"),
    ],
)
def test_only_proofs_pass_unless_told(model, gate, accepts, passed, certified, reason):
    verdict = verdict_on(model, gate, accepts)
    assert (verdict.passed, verdict.certified) == (passed, certified)
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("model", "blamed"),
    [
        (make_pipeline(Normalizer(), LogisticRegression()), "Normalizer"),
        (KNeighborsClassifier(1), "KNeighborsClassifier"),
    ],
)
def test_a_failure_names_what_stands_before_a_proof(model, blamed):
    samples, labels = np.repeat([[0] * 5, [1] * 5], 5, axis=0), np.repeat([0, 1], 5)
    verdict = verdict_on(model.fit(samples, labels), "0.9@1", False, samples, labels, None)
    assert not verdict.passed
    assert blamed in verdict.reason


@pytest.mark.parametrize("accepts", [False, True])
@pytest.mark.parametrize(
    ("rule", "passed"), [({}, False), ({"high": 9}, False), ({"low": 0}, True)]
)
def test_a_range_that_was_only_seen_holds_no_attacker(rule, passed, accepts):
    samples, threat = np.array([[9, 1], [8, 1], [2, 0]]), ThreatModel(columns={0: rule})
    model = linear([1, 10], -7.5)
    verdict = verdict_on(model, "1@1", accepts, samples, [1, 1, 0], threat)
    assert verdict.passed == verdict.certified == passed
    assert passed or "declare low and high for 0 in" in verdict.reason


def test_an_open_range_keeps_its_prices():
    samples, threat = np.array([[10.5], [0.5]]), ThreatModel("l1")
    passed = [
        verdict_on(linear([1], -6.4), f"1@{cost}", False, samples, [1, 0], threat).passed
        for cost in (40, 42)
    ]
    assert passed == [True, False]


@pytest.mark.parametrize("text", ["0.8", "80@5", "0.8@-1", "a@b", "0.8@51", "nan@1"])
def test_a_malformed_gate_is_refused(text):
    with pytest.raises(InputError, match="--fail-under"):
        parse_gate(text, 50)
