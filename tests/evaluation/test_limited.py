import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit
from stockade.evaluation.limited import attacker, judging
from tests import oracles

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 6, (240, 6))
Y = (X @ [3, -2, 2, 1, -1, 0] + RANDOM.normal(size=240) > 7).astype(int)
FEW = {"knowledge": "limited", "surrogate_samples": 100, "surrogate_draws": 3}


def check(result, model):
    found, perfect = result.evasions, result.perfect
    assert (result.detection_rates >= perfect.detection_rate).all()
    np.testing.assert_array_equal(found.lower_bound, perfect.evasions.lower_bound)
    assert np.isin(found.cost, [*result.budgets, np.inf]).all()
    assert (model.predict(found.samples) == np.isinf(found.cost)).all()
    # A surrogate forest's score reaches 0 early, which leaves its attacker nothing to lower.
    if isinstance(model, RandomForestClassifier):
        assert result.detection_rate[-1] < 0.4
    else:
        assert result.hardness <= 2 * perfect.hardness


@pytest.mark.parametrize(
    "threat",
    [
        ThreatModel(),
        ThreatModel("l1", step=1),
        ThreatModel("l2", step=0, cost=1),
        ThreatModel("l2", step=1),
    ],
)
@pytest.mark.parametrize(
    ("model", "surrogate"),
    [
        (LinearSVC(), "LinearSVC"),
        (SVC(), "SVC"),
        (RandomForestClassifier(15, random_state=0), "RandomForestClassifier"),
        (KNeighborsClassifier(), "RBF SVM"),
    ],
)
def test_a_limited_attacker_does_no_better_than_a_perfect_one(model, surrogate, threat):
    model = clone(model).fit(X, Y)
    result = audit(model, X[:120], Y[:120], threat, budget=10, effort=0.3, **FEW)
    assert (result.limited.surrogate, len(result.limited.draws)) == (surrogate, 3)
    check(result, model)


@pytest.mark.parametrize(
    ("vectorizer", "head"),
    [
        (CountVectorizer(), LogisticRegression()),
        (TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()),
        (CountVectorizer(binary=True), KNeighborsClassifier()),
    ],
)
def test_text_is_attacked_through_a_surrogate(vectorizer, head):
    texts, labels = oracles.random_texts(np.random.default_rng(0), 120)
    model = make_pipeline(vectorizer, head).fit(texts, labels)
    check(audit(model, texts, labels, budget=10, effort=0.1, **FEW), model)


def test_a_native_booster_is_copied_by_its_own_library(lightgbm):
    frame = pd.DataFrame(X).add_prefix("n").astype({"n0": "category"})
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(frame, Y), 20)
    assert audit(booster, frame, Y, **FEW).limited.surrogate == "LGBMClassifier"


@pytest.mark.parametrize(("every", "times"), [(4, 5), (24, 10)])
def test_tree_surrogates_come_near_the_possible_cost(lightgbm, shared_data, every, times):
    table = np.loadtxt(shared_data / "spambase.data", delimiter=",")
    seen, held = table[1::2], table[::every]
    # The default under another name, which must not override the surrogate's own setting.
    model = lightgbm.LGBMClassifier(verbose=-1, min_data_in_leaf=20).fit(seen[:, :-1], seen[:, -1])
    options = {"knowledge": "limited", "surrogate_draws": 1, "effort": 0.01}
    result = audit(model, held[:, :-1], held[:, -1], ThreatModel("l1"), **options)
    assert result.detection_rate[-1] == 0
    assert result.hardness <= times * result.perfect.hardness


def test_a_lone_tree_is_copied_by_a_forest():
    model = DecisionTreeClassifier(random_state=0).fit(X, Y)
    assert audit(model, X, Y, **FEW).limited.surrogate == "RandomForestClassifier"


def test_asking_about_several_budgets_at_once_changes_no_cost(monkeypatch):
    model, threat = LinearSVC().fit(X, Y), ThreatModel("l1", cost=9, step=0)

    def costs():
        found = audit(model, X[:80], Y[:80], threat, **FEW | {"surrogate_draws": 1})
        return [draw.cost for draw in found.limited.draws]

    together = costs()
    monkeypatch.setattr(judging, "_ENOUGH_FOR_A_CALL", 1)
    np.testing.assert_array_equal(costs(), together)


def test_the_attacker_pushes_past_the_surrogates_boundary_within_each_budget():
    model = LogisticRegression().fit(X, Y)
    result = audit(model, X, Y, ThreatModel("l1", step=1), **FEW | {"surrogate_samples": 12})
    found = result.evasions
    evaded = found.status == "evaded"
    assert result.detection_rate[-1] == 0
    assert (np.abs(found.samples - X[Y == 1]).sum(axis=1) == found.cost)[evaded].all()
    assert np.ptp(result.detection_rates, axis=0).any()


def test_no_surrogate_sees_a_copy_of_a_sample_that_it_attacks(monkeypatch):
    doubled, learnt, seen = np.vstack([X, X]), [], []

    def surrogates(problem, own, seed):
        learnt.append(own)
        yield "none", problem.detector

    def attack(problem, rows, *_):
        seen.append((rows, learnt[-1]))
        return True

    monkeypatch.setattr(attacker, "surrogates", surrogates)
    monkeypatch.setattr(attacker, "lower_scores", attack)
    audit(LogisticRegression().fit(X, Y), doubled, np.tile(Y, 2), **FEW)
    assert len(seen) == 6
    for rows, own in seen:
        assert len(own) == 100
        assert not set(map(tuple, doubled[rows])) & set(map(tuple, doubled[own]))


def test_too_few_samples_for_a_surrogate_are_refused():
    with pytest.raises(InputError, match="needs more samples"):
        audit(oracles.linear([1], -0.5), [[1], [0]], [1, 0], knowledge="limited")


def test_descent_on_a_kernel_does_not_end_in_a_hollow():
    counts = np.random.default_rng(0).integers(0, 9, (400, 3))
    labels = counts[:, 0] - counts[:, 1] + np.random.default_rng(1).normal(size=400) > 0
    model, threat = SVC().fit(counts, labels), ThreatModel("l1", step=1)
    result = audit(model, counts, labels, threat, budget=12, **FEW)
    assert result.detection_rate[-1] == result.perfect.detection_rate[-1] == 0


def test_an_attacker_short_of_samples_is_pointed_out():
    model = LinearSVC().fit(X, Y)
    assert "not 500" in audit(model, X, Y, knowledge="limited", surrogate_draws=1).notes[0]
    assert not any("weaker than intended" in note for note in audit(model, X, Y, **FEW).notes)


@pytest.mark.parametrize(
    "rules",
    [
        {"relations": ["`0` - `1` == old(`0` - `1`)", "`2` == old(`2`)"]},
        {"direction": "fixed", "actions": {"swap": {"changes": {0: -1, 1: 1}}}},
    ],
)
@pytest.mark.parametrize("model", [LinearSVC(), SVC()])
def test_a_limited_attacker_gets_along_the_rules(model, rules):
    model, threat = clone(model).fit(X, Y), ThreatModel("l1", low=-9, high=15, step=1, **rules)
    result = audit(model, X[:60], Y[:60], threat, budget=10, **FEW)
    check(result, model)
    assert result.hardness <= 1.3 * result.perfect.hardness < 8
    moves = result.evasions.samples - X[:60][Y[:60] == 1]
    assert (moves[:, 0] == moves[:, 1] * (-1 if "actions" in rules else 1)).all()
