import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stockade import InputError, ThreatModel, audit, evade
from tests.oracles import linear

FILE = """
norm = "l1"
[default]
direction = "up"
step = 1
[columns."kontoalter_ü"]
direction = "fixed"
[words]
add = 1
disguise = false
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_threat_file_reads_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "threat.toml"
    path.write_text(FILE, encoding, newline="\r\n")
    assert ThreatModel.from_toml(path) == ThreatModel(
        "l1",
        direction="up",
        step=1,
        columns={"kontoalter_ü": {"direction": "fixed"}},
        words={"add": 1, "disguise": False},
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('nrom = "l1"', "unknown key 'nrom'.*did you mean 'norm'"),
        ("[default]\nstpe = 1", "unknown key 'stpe'"),
        ("[columns.a]\nprice = 1", "unknown key 'price' in column 'a'"),
        ("[words]\nremove = 1", "unknown key 'remove' in words"),
        ("[words]\nadd = 0", "above 0"),
        ("[columns.a]\nvalues = [{}]", "list of texts or numbers"),
        pytest.param("[default]\nlow = " + "9" * 400, "must be a number", id="huge"),
        pytest.param("[default]\nlow = " + "9" * 5000, "digits", id="huger"),
        pytest.param("norm = " + "[" * 2000, "nest too deeply", id="deep"),
        ("norm = \u201cl1\u201d\n", "line 1.*curly quotes"),
        ("columns = 3", "must be a table"),
        ('norm = "linf"', "l0, l1, l2"),
        ('[default]\ndirection = "sideways"', "any, up, down, fixed"),
        ('[default]\ncost = "2"', "cost must be a finite number"),
        ("[default]\nlow = 2\n[columns.a]\nhigh = 1", "low .2. is above high"),
        ("norm = ", "threat.toml"),
        ("", "empty"),
        ("format = 2", "format 1, not 2"),
    ],
)
def test_a_bad_threat_file_names_its_fault(tmp_path, text, complaint):
    path = tmp_path / "threat.toml"
    path.write_text(text, "utf-8")
    with pytest.raises(InputError, match=complaint):
        ThreatModel.from_toml(path)


FRAME = pd.DataFrame(
    {
        "count": [2, 7, 4],
        "ratio": [0.5, np.nan, 1.5],
        "never": [0, 0, 0],
        "constant": [9, 9, 9],
        "country": ["fr", "de", "fr"],
    }
)


def test_inference_reads_ranges_steps_and_categories():
    assert ThreatModel.infer(FRAME).columns == {
        "count": {"low": 2, "high": 7, "step": 1},
        "ratio": {"low": 0.5, "high": 1.5},
        "never": {"low": 0, "high": 1, "step": 1},
        "constant": {"low": -np.inf, "high": np.inf, "step": 1},
        "country": {"values": ["de", "fr"]},
    }


def test_an_inferred_threat_survives_a_file(tmp_path):
    threat, path = ThreatModel.infer(FRAME), tmp_path / "threat.toml"
    path.write_text(threat.to_toml())
    assert ThreatModel.from_toml(path) == threat


def test_wide_data_gets_a_default_and_exceptions():
    X = sparse.lil_array((2, 1000))
    X[0, 7] = 2.5
    threat = ThreatModel.infer(X)
    assert threat.default == {"low": 0, "high": 1, "step": 1}
    assert threat.columns == {7: {"low": 0, "high": 2.5, "step": 0}}


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
def test_spelling_limits_out_changes_no_cost(norm):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 300, 30), random.random(30) * 300])
    model = linear([1, 1], -300)
    np.testing.assert_allclose(
        evade(model, X, ThreatModel.infer(X, norm)).cost, evade(model, X, ThreatModel(norm)).cost
    )


@pytest.mark.parametrize(
    ("threat", "cost"),
    [
        (ThreatModel("l1"), 10),
        (ThreatModel("l2"), 10),
        (ThreatModel("l1", step=8), 3),
        (ThreatModel("l2", step=8), 24),
        (ThreatModel("l1", cost=2), 40),
        (ThreatModel("l1", step=8, cost=2), 6),
        (ThreatModel("l1", step=0, cost=1), 19.5),
    ],
)
def test_a_move_is_priced_by_steps_units_or_hundredths_of_the_range(threat, cost):
    found = evade(linear([1], -180.5), [[200], [0]], threat)
    assert found.cost[0] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("threat", "inferred"),
    [
        (None, True),
        (ThreatModel.infer([[1], [3]]), True),
        (ThreatModel(low=1, high=3, step=1), False),
    ],
)
def test_safety_that_rests_on_inferred_limits_says_so(threat, inferred):
    result = audit(linear([1], 0), [[1], [3]], [0, 1], threat)
    assert result.evasions.status.tolist() == ["safe"]
    assert any("inferred" in note for note in result.notes) == inferred


def test_limits_may_come_from_other_samples():
    result = audit(linear([1], 0), [[1], [3]], [0, 1], reference=[[-2], [3]])
    assert result.evasions.samples.tolist() == [[-2]]


def test_a_date_moves_by_days_and_stays_a_date():
    frame = pd.DataFrame({"opened": pd.to_datetime(["2024-03-10", "2024-01-01"])})
    found = evade(lambda X: X.opened > "2024-03-01", frame, ThreatModel("l1", step=1, blank=False))
    assert found.cost.tolist() == [9, 0]
    assert found.samples.opened.tolist() == list(pd.to_datetime(["2024-03-01", "2024-01-01"]))
