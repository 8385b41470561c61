"""The branch and bound for networks, with no help from descent, against enumeration."""

import numpy as np
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from stockade import ThreatModel, evade
from stockade.attacks.solvers.networks import solver
from stockade.attacks.solvers.smooth.solver import SmoothSolver
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NORMS = ["l0", "l1", "l2"]
LAYERS = [(12,), (8, 6), (5, 4, 4)]
STEPS = {
    "line": pre.StandardScaler,
    "curve": pre.PowerTransformer,
    "logarithm": lambda: pre.FunctionTransformer(np.log1p),
    "step": lambda: pre.Binarizer(threshold=1.2),
    "spline": lambda: pre.SplineTransformer(n_knots=3, degree=2),
}


@pytest.fixture(autouse=True)
def no_descent(monkeypatch):
    monkeypatch.setattr(SmoothSolver, "solve", lambda *_: iter(()))


def network(seed, activation="relu"):
    layers = LAYERS[seed % len(LAYERS)]
    return MLPClassifier(
        layers, activation, solver="lbfgs", alpha=0.1, max_iter=40, random_state=seed
    )


def assert_exact(found, truth):
    oracles.assert_brackets(found, truth)
    np.testing.assert_allclose(found.cost, np.where(truth <= found.budget, truth, np.inf))
    assert found.exact.all()


def solved_table(seed, norm, step="line", activation="relu"):
    random, mixed = np.random.default_rng([seed, NORMS.index(norm)]), seed % 2 == 0
    frame, labels = oracles.random_table(random, 80, 3 if mixed else 4, mixed, mixed)
    numbers = make_pipeline(SimpleImputer(add_indicator=step == "line"), STEPS[step]())
    front = make_column_transformer((pre.OneHotEncoder(), ["colour"] * mixed), remainder=numbers)
    model = make_pipeline(front, network(seed, activation)).fit(frame, labels)
    malicious = seed // 2 % 2

    def flags(samples):
        return model.predict(samples) == malicious

    frame, threat = frame[:12], oracles.random_threat(random, frame, norm)
    found = evade(model, frame, threat, malicious, budget=8)
    oracles.assert_real(found, flags, frame, threat)
    assert found.doubt is None
    return found, oracles.true_costs(flags, frame, threat)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("seed", range(2))
def test_tables_equal_enumeration(seed, step, norm):
    assert_exact(*solved_table(seed + list(STEPS).index(step), norm, step))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("activation", ["tanh", "logistic", "identity"])
def test_other_activations_equal_enumeration(activation, norm):
    assert_exact(*solved_table(NORMS.index(norm), norm, activation=activation))


@pytest.mark.parametrize("norm", NORMS)
def test_bounds_hold_when_work_runs_out(norm, monkeypatch):
    monkeypatch.setattr(solver, "WORK", 4e6)
    found, truth = solved_table(1, norm)
    oracles.assert_brackets(found, truth)
    assert found.lower_bound.any()


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    ("step", "activation", "share"),
    [("line", "relu", 0.9999), ("line", "tanh", 0.95), ("curve", "relu", 0.95)],
)
def test_continuous_moves_are_bracketed_by_a_fine_grid(step, activation, share, norm):
    X = np.random.default_rng(0).uniform(-3, 3, (150, 2))
    labels = np.sin(1.3 * X[:, 0]) + X[:, 1] / 2 < 0.3
    model = make_pipeline(STEPS[step](), network(1, activation)).fit(X, labels)
    samples = X[model.predict(X)][:5]
    found = evade(model, samples, ThreatModel(norm, -3, 3, cost=1), budget=6)

    for sample, bound in zip(samples, found.lower_bound, strict=True):
        axes = [np.append(np.linspace(-3, 3, 151), it) for it in sample]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        moves = grid[~model.predict(grid)] - sample
        assert bound <= np.linalg.norm(moves, int(norm[1]), axis=1).min()
    assert (found.lower_bound >= share * found.cost).all()
    frugal = evade(model, samples, ThreatModel(norm, -3, 3, cost=1), budget=found.cost.min() * 0.9)
    assert (frugal.status == "safe").all()


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_bounds_allow_for_single_precision_far_from_zero(norm):
    X = (1000 + np.random.default_rng(0).uniform(0, 0.01, (150, 2))).astype(np.float32)
    model = make_pipeline(pre.StandardScaler(), network(0)).fit(X, X[:, 0] > X[:, 1])
    samples, axis = X[model.predict(X)][:5], np.unique(np.linspace(1000, 1000.01, 999, dtype="f4"))
    found = evade(model, samples, ThreatModel(norm, 1000, float(axis[-1]), cost=1))

    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    moves = grid[~model.predict(grid)].astype(float) - samples[:, None]
    truth = np.linalg.norm(moves, int(norm[1]), axis=2).min(axis=1)
    oracles.assert_brackets(found, truth)
    assert found.lower_bound.sum() > 0.3 * truth.sum()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("prices", [(1, 1), (1, False), (2, 1)])
def test_word_counts_equal_enumeration(prices, binary):
    texts, labels = oracles.random_texts(np.random.default_rng(1))
    model = make_pipeline(CountVectorizer(binary=binary), network(1)).fit(texts, labels)
    spam, (add, disguise) = texts[1:16:2], prices
    found = evade(model, spam, ThreatModel(words={"add": add, "disguise": disguise}), budget=3)
    truth = [
        oracles.true_word_cost(lambda m: model.predict(m) == 1, t, add, disguise, 3) for t in spam
    ]
    assert found.cost.tolist() == truth
    assert found.exact.all()


def test_a_column_with_no_end_caps_the_bound_at_its_price():
    X = np.random.default_rng(0).uniform(0, 1, (200, 3))
    model = network(0).fit(X, X.sum(axis=1) < 2.4)
    columns = {0: {"high": np.inf, "cost": 1.5}}
    found = evade(model, np.zeros((1, 3)), ThreatModel("l0", 0, 1, columns=columns))
    assert found.lower_bound == found.cost == 1.5
