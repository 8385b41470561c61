"""Models of many classes, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn import ensemble, linear_model, naive_bayes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, evade
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore")
NORMS = ("l0", "l1", "l2")
Logistic = linear_model.LogisticRegression


def library(name):
    return pytest.importorskip(name)


def catboost(**options):
    quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    return library("catboost").CatBoostClassifier(6, depth=3, **quiet, **options)


LINEAR = {
    "logistic": lambda: make_pipeline(StandardScaler(), Logistic(C=10)),
    "svm": LinearSVC,
    "one against the rest": lambda: OneVsRestClassifier(Logistic()),
    "discriminant": LinearDiscriminantAnalysis,
    "perceptron, which ties": linear_model.Perceptron,
    "multinomial": naive_bayes.MultinomialNB,
    "bernoulli": lambda: naive_bayes.BernoulliNB(binarize=1.5),
    "projection": lambda: make_pipeline(PCA(3), Logistic()),
    "steps": lambda: make_pipeline(Binarizer(threshold=1.0), Logistic(C=10)),
    "bins": lambda: make_pipeline(KBinsDiscretizer(3, strategy="uniform"), Logistic(C=10)),
    "curves": lambda: make_pipeline(FunctionTransformer(np.log1p), Logistic(C=10)),
}
TREES = {
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest, which ties": lambda: ensemble.RandomForestClassifier(4, random_state=0),
    "bag": lambda: ensemble.BaggingClassifier(n_estimators=5, max_samples=8, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3),
    "ada": lambda: ensemble.AdaBoostClassifier(n_estimators=12, random_state=0),
    "lightgbm": lambda: library("lightgbm").LGBMClassifier(
        n_estimators=5, min_child_samples=3, verbose=-1, n_jobs=1
    ),
    "xgboost": lambda: library("xgboost").XGBClassifier(n_estimators=5, n_jobs=1),
    "catboost": catboost,
    "catboost by depth": lambda: catboost(grow_policy="Depthwise"),
}
OTHERS = {
    "network": lambda: MLPClassifier(8, solver="lbfgs", max_iter=30, random_state=0),
    "pairs that vote": lambda: SVC(decision_function_shape="ovo"),
    "linear pairs that vote": lambda: SVC(kernel="linear"),
    "neighbours": KNeighborsClassifier,
    "calibrated": lambda: CalibratedClassifierCV(Logistic(), cv=2, ensemble=False),
    "vote": lambda: ensemble.VotingClassifier([("a", Logistic()), ("b", LinearSVC())]),
}


def table(random, **options):
    frame, _ = oracles.random_table(random, rows=100, numbers=3, **options)
    numbers = pd.get_dummies(frame).fillna(4).to_numpy(float)
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    scores = numbers @ random.normal(size=(numbers.shape[1], 5)) + random.normal(size=(100, 5)) / 2
    return frame, np.append(scores.argmax(axis=1)[:-10], np.arange(10) % 5)


def attacked(model, frame, random, norm, threshold=None, flags=None):
    benign = random.choice(5, random.integers(1, 3), replace=False).tolist()
    threat = oracles.random_threat(random, frame, norm)
    judge = (lambda it: flags(it, benign)) if flags else None
    judge = judge or (lambda it: ~np.isin(np.ravel(model.predict(it)), benign))
    found = evade(model, frame, threat, threshold=threshold, budget=8, benign=benign)
    assert found.doubt is None
    oracles.assert_real(found, judge, frame, threat)
    return found, oracles.true_costs(judge, frame, threat)


def few(frame):
    return frame.drop_duplicates()[:8].reset_index(drop=True)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(LINEAR | TREES)))
def test_linear_models_and_trees_are_exact(seed, name):
    random = np.random.default_rng(seed)
    frame, y = table(random)
    model = (LINEAR | TREES)[name]().fit(frame, y)
    oracles.assert_exact(*attacked(model, few(frame), random, NORMS[seed % 3]))


@pytest.mark.parametrize("head", [Logistic(C=10), DecisionTreeClassifier(random_state=0)])
def test_gaps_and_categories_are_exact(head):
    random = np.random.default_rng(1)
    frame, y = table(random, missing=True, category=True)
    imputer = SimpleImputer(add_indicator=True)
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=imputer)
    model = make_pipeline(columns, head).fit(frame, y)
    assert few(frame)["n0"].isna().any()
    oracles.assert_exact(*attacked(model, few(frame), random, "l1"))


@pytest.mark.parametrize(
    ("name", "threshold"), [("svm", -0.3), ("multinomial", 0.6), ("forest, which ties", 0.3)]
)
def test_a_threshold_is_on_the_lead_of_the_best_malicious_class(name, threshold):
    random = np.random.default_rng(2)
    frame, y = table(random)
    model = (LINEAR | TREES)[name]().fit(frame, y)

    def flags(rows, benign):
        scores = model.decision_function(rows) if name == "svm" else model.predict_proba(rows)
        bad, good = np.delete(scores, benign, axis=1).max(axis=1), scores[:, benign].max(axis=1)
        return (bad - good if name == "svm" else bad / (bad + good)) > threshold

    found, truth = attacked(model, few(frame), random, "l1", threshold=threshold, flags=flags)
    oracles.assert_exact(found, truth)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(OTHERS)))
def test_other_models_are_searched(seed, name):
    random = np.random.default_rng(seed)
    frame, y = table(random)
    found, truth = attacked(OTHERS[name]().fit(frame, y), few(frame)[:4], random, "l0")
    oracles.assert_brackets(found, truth)
    assert np.isfinite(found.cost[truth <= 2]).all()


def test_the_best_value_of_a_column_may_lie_inside_an_endless_range():
    # The benign class wins only between 4 and 6, and the second column is of no use.
    model = oracles.linear([0, 0], 0, classes=["low", "fine", "high"])
    model.coef_, model.intercept_ = np.array([[-1.0, 0], [0, 0], [1, 0]]), np.array([4.0, 0, -6])
    threat = ThreatModel(low=-np.inf, high=np.inf, step=0)
    found = evade(model, [[0.5, 0.5], [9.5, 0.5]], threat, benign="fine")
    assert found.cost.tolist() == found.lower_bound.tolist() == [1, 1]
    assert (model.predict(found.samples) == "fine").all()


def test_long_curves_agree_with_their_straight_twin():
    random = np.random.default_rng(0)
    logs = random.uniform(0.01, 9, (300, 6))
    y = ((logs - 4.5) @ random.normal(size=(6, 5)) + random.normal(size=(300, 5))).argmax(axis=1)
    head, benign = Logistic().fit(logs, y), np.bincount(y).argmin()
    curved = make_pipeline(FunctionTransformer(np.log1p).fit(logs), head)
    straight = evade(head, logs[:8], benign=benign, reference=logs)
    found = evade(curved, np.expm1(logs[:8]), benign=benign, reference=np.expm1(logs))
    assert found.cost.tolist() == found.lower_bound.tolist() == straight.cost.tolist()
    assert found.cost.max() > 1


def test_lengths_of_real_moves_agree_with_a_linear_program():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 6))
    model = Logistic().fit(X, (X @ random.normal(size=(6, 5))).argmax(axis=1))
    samples = X[model.predict(X) != 2][:5]
    found = evade(model, samples, ThreatModel("l1", low=-99, high=99, step=0), benign=2)
    rivals = np.delete(model.coef_ - model.coef_[2], 2, axis=0)
    leads = np.delete((it := model.decision_function(samples)) - it[:, [2]], 2, axis=1)
    truth = [linprog(np.ones(12), np.hstack([rivals, -rivals]), -it).fun for it in leads]
    assert (found.lower_bound <= np.array(truth) * (1 + 1e-9)).all()
    np.testing.assert_allclose([found.cost, found.lower_bound], [truth, truth], rtol=1e-5)


@pytest.mark.parametrize("head", [Logistic(C=10), DecisionTreeClassifier(random_state=0)])
def test_bounds_hold_under_a_relation(head):
    random = np.random.default_rng(4)
    frame, y = table(random)
    model, samples = head.fit(frame, y), few(frame[frame.n0 <= frame.n1])
    rule = {"low": 0, "high": 3, "step": 1, "cost": 1, "direction": "any"}
    threat = ThreatModel("l1", columns=dict.fromkeys(frame, rule), relations=["n0 <= n1"])
    found = evade(model, samples, threat, benign=0)
    flags = lambda it: (model.predict(it) != 0) | (it.n0 > it.n1).to_numpy()  # noqa: E731
    oracles.assert_brackets(found, oracles.true_costs(flags, samples, threat))
    assert found.doubt is None
    assert found.lower_bound.max() > 1


@pytest.mark.parametrize(
    ("vectorizer", "head", "is_exact"),
    [
        (CountVectorizer(), naive_bayes.MultinomialNB(), True),
        (CountVectorizer(binary=True), Logistic(C=10), True),
        (CountVectorizer(), ensemble.RandomForestClassifier(5, random_state=0), True),
        (TfidfVectorizer(), Logistic(C=10), False),
    ],
)
def test_words(vectorizer, head, is_exact):
    random = np.random.default_rng(3)
    y, leanings = np.arange(80) % 4, random.dirichlet(np.ones(len(oracles.WORDS)) / 2, 4)
    texts = [
        " ".join(random.choice(oracles.WORDS, random.integers(3, 8), p=leanings[it])) for it in y
    ]
    model = make_pipeline(vectorizer, head).fit(texts, y)
    samples = [it for it in texts if model.predict([it])[0] != 1][:5]
    found = evade(model, samples, budget=3, benign=1)
    flags = lambda it: model.predict(it) != 1  # noqa: E731
    truth = np.array([oracles.true_word_cost(flags, it, 1, 1, 3) for it in samples])
    assert found.doubt is None
    assert found.lower_bound.max() > 1
    (oracles.assert_exact if is_exact else oracles.assert_brackets)(found, truth)
