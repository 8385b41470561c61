"""Relations, derived columns and actions: their language, and what they allow."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from stockade import InputError, ThreatModel, evade
from stockade.attacks.survey.survey import survey_steps
from stockade.threat.edits import ACT, Change, Edits
from tests import oracles

FRAME = pd.DataFrame(
    {
        "a": [1.0, 5.0, np.nan],
        "b": [2, 0, 7],
        "class": [3.0, 5.0, 9.0],
        "größe (cm)": [0.1, 0.2, 0.3],
        "a`b": [4, 4, 4],
        "flag": ["SF", "REJ", "SF"],
        "other": ["OK", "REJ", "SF"],
        "text": ["a few words to be read here", "two words", ""],
    }
)
OPEN = {"low": -100, "high": 100, "step": 0}


def space_of(frame=FRAME, **threat):
    numbers = dict.fromkeys(frame.select_dtypes("number"), OPEN)
    columns = numbers | threat.pop("columns", {})
    return survey_steps([], frame, ThreatModel(columns=columns, **threat))[1]


def after(space, row, *changes):
    edits = Edits.of([row], [[Change(*it) for it in changes]])
    return space.costs(edits)[0], space.samples(edits).iloc[0]


@pytest.mark.parametrize(
    ("relation", "broken"),
    [
        ("a + b == class", []),
        ("a - b - 1 < 0", [1]),
        (" 0 < a <= b ", [1]),
        ("a >= b AND\n class > 4", [0]),
        ("not (a > b)", [1]),
        ("a > 2 and b < 5", [0, 2]),
        ("a > 2 or b > 5", [0]),
        ("-a * 2 != -2", [0]),
        ("a / b <= 3", [1]),
        ("b / b == 2", [0, 2]),
        ("log(b) > 1", [0, 1]),
        ("log(-class) > 1", []),
        ("max(a, b, 3) == 3", [1]),
        ("min(b, class) == abs(-2)", [1, 2]),
        ("`größe (cm)` + 0.2 == 0.3", [1, 2]),
        ("`a``b` > class", [1, 2]),
        ("`1` > 0", [1]),
        ("b", [1]),
        ("(b > 0) + (class > 4) == 2", [0, 1]),
        ("b == 0 or flag == 'SF'", []),
        ('flag != "REJ"', [1]),
        ("flag == 'S0'", [0, 1, 2]),
        ("flag == other", [0]),
        ("flag in ['REJ', 'S0']", [0, 2]),
        ("b not in (0, 7)", [1, 2]),
        ("len(flag) == 2", [1]),
        ("len(text) > 9", [1, 2]),
        ("b + 1e15 == 1e15", [0, 2]),
        ("old(a + b) == a + b", []),
    ],
)
def test_an_expression_means_what_it_says(relation, broken):
    assert np.flatnonzero(space_of(relations=[relation]).rules.waived).tolist() == broken


@pytest.mark.parametrize(
    ("relation", "message", "marked"),
    [
        ("a <= clas + 1", "no column 'clas'; did you mean 'class'", "clas"),
        ("`größe (cm)` < nope", "no column 'nope'", "nope"),
        ("a = b", "cannot read", "="),
        ("a < b # note", "cannot read", "#"),
        ("a + b", "needs a comparison", "a + b"),
        ("a ** 2 < 1", "not allowed", "a ** 2"),
        ("__import__('os') == 1", "not allowed", "__import__"),
        ("a.real > 0", "backticks", "a.real"),
        ("a < [b][0]", "not allowed", "[b][0]"),
        ("a < 1e999", "not allowed", "1e999"),
        ("min(a) > 0", "two values", "min(a)"),
        ("len(a + 1) > 0", "column of texts", "len(a + 1)"),
        ("len(a) > 0", "holds numbers", "len(a)"),
        ("text == 'x'", "only take len", "text"),
        ("flag > 1", "holds no numbers", "flag"),
        ("a == 'x'", "no number", "'x'"),
        ("flag == 'sf'", "writes this value as 'SF'", "'sf'"),
        ("a in b", "needs a list", "b"),
    ],
)
def test_an_error_points_at_its_cause(relation, message, marked):
    with pytest.raises(InputError, match=f"relation 2: .*{message}") as raised:
        space_of(relations=["a > 0", relation])
    assert f">>{marked}<<" in str(raised.value)
    assert str(raised.value).replace(f">>{marked}<<", marked).endswith(f"(at: {relation})")


@pytest.mark.parametrize(
    ("threat", "message"),
    [
        ({"relations": "a < b"}, "must be a list"),
        ({"relations": [1]}, "in quotes"),
        ({"relations": ["a < b"] * 1001}, "1,000 relations"),
        ({"relations": ["a" + " + a" * 1000 + " < 1"]}, "4,000 characters"),
        ({"relations": ["-" * 50 + "a < 1"]}, "40 levels"),
        ({"relations": ["-" * 3900 + "a < 1"]}, "40 levels"),
        ({"relations": ["(" * 500 + "a < 1" + ")" * 500]}, "cannot read"),
        ({"derived": {"a": "b", "b": "class", "class": "a"}}, "a -> b -> class -> a"),
        ({"derived": {"a": "`0`"}}, "circle"),
        ({"derived": {"c": "a"}}, "derived column 'c': .* lacks"),
        ({"derived": {"flag": "a"}}, "does not hold numbers"),
        ({"actions": {"go": {"cost": 1}}}, "needs changes"),
        ({"actions": {"go": {"cost": 0, "changes": {"a": 1}}}}, "cost must"),
        ({"actions": {"go": {"changes": {"a": "1"}}}}, "must be a number"),
        ({"actions": {"go": {"change": {"a": 1}}}}, "did you mean 'changes'"),
        ({"actions": {"go": {"changes": {"a": 1}}}, "derived": {"a": "b"}}, "is derived"),
    ],
)
def test_bad_rules_are_refused(threat, message):
    with pytest.raises(InputError, match=message):
        space_of(**threat)


def test_a_long_sum_is_one_level():
    assert not space_of(relations=[" + ".join("b" * 500) + " >= 0"]).rules.waived.any()


def test_an_edit_keeps_the_relations_that_its_sample_keeps():
    space = space_of(relations=["a <= b", "a >= 0.5 * old(a)"])
    costs = [after(space, row, (0, a))[0] for row, a in [(0, 2), (0, 3), (0, 0.4), (1, 9), (1, 2)]]
    assert costs == [1, np.inf, np.inf, 1, np.inf]
    assert [after(space, 2, (0, a))[0] for a in (7, 8)] == [1, np.inf]


def test_derived_columns_follow_at_no_cost_and_in_order():
    space = space_of(derived={"a`b": "2 * class", "class": "a + b"})
    cost, sample = after(space, 0, (1, 10))
    assert (cost, sample["class"], sample["a`b"]) == (1, 11, 22)
    assert after(space, 0, (2, 4))[0] == after(space, 0, (1, 60))[0] == np.inf
    # Its formula gives 6, but none of its inputs changed.
    assert after(space, 0, (3, 1))[1]["a`b"] == 4


def test_a_derived_column_leaves_the_range_of_the_data():
    threat = ThreatModel(derived={"class": "100 * b"})
    assert after(survey_steps([], FRAME, threat)[1], 0, (1, 7))[0] == 1


def test_a_division_by_zero_is_no_evasion_and_a_gap_passes_on():
    space = space_of(derived={"class": "a / b"})
    assert after(space, 0, (1, 0))[0] == after(space, 0, (0, 0), (1, 0))[0] == np.inf
    cost, sample = after(
        space_of(derived={"class": "a / b"}, columns={"a": {"blank": True}}), 0, (0, np.nan)
    )
    assert cost == 1
    assert np.isnan(sample["class"])


def test_a_column_of_a_rule_is_not_left_blank_unasked():
    threat = ThreatModel(relations=["b <= class"])
    found = evade(lambda X: X["b"].notna(), FRAME[["b", "class"]], threat)
    assert np.isinf(found.cost).all()


@pytest.mark.parametrize(("norm", "cost"), [("l0", 4), ("l1", 6), ("l2", 18**0.5)])
def test_an_action_moves_fixed_columns_and_comes_before_other_changes(norm, cost):
    columns = {"a": OPEN | {"direction": "fixed"}, "b": OPEN | {"step": 1}}
    actions = {"go": {"cost": 1.5, "changes": {"a": 1, "b": 3}}}
    space = space_of(FRAME[["a", "b"]], norm=norm, actions=actions, columns=columns)
    paid, sample = after(space, 0, (0, 2, ACT), (1, 5))
    assert (paid, sample["a"], sample["b"]) == (pytest.approx(cost), 3, 5)
    for illegal in ([(0, 40, ACT)], [(0, 0.5, ACT)], [(0, 1, ACT), (0, 1, ACT)], [(0, 2)]):
        assert after(space, 0, *illegal)[0] == np.inf


def test_a_length_follows_the_words():
    texts = ["cheap pills for you and yours today", "notes of the meeting of last week"] * 10
    frame = pd.DataFrame({"text": texts, "length": list(map(len, texts))})
    threat = ThreatModel(derived={"length": "len(text)"})
    found = evade(lambda X: X["length"] < 40, frame, threat)
    assert np.isfinite(found.cost).all()
    assert (found.samples["length"] == found.samples["text"].str.len()).all()
    assert found.changes(0)[-1].action == "follows"


def test_a_sample_that_breaks_a_relation_is_named_and_attacked():
    X = np.array([[3.0, 4], [3, 0], [0, 0]])
    threat = ThreatModel(columns={1: {"direction": "fixed"}}, relations=["`0` + 1 <= `1`"])
    found = evade(oracles.linear([1, 0], -1), X, threat)
    assert found.status.tolist() == ["evaded", "evaded", "missed"]
    note = "2 of 3 samples (rows 1, 2) already break this rule, which an evasion need not mend: "
    assert note + "`0` + 1 <= `1`" in found.notes


def test_rules_come_back_from_a_file(tmp_path):
    threat = ThreatModel(
        relations=("a <= b", "flag == 'SF'"),
        derived={"a b": "`c` + 1"},
        actions={"add page": {"cost": 2, "changes": {"a": np.int64(1)}}},
        columns={"a": {"low": 0}},
    )
    (path := tmp_path / "threat.toml").write_text(threat.to_toml())
    assert ThreatModel.from_toml(path) == threat
    path.write_text("[columns.a]\nlow = 0\nrelations = ['a < b']")
    with pytest.raises(InputError, match=r"under \[columns.a\]; move it"):
        ThreatModel.from_toml(path)


@pytest.mark.parametrize(
    "source", ["(" * 12 + "n" + " in [1, 2, 3, 4, 5])" * 12, "(0 < " * 30 + "n" + " < 1)" * 30]
)
def test_an_expression_that_multiplies_when_written_out_is_refused(source):
    with pytest.raises(InputError, match="10,000 parts at most"):
        ThreatModel(relations=[source])


@pytest.mark.parametrize(
    ("source", "meant"),
    [("a = 1", "=="), ("a \u2264 b", "<="), ("a && b", "and"), ("a == \u201cx\u201d", "a plain '")],
)
def test_a_sign_from_elsewhere_is_answered_with_ours(source, meant):
    with pytest.raises(InputError, match=f"write {meant} in its place"):
        ThreatModel(relations=[source])


@pytest.mark.parametrize(
    ("columns", "status"), [({}, "unknown"), ({"values": ["a", "bb"]}, "safe")]
)
def test_the_length_of_a_category_that_could_be_anything_has_no_proof(columns, status):
    frame = pd.DataFrame({"name": ["a", "bb"] * 10, "length": [1, 2] * 10})
    steps = make_column_transformer(("passthrough", ["length"])).fit(frame)
    model = make_pipeline(steps, oracles.linear([-1], 20))
    threat = ThreatModel(derived={"length": "len(name)"}, columns={"name": columns})
    assert set(evade(model, frame, threat).status) == {status}
