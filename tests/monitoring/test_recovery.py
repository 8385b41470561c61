import numpy as np
import pytest
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from stockade import InputError
from stockade.defenses import HiddenFeatureClassifier
from stockade.monitoring import recover, worth_labelling

RANDOM = np.random.default_rng(0)
NAMES = np.array(["legit", "fraud"])
Y = np.arange(2400) % 2
X = RANDOM.normal(Y[:, None], 0.45, (2400, 6))
ATTACKS = RANDOM.normal([-0.6, -0.6, -0.6, 1, 1, 1], 0.2, (600, 6))
HIDING = HiddenFeatureClassifier(SVC(), hide=[3, 4, 5])
MODELS = {
    "hiding": HIDING,
    "plain": SVC(),
    "with a threshold": make_pipeline(
        StandardScaler(), FixedThresholdClassifier(HIDING, threshold=0.3, pos_label="fraud")
    ),
}


def recovered(model, traffic, truth):
    rows = worth_labelling(model.fit(X[:600], NAMES[Y[:600]]), traffic, 200)
    assert len(set(rows)) == 200
    return recover(
        model, X[:600], NAMES[Y[:600]], traffic, dict(zip(rows, NAMES[truth[rows]], strict=True))
    )


@pytest.mark.parametrize("name", MODELS)
def test_an_attack_is_confirmed_and_stopped(name):
    model = MODELS[name]
    recovery = recovered(
        model, np.vstack([X[600:1800], ATTACKS[:300]]), np.append(Y[600:1800], [1] * 300)
    )
    assert recovery.confirmed
    assert (model.predict(ATTACKS[300:]) == "fraud").mean() < 0.2
    assert (recovery.model.predict(ATTACKS[300:]) == "fraud").mean() > 0.9
    assert recovery.model.score(X[1800:], NAMES[Y[1800:]]) > 0.85
    if name == "hiding":
        assert recovery.model.hidden_features_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", MODELS)
def test_ordinary_mistakes_confirm_nothing(name):
    recovery = recovered(MODELS[name], X[600:], Y[600:])
    assert not recovery.confirmed
    assert recovery.model is MODELS[name]


@pytest.mark.parametrize(
    ("labels", "message"), [({0: "spam"}, "not one of"), ({9: "fraud"}, "0 to 4")]
)
def test_clear_errors(labels, message):
    with pytest.raises(InputError, match=message):
        recover(SVC().fit(X, NAMES[Y]), X, NAMES[Y], X[:5], labels)


def test_counts_that_make_no_sense_are_refused():
    model = SVC().fit(X[:100], Y[:100])
    with pytest.raises(InputError, match="100 training samples but 99 labels"):
        recover(model, X[:100], Y[:99], X[:5], {0: 1})
    with pytest.raises(InputError, match="0 or more"):
        worth_labelling(model, X, -1)
