"""The defences under relations, derived columns and actions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import Binarizer
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel
from stockade.defenses import (
    AdversarialFeatureSelector,
    BoundedLinearSVC,
    EvasionRetrainer,
    monotone_constraints,
)
from stockade.defenses.exposure import reach_through
from stockade.threat.reach import Reach

X = pd.DataFrame(np.random.default_rng(0).integers(1, 9, (90, 3)), columns=["a", "b", "c"])
X = X.assign(two=2, t=X.a + X.b)
RULES = {"a": {"direction": "up", "cost": 0.5}, "b": {"direction": "up"}}
FIXED = {"direction": "fixed", "step": 1}


@pytest.mark.parametrize(
    ("formula", "rise", "fall"),
    [
        ("a + b", 2, 0),
        ("a - 3 * b", 2, 3),
        ("a / two", 1, 0),
        ("-two * max(b, 4)", 0, 2),
        ("abs(b - 4)", 1, 1),
        ("b > 3", 1, 1),
        ("two + old(a)", 0, 0),
        ("c + two", 0, 1.5),
        ("c + b", 1, 1),
    ],
)
def test_a_derived_column_reaches_as_far_as_its_inputs_drive_it(formula, rise, fall):
    actions = {"swap": {"cost": 2, "changes": {"c": -3, "b": 1}}}
    threat = ThreatModel("l1", **FIXED, columns=RULES, derived={"t": formula}, actions=actions)
    reach = Reach.on(X, threat)
    assert (reach.rise[-1], reach.fall[-1]) == pytest.approx((rise, fall))


def test_constraints_and_bounds_allow_for_driven_columns():
    actions = {"cut": {"cost": 2, "changes": {"c": -8}}}
    threat = ThreatModel("l1", **FIXED, columns=RULES, derived={"t": "a + b"}, actions=actions)
    assert monotone_constraints(X, threat).tolist() == [1, 1, -1, 0, 1]
    assert BoundedLinearSVC(bound=0.1, threat=threat).fit(X, X.c > 4).coef_[0, 2] == 0.1 / 4
    step = Binarizer(threshold=4).fit(X)
    reach = reach_through([step], X, step.transform(X), threat)
    assert reach.safe_directions.tolist() == [1, 1, -1, 0, 1]


@pytest.mark.parametrize(
    ("rules", "picked", "hardness"),
    [
        ({}, "b", 4),
        ({"actions": {"cut": {"changes": {"b": -1}}}}, "a", 3),
        # Column `c` is not selected, and yet it moves `b`, or holds it back.
        ({"derived": {"b": "c"}}, "a", 3),
        ({"relations": ["b == c"]}, "b", 5),
    ],
)
def test_selection_measures_hardness_under_the_rules(rules, picked, hardness):
    y = np.arange(20) % 2
    columns = {"a": {"cost": 3}, "b": {"cost": 4}}
    threat = ThreatModel(columns=columns, low=0, high=1, one_hot=False, **rules)
    estimator, folds = BoundedLinearSVC(bound=10, threat=threat), [(np.arange(20),) * 2]
    selector = AdversarialFeatureSelector(estimator, 1, threat=threat, cv=folds)
    path = selector.fit(pd.DataFrame({"a": y, "b": y, "c": y}), y).path_
    assert (path["feature"][0], path["security"][0]) == (picked, hardness)


def test_retraining_learns_only_from_evasions_that_keep_the_rules():
    seen = []

    class Recording(DecisionTreeClassifier):
        def fit(self, X, y):
            seen.append(X)
            return super().fit(X, y)

    threat = ThreatModel(relations=["c - a == old(c - a)"], derived={"t": "a + b"})
    EvasionRetrainer(Recording(), threat, rounds=1, samples=10).fit(X.assign(c=X.a), X.a > 5)
    evasions = seen[1][len(X) :]
    assert len(evasions) == 10
    assert evasions.eval("c == a and t == a + b").all()
