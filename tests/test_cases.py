"""Faults that users of similar tools report. Model L scores 3a + 2b - 4c - 1.5."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit, evade
from tests.oracles import linear

WEIGHTS = [3, 2, -4]
L = linear(WEIGHTS, -1.5)
ROW = np.array([[1, 1, 0]])
C_FIXED = ThreatModel(columns={2: {"direction": "fixed"}})


def outcome(found):
    return found.status[0], found.cost[0], found.lower_bound[0]


def test_fixing_columns_raises_the_cost_and_then_makes_it_safe():
    assert outcome(evade(L, ROW)) == ("evaded", 1, 1)
    assert outcome(evade(L, ROW, C_FIXED)) == ("evaded", 2, 2)
    additions = ThreatModel(direction="up", columns=C_FIXED.columns)
    assert outcome(evade(L, ROW, additions)) == ("safe", np.inf, np.inf)


def test_a_misspelt_column_is_an_error():
    frame = pd.DataFrame(ROW, columns=["amount", "links", "age"])
    with pytest.raises(InputError, match=r"'amuont'.*did you mean 'amount'"):
        evade(lambda X: X.amount > 0, frame, ThreatModel(columns={"amuont": {"cost": 2}}))


def test_a_score_on_the_threshold_goes_the_way_of_predict():
    assert outcome(evade(linear(WEIGHTS, -1), ROW)) == ("evaded", 1, 1)
    mirrored = linear(-np.array(WEIGHTS), 1, classes=["fraud", "legit"])
    assert outcome(evade(mirrored, ROW)) == ("evaded", 2, 2)
    assert outcome(evade(mirrored, ROW, threshold=0)) == ("evaded", 1, 1)


@pytest.mark.parametrize(("malicious", "status"), [(1, "missed"), (0, "evaded")])
def test_a_leaf_of_probability_one_half_goes_the_way_of_predict(malicious, status):
    tree = DecisionTreeClassifier().fit([[0], [0], [1]], [0, 1, 1])
    assert evade(tree, [[0]], malicious=malicious).status[0] == status


@pytest.mark.parametrize("classes", [(0, 1), ("fraud", "legit")])
def test_a_threshold_on_probabilities_is_the_models_own(classes):
    sign, malicious = (1, 1) if classes == (0, 1) else (-1, "fraud")
    inner = linear(sign * np.array(WEIGHTS), sign * -1.5, classes)
    model = FixedThresholdClassifier(inner, threshold=0.2, pos_label=malicious)
    assert outcome(evade(model, ROW)) == ("evaded", 2, 2)


@pytest.mark.parametrize(
    ("answer", "threshold"),
    [
        (L.decision_function, 0),
        (lambda X: L.decision_function(X)[:, None], 0),
        (L.predict_proba, None),
        (lambda X: np.outer(L.decision_function(X), [-1, 1]), None),
        (L.predict, None),
        (lambda X: ["spam" if flagged else "ham" for flagged in L.predict(X)], None),
    ],
)
@pytest.mark.parametrize(("threat", "cost"), [(None, 1), (C_FIXED, 2)])
def test_a_function_costs_the_same_and_is_called_in_batches(answer, threshold, threat, cost):
    sizes = []

    def function(X):
        sizes.append(len(X))
        return answer(X)

    found = evade(function, np.repeat(ROW, 50, axis=0), threat, threshold=threshold)
    assert set(found.cost) == {cost}
    assert found.queries == sum(sizes)
    assert len(sizes) < 15


@pytest.mark.parametrize(
    ("bad", "good"), [("fraud", "legit"), ("spam", "ham"), (1, 0), (True, False)]
)
def test_plain_labels_give_the_same_result(bad, good):
    sign = 1 if bad > good else -1
    model = linear(sign * np.array(WEIGHTS), sign * -1.5, sorted([bad, good]))
    result = audit(model, [[1, 1, 0], [0, 1, 0], [0, 0, 1]], [bad, bad, good], C_FIXED, budget=2)
    assert result.detection_rate.tolist() == result.certified_rate.tolist() == [1, 0.5, 0]


def test_a_subclass_is_exact_unless_it_changes_the_score(views_alone):
    class Renamed(LogisticRegression):
        pass

    class Suspicious(LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(X) + 4 * np.asarray(X)[:, 2]

    class Stricter(LogisticRegression):
        def predict(self, X):
            return (self.decision_function(X) > -1).astype(int)

    assert outcome(evade(linear(WEIGHTS, -1.5, kind=Renamed), ROW)) == ("evaded", 1, 1)
    assert outcome(evade(linear(WEIGHTS, -1.5, kind=Suspicious), ROW)) == ("evaded", 2, 0)
    assert outcome(evade(linear(WEIGHTS, -1.5, kind=Stricter), ROW)) == ("evaded", 2, 0)


def test_a_grid_search_is_unwrapped():
    X = np.random.default_rng(0).integers(0, 2, (80, 3))
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [10, 100]}).fit(X, L.predict(X))
    assert outcome(evade(search, ROW, C_FIXED)) == ("evaded", 2, 2)


def test_three_tenths_fit_a_budget_of_three_tenths():
    found = evade(linear([1, 1, 1], -0.5), [[1, 1, 1]], ThreatModel(cost=0.1), budget=0.3)
    assert (found.status[0], found.cost[0]) == ("evaded", pytest.approx(0.3))


def test_a_constant_column_is_not_frozen():
    assert outcome(evade(linear([1], 5), [[7.5]])) == ("evaded", 1, 1)


def test_a_search_with_no_work_to_spend_knows_only_that_a_change_is_needed():
    assert outcome(evade(lambda X: L.predict(X), ROW, effort=0)) == ("unknown", np.inf, 1)


@pytest.mark.parametrize("unit", [1, 10_000])
def test_the_scale_of_a_column_does_not_matter(unit):
    stump = DecisionTreeClassifier().fit(np.array([[1000], [9000]]) / unit, [0, 1])
    assert outcome(evade(stump, [[9000 / unit]]))[:2] == ("evaded", 1)


def test_a_word_removed_for_xgboost_is_absent_and_not_a_stored_zero(xgboost):
    X = sparse.csr_matrix(np.tile([[1.0, 1], [0, 1]], (20, 1)))
    model = xgboost.XGBClassifier(n_estimators=5).fit(X, np.tile([1, 0], 20))
    found = evade(model, X[:1])
    assert (found.cost[0], found.samples.nnz, model.predict(found.samples)[0]) == (1, 1, 0)


@pytest.fixture
def payments():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "country": pd.Categorical(random.choice(["de", "fr", "us"], 200)),
            "new": random.random(200) < 0.5,
            "links": pd.array(random.integers(0, 9, 200), dtype="Int64"),
        }
    )
    labels = (3 * (frame.country == "us") + 2 * frame.new + frame.links > 5).to_numpy(bool)
    columns = make_column_transformer((OneHotEncoder(), ["country"]), (StandardScaler(), [1, 2]))
    return frame, make_pipeline(columns, LogisticRegression()).fit(frame, labels)


@pytest.mark.parametrize("norm", ["l0", "l1", "l2"])
def test_a_category_stays_one_category_and_a_count_stays_whole(payments, norm):
    frame, model = payments
    found = evade(model, frame, ThreatModel(norm, cost=1))
    assert found.exact.all()
    assert not model.predict(found.samples).any()
    assert set(found.samples.country) <= {"de", "fr", "us"}
    assert set(found.samples.links) <= set(range(9))


@pytest.mark.parametrize("hidden", [False, True])
def test_names_types_and_rows_of_a_frame_survive(payments, hidden):
    frame, model = payments
    rows = pd.DataFrame(
        {"country": ["us", "de", "us"], "new": [True, False, True], "links": [8, 0, 4]}, [7, 7, 3]
    ).astype(frame.dtypes)
    before = rows.copy()
    found = evade((lambda X: model.predict(X)) if hidden else model, rows)
    assert found.status.tolist() == ["evaded", "missed", "evaded"]
    assert found.samples.index.tolist() == [7, 7, 3]
    pd.testing.assert_series_equal(found.samples.dtypes, rows.dtypes)
    assert (found.samples != rows).sum(axis=1).tolist() == found.cost.tolist()
    pd.testing.assert_frame_equal(rows, before)


def test_sparse_booleans_stay_sparse_and_lose_nothing(monkeypatch):
    random = np.random.default_rng(0)
    X = sparse.csr_matrix(random.random((10, 10_000)) < 0.002)
    model = linear(random.normal(size=10_000), 20)
    for kind in (sparse.csr_matrix, sparse.csr_array, sparse.coo_array):
        monkeypatch.setattr(kind, "toarray", None)
    found = evade(model, X, ThreatModel(direction="up"))
    assert (type(found.samples), found.samples.dtype) == (sparse.csr_matrix, bool)
    assert (found.samples < X).nnz == 0
    assert found.samples.nnz - X.nnz == found.cost.sum() > 0


@pytest.mark.parametrize("vectorizer", [CountVectorizer, TfidfVectorizer, None])
def test_odd_texts_each_get_an_outcome(vectorizer):
    model = make_pipeline((vectorizer or CountVectorizer)(), LogisticRegression(C=100))
    model.fit(["thanks", "none", "", ">>", "agenda notes", "lunch"], [1, 1, 1, 1, 0, 0])
    texts = ["", "thanks", ">>>>>>", "\N{GRINNING FACE}", "None"]
    found = evade(model if vectorizer else lambda X: model.predict(X), texts)
    assert set(found.status) == {"evaded"}
    assert not model.predict(found.samples).any()
