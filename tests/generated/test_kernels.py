"""The branch and bound for kernel machines, held against enumeration."""

import itertools

import numpy as np
import pytest
from sklearn import preprocessing as pre
from sklearn.base import clone, is_outlier_detector
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDOneClassSVM
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, NuSVC, OneClassSVM

from stockade import ThreatModel, evade
from stockade.attacks.solvers.kernels import solver as kernel_solver
from stockade.attacks.solvers.kernels.box import FeatureBox
from stockade.attacks.solvers.kernels.pieces import FeatureShifts
from stockade.attacks.solvers.kernels.solver import KernelSolver
from stockade.attacks.solvers.smooth import solver
from stockade.attacks.solvers.smooth.search import DescentSearch
from stockade.defenses import AdversarialFeatureSelector
from tests import oracles

NORMS = ["l0", "l1", "l2"]
MACHINES = [
    SVC(C=10),
    NuSVC(nu=0.3, gamma=1),
    SVC(kernel="poly", coef0=1),
    OneClassSVM(nu=0.4),
    SVC(kernel="poly", degree=4, coef0=0.5),
    OneClassSVM(kernel="poly", degree=2, nu=0.4),
]
CURVES = [pre.StandardScaler(), pre.PowerTransformer(), pre.SplineTransformer(3, 2)]


@pytest.fixture
def unaided(monkeypatch):
    """With no evasion to start from, a bound that is too high has nothing to hide behind."""
    monkeypatch.setattr(solver, "ENUMERATED", 0)
    monkeypatch.setattr(DescentSearch, "run", lambda *_: None)


def flags_of(model):
    return lambda samples: model.predict(samples) == (-1 if is_outlier_detector(model) else 1)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("seed", range(len(MACHINES)))
def test_steps_categories_and_blanks_are_solved_exactly(seed, norm, unaided):
    random, mixed = np.random.default_rng([seed, NORMS.index(norm)]), seed % 2 == 0
    frame, labels = oracles.random_table(random, 80, 3 if mixed else 4, mixed, mixed)
    numbers = make_pipeline(SimpleImputer(), clone(CURVES[(seed + NORMS.index(norm)) % 3]))
    front = make_column_transformer((pre.OneHotEncoder(), ["colour"] * mixed), remainder=numbers)
    model = make_pipeline(front, clone(MACHINES[seed])).fit(frame, labels)
    frame, threat = frame[:12], oracles.random_threat(random, frame, norm)

    found = evade(model, frame, threat, budget=8)
    assert found.doubt is None
    oracles.assert_exact(found, oracles.true_costs(flags_of(model), frame, threat))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("machine", MACHINES[:4])
def test_many_flags_are_solved_exactly(machine, norm, unaided):
    random = np.random.default_rng(0)
    every = np.array(list(itertools.product([0.0, 1.0], repeat=11)))
    X = (random.random((150, 11)) < 0.3).astype(float)
    model = clone(machine).fit(X, X @ random.normal(size=11) + 2 * X[:, 0] * X[:, 1] > 0)
    prices, flags = random.uniform(1, 2, 11), flags_of(model)
    samples = X[flags(X)][:5]
    threat = ThreatModel(norm, 0, 1, 1, columns={at: {"cost": it} for at, it in enumerate(prices)})

    moves = np.abs(every[~flags(every)] - samples[:, None]) * prices
    truth = np.linalg.norm(moves, 2 if norm == "l2" else 1, axis=2).min(axis=1)
    oracles.assert_exact(evade(model, samples, threat), truth)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("step", [0, 0.02])
@pytest.mark.parametrize("seed", range(4))
def test_long_moves_are_bounded_closely(seed, step, norm, unaided):
    X = np.random.default_rng(seed).integers(0, 201, (100, 2)) * 0.02
    front = [pre.StandardScaler(), pre.FunctionTransformer(np.log1p)][(seed + (step > 0)) % 2]
    model = make_pipeline(front, clone(MACHINES[seed])).fit(X, np.sin(2 * X[:, 0]) + X[:, 1] > 2)
    flags, axis = flags_of(model), np.arange(201) * 0.02
    samples = X[flags(X)][:5]
    found = evade(model, samples, ThreatModel(norm, 0, 4, step, cost=step or 1), budget=5)

    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    moves = np.abs(grid[~flags(grid)] - samples[:, None])
    price = (step or 1) if norm != "l1" else 1
    on_grid = price * np.linalg.norm(moves, int(norm[1]), axis=2).min(axis=1)
    assert found.doubt is None
    assert (found.lower_bound <= on_grid * (1 + 1e-9)).all()
    assert found.lower_bound.sum() >= 0.8 * on_grid.sum()


@pytest.mark.parametrize("norm", NORMS)
def test_an_endless_column_is_followed_until_the_kernels_vanish(norm, unaided):
    X = np.random.default_rng(0).normal(size=(100, 2))
    threat = ThreatModel(norm, -np.inf, np.inf, direction="up", cost=1)
    model, samples = OneClassSVM(nu=0.3).fit(X), [[2.5, 0.0], [-2.5, 0.0]]
    assert evade(model, samples, threat).status.tolist() == ["safe", "evaded"]


@pytest.mark.parametrize("power", [1, 2])
def test_a_box_bounds_every_point_that_it_can_afford(power):
    edges = np.array([[0, 0], [0, 0.5], [0.5, 1], [0, -1]])
    along = np.linspace(*edges.T, 3).ravel()
    corners, random = np.array(list(itertools.product(along, repeat=3))), np.random.default_rng(0)
    feature, shifts = np.repeat(np.arange(3), len(edges)), np.tile(edges, (3, 1))
    for _ in range(100):
        rates, anchor = random.uniform(0.5, 2, 3), random.uniform(-1, 1, 3)
        prices = np.abs(shifts * rates[feature, None]) ** power
        # On a piece, the price is the line between its ends.
        nodes = np.array([-1, 0, 0.5, 1])
        costs = np.interp(corners, nodes, np.abs(nodes) ** power) @ rates**power
        budget, slopes, root = (
            random.uniform(0.1, 3),
            random.normal(size=3),
            random.normal(size=(3, 3)),
        )
        matrix, steps = root + root.T, corners[costs <= budget] - anchor
        box = FeatureBox(
            FeatureShifts(feature, np.arange(len(feature)), shifts, prices), anchor, budget, power
        )

        floors = [it.floor for it in box.floors(0.0, slopes, matrix)]
        assert len(floors) == power
        assert max(floors) <= (steps @ slopes + ((steps @ matrix) * steps).sum(axis=1)).min()
        low, high = box.spans(root)
        assert ((low - 1e-12 <= steps @ root) & (steps @ root <= high + 1e-12)).all()


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    "machine", [OneClassSVM(kernel="linear"), SGDOneClassSVM(nu=0.4, random_state=0)]
)
def test_linear_one_class_machines_are_additive(machine, norm):
    random = np.random.default_rng(1)
    frame, _ = oracles.random_table(random)
    model, threat = clone(machine).fit(frame), oracles.random_threat(random, frame, norm)
    found = evade(model, frame[:20], threat, budget=8)
    assert found.cost.any()
    oracles.assert_exact(found, oracles.true_costs(flags_of(model), frame[:20], threat))


def test_support_vectors_lead_out_of_a_flat_region(monkeypatch):
    monkeypatch.setattr(kernel_solver, "MOST_FEATURES", 0)
    X = np.random.default_rng(0).normal(50, 3, size=(100, 6))
    model = make_pipeline(pre.StandardScaler(), OneClassSVM(nu=0.3)).fit(X)
    found = evade(model, [[350.0] * 6], ThreatModel("l2", 0, 400, cost=1), budget=1000)
    assert found.method.tolist() == ["gradient"]
    assert found.cost < 300 * np.sqrt(6)


def test_selection_asks_for_no_proof(monkeypatch):
    asked = []
    monkeypatch.setattr(
        KernelSolver, "_proof", lambda *it: asked.append(it) or (0, it[1].values[0])
    )
    X = np.random.default_rng(0).normal(size=(40, 3))
    y, threat = X[:, 0] > 0, ThreatModel("l2")
    AdversarialFeatureSelector(SVC(), 2, "backward", 0.5, threat, method="exhaustive").fit(X, y)
    assert not asked
    evade(SVC().fit(X, y), X, threat)
    assert asked
