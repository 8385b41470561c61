import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler

from stockade import InputError, ThreatModel, audit, evade
from stockade.detectors.detector import Detector
from tests.oracles import linear

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 5, (200, 3))
Y = (X @ [2, 1, -2] + RANDOM.normal(size=200) > 3).astype(int)


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (LogisticRegression(), "not fitted"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "not fitted"),
        (GridSearchCV(LogisticRegression(), {}), "not fitted"),
        (LogisticRegression().fit(X, X[:, 0]), "5 classes"),
        (linear([1, 1, 1], 0, [-1, 1]), "labels -1, 1"),
        (linear([1, 1], 0), "cannot score the samples"),
        (lambda rows: rows @ [0.5, 0.2, 0.1], "needs a threshold"),
        (lambda rows: np.full(len(rows), np.nan), "NaN"),
        (lambda rows: np.full((len(rows), 2), np.nan), "NaN"),
        (lambda rows: np.zeros((len(rows), 3)), "3 classes"),
        (lambda rows: [1], "1 scores for 200 samples"),
        (lambda rows: RANDOM.random(len(rows)) < 0.9, "at random"),
        ("model.skops", "fitted estimator"),
    ],
)
def test_a_model_that_cannot_be_examined_says_why(model, complaint):
    with pytest.raises(InputError, match=complaint):
        evade(model, X)


@pytest.mark.parametrize("inner", [LogisticRegression(), MultinomialNB()])
@pytest.mark.parametrize("positive", ["fraud", "legit"])
def test_a_tuned_threshold_is_found_in_the_units_of_the_score(inner, positive):
    scoring = make_scorer(f1_score, pos_label=positive)
    model = TunedThresholdClassifierCV(inner, scoring=scoring).fit(X, np.where(Y, "fraud", "legit"))
    detector = Detector(model)
    scores, flagged = detector.judge(X)
    assert (flagged == (model.predict(X) == "fraud")).all()
    assert (flagged == (scores > detector.threshold)).all()
    assert evade(model, X).exact.all()


def test_a_given_threshold_is_in_probabilities_for_naive_bayes():
    model = MultinomialNB().fit(X, Y)
    found = evade(model, X, threshold=0.05)
    assert found.exact.all()
    assert ((model.predict_proba(found.samples)[:, 1] <= 0.05) == np.isfinite(found.cost)).all()


@pytest.mark.parametrize("fraud", [0, 1])
def test_numbered_classes_are_matched_to_named_labels(fraud):
    model = LogisticRegression().fit(X, Y if fraud else 1 - Y)
    labels = np.where(Y, "fraud", "legit")
    expected = audit(model, X, Y if fraud else 1 - Y, malicious=fraud).evasions.cost
    for wrapped in (
        model,
        lambda rows: model.predict_proba(rows),
        lambda rows: model.predict(rows),
    ):
        np.testing.assert_array_equal(audit(wrapped, X, labels).evasions.cost, expected)


def test_native_boosters_are_judged_at_one_half(lightgbm, xgboost):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(frame, Y), 5)
    extreme = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(frame, Y), 5)
    for booster, given in ((light, frame), (extreme, xgboost.DMatrix(frame))):
        scores, flagged = Detector(booster).judge(frame)
        np.testing.assert_allclose(scores, booster.predict(given))
        assert (flagged == (scores > 0.5)).all()


def test_an_outlier_detector_flags_its_outliers():
    model = IsolationForest(n_estimators=5, random_state=0).fit(X)
    scores, flagged = Detector(model, malicious=-1).judge(X)
    assert (flagged == (model.predict(X) == -1)).all()
    assert scores[flagged].min() > scores[~flagged].max()


LINE, NAMED = np.array([[0.0], [1], [8], [9]]), ["legit", "legit", "fraud", "fraud"]


def test_a_classifiers_own_margin_is_turned_towards_the_malicious_class():
    model = LogisticRegression().fit(LINE, NAMED)
    assert evade(model.decision_function, LINE, threshold=0).cost.tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="which of the function's two columns"):
        evade(lambda rows: model.predict_proba(rows), LINE, malicious="fraud")


@pytest.mark.parametrize("fraud", [-1, 1])
def test_a_model_of_minus_one_and_one_is_matched_to_named_labels(fraud):
    model = LogisticRegression().fit(LINE, [-fraud, -fraud, fraud, fraud])
    assert audit(model, LINE, NAMED).evasions.cost.tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:.* encountered in log1p")
def test_a_value_that_the_model_fails_on_is_no_evasion():
    opaque = FunctionTransformer(lambda X: np.log1p(np.asarray(X)))
    model = make_pipeline(opaque, LogisticRegression()).fit(LINE, NAMED)
    found = evade(model, [[8]])
    assert (found.cost[0], model.predict(found.samples)[0]) == (1, "legit")
    assert "failed on" in found.notes[-1]


def test_a_transformer_that_refuses_an_allowed_value_gets_the_search():
    model = make_pipeline(PowerTransformer("box-cox"), LogisticRegression()).fit(LINE + 1, NAMED)
    assert evade(model, LINE + 1, ThreatModel(low=0)).cost.tolist() == [0, 0, 1, 1]


def test_flagged_samples_alone_set_no_range():
    model = LogisticRegression().fit(LINE, NAMED)
    with pytest.warns(UserWarning, match="reference="):
        found = evade(model, LINE[2:])
    assert found.cost.tolist() == [1, 1]
    assert "beyond the range inferred" in found.notes[0]
    assert evade(model, LINE[2:], reference=LINE).cost.tolist() == [1, 1]


def test_a_declared_end_beyond_the_data_leaves_the_other_open():
    assert evade(linear([-1], 200), LINE, ThreatModel(low=100)).cost.tolist() == [1] * 4


@pytest.mark.parametrize(
    "convert",
    [
        sparse.coo_matrix,
        sparse.bsr_array,
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_every_sparse_container_comes_back(convert):
    found = evade(linear([1], -5), convert(LINE))
    assert type(found.samples) is type(convert(LINE))
    assert found.cost.tolist() == [0, 0, 1, 1]


def test_scores_that_tie_at_the_top_are_pointed_out():
    result = audit(lambda rows: np.minimum(rows, 1), LINE, NAMED, fpr=0.1)
    assert any("shared by 1 benign sample" in note for note in result.notes)
