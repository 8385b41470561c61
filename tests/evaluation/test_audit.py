import numpy as np
import pytest

from stockade import InputError, ThreatModel, audit
from tests.oracles import linear

# With additions forbidden and the last column fixed, these cost 0, 1, 2 and more than any budget.
MODEL = linear([1, 1, 1, 9], -1.5)
X = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
Y = ["spam"] * 4 + ["ham"]
THREAT = ThreatModel(columns={3: {"direction": "fixed"}})


def hidden(rows):
    return MODEL.predict(rows)


def test_an_exact_audit_has_one_curve():
    result = audit(MODEL, X, Y, THREAT, budget=3)
    assert result.evasions.status.tolist() == ["missed", "evaded", "evaded", "safe"]
    assert result.budgets.tolist() == [0, 1, 2, 3]
    assert result.detection_rate.tolist() == [0.75, 0.5, 0.25, 0.25]
    assert result.certified_rate.tolist() == [0.75, 0.5, 0.25, 0.25]
    assert (result.hardness, result.certified_hardness, result.median_cost) == (1.5, 1.5, 1)
    assert (result.threshold, result.false_positive_rate, result.unknown) == (0, 0, 0)
    assert [(lever.name, lever.action, lever.share) for lever in result.levers] == [
        ("0", "lower", 1),
        ("1", "lower", 0.5),
    ]


def test_a_search_certifies_no_more_than_one_change(monkeypatch):
    monkeypatch.setattr("stockade.attacks.enumeration.EDITS_PER_SAMPLE", 0)
    result = audit(hidden, X, Y, THREAT, budget=3)
    assert result.detection_rate.tolist() == [0.75, 0.5, 0.25, 0.25]
    assert result.certified_rate.tolist() == [0.75, 0, 0, 0]
    assert (result.certified_hardness, result.unknown) == (0.75, 1)
    assert any("upper bound" in note for note in result.notes)


@pytest.mark.parametrize(
    ("threat", "points"),
    [
        (ThreatModel(cost=2), 6),
        (ThreatModel("l1", step=1), 6),
        (ThreatModel(cost=0.5), 101),
        (ThreatModel("l1", step=0), 101),
        (ThreatModel("l2", step=1), 101),
    ],
)
def test_budgets_are_whole_where_costs_are(threat, points):
    budgets = audit(MODEL, X, Y, threat, budget=5).budgets
    np.testing.assert_allclose(budgets, np.linspace(0, 5, points))


def test_only_an_explicit_rate_sets_the_threshold_on_the_data():
    scores = np.arange(300.0)[:, None]
    result = audit(linear([1], 0), scores, scores[:, 0] >= 200, fpr=0.05)
    assert (result.threshold, result.false_positive_rate) == (189, 0.05)
    assert result.threshold_origin == "evaluation"
    assert [note[:17] for note in result.notes] == ["The threshold was"]


def test_too_few_benign_samples_are_pointed_out():
    assert "Too few benign samples (1)" in audit(MODEL, X, Y).notes[0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"y": ["spam"] * 5}, "only one class"),
        ({"y": [-1, -1, -1, -1, 1]}, "labels -1, 1"),
        ({"y": Y[:4]}, "5 samples but 4 labels"),
        ({"y": [*Y[:4], None]}, "sample 4 has no label"),
        ({"malicious": "fraud"}, "not one of the labels: ham, spam"),
        ({"fpr": 5}, r"fpr \(--fpr\) must be at least 0 and under 1"),
        ({"fpr": "1%"}, "not '1%'"),
        ({"knowledge": "limited", "surrogate_draws": 0}, "surrogate_draws"),
        ({"fpr": 0.1, "threshold": 0}, "not both"),
        ({"budget": -1}, "budget"),
        ({"threat": {"norm": "l1"}}, "ThreatModel"),
        ({"X": np.empty((0, 4)), "y": []}, "shape"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        audit(**{"model": MODEL, "X": X, "y": Y} | arguments)
