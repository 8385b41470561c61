"""The searches under relations, derived columns and actions, against every edit."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, audit, evade
from stockade.attacks.checks.challenge import challenge
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import REFUTED, Verifier
from stockade.detectors.detector import Detector
from tests.generated import test_rules as rules

pytestmark = pytest.mark.filterwarnings("ignore")


def costs_of(head, seed, as_function=False):
    """What the attack finds for a few samples, and their true costs."""
    language = rules.CURVED if seed % 5 == 3 else rules.LINEAR
    frame, y, threat = rules.case_of(seed, rules.KINDS_OF_RULE[seed % 4], language)
    numbers = [*rules.NUMBERS, "t"]
    steps = make_column_transformer(("passthrough", numbers), (OneHotEncoder(), ["kind"]))
    model = make_pipeline(steps, head).fit(frame, y)
    X = frame[model.predict(frame) == 1][:3].reset_index(drop=True)
    attacked, threshold = (
        (lambda it: model.decision_function(it), 0) if as_function else (model, None)
    )
    found = evade(attacked, X, threat, threshold=threshold, budget=rules.BUDGET, reference=frame)
    return found, np.array([rules.true_cost(model, X.iloc[[at]], threat) for at in range(len(X))])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("as_function", [False, True])
def test_a_kernel_and_a_function_are_evaded_at_the_true_cost(seed, as_function):
    found, truth = costs_of(LogisticRegression() if as_function else SVC(), seed, as_function)
    assert found.cost == pytest.approx(truth)


@pytest.mark.parametrize("seed", range(4))
def test_a_committee_is_bracketed(seed):
    trees = [(f"tree {it}", DecisionTreeClassifier(max_depth=it, random_state=0)) for it in (2, 4)]
    found, truth = costs_of(VotingClassifier([*trees, ("line", LogisticRegression())]), seed)
    assert found.doubt is None
    assert (np.where(truth < np.inf, found.lower_bound, 0) <= truth + 1e-9).all()
    assert found.cost == pytest.approx(truth)


def cost_under(score, sample, budget=50, **threat):
    found = evade(score, pd.DataFrame([sample]), ThreatModel(**threat), threshold=0, budget=budget)
    return found.cost[0], found.samples.iloc[0]


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
def test_actions_are_counted_exactly_where_every_column_is_fixed(norm):
    cost, sample = cost_under(
        lambda X: 36.5 - X["objects"],
        {"pages": 1, "objects": 2},
        norm=norm,
        direction="fixed",
        high=1000,
        actions={"page": {"cost": 2, "changes": {"pages": 1, "objects": 3}}},
    )
    assert (cost, *sample) == (24, 13, 38)


@pytest.mark.parametrize(("norm", "least"), [("l0", 2), ("l1", 2 * 17.3), ("l2", 17.3 * 1.5**0.5)])
def test_a_sum_is_kept_among_continuous_columns(norm, least):
    cost, sample = cost_under(
        lambda X: X["total"] - 33.3,
        {"a": 20.25, "b": 30.35, "total": 50.6},
        norm=norm,
        low=0,
        high=100,
        step=0,
        cost=1,
        relations=["total == a + b"],
    )
    assert sample["total"] == pytest.approx(sample["a"] + sample["b"])
    assert cost == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_continuous_columns_come_near_the_linear_program(seed):
    random = np.random.default_rng(seed)
    weights, x, prices = random.normal(size=4), np.array([20, 30, 50, 25]), random.uniform(1, 2, 4)
    cost, _ = cost_under(
        lambda X: (X.to_numpy() - x) @ weights + 15,
        dict(zip("abtd", x * 1.0, strict=True)),
        budget=200,
        norm="l1",
        low=0,
        high=100,
        step=0,
        columns={name: {"cost": it} for name, it in zip("abtd", prices, strict=True)},
        relations=["t == a + b", "a <= d"],
    )
    # Its variables are how far each column rises, and then how far each falls.
    rows = np.kron([1, -1], [weights, [1, 0, 0, -1], [1, 1, -1, 0]])
    bounds = [(0, it) for it in (*(100 - x), *x)]
    best = linprog(np.tile(prices, 2), rows[:2], [-15, 5], rows[2:], [0], bounds).fun
    assert best <= cost * (1 + 1e-9) <= 1.1 * best


def test_a_long_move_takes_a_chain_of_columns_along():
    cost, sample = cost_under(
        lambda X: 19.5 - X["a"],
        {"a": 1, "b": 5, "c": 12},
        norm="l1",
        low=0,
        high=100,
        step=1,
        relations=["a <= b", "b < c"],
    )
    assert (cost, *sample) == (19 + 15 + 9, 20, 20, 21)


@pytest.mark.parametrize(
    "rule", [{"derived": {"size": "len(text)"}}, {"relations": ["size == len(text)"]}]
)
def test_the_length_of_a_text_follows_its_words(rule):
    texts = ["buy cheap pills now, dear friend, while they last", "the minutes of our meeting"]
    X = pd.DataFrame({"text": texts, "size": [len(it) for it in texts]})

    def score(X):
        return 40 * X["text"].str.contains("pills") + 60.5 - X["size"]

    found = evade(score, X[:1], ThreatModel(columns={"size": {"high": 500}}, **rule), threshold=0)
    assert found.status[0] == "evaded"
    assert found.samples["size"][0] == len(found.samples["text"][0])


def test_a_false_proof_is_refuted_by_an_action(refutations):
    threat = ThreatModel(direction="fixed", high=1000, actions={"up": {"changes": {"a": 1}}})
    detector = Detector(lambda X: 6.5 - X["a"], threshold=0)
    problem = Problem.of(detector, pd.DataFrame({"a": [0], "b": [0]}), threat, budget=10)
    (verifier := Verifier(problem)).prove(np.array([0]), np.array([7.5]))
    challenge(problem, verifier)
    assert verifier.doubt == REFUTED
    refutations.clear()


def test_no_attack_of_an_audit_shows_the_model_a_text_that_breaks_a_rule():
    texts = ["buy pills now", "minutes of the meeting today"] * 5
    X, sizes = pd.DataFrame({"text": texts, "size": [len(it) for it in texts]}), []

    def score(X):
        assert (X["size"] == X["text"].str.len()).all()
        sizes.append(X["size"].max())
        return X["text"].str.count("buy|pills") - X["text"].str.count("meeting") - 0.5

    threat = ThreatModel(derived={"size": "len(text)"}, relations=["size <= 160"])
    result = audit(score, X, [1, 0] * 5, threat, threshold=0, budget=4, effort=0.1)
    assert result.hardness == 2
    assert 30 < max(sizes) <= 160
