"""Trees behind projections, against all edits of a small table."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.detectors.detector import Detector
from tests.generated.tables import Column, TableCase
from tests.generated.test_tables import check

pytestmark = pytest.mark.filterwarnings("ignore")
VALUES = {"a": range(9), "b": range(7), "c": range(2), "d": range(5), "card": list("xyz")}
GRID = pd.MultiIndex.from_product(VALUES.values(), names=list(VALUES)).to_frame(index=False)
NUMBERS = list("abcd")


def boosting():
    return GradientBoostingClassifier(n_estimators=15, learning_rate=0.4, random_state=0)


def lightgbm():
    return LGBMClassifier(n_estimators=15, num_leaves=6, learning_rate=0.4, verbose=-1, n_jobs=1)


def of_all():
    coded = (OneHotEncoder(sparse_output=False), ["card"])
    return make_column_transformer(coded, remainder=StandardScaler()), PCA(5, whiten=True)


def in_a_branch():
    projected = (TruncatedSVD(3, random_state=0), NUMBERS)
    return make_column_transformer(projected, (OneHotEncoder(), ["card"])), StandardScaler()


def trained(steps, head, seed=0):
    X = GRID.sample(500, random_state=seed)
    risk = sum(np.sin(seed + X[it] / 2) + X[it] / X[it].max() for it in NUMBERS)
    risk += X["card"] == "x"
    return make_pipeline(*steps(), head()).fit(X, risk > risk.quantile(0.1))


@pytest.mark.parametrize(
    ("steps", "head", "seed"),
    [(of_all, boosting, 0), (of_all, lightgbm, 1), (in_a_branch, lightgbm, 2)],
)
@pytest.mark.parametrize("costs", [[1, 1, 1, 1, 1], [1, 2.5, 0.7, 1.2, 1]])
def test_bounds_meet_the_cheapest_edits_of_one_or_two_columns(steps, head, seed, costs):
    model = trained(steps, head, seed)
    flagged = model.predict(GRID)
    samples = GRID[flagged].sample(25, random_state=0)
    rules = {name: {"cost": cost} for name, cost in zip(VALUES, costs, strict=True)}
    for name in NUMBERS:
        rules[name] |= {"low": 0, "high": max(VALUES[name])}
    found = evade(model, samples, ThreatModel(columns=rules), reference=GRID, effort=0.1)

    cheapest = ((samples.to_numpy()[:, None] != GRID[~flagged].to_numpy()) @ costs).min(axis=1)
    provable = np.minimum(cheapest, sum(sorted(costs)[:3]))
    assert (found.lower_bound <= cheapest + 1e-9).all()
    assert (found.lower_bound >= provable - 1e-9).mean() >= 0.9
    assert (found.cost <= cheapest + 1e-9).mean() >= 0.9
    assert (found.lower_bound > 1).any()


@pytest.mark.parametrize("head", [lightgbm, LogisticRegression])
@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("high", [1, np.inf])
def test_real_numbers_and_blanks_before_whitened_pca(head, dtype, high):
    random = np.random.default_rng(0)
    X = random.random((400, 3)).astype(dtype)
    y = X.sum(axis=1) > 0.9
    X[random.random(X.shape) < 0.1] = np.nan
    model = make_pipeline(SimpleImputer(), PCA(whiten=True), head()).fit(X, y)
    samples = X[model.predict(X)][:12]
    found = evade(model, samples, ThreatModel(low=0, high=high), reference=X)

    for sample, bound in zip(samples, found.lower_bound, strict=True):
        axes = [np.append(np.linspace(0, min(high, 3), 16), [np.nan, it]) for it in sample]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3).astype(dtype)
        passing = grid[~model.predict(grid)]
        is_same = (passing == sample) | (np.isnan(passing) & np.isnan(sample))
        assert bound <= (~is_same).sum(axis=1).min()
    assert found.doubt is None
    assert found.exact.all()


def test_a_range_that_is_left_out_is_open_as_for_other_trees():
    found = check(
        TableCase(
            737,
            (Column("real", 1, 0.1), Column("real", 1, 10)),
            "array",
            ("mean", "white"),
            "",
            "boosting",
        )
    )
    assert found.exact.all()


def test_descent_passes_within_a_few_changes():
    model = trained(of_all, lightgbm)
    samples, passed = GRID[model.predict(GRID)][::100], []
    problem = Problem.of(Detector(model), samples, None, budget=4, reference=GRID)

    def judge(edits, budget):
        assert (problem.space.costs(edits) <= budget).all()
        passes = ~model.predict(problem.space.samples(edits))
        passed.extend(edits.rows[passes])
        return passes

    assert lower_scores(problem, problem.targets, np.arange(1.0, 5), judge)
    assert len(passed) >= 0.8 * len(samples)
