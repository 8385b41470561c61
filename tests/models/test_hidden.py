import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer
from sklearn.svm import LinearSVC

from stockade import evade, load, save
from stockade.defenses import HiddenFeatureClassifier
from stockade.io.examples.catalogue import example

MAIL = example("mail", 0)
TEXTS, LABELS = MAIL.samples[:300], MAIL.is_malicious[:300]


@pytest.mark.parametrize(
    "steps",
    [
        [TfidfVectorizer()],
        [TfidfVectorizer(norm="l1", sublinear_tf=True, dtype=np.float32)],
        [TfidfVectorizer(), SelectKBest(k=60)],
        [CountVectorizer(), Normalizer()],
    ],
)
def test_hidden_words_do_not_move_public_scores(steps, tmp_path):
    model = make_pipeline(*steps, HiddenFeatureClassifier(random_state=0)).fit(TEXTS, LABELS)
    save(model, tmp_path / "model.skops")
    model = load(tmp_path / "model.skops")
    hidden = " ".join(model[:-1].get_feature_names_out()[model[-1].hidden_features_])
    padded = model.decision_function([f"{text} {hidden}" for text in TEXTS])
    assert padded == pytest.approx(model.decision_function(TEXTS), abs=1e-5)
    assert model.score(MAIL.samples[300:], MAIL.is_malicious[300:]) > 0.8
    assert evade(model, TEXTS[:20]).exact.all()


def test_hidden_columns_of_normalised_numbers_do_not_move_public_scores():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(y[:, None], 1, (100, 4))
    model = make_pipeline(Normalizer(), HiddenFeatureClassifier(hide=[3])).fit(X, y)
    assert model.decision_function(X * [1, 1, 1, 9]) == pytest.approx(model.decision_function(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_other_numbers_reach_the_model_as_they_are(container):
    y = np.arange(100) % 2
    X = MaxAbsScaler().fit_transform(np.random.default_rng(0).normal(y[:, None], 1, (100, 4)))
    model = HiddenFeatureClassifier(hide=[3]).fit(container(X), y)
    plain = LinearSVC(random_state=0).fit(X[:, :3], y)
    assert model.decision_function(X) == pytest.approx(plain.decision_function(X[:, :3]))
