"""Under rules too, what the user did not declare cannot make a model safe."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from stockade import InputError, ThreatModel, evade

HEADS = [LogisticRegression(max_iter=1000), LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)]
COUNTS = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (200, 2)), columns=["a", "b"])
COUNTS["total"] = COUNTS["a"] + COUNTS["b"]


def flagging_known_values(frame, columns):
    """A model that passes a sample only if all these columns hold new values."""
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), columns))
    model = make_pipeline(encoder, LogisticRegression()).fit(frame, np.arange(len(frame)) % 2)
    model[-1].coef_[:], model[-1].intercept_[:] = 2, -1
    return model


@pytest.mark.parametrize("head", HEADS, ids=["linear", "trees"])
def test_an_added_word_may_be_long(head):
    frame = pd.DataFrame({"text": [" ".join(["buy now"] * it) for it in range(1, 40)] * 3})
    frame["length"] = frame["text"].str.len()
    steps = make_column_transformer(
        (CountVectorizer(dtype=float), "text"), ("passthrough", ["length"])
    )
    model = make_pipeline(steps, head).fit(frame, frame["length"] < 150)
    if isinstance(head, LGBMClassifier):
        # Only the length tells these apart.
        model.fit(frame.assign(text="buy now"), frame["length"] < 150)
    longer = frame[:1].assign(text=lambda it: it["text"] + " " + "q" * 300, length=308)
    assert not model.predict(longer)[0]

    def attacked(**words):
        threat = ThreatModel(derived={"length": "len(text)"}, words=words)
        return evade(model, frame[:1], threat, budget=3, reference=frame)

    assert attacked().lower_bound == attacked(vocabulary=["q" * 300]).lower_bound == 1
    assert attacked(vocabulary=["now"]).status == "safe"


@pytest.mark.parametrize(
    ("rules", "direction"),
    [
        ({"derived": {"total": "a + b"}}, "up"),
        ({"actions": {"add": {"changes": {"total": 10}}}}, "fixed"),
    ],
)
def test_rules_drive_a_column_past_an_encoder_s_categories(rules, direction):
    columns = {"a": {"high": 100, "step": 10, "direction": direction}}
    threat = ThreatModel(direction="fixed", columns=columns, **rules)
    found = evade(flagging_known_values(COUNTS, ["total"]), COUNTS[:3], threat, reference=COUNTS)
    assert found.cost.tolist() == found.lower_bound.tolist() == [1, 1, 1]


def test_an_imputer_s_mark_does_not_close_a_derived_range():
    steps = make_column_transformer((SimpleImputer(missing_values=-1), ["total"]))
    model = make_pipeline(steps, LogisticRegression()).fit(COUNTS, COUNTS["a"] > 0)
    model[-1].coef_[:], model[-1].intercept_[:] = -1, 50
    threat = ThreatModel(columns={"a": {"low": 0, "high": 100}}, derived={"total": "a + b"})
    assert evade(model, COUNTS[:2], threat, reference=COUNTS).cost.tolist() == [1, 1]


@pytest.mark.parametrize("head", HEADS, ids=["linear", "trees"])
def test_an_action_may_add_to_a_count_that_was_never_over_1(head):
    frame = pd.DataFrame({"pages": np.arange(200) % 10, "forms": np.arange(200) // 10 % 2})
    model = head.fit(frame, frame["pages"] < 6)
    threat = ThreatModel(direction="fixed", actions={"add": {"changes": {"pages": 2, "forms": 1}}})
    assert evade(model, frame[:1], threat, reference=frame).samples.values.tolist() == [[6, 3]]


@pytest.mark.parametrize(
    ("relation", "columns"),
    [
        ("port <= 65535", ["port"]),
        ("22 <= port <= 80", ["port"]),
        ("port <= old(port)", ["port"]),
        ("home in ['de', 'fr', 'it']", ["home"]),
        ("home != away", ["home", "away"]),
    ],
)
def test_a_new_category_is_one_that_the_rules_allow(relation, columns):
    frame = pd.DataFrame({"port": [22, 80, 65535], "home": ["de", "fr", "de"], "away": "us"})
    model, threat = flagging_known_values(frame, columns), ThreatModel(relations=[relation])
    found = evade(model, frame[:1], threat, reference=frame)
    assert found.cost == len(columns)
    assert "old" in relation or found.samples.eval(relation).all()


def test_a_date_s_values_must_be_dates():
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=4), "a": range(4)})
    with pytest.raises(InputError, match="holds dates"):
        evade(lambda X: X["a"] > 1, frame, ThreatModel(columns={"day": {"values": [np.inf]}}))
