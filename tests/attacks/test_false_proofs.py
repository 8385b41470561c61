"""Small models at whose edges an assumption fails. One change evades each."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, evade
from tests.oracles import linear

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SECOND_FIXED = ThreatModel(columns={1: {"direction": "fixed"}})


def assert_one_change(found):
    assert found.doubt is None
    assert set(found.cost) == set(found.lower_bound) == {1}


@pytest.mark.parametrize("unit", [1e-30, 1, 2**53, 1e18, 1e40, 1e200])
def test_a_split_is_found_at_any_magnitude(unit):
    X = np.repeat(np.arange(1.0, 9), 5)[:, None] * unit
    model = HistGradientBoostingClassifier(min_samples_leaf=2).fit(X, X[:, 0] < 4.5 * unit)
    assert_one_change(evade(model, X[:5], reference=X))


@pytest.mark.parametrize("curve", [np.log1p, np.log, np.sqrt])
@pytest.mark.parametrize(
    "rest",
    [
        [RandomForestClassifier(3, random_state=0)],
        [SimpleImputer(strategy="constant", fill_value=50), DecisionTreeClassifier()],
        [SimpleImputer(add_indicator=True), LogisticRegression(C=100)],
    ],
    ids=["missing branch", "imputed", "marked"],
)
def test_a_curve_may_be_given_a_negative_number(curve, rest):
    X = np.column_stack([np.append(np.arange(1.0, 900, 15), -np.arange(2.0, 22)), np.ones(80)])
    model = make_pipeline(pre.FunctionTransformer(curve), *rest).fit(X, X[:, 0] > 0)
    threat = ThreatModel(columns={0: {"low": -30, "high": 900}, 1: {"direction": "fixed"}})
    found = evade(model, X[10:13], threat)
    assert_one_change(found)
    assert (found.samples[:, 0] < 0).all()


@pytest.mark.parametrize("norm", ["l0", "l1"])
@pytest.mark.parametrize("curve", [np.log1p, np.log, np.sqrt])
def test_single_precision_does_not_blur_the_edge_of_a_curve(curve, norm):
    X = np.append(np.linspace(0.5, 9.9, 60), np.linspace(-9, -2, 20)).astype(np.float32)[:, None]
    trees = HistGradientBoostingClassifier(min_samples_leaf=2)
    model = make_pipeline(pre.FunctionTransformer(curve), trees).fit(
        X, (X[:, 0] > 0) & (X[:, 0] < 9)
    )
    found = evade(model, X[1:3], ThreatModel(norm, high=8, cost=1), reference=X)
    assert (found.doubt, set(found.status)) == (None, {"evaded"})
    assert found.exact.all()


@pytest.mark.parametrize("norm", ["l0", "l1"])
@pytest.mark.parametrize("steps", [[], [pre.FunctionTransformer(np.log1p)]])
def test_a_sparse_zero_is_absent_to_xgboost_among_fractions_too(xgboost, steps, norm):
    amounts = np.tile([0, -0.7, -0.3, 0.4, 1.1, 2.5], 20)
    X = sparse.csr_matrix(amounts[:, None])
    model = make_pipeline(*steps, xgboost.XGBClassifier(n_estimators=9)).fit(X, amounts != 0)
    found = evade(model, X[4:6], ThreatModel(norm, low=-0.9, cost=1), reference=X)
    assert (found.doubt, found.samples.nnz, set(found.method)) == (None, 0, {"trees"})
    assert found.exact.all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_scaler_does_not_round_negatives_onto_the_edge_of_a_root(dtype):
    X = np.append(np.linspace(0, 99, 60), np.linspace(-90, -2, 20)).astype(dtype)[:, None]
    steps = pre.MaxAbsScaler(), pre.FunctionTransformer(np.sqrt)
    model = make_pipeline(*steps, HistGradientBoostingClassifier()).fit(X, X[:, 0] >= 0)
    assert_one_change(evade(model, X[:9], ThreatModel(high=99), reference=X))


def test_a_curve_keeps_its_proof_where_the_model_refuses_negatives():
    model = make_pipeline(pre.FunctionTransformer(np.log1p), linear([1, 1], 0))
    threat = ThreatModel(low=-9, high=9, step=1, columns={1: {"direction": "fixed"}})
    assert evade(model, [[3, 5]], threat).status.tolist() == ["safe"]


@pytest.mark.parametrize("classifier", [LogisticRegression(), DecisionTreeClassifier()])
def test_a_curve_need_not_rise_from_a_sparse_zero(classifier):
    counts = np.tile(np.arange(10.0), 8)
    X = sparse.csr_matrix(np.column_stack([counts, np.ones(80)]))
    bell = pre.QuantileTransformer(
        n_quantiles=9, output_distribution="normal", ignore_implicit_zeros=True
    )
    model = make_pipeline(bell, classifier).fit(X, counts != 1)
    assert_one_change(evade(model, X[[0, 5, 9]], ThreatModel(low=0, high=9, step=1)))


@pytest.mark.parametrize("size", [1e-15, 1e15])
def test_a_cut_is_crossed_by_the_least_that_will_do(size):
    model = make_pipeline(pre.Binarizer(threshold=3 * size), linear([-2], 1))
    found = evade(model, [[size]], ThreatModel("l1", low=0, high=10 * size, step=0, cost=1 / size))
    assert found.cost[0] == pytest.approx(2) == found.lower_bound[0]


def test_a_gap_is_filled_just_past_a_cut_in_a_vast_range():
    steps = SimpleImputer(strategy="constant").fit([[1]]), pre.Binarizer(threshold=1)
    model, threat = (
        make_pipeline(*steps, linear([-2], 1)),
        ThreatModel(low=-3e33, high=8e33, step=1),
    )
    assert_one_change(evade(model, [[np.nan]], threat))


def test_a_link_is_not_judged_where_it_is_saturated():
    huber = linear([1], 0, kind=partial(SGDClassifier, loss="modified_huber"))
    model = FixedThresholdClassifier(FrozenEstimator(huber), threshold=0.25).fit([[0], [1]], [0, 1])
    found = evade(model, [[30.0], [-30.0]], ThreatModel("l1", step=0, cost=1))
    assert found.lower_bound[0] == pytest.approx(30.5) == found.cost[0]


def test_a_tiny_slide_does_not_raise_the_bound_of_a_jump():
    rules = {0: {"cost": 1, "step": 0, "low": 0, "high": 1e-12}, 1: {"values": [0, 1], "cost": 0.7}}
    found = evade(linear([1, 3], -1), [[1e-12, 1]], ThreatModel("l1", columns=rules))
    assert found.cost[0] == found.lower_bound[0] == 0.7


@pytest.mark.parametrize("seed", [8, 11, 34])
def test_a_move_of_countless_steps_is_not_left_short(seed):
    weight, need = np.random.default_rng(seed).uniform(1, 2, 2) * [1e-33, 1]
    rules = {0: {"low": 0, "high": 5e33, "step": 1, "cost": 1e-33}, 1: {"values": [0, 1]}}
    found = evade(linear([-weight, -1e-69], need), [[0, 0]], ThreatModel("l1", columns=rules))
    assert found.lower_bound[0] == pytest.approx(need / weight * 1e-33) == found.cost[0]


def test_zero_is_a_category_even_where_lightgbm_takes_zeros_for_missing(lightgbm):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 4, 800), random.integers(-2, 3, 800)]).astype(float)
    y = (X[:, 0] != 0) ^ (random.random(800) < np.where(X[:, 1] > 0, 0.1, 0.02))
    model = lightgbm.LGBMClassifier(n_estimators=8, learning_rate=0.4, zero_as_missing=True)
    model.set_params(verbose=-1).fit(X, y, categorical_feature=[0])
    assert_one_change(evade(model, X[X[:, 0] != 0][:20], SECOND_FIXED, reference=X))


@pytest.mark.parametrize("categories", [["at", "br", "cn", "de"], [4, 2, 3, 1]])
def test_an_early_stop_keeps_xgboosts_categories(xgboost, categories):
    codes, counts = np.arange(600) % 4, np.arange(600) % 9
    X = pd.DataFrame({"c": pd.Categorical.from_codes(codes, categories), "n": counts})
    y = (codes != 0) & (counts > 1)
    model = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=3)
    model.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    assert_one_change(evade(model, X[y][:20], SECOND_FIXED))


def test_a_softmax_over_two_classes_is_proven(xgboost, lightgbm):
    X = np.random.default_rng(0).integers(0, 10, (200, 2)).astype(float)
    y, options = X[:, 0] > 4, {"num_class": 2, "verbosity": 0}
    for booster in (
        xgboost.train(options | {"objective": "multi:softprob"}, xgboost.DMatrix(X, y), 4),
        lightgbm.train(options | {"objective": "multiclass"}, lightgbm.Dataset(X, y), 9),
    ):
        assert_one_change(evade(booster, X[y][:5], reference=X))


def test_a_word_that_accents_gave_a_capital_can_be_added():
    texts = ["cheap pills", "cheap watches", "Outlook™ notes", "Outlook™ agenda", "Outlook™ lunch"]
    vectorizer = CountVectorizer(strip_accents="unicode", binary=True)
    model = make_pipeline(vectorizer, LogisticRegression(C=10)).fit(texts, [1, 1, 0, 0, 0])
    found = evade(model, ["cheap"], ThreatModel(words={"disguise": False}))
    assert_one_change(found)
    assert vectorizer.build_analyzer()(found.samples[0]) == ["cheap", "outlookTM"]


def test_a_word_that_only_some_company_makes_is_not_ruled_out():
    texts = ["#cheap #pills", "#cheap", "#notes #agenda", "#notes"]
    vectorizer = CountVectorizer(token_pattern=r"(?<=#)\w+")
    model = make_pipeline(vectorizer, LogisticRegression(C=10)).fit(texts, [1, 1, 0, 0])
    assert model.predict(["#pills #notes"]) == [0]
    assert evade(model, ["#pills"], ThreatModel(words={"disguise": False})).lower_bound[0] <= 1


def test_a_disguise_that_leaves_no_token_joins_its_neighbours():
    texts = ["see cheap you", "you see", "see pills", "you pills", "see", "you"] * 3
    texts += ["see you"] * 6 + ["notes"] * 2
    vectorizer = CountVectorizer(token_pattern=r"\b[a-z]{2,}\b", ngram_range=(1, 2))
    model = make_pipeline(vectorizer, LogisticRegression(C=10)).fit(texts, [1] * 18 + [0] * 8)
    assert model.predict(["see che4p you"]) == [0]
    assert evade(model, ["see cheap you"], ThreatModel(words={"add": False})).lower_bound[0] == 1
