import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp, minimize
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC

from stockade import ThreatModel, evade
from tests import oracles

NORMS = ["l0", "l1", "l2"]
CLASSIFIERS = [
    LinearSVC(),
    SVC(kernel="linear"),
    LogisticRegression(),
    SGDClassifier(random_state=0),
    RidgeClassifier(),
    MultinomialNB(),
    ComplementNB(),
    BernoulliNB(),
    BernoulliNB(binarize=1.0),
]
TRANSFORMERS = [
    pre.StandardScaler(),
    pre.RobustScaler(),
    pre.MinMaxScaler(),
    pre.MinMaxScaler(clip=True),
    pre.MaxAbsScaler(),
    pre.PowerTransformer(),
    pre.FunctionTransformer(np.log1p),
    make_pipeline(pre.StandardScaler(), pre.Binarizer()),
    SelectKBest(k=2),
    make_pipeline(VarianceThreshold(), pre.StandardScaler(with_mean=False)),
]


def check_against_enumeration(model, frame, labels, threat, budget, malicious=1):
    model = clone(model).fit(frame, labels)
    frame = frame[:10]

    def flags(samples):
        return model.predict(samples) == malicious

    found = evade(model, frame, threat, malicious, budget=budget)
    oracles.assert_exact(found, oracles.true_costs(flags, frame, threat))
    oracles.assert_real(found, flags, frame, threat)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("seed", "classifier"), list(enumerate(CLASSIFIERS)))
def test_classifiers_equal_enumeration(seed, classifier, norm):
    random = np.random.default_rng([seed, NORMS.index(norm)])
    frame, labels = oracles.random_table(random, numbers=4)
    threat = oracles.random_threat(random, frame, norm, uneven=seed % 3)
    check_against_enumeration(classifier, frame, labels, threat, 4, malicious=seed % 2)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("seed", "transformer"), list(enumerate(TRANSFORMERS)))
def test_pipelines_equal_enumeration(seed, transformer, norm):
    random = np.random.default_rng([seed, NORMS.index(norm)])
    frame, labels = oracles.random_table(random)
    model = make_pipeline(transformer, LogisticRegression())
    check_against_enumeration(model, frame, labels, oracles.random_threat(random, frame, norm), 6)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("seed", range(6))
def test_missing_values_and_categories_equal_enumeration(seed, norm):
    random = np.random.default_rng([seed, NORMS.index(norm)])
    frame, labels = oracles.random_table(random, missing=True, category=True)
    encoder = [
        pre.OneHotEncoder(),
        pre.OneHotEncoder(drop="first"),
        pre.OneHotEncoder(max_categories=3),
    ][seed % 3]
    numbers = make_pipeline(SimpleImputer(add_indicator=seed < 3), pre.StandardScaler())
    columns = make_column_transformer(
        (encoder, ["colour"]), (numbers, ["n1", "n0"]), remainder=["passthrough", "drop"][seed % 2]
    )
    model = make_pipeline(columns, LinearSVC())
    check_against_enumeration(model, frame, labels, oracles.random_threat(random, frame, norm), 5)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("seed", range(12))
def test_whole_weights_break_ties_as_the_model_does(seed, norm):
    random = np.random.default_rng([seed, NORMS.index(norm)])
    frame = pd.DataFrame(random.integers(0, 4, (8, 4)).astype(float))
    model = oracles.linear(random.integers(-3, 4, 4), random.integers(-3, 4))
    threat = oracles.random_threat(random, frame, norm, uneven=seed % 4 > 1)

    def flags(samples):
        return model.predict(samples) == seed % 2

    found = evade(model, frame, threat, seed % 2, budget=7)
    oracles.assert_exact(found, oracles.true_costs(flags, frame, threat))


@pytest.mark.parametrize("prices", [(1, 1), (1, 2.5), (2, 1), (1, False), (False, 1)])
@pytest.mark.parametrize(
    ("seed", "model"),
    list(
        enumerate(
            [
                make_pipeline(CountVectorizer(binary=True), LinearSVC()),
                make_pipeline(CountVectorizer(), MultinomialNB()),
                make_pipeline(CountVectorizer(stop_words="english"), BernoulliNB()),
                make_pipeline(CountVectorizer(), BernoulliNB(binarize=1.0)),
                make_pipeline(
                    CountVectorizer(), SelectKBest(chi2, k=4), pre.MaxAbsScaler(), LinearSVC()
                ),
                make_pipeline(TfidfVectorizer(norm=None), LogisticRegression()),
            ]
        )
    ),
)
def test_text_models_equal_enumeration(seed, model, prices):
    texts, labels = oracles.random_texts(np.random.default_rng(seed))
    model = clone(model).fit(texts, labels)
    spam, (add, disguise) = texts[1:12:2], prices

    def flags(messages):
        return model.predict(messages) == 1

    found = evade(model, spam, ThreatModel(words={"add": add, "disguise": disguise}), budget=3)
    truth = np.array([oracles.true_word_cost(flags, text, add, disguise, 3) for text in spam])
    np.testing.assert_array_equal(found.cost, truth)
    assert found.exact.all()
    assert (flags(found.samples) == np.isinf(truth)).all()


def random_box(random, width):
    weights, costs = random.normal(size=width), random.uniform(0.5, 3, width)
    sample = random.uniform(0, 5, width).round()
    model = oracles.linear(weights, random.uniform(1, width / 2) - weights @ sample)
    return model, sample, costs, float(model.decision_function([sample])[0])


@pytest.mark.parametrize("seed", range(12))
def test_wide_mixed_l1_problems_equal_an_integer_program(seed):
    random = np.random.default_rng(seed)
    model, sample, costs, margin = random_box(random, 30)
    stepped = random.random(30) < [0.5, 1, 0][seed % 3]
    rules = {j: {"cost": costs[j], "step": int(stepped[j])} for j in range(30)}
    found = evade(model, [sample], ThreatModel("l1", low=0, high=5, columns=rules))

    weights = model.coef_[0]
    room = np.where(weights > 0, sample, 5 - sample)
    best = milp(
        costs,
        constraints=LinearConstraint(np.abs(weights), margin),
        integrality=stepped,
        bounds=Bounds(0, room),
        options={"mip_rel_gap": 0},
    )
    assert found.cost[0] == found.lower_bound[0] == pytest.approx(best.fun, rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_continuous_l2_equals_a_convex_solver(seed):
    model, sample, costs, margin = random_box(np.random.default_rng(seed), 12)
    rules = {j: {"cost": cost} for j, cost in enumerate(costs)}
    found = evade(model, [sample], ThreatModel("l2", low=0, high=5, step=0, columns=rules))

    best = minimize(
        lambda move: ((costs * move) ** 2).sum(),
        np.zeros(12),
        bounds=Bounds(-sample, 5 - sample),
        constraints=LinearConstraint(model.coef_[0], ub=-margin),
        tol=1e-12,
    )
    assert found.cost[0] == found.lower_bound[0] == pytest.approx(best.fun**0.5, rel=1e-5)
    assert model.predict(found.samples) == [0]


@pytest.mark.parametrize(("bias", "cost"), [(-11.5, 1.25), (-9, 5), (-3, 9)])
def test_a_value_out_of_range_is_kept_or_moved_all_the_way_in(bias, cost):
    model = oracles.linear([1, 0.4], bias)
    threat = ThreatModel("l1", low=0, high=5, step=0, cost=1)
    assert evade(model, [[10, 5]], threat).cost[0] == pytest.approx(cost)


@pytest.mark.parametrize("cut", [0, 0.5, 1, 1.9, 2, 3])
@pytest.mark.parametrize("step", [0, 1, 2])
def test_a_binarised_column_moves_just_past_its_cut(cut, step):
    model = make_pipeline(pre.Binarizer(threshold=cut), oracles.linear([-2], 1))
    found = evade(model, [[0]], ThreatModel("l2", high=9, step=step, cost=1))
    nearest = (cut // step + 1) * step if step else cut
    assert found.cost[0] == found.lower_bound[0] == pytest.approx(nearest)


def test_a_margin_of_nothing_at_all_is_still_a_tie():
    threat = ThreatModel("l2", low=0, high=3, step=1, columns={1: {"cost": 0.7}})
    found = evade(oracles.linear([1, 1], 0), [[0, 0]], threat, malicious=0)
    oracles.assert_exact(found, np.array([0.7]))


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("seed", range(6))
def test_columns_with_many_steps_equal_enumeration(seed, norm):
    random = np.random.default_rng(seed)
    weights, costs = random.uniform(0.5, 2, 3), random.uniform(0.05, 0.5, 3) * [1, 1, 6]
    model = oracles.linear(-weights, random.uniform(20, 70))
    rules = {j: {"cost": cost} for j, cost in enumerate(costs)}
    found = evade(model, [[0, 0, 0]], ThreatModel(norm, 0, 39, 1, columns=rules), budget=99)
    grid = np.indices((40, 40, 40)).reshape(3, -1).T
    prices = np.linalg.norm(grid * costs, int(norm[1]), axis=1)
    oracles.assert_exact(found, prices[model.predict(grid) == 0].min(keepdims=True))


def test_a_tie_at_the_end_of_a_continuous_range_evades():
    found = evade(oracles.linear([2], 0), [[0.75]], ThreatModel("l1", low=0, high=1, cost=1))
    assert (found.status[0], found.cost[0]) == ("evaded", 0.75)


def test_continuous_moves_survive_single_precision():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 6)).astype(np.float32)
    model = LogisticRegression().fit(X, X.sum(axis=1) > 0)
    found = evade(model, X, ThreatModel("l2", low=-9, high=9, cost=1))
    distance = np.maximum(model.decision_function(X), 0) / np.linalg.norm(model.coef_)
    assert found.samples.dtype == np.float32
    assert not model.predict(found.samples).any()
    np.testing.assert_allclose(found.cost, distance, atol=1e-4)
    assert (found.lower_bound <= found.cost).all()


@pytest.mark.parametrize("budget", [2, 50])
def test_wide_sparse_rows_take_the_largest_weights(budget):
    random = np.random.default_rng(0)
    weights = random.normal(size=3000)
    X = sparse.csr_array(random.random((30, 3000)) < 0.05)
    model = oracles.linear(weights, 12)
    found = evade(model, X, budget=budget)

    gains = -np.sort(-np.where(X.toarray(), weights, -weights), axis=1).cumsum(axis=1)
    margins = model.decision_function(X)
    truth = np.where(margins > 0, (gains[:, :200] < margins[:, None]).sum(axis=1) + 1, 0)
    oracles.assert_exact(found, truth)


def test_words_and_columns_of_one_frame_are_priced_together():
    texts, labels = oracles.random_texts(np.random.default_rng(1))
    frame = pd.DataFrame({"links": labels * 2 + np.arange(40) % 3, "body": texts})
    columns = make_column_transformer((CountVectorizer(), "body"), remainder="passthrough")
    model = make_pipeline(columns, LinearSVC()).fit(frame, labels)
    found = evade(model, frame, ThreatModel(columns={"links": {"cost": 1.5}}), budget=3)

    def cost(row, links):
        def flags(bodies):
            return model.predict(pd.DataFrame({"links": links, "body": bodies})) == 1

        paid = 1.5 * (links != frame.links[row])
        return paid + oracles.true_word_cost(flags, texts[row], 1, 1, 3 - paid)

    rows = range(1, 16, 2)
    assert found.cost[rows].tolist() == [min(cost(row, n) for n in range(5)) for row in rows]
    assert found.exact.all()
    assert (model.predict(found.samples) == np.isinf(found.cost)).all()


def test_a_curved_count_with_a_long_range_is_listed_only_within_the_budget():
    head = oracles.linear([-1], 2)
    model = make_pipeline(FunctionTransformer(np.log1p), head)
    threat = ThreatModel("l1", low=0, high=10**6, step=1, direction="up")
    near, short = (evade(model, np.array([[0]]), threat, budget=budget) for budget in (10, 3))
    assert (near.cost[0], near.lower_bound[0]) == (7, 7)
    assert short.status[0] == "safe"
    assert 3 < short.lower_bound[0] <= 7
