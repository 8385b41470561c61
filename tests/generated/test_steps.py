"""Each step that proofs see through, in a pipeline that must come out exact; and some that not."""

import category_encoders
import numpy as np
import pandas as pd
import pytest
from imblearn import ensemble as balanced
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, FastICA, IncrementalPCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from stockade import ThreatModel, evade
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.steps.encoders import _CATEGORY_ENCODERS
from tests.generated.tables import Column, TableCase
from tests.generated.test_tables import check

pytestmark = pytest.mark.filterwarnings("ignore")
GRID = (Column("whole", declared="steps"),) * 3
BY_COLUMN = ["np.clip", "clipped log", "shifted", "wave", "ranks", "bins", "splines", "one squared"]


@pytest.mark.parametrize(
    ("step", "classifier"),
    [(step, head) for step in BY_COLUMN for head in ("logistic", "boosting")]
    + [(step, "logistic") for step in ("pca", "white", "svd", "projected")],
)
def test_a_step_keeps_the_proof_exact(step, classifier):
    steps = step, "standard"
    found = check(TableCase(1, GRID, "frame", steps, "ignore", classifier, resamples=True))
    assert found.exact.all()
    assert found.lower_bound.any()


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
@pytest.mark.parametrize("container", ["frame", "float32"])
@pytest.mark.parametrize("step", ["bins", "ranks"])
def test_bins_of_real_numbers_are_exact_for_a_linear_model(step, container, norm):
    columns = Column("real"), Column("real", 1000, 0.1), Column("real", -3, 10)
    found = check(TableCase(1, columns, container, ("standard", step), "", "logistic", norm=norm))
    assert found.exact.all()
    assert found.lower_bound.any()


def assert_matches_enumeration(model, values):
    """Under `l0`, on a table that holds every combination of the values."""
    grid = pd.MultiIndex.from_product(values.values(), names=list(values)).to_frame(index=False)
    random = np.random.default_rng(0)
    X = grid.sample(300, replace=True, random_state=0).reset_index(drop=True)
    risk = sum(random.normal(size=9)[pd.factorize(X[name])[0]] for name in X)
    model.fit(X, (risk > np.quantile(risk, 0.3)).astype(int))
    passing = grid[model.predict(grid) == 0].to_numpy()
    cheapest = (grid.to_numpy()[:, None] != passing).sum(axis=2).min(axis=1)
    rules = {name: {"values": list(its), "blank": False} for name, its in values.items()}
    found = evade(model, grid, ThreatModel("l0", columns=rules), effort=0.1)
    assert cheapest.any()
    np.testing.assert_allclose(found.cost, cheapest)
    np.testing.assert_allclose(found.lower_bound, cheapest)


NUMBERS = {"a": range(4), "b": range(3), "c": range(3)}


@pytest.mark.parametrize("name", _CATEGORY_ENCODERS)
def test_category_encoders_beside_a_number(name):
    model = make_pipeline(
        getattr(category_encoders, name)(), StandardScaler(), LogisticRegression()
    )
    assert_matches_enumeration(
        model, {"card": list("abc"), "n": range(3), "card_type": list("xyz")}
    )


@pytest.mark.parametrize(
    "model",
    [
        balanced.BalancedRandomForestClassifier(3, random_state=0),
        balanced.BalancedBaggingClassifier(n_estimators=3, random_state=0),
        balanced.RUSBoostClassifier(n_estimators=5, random_state=0),
        make_pipeline(PCA(whiten=True), StandardScaler(), IncrementalPCA(3), LogisticRegression()),
        make_pipeline(FastICA(random_state=0), LogisticRegression(C=100)),
    ],
)
def test_balanced_ensembles_and_chains_of_projections(model):
    assert_matches_enumeration(model, NUMBERS)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_projection_in_a_branch(output):
    columns = make_column_transformer(
        (make_pipeline(StandardScaler(), PCA(1)), ["a", "b"]),
        (category_encoders.OneHotEncoder(), ["card"]),
        remainder="passthrough",
    )
    model = make_pipeline(columns, StandardScaler(), LogisticRegression())
    assert_matches_enumeration(model.set_output(transform=output), NUMBERS | {"card": list("xyz")})


def test_any_function_of_one_column_is_tabulated():
    step = FunctionTransformer(lambda X: np.c_[X["a"].isin([1, 3]), X["a"] ** 2])
    columns = make_column_transformer((step, ["a"]), remainder="passthrough")
    assert_matches_enumeration(make_pipeline(columns, LogisticRegression()), NUMBERS)


@pytest.mark.parametrize("days", [1, 28], ids=["labels", "texts"])
def test_a_step_that_parses_strings_is_not_tabulated(days):
    X = pd.DataFrame({"at": [f"2020-01-{1 + it % days:02} {it % 23:02}:00" for it in range(200)]})
    step = FunctionTransformer(lambda X: pd.to_datetime(X["at"]).dt.hour.to_frame())
    model = make_pipeline(step, LogisticRegression()).fit(X, step.transform(X)["at"] < 18)
    found = evade(model, X[model.predict(X)], ThreatModel("l0"), effort=0.01)
    assert not model.predict(pd.DataFrame({"at": ["2020-01-01 23:00"]})).any()
    assert not found.lower_bound.any()
    assert "FunctionTransformer" in found.obstacle


@pytest.mark.parametrize(
    "encoder",
    [
        category_encoders.OrdinalEncoder(handle_unknown=lambda label, _: -len(label)),
        category_encoders.OrdinalEncoder(mapping=[{"col": "card", "mapping": {"a": 0, "b": 1}}]),
        category_encoders.TargetEncoder(cols=["card"], hierarchy={"card": {"x": ("a", "b", "z")}}),
    ],
)
def test_no_proof_sees_through_an_encoder_whose_tables_do_not_tell_all(encoder):
    encoder.fit(pd.DataFrame({"card": list("abab"), "shop": list("xxyy")}), [0, 1, 0, 1])
    assert PipelineAnalysis([encoder], 2).obstacle is encoder


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize(
    "function",
    [
        lambda X: X - X.mean(axis=0),
        lambda X: np.clip(X, 0, np.nanquantile(X, 0.9)),
        lambda X: np.minimum(X, np.nanmean(X) + 5 * np.nanstd(X)),
        lambda X: pd.DataFrame(X).ffill().to_numpy(),
        lambda X: X + np.random.default_rng().normal(),
        lambda X: X / len(X),
        lambda X: np.add.accumulate(X),
        lambda X: np.sort(X, axis=0) if isinstance(X, np.ndarray) else X,
        lambda X: X[::-1] if hasattr(X, "shape") else X,
        lambda X: np.char.str_len(np.asarray(X, str)),
    ],
)
def test_no_proof_sees_through_a_step_that_reads_other_rows_chance_or_text(function, width):
    step = FunctionTransformer(function)
    analysis = PipelineAnalysis([step], width)
    assert analysis.feature_map is None
    assert analysis.obstacle is step
