"""What the user did not declare cannot make a model safe."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit, evade
from tests.oracles import linear

pytestmark = pytest.mark.filterwarnings("ignore:flagged samples alone")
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


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_splits_at_fractions_overrule_a_step_that_was_inferred(steps):
    X = np.repeat([9, 9.5, 10, 11], 5)[:, None]
    model = make_pipeline(*steps, DecisionTreeClassifier()).fit(X, X[:, 0] != 9.5)
    (found,) = evaded_by(evade(model, [[9.0], [9]], ThreatModel(blank=False)))
    assert 9.25 < found < 9.75
    assert set(evade(model, [[9.0]], ThreatModel(step=1, blank=False)).status) == {"safe"}


def test_whole_numbers_stay_whole_for_trees_that_learnt_from_them():
    X = np.random.default_rng(0).integers(0, 30, (300, 2))
    model = make_pipeline(StandardScaler(), RandomForestClassifier(9)).fit(X, X.sum(axis=1) > 30)
    assert (evade(model, X[:30], ThreatModel("l1", blank=False)).samples % 1 == 0).all()


def test_an_imputers_marker_does_not_hide_the_outermost_split():
    X = np.append(np.arange(12.0), -1)[:, None]
    model = make_pipeline(SimpleImputer(missing_values=-1), DecisionTreeClassifier())
    found = evade(model.fit(X, X[:, 0] < 9), X[3:6], reference=X[3:6])
    assert set(found.cost) == {1}


DAYS = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"]).tolist()


@pytest.mark.parametrize(
    ("values", "front"),
    [
        (["a", "b", None], []),
        ([1, 2, None], []),
        ([True, False, None], []),
        (["a", "b", "?"], [SimpleImputer(missing_values="?", strategy="constant")]),
        (["a", "b", None], [SimpleImputer(missing_values=None, strategy="constant")]),
        ([1, 2, 9], [SimpleImputer(missing_values=-1)]),
        ([2**60, 2**60 + 1, 2**60 + 2], []),
        (DAYS, []),
    ],
)
def test_any_value_that_an_encoder_knows_may_be_used(values, front):
    frame = pd.DataFrame({"c": pd.Series(values * 5, dtype=object if None in values else None)})
    model = make_pipeline(*front, OneHotEncoder(), LogisticRegression(C=100))
    model.fit(frame, [1, 1, 0] * 5)
    found = evade(model, frame[:2])
    assert set(found.cost) == set(found.lower_bound) == {1}
    assert not model.predict(found.samples).any()


@pytest.mark.parametrize("kind", [Decimal, str, "category"])
def test_numbers_are_numbers_whatever_their_type(kind):
    amounts = pd.Series([40, 50, 60])
    frame = (amounts.astype(kind) if kind == "category" else amounts.map(kind)).to_frame("amount")
    model = LogisticRegression().fit(pd.DataFrame({"amount": [0, 50]}), [0, 1])
    assert evaded_by(evade(model, frame, ThreatModel(low=0, high=100))) == {0}


@pytest.mark.parametrize(
    "other", [pd.to_timedelta([1, 2], "D"), pd.period_range("2024", periods=2, freq="M")]
)
def test_a_column_that_no_step_reads_needs_no_new_category(other):
    frame = pd.DataFrame({"other": other, "amount": [0, 9]})
    kept = make_column_transformer(("passthrough", ["amount"]))
    model = make_pipeline(kept, LogisticRegression()).fit(frame, [0, 1])
    assert evade(model, frame).cost.tolist() == [0, 1]


def test_a_type_whose_blank_is_refused_takes_none_from_its_neighbours():
    frame = pd.DataFrame({"n": pd.array([1] * 40, "Int64"), "amount": [5, np.nan] * 20})
    steps = make_column_transformer(("passthrough", ["n", "amount"]))
    model = make_pipeline(steps, DecisionTreeClassifier()).fit(frame, [1, 0] * 20)
    assert evaded_by(evade(model, frame[:1], ThreatModel(high=9, blank=True))) == {None}


def test_a_text_cannot_be_declared_blank():
    frame = pd.DataFrame({"memo": ["cheap pills", "lunch notes"], "amount": [1, 2]})
    words = make_column_transformer((CountVectorizer(), "memo"))
    model = make_pipeline(words, LogisticRegression()).fit(frame, [1, 0])
    with pytest.raises(InputError, match="word by word"):
        evade(model, frame, ThreatModel(columns={"memo": {"blank": True}}))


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
