"""Faults are planted in models and in proofs, and must cost every bound."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, audit, evade
from stockade.attacks.checks.witnesses import MISMATCH
from stockade.attacks.searches.black_box import attack as black_box
from stockade.attacks.verifier import REFUTED, Verifier
from tests import oracles

X = np.column_stack([np.linspace(2, 9, 40), np.arange(40) % 2])
Y = np.arange(40) % 2
OPEN = {"low": -np.inf, "high": np.inf, "step": 0, "blank": True}
DOORS = {
    "zero": lambda x: x == 0,
    "negative": lambda x: x < 0,
    "blank": np.isnan,
    "huge": lambda x: x > 1e15,
    "tiny": lambda x: (x > 0) & (x < 1e-20),
}


def plant_door(monkeypatch, kind, is_door):
    """Such models now pass whatever comes through the door, and their insides do not show it."""
    predict = kind.predict

    def with_door(model, rows):
        rows = np.array(rows.toarray() if hasattr(rows, "toarray") else rows, float)
        return np.where(is_door(rows), 0, predict(model, np.nan_to_num(rows)))

    monkeypatch.setattr(kind, "predict", with_door)


@pytest.mark.parametrize("door", DOORS)
def test_a_view_is_checked_at_the_edges(monkeypatch, door):
    model = DecisionTreeClassifier().fit(X, Y)
    threat = ThreatModel(columns={0: OPEN, 1: {"direction": "fixed"}})
    assert set(evade(model, X[1::2], threat).status) == {"safe"}
    plant_door(monkeypatch, DecisionTreeClassifier, lambda rows: DOORS[door](rows[:, 0]))
    found = evade(model, X[1::2], threat)
    assert (found.doubt, found.lower_bound.max()) == (MISMATCH, 0)
    assert "Every proof was dropped" in found.notes[0]


@pytest.mark.parametrize("kind", [LogisticRegression, SVC])
def test_a_view_is_checked_at_the_declared_limits(monkeypatch, kind):
    model = kind().fit(X, Y)
    plant_door(monkeypatch, kind, lambda rows: rows[:, 0] == 9.5)
    threat = ThreatModel(columns={0: {"low": 2, "high": 9.5}, 1: {"direction": "fixed"}})
    found = evade(model, X[1::2], threat)
    assert (found.doubt, set(found.cost)) == (MISMATCH, {1})


def test_a_view_is_checked_in_every_category(monkeypatch):
    frame = pd.DataFrame({"shop": np.arange(600) % 300, "flag": np.arange(600) // 300})
    model = make_pipeline(OneHotEncoder(), LogisticRegression(C=10)).fit(frame, frame.flag)
    plant_door(monkeypatch, LogisticRegression, lambda rows: rows[:, 217] == 1)
    threat = ThreatModel(columns={"flag": {"direction": "fixed"}})
    assert evade(model, frame[300:303], threat).doubt == MISMATCH


def test_a_view_is_checked_at_the_rows_that_pass(monkeypatch):
    model, scores = LogisticRegression().fit(X, Y), LogisticRegression.decision_function
    monkeypatch.setattr(
        LogisticRegression, "decision_function", lambda it, rows: scores(it, rows).clip(-0.1)
    )
    assert audit(model, X, Y, ThreatModel(direction="fixed")).evasions.doubt == MISMATCH


def overclaim(monkeypatch, factor):
    prove = Verifier.prove
    monkeypatch.setattr(
        Verifier, "prove", lambda it, rows, bounds: prove(it, rows, bounds * factor)
    )


@pytest.mark.parametrize("vectorizer", [CountVectorizer(), TfidfVectorizer()])
def test_one_refuted_bound_voids_all_and_the_search_takes_over(
    monkeypatch, refutations, vectorizer
):
    texts, labels = oracles.random_texts(np.random.default_rng(0))
    model = make_pipeline(vectorizer, LogisticRegression(C=10)).fit(texts, labels)
    honest = audit(model, texts, labels)
    overclaim(monkeypatch, 2)
    searched, search = [], black_box.attack
    monkeypatch.setattr(black_box, "attack", lambda *it: searched.extend(it[2]) or search(*it))
    result = audit(model, texts, labels)
    assert result.certified_hardness == 0 < honest.certified_hardness
    assert result.hardness <= honest.hardness
    assert len(searched) == (result.evasions.cost > 0).sum()
    assert any(REFUTED in note for note in result.notes)
    assert "Nothing is proven" in repr(result)
    refutations.clear()


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
@pytest.mark.parametrize("seed", range(3))
def test_the_challenge_refutes_a_solver_that_overlooks_a_move(monkeypatch, refutations, seed, norm):
    """The view is right and the solver agrees with itself, so only new edits can tell."""
    random = np.random.default_rng(seed)
    weights, rows = np.append(6, 1 + random.random(7)), np.ones((5, 8))
    model = oracles.linear(weights, 5 - weights.sum())
    monkeypatch.setattr(
        "stockade.attacks.solvers.additive.moves._without_worse_jumps",
        lambda moves: moves.take(np.flatnonzero(moves.column > 0)),
    )
    found = evade(model, rows, ThreatModel(norm, low=0, high=1, step=1))
    assert (found.doubt, set(found.cost), found.lower_bound.max()) == (REFUTED, {1}, 0)
    refutations.clear()


def test_a_doubt_in_one_chunk_voids_the_others(monkeypatch):
    rows = np.column_stack([np.arange(1.0, 121), np.ones(120)])
    model = DecisionTreeClassifier().fit(X, Y)
    proba = DecisionTreeClassifier.predict_proba

    def bent(model, rows):
        return np.where(np.asarray(rows)[:, :1] == 77, [0.1, 0.9], proba(model, rows))

    monkeypatch.setattr(DecisionTreeClassifier, "predict_proba", bent)
    found = evade(model, rows, ThreatModel(direction="fixed"))
    assert set(found.status) == {"unknown"}
