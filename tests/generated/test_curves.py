"""Curves, bins and splines of continuous columns, against a fine grid of all edits."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.detectors.detector import Detector
from tests.generated.tables import STEPS

pytestmark = pytest.mark.filterwarnings("ignore")
HIGH, POINTS = 6, 121
PIPELINES = {
    "splines": lambda: [pre.SplineTransformer(), pre.StandardScaler()],
    "splines of logs": lambda: [STEPS["log1p"](), pre.SplineTransformer(4, 2)],
    "steep splines": lambda: [pre.StandardScaler(), STEPS["steep splines"]()],
    "bins of powers": lambda: [pre.PowerTransformer(), STEPS["bins"]()],
    "log of a cap": lambda: [STEPS["capped"](), STEPS["log1p"]()],
    "quantiles": lambda: [STEPS["normal"]()],
    "bins and a log": lambda: [make_union(STEPS["single bins"](), STEPS["log1p"]())],
    "one root": lambda: [make_column_transformer((STEPS["sqrt"](), [0]), remainder="passthrough")],
}


def trained(steps, head, dtype=float):
    """On two columns in which both a trend and a wave matter, and of which a third is 0."""
    random = np.random.default_rng(0)
    X = np.maximum(random.uniform(-2, HIGH, (400, 2)), 0).astype(dtype)
    risk = np.sin(1.5 * X[:, 0]) + 0.4 * X[:, 0] + np.cos(X[:, 1]) - 0.3 * X[:, 1]
    model = make_pipeline(*steps, head).fit(X, risk > np.quantile(risk, 0.4))
    return model, X[model.predict(X)][:5]


def cheapest_on_grid(model, sample, norm, step=HIGH / (POINTS - 1)):
    axes = [it + step * np.arange(-POINTS, POINTS) for it in sample.astype(float)]
    grid = np.stack(np.meshgrid(*(it[(it >= 0) & (it <= HIGH)] for it in axes)), -1).reshape(-1, 2)
    grid = grid.astype(sample.dtype)
    moves = grid[~model.predict(grid)].astype(float) - sample
    return np.linalg.norm(moves, int(norm[1]), axis=1).min()


def assert_tight(model, samples, norm):
    found = evade(model, samples, ThreatModel(norm, low=0, high=HIGH, cost=1))
    cheapest = np.array([cheapest_on_grid(model, it, norm) for it in samples])
    assert found.doubt is None
    assert (found.lower_bound <= cheapest * (1 + 1e-6)).all()
    np.testing.assert_allclose(found.lower_bound, found.cost, rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_linear_model_on_curves(name, norm):
    assert_tight(*trained(PIPELINES[name](), LogisticRegression(C=10)), norm)


@pytest.mark.parametrize("name", ["splines", "splines of logs", "bins of powers", "bins and a log"])
@pytest.mark.parametrize(("norm", "dtype"), [("l0", float), ("l1", np.float32)])
def test_trees_on_bins_and_splines(name, norm, dtype):
    head = LGBMClassifier(n_estimators=8, num_leaves=5, learning_rate=0.5, verbose=-1, n_jobs=1)
    assert_tight(*trained(PIPELINES[name](), head, dtype), norm)


def test_splines_of_more_steps_than_can_be_listed():
    model, samples = trained(PIPELINES["splines"](), LogisticRegression())
    threat = ThreatModel("l1", low=0, high=HIGH, step=0.001, cost=0.001)
    found = evade(model, samples, threat)
    assert found.exact.all()
    assert (found.cost <= [cheapest_on_grid(model, it, "l1") + 1e-9 for it in samples]).all()


def test_splines_on_an_open_range_are_flat_beyond_their_knots():
    steps = [pre.MinMaxScaler((0, 100)), pre.SplineTransformer()]
    model, samples = trained(steps, LogisticRegression(C=10))
    found = evade(model, samples, ThreatModel("l0", low=-np.inf, high=np.inf))
    np.testing.assert_array_equal(
        found.lower_bound, [cheapest_on_grid(model, it, "l0") for it in samples]
    )


def test_a_blank_may_be_filled_from_a_range_that_lies_in_one_bin():
    X = np.append(np.linspace(0, 9, 50), [np.nan] * 5)[:, None]
    steps = SimpleImputer(strategy="constant", fill_value=9), STEPS["bins"]()
    model = make_pipeline(*steps, LogisticRegression()).fit(X, ~(X[:, 0] < 5))
    found = evade(model, X[-1:], ThreatModel(low=0, high=1))
    assert found.cost.tolist() == found.lower_bound.tolist() == [1]


def test_a_curve_beside_words_and_a_blank():
    random = np.random.default_rng(0)
    is_spam = random.random(300) < 0.5
    size = np.where(random.random(300) < 0.1, np.nan, random.uniform(0, 3, 300) + 3 * is_spam)
    says_win = is_spam ^ (random.random(300) < 0.2)
    X = pd.DataFrame({"size": size, "text": np.where(says_win, "win cash", "see you")})
    curve = make_pipeline(SimpleImputer(), STEPS["log1p"]())
    columns = make_column_transformer((curve, ["size"]), (CountVectorizer(), "text"))
    model = make_pipeline(columns, LogisticRegression()).fit(X, is_spam)
    rule = {"low": 0, "high": HIGH, "cost": 1.5, "blank": True}
    samples = X[model.predict(X)][:20]
    found = evade(model, samples, ThreatModel("l1", columns={"size": rule}))

    sizes = np.append(np.linspace(0, HIGH, POINTS), np.nan)
    for (size, text), bound in zip(samples.to_numpy()[:4], found.lower_bound, strict=False):
        for added in range(4):
            edited = pd.DataFrame({"size": sizes, "text": text + " see" * added})
            costs = added + 1.5 * np.nan_to_num(abs(sizes - size), nan=1)
            assert bound <= costs[~model.predict(edited)].min(initial=np.inf) + 1e-9
    assert found.exact.all()


def test_descent_along_curves_passes_about_where_the_cheapest_evasion_does():
    model, samples = trained(PIPELINES["splines"](), LogisticRegression())
    threat, passed = ThreatModel("l1", low=0, high=HIGH, cost=1), np.full(len(samples), np.inf)
    problem = Problem.of(Detector(model), samples, threat, budget=5)

    def judge(edits, budget):
        assert (problem.space.costs(edits) <= budget * (1 + 1e-9)).all()
        passes = ~model.predict(problem.space.samples(edits))
        passed[edits.rows[passes]] = budget
        return passes

    assert lower_scores(problem, problem.targets, np.linspace(0.1, 5, 50), judge)
    np.testing.assert_allclose(passed, evade(model, samples, threat).cost, rtol=0.3, atol=0.1)
