import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stockade import InputError, audit, evade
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
