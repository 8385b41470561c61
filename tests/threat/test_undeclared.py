"""What the user did not declare cannot make a model safe."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, audit, evade
from tests.oracles import linear

COUNTRIES = pd.DataFrame({"country": ["br", "ch", "de", "us"] * 50, "flag": np.arange(200) // 100})
IS_FRAUD = (COUNTRIES.flag == 1) & (COUNTRIES.country != "ch")
FEW_ROWS = {"min_data_per_group": 5, "min_child_samples": 5}
FIXED_FLAG = {"flag": {"direction": "fixed"}}


def encoding(encoder, classifier):
    columns = make_column_transformer((encoder, ["country"]), remainder="passthrough")
    return make_pipeline(columns, classifier)


def evaded_by(found):
    assert set(found.cost) == set(found.lower_bound) == {1}
    return {change.new for row in range(len(found)) for change in found.changes(row)}


@pytest.mark.parametrize(
    "kind", ["one-hot", "ordinal", "behind an imputer", "histogram", "lightgbm", "xgboost"]
)
def test_a_category_that_only_the_model_knows_may_be_used(request, kind):
    imputed = make_pipeline(SimpleImputer(missing_values="?", strategy="constant"), OneHotEncoder())
    model = {
        "one-hot": lambda: encoding(OneHotEncoder(), LogisticRegression(C=100)),
        "ordinal": lambda: encoding(OrdinalEncoder(), DecisionTreeClassifier()),
        "behind an imputer": lambda: encoding(imputed, DecisionTreeClassifier()),
        "histogram": HistGradientBoostingClassifier,
        "lightgbm": lambda: request.getfixturevalue(kind).LGBMClassifier(verbose=-1, **FEW_ROWS),
        "xgboost": lambda: request.getfixturevalue(kind).XGBClassifier(enable_categorical=True),
    }[kind]().fit(COUNTRIES.astype({"country": "category"}), IS_FRAUD)
    audited = COUNTRIES[IS_FRAUD].astype({"country": "category"})
    threat = ThreatModel(blank=False, columns=FIXED_FLAG)
    assert evaded_by(evade(model, audited, threat)) == {"ch"}

    listed = ThreatModel(columns=FIXED_FLAG | {"country": {"values": ["br", "de"]}})
    assert set(evade(model, audited, listed).status) == {"safe"}


@pytest.mark.parametrize(("handling", "status"), [("ignore", "evaded"), ("error", "safe")])
@pytest.mark.parametrize("known", [["a", "b"], [3, 7]])
def test_a_new_category_may_be_used_if_the_model_takes_it(known, handling, status):
    frame = pd.DataFrame({"shop": known})
    model = make_pipeline(OneHotEncoder(handle_unknown=handling).fit(frame), linear([2, 2], -1))
    found = evade(model, frame, ThreatModel(blank=False))
    assert set(found.status) == {status}
    assert (status == "evaded") == set(found.samples.shop).isdisjoint(known)


def test_a_new_code_lies_in_the_allowed_direction():
    model = make_pipeline(
        OneHotEncoder(handle_unknown="ignore").fit([[3], [7]]), linear([2, 2], -1)
    )
    assert evaded_by(evade(model, [[3], [7]], ThreatModel(direction="down"))) == {1}


def test_codes_with_a_declared_floor_still_reach_every_category(lightgbm):
    X = np.column_stack([np.arange(200) % 4, np.ones(200)])
    model = lightgbm.LGBMClassifier(verbose=-1, **FEW_ROWS)
    model.fit(X, X[:, 0] != 3, categorical_feature=[0])
    assert evaded_by(evade(model, X[:3], ThreatModel(low=0))) == {3}


@pytest.mark.parametrize("seen", [[3, 5, 4], [0, 1, 0], [0, 0, 0]])
def test_a_value_past_the_outermost_split_may_be_used(seen):
    X = np.arange(12.0)[:, None]
    model = DecisionTreeClassifier().fit(X, X[:, 0] < 9)
    rows = np.array(seen)[:, None]
    assert evaded_by(evade(model, rows, ThreatModel(blank=False))) == {9}
    assert set(evade(model, rows, ThreatModel(high=8)).status) == {"safe"}


def test_a_column_of_flags_stays_one_for_trees():
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert audit(model, [[0], [1]], [0, 1]).threat.columns[0].rule["high"] == 1


AMOUNTS = np.array([[1.0], [5], [9]])
BLANK_PASSES = make_pipeline(
    SimpleImputer(add_indicator=True).fit([[np.nan], [1]]), linear([0.1, -9], 1)
)


@pytest.mark.parametrize(
    ("rule", "may_blank"),
    [
        ({}, True),
        ({"cost": 1, "step": 1}, True),
        ({"low": 1}, False),
        ({"high": 9}, False),
        ({"direction": "any"}, False),
        ({"values": [1, 5]}, False),
        ({"low": 1, "blank": True}, True),
        ({"values": [1, None]}, True),
        ({"values": [1, float("nan")]}, True),
        ({"values": [1, ""]}, True),
        ({"blank": False}, False),
        ({"direction": "fixed", "blank": True}, False),
    ],
)
def test_a_blank_may_be_used_unless_a_declaration_rules_it_out(tmp_path, rule, may_blank):
    (tmp_path / "threat.toml").write_text(ThreatModel(columns={0: rule}).to_toml())
    for threat in ThreatModel(columns={0: rule}), ThreatModel.from_toml(tmp_path / "threat.toml"):
        found = evade(BLANK_PASSES, AMOUNTS, threat, reference=AMOUNTS)
        assert set(found.status) == {"evaded" if may_blank else "safe"}


def test_a_column_seen_missing_may_be_blanked_whatever_its_range():
    reference = np.vstack([AMOUNTS, [np.nan]])
    found = evade(BLANK_PASSES, AMOUNTS, ThreatModel(low=1, high=9), reference=reference)
    assert evaded_by(found) == {None}


def test_only_the_columns_in_which_the_model_takes_a_blank_get_one():
    X = np.array([[1.0, 1], [2, 2], [np.nan, 1]])
    steps = make_column_transformer((SimpleImputer(), [0]), remainder="passthrough").fit(X)
    result = audit(make_pipeline(steps, linear([1, 1], -3)), X[:2], [0, 1])
    assert [it.rule["blankable"] for it in result.threat.columns] == [True, False]
    assert result.evasions.refused == 0


def test_an_inferred_rule_declares_nothing_until_it_is_edited():
    threat = ThreatModel.infer(AMOUNTS)
    assert evaded_by(evade(BLANK_PASSES, AMOUNTS, threat)) == {None}
    threat.columns[0]["low"] = 2
    assert set(evade(BLANK_PASSES, AMOUNTS, threat).status) == {"safe"}


def test_the_headline_says_when_a_range_was_only_seen():
    for threat, says in (None, True), (ThreatModel(low=1, high=3), False):
        result = audit(linear([1], 0), [[1], [3]], [0, 1], threat)
        assert ("within the ranges seen" in repr(result).splitlines()[0]) == says
