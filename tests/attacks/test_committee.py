import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from stockade import evade
from tests import oracles

FOREST = RandomForestClassifier(7, random_state=0)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
SCALED = make_pipeline(StandardScaler(), LinearSVC())


def attacked(model, seed, threshold=None):
    random = np.random.default_rng(seed)
    frame, labels = oracles.random_table(random, 90, 4)
    model, malicious = clone(model).fit(frame, labels), seed % 2
    frame, threat = frame[:14], oracles.random_threat(random, frame, ["l0", "l1", "l2"][seed % 3])

    def flags(samples):
        if threshold is None:
            return model.predict(samples) == malicious
        return model.predict_proba(samples)[:, malicious] > threshold

    found = evade(model, frame, threat, malicious, threshold, budget=6)
    oracles.assert_real(found, flags, frame, threat)
    return found, oracles.true_costs(flags, frame, threat)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(SCALED, ensemble=False),
        CalibratedClassifierCV(SCALED, method="isotonic", ensemble=False),
        CalibratedClassifierCV(FOREST, ensemble=False),
        CalibratedClassifierCV(MultinomialNB(), ensemble=False),
        CalibratedClassifierCV(SVC(), ensemble=False),
        TunedThresholdClassifierCV(CalibratedClassifierCV(SCALED, ensemble=False), random_state=0),
        TunedThresholdClassifierCV(FOREST, random_state=0),
        GridSearchCV(FOREST, {"max_depth": [2, 4]}),
        VotingClassifier(
            [("a", FOREST), ("b", "drop"), ("c", TREE)], voting="soft", weights=[1, 5, 2]
        ),
    ],
)
def test_a_wrapper_around_one_margin_stays_exact(model, seed):
    oracles.assert_exact(*attacked(model, seed))


MIXED = [("a", LogisticRegression()), ("b", FOREST), ("c", MultinomialNB())]


@pytest.mark.parametrize(
    ("model", "threshold"),
    [
        (CalibratedClassifierCV(SCALED, cv=3), None),
        (CalibratedClassifierCV(FOREST, cv=3), 0.3),
        (VotingClassifier(MIXED), None),
        (VotingClassifier(MIXED, weights=[3, 1, 1]), None),
        (VotingClassifier(MIXED, voting="soft"), 0.7),
        (BaggingClassifier(LogisticRegression(), 4, random_state=0), None),
        (BaggingClassifier(LinearSVC(), 4, max_features=3, random_state=0), None),
    ],
)
def test_a_committee_is_bracketed_by_its_members(model, threshold):
    optimal, bounds = [], 0
    for seed in range(3):
        found, truth = attacked(model, seed, threshold)
        oracles.assert_brackets(found, truth)
        optimal += np.isclose(found.cost, np.where(truth <= 6, truth, np.inf)).tolist()
        bounds += (found.lower_bound > 0).sum()
    assert np.mean(optimal) >= 0.95
    assert bounds > 0


def test_a_member_that_cannot_be_read_proves_nothing():
    found, truth = attacked(
        VotingClassifier([MIXED[0], ("k", KNeighborsClassifier())], voting="soft"), 1
    )
    oracles.assert_brackets(found, truth)
    assert not found.lower_bound.any()


@pytest.mark.parametrize("vectorizer", [CountVectorizer(min_df=12), TfidfVectorizer()])
def test_members_with_their_own_vocabularies_edit_one_message(vectorizer):
    texts, labels = oracles.random_texts(np.random.default_rng(0))
    model = CalibratedClassifierCV(make_pipeline(vectorizer, LinearSVC()), cv=3).fit(texts, labels)
    spam = texts[1:16:2]
    found = evade(model, spam, budget=3)
    truth = np.array(
        [oracles.true_word_cost(lambda m: model.predict(m) == 1, t, 1, 1, 3) for t in spam]
    )
    oracles.assert_brackets(found, truth)
    assert (found.cost == truth).mean() >= 0.75
    assert found.lower_bound.any()
