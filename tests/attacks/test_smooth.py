import numpy as np
import pytest
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from stockade import ThreatModel, evade
from stockade.attacks.solvers.kernels import solver as kernel_solver
from stockade.attacks.solvers.networks.solver import NetworkSolver
from stockade.attacks.solvers.smooth import solver
from stockade.detectors.detector import Detector
from stockade.detectors.views.smooth import smooth_view
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NORMS = ["l0", "l1", "l2"]
MODELS = [
    SVC(C=10),
    SVC(kernel="poly", degree=2, coef0=1),
    SVC(kernel="poly", coef0=1),
    MLPClassifier((12,), solver="lbfgs", alpha=1, max_iter=60, random_state=0),
    MLPClassifier((8, 6), "tanh", solver="lbfgs", alpha=1, max_iter=60, random_state=0),
]


@pytest.fixture
def descent_only(monkeypatch):
    monkeypatch.setattr(NetworkSolver, "of", lambda *_: None)


def problems(norm, seeds):
    for seed in seeds:
        random = np.random.default_rng([seed, NORMS.index(norm)])
        mixed = seed % 3 == 0
        frame, labels = oracles.random_table(random, 80, 3 if mixed else 4, mixed, mixed)
        numbers = make_pipeline(
            SimpleImputer(), [pre.StandardScaler(), pre.PowerTransformer()][seed % 4 == 1]
        )
        front = make_column_transformer(
            (pre.OneHotEncoder(), ["colour"] * mixed), remainder=numbers
        )
        model = make_pipeline(front, clone(MODELS[seed % 5])).fit(frame, labels)

        def flags(samples, model=model, seed=seed):
            return model.predict(samples) == seed % 2

        frame, threat = frame[:16], oracles.random_threat(random, frame, norm)
        found = evade(model, frame, threat, seed % 2, budget=8)
        truth = oracles.true_costs(flags, frame, threat)
        oracles.assert_brackets(found, truth)
        oracles.assert_real(found, flags, frame, threat)
        yield found, truth


@pytest.mark.parametrize("norm", NORMS)
def test_small_problems_are_solved_and_proven(norm):
    for found, truth in problems(norm, range(5)):
        oracles.assert_exact(found, truth)


@pytest.mark.parametrize("norm", NORMS)
def test_descent_alone_is_optimal_for_nearly_all_samples(norm, monkeypatch, descent_only):
    monkeypatch.setattr(solver, "ENUMERATED", 0)
    monkeypatch.setattr(kernel_solver, "MOST_FEATURES", 0)
    optimal = []
    for found, truth in problems(norm, range(10)):
        solvable = (truth > 0) & (truth <= 8)
        optimal += (np.isclose(found.cost, truth) & (found.method == "gradient"))[solvable].tolist()
    assert len(optimal) > 40
    assert np.mean(optimal) >= 0.95


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("direction", ["any", "up"])
@pytest.mark.parametrize("model", [SVC(gamma=0.5, C=10), *MODELS[2:]])
def test_continuous_moves_come_within_a_grid_of_the_optimum(model, direction, norm, descent_only):
    X = np.random.default_rng(0).uniform(-3, 3, (150, 2))
    model = clone(model).fit(X, np.sin(1.3 * X[:, 0]) + X[:, 1] / 2 < 0.3)
    found = evade(model, X, ThreatModel(norm, -3, 3, direction=direction, cost=1))

    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 151)] * 2), axis=-1).reshape(-1, 2)
    moves = grid[~model.predict(grid)] - X[:, None]
    distances = np.linalg.norm(moves, int(norm[1]), axis=2)
    allowed = (moves >= 0).all(axis=2) | (direction == "any")
    on_grid = distances.min(axis=1, where=allowed, initial=np.inf)
    assert (found.lower_bound <= on_grid).all()
    assert found.lower_bound.sum() > 0
    assert (found.cost <= on_grid * 1.001).mean() >= 0.97
    assert (model.predict(found.samples) == np.isinf(found.cost)).all()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("prices", [(1, 1), (1, False), (2, 1)])
@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]])
def test_models_on_words_equal_enumeration(model, prices, binary):
    texts, labels = oracles.random_texts(np.random.default_rng(1))
    model = make_pipeline(CountVectorizer(binary=binary), clone(model)).fit(texts, labels)
    spam, (add, disguise) = texts[1:16:2], prices
    found = evade(model, spam, ThreatModel(words={"add": add, "disguise": disguise}), budget=3)
    truth = [
        oracles.true_word_cost(lambda m: model.predict(m) == 1, t, add, disguise, 3) for t in spam
    ]
    assert found.cost.tolist() == truth
    assert found.exact.all()


@pytest.mark.parametrize("model", MODELS)
def test_gradients_and_floors_agree_with_the_model(model):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 4))
    surface = smooth_view(Detector(clone(model).fit(X, X[:, 0] * X[:, 1] > 0)))

    def margins(rows):
        return surface.margins(rows @ surface.weights, (rows**2).sum(axis=1))

    turn = random.normal(size=X.shape)
    slopes = surface.slopes(X @ surface.weights, X)[1]
    np.testing.assert_allclose(
        (margins(X + 1e-7 * turn) - margins(X)) / 1e-7, (slopes * turn).sum(axis=1), atol=1e-4
    )
    for radius in (0.01, 0.3, 2):
        downhill = X - radius * slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        floors = surface.floors(X @ surface.weights, (X**2).sum(axis=1), np.full(60, radius))
        assert (floors <= margins(downhill)).all()
