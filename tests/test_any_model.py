"""Bounds for models that show nothing of their inside, held against enumeration."""

import numpy as np
import pandas as pd
import pytest

from stockade import ThreatModel, audit, evade
from stockade.attacks import enumeration
from tests.oracles import random_table, random_threat, true_costs


def jagged(seed, passing=0.03):
    """Passes a scattered few of all rows, so that no search has a lead."""

    def flags(frame):
        keys = pd.util.hash_pandas_object(frame.astype(str), index=False).to_numpy()
        return (keys // 7 + np.uint64(seed)) % 1000 >= 1000 * passing

    return flags


@pytest.mark.parametrize("most", [3000, 12])
@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold_and_are_exact_where_edits_are_few(seed, norm, most, monkeypatch):
    monkeypatch.setattr(enumeration, "EDITS_PER_SAMPLE", most)
    monkeypatch.setattr("stockade.attacks.searches.black_box.attack.QUERIES_PER_SAMPLE", 0)
    random = np.random.default_rng(seed)
    frame, _ = random_table(random, rows=8, missing=seed % 2 == 1, category=seed > 1)
    threat, flags = random_threat(random, frame, norm), jagged(seed)
    found, truth = evade(flags, frame, threat), true_costs(flags, frame, threat)
    assert (found.lower_bound <= truth * (1 + 1e-9)).all()
    assert (found.lower_bound[truth > 0] > 0).all()
    if most == 3000:
        assert found.exact.all()
        assert np.allclose(found.cost, truth)


def test_a_function_is_certified_where_all_cheaper_edits_were_tried():
    X, y = np.repeat([[0] * 5, [1] * 5], 2, axis=0), [0, 0, 1, 1]
    result = audit(lambda rows: np.nansum(rows, axis=1) > 2, X, y, budget=3)
    assert result.certified_rate.tolist() == [1, 1, 1, 0]


def test_a_detected_text_needs_a_change_and_no_more_is_claimed():
    found = evade(lambda texts: [True] * len(texts), ["cheap pills"], ThreatModel(words={"add": 3}))
    assert (found.lower_bound[0], found.status[0]) == (1, "unknown")


def test_categories_that_nothing_lists_are_not_taken_for_all():
    frame = pd.DataFrame({"country": ["de", "fr"], "paid": [0, 1]})

    def flags(it):
        return it.country != "xx"

    assert evade(flags, frame).lower_bound.tolist() == [1, 1]
    listed = ThreatModel(columns={"country": {"values": ["de", "fr"]}})
    assert (evade(flags, frame, listed).status == "safe").all()


def test_a_continuous_column_caps_the_bound_at_its_price():
    frame = pd.DataFrame({"a": [0.0, 1.0], "b": [0.0, 1.0], "amount": [0.5, 2.25]})
    threat = ThreatModel(columns={"amount": {"cost": 2.5}})
    found = evade(lambda it: it.amount != np.e / 2, frame, threat)
    assert found.lower_bound.tolist() == [2.5, 2.5]


def test_actions_are_counted_with_their_repeats():
    frame = pd.DataFrame({"pages": [0, 1], "links": [0, 5]})
    actions = {"add_page": {"cost": 2, "changes": {"pages": 1}}}
    columns = {"pages": {"direction": "fixed", "high": 20}}
    threat = ThreatModel(columns=columns, actions=actions)
    found = evade(lambda it: (it.pages != 7) | (it.links != 5), frame, threat)
    assert found.lower_bound.tolist() == found.cost.tolist() == [15, 12]


def test_an_edit_that_the_model_fails_on_proves_nothing():
    def flags(frame):
        if ((frame.a == 1) & (frame.b == 1)).any():
            raise ValueError("out of service")
        return np.ones(len(frame), bool)

    frame = pd.DataFrame({"a": [0, 1, 0], "b": [0, 0, 1]})
    found = evade(flags, frame[:1], reference=frame)
    assert (found.lower_bound[0], found.status[0]) == (2, "unknown")
