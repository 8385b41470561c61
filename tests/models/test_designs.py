import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit, evade
from stockade.defenses import HiddenFeatureClassifier, SubspaceEnsemble
from tests import oracles

RANDOM = np.random.default_rng(0)
Y = np.arange(300) % 2
X = RANDOM.normal(Y[:, None] * np.linspace(3, 0.1, 10), 1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("member", [None, DecisionTreeClassifier()])
def test_votes_are_those_of_the_members(member, container):
    model = SubspaceEnsemble(8, random_state=0, estimator=member).fit(container(X), Y)
    fresh = RANDOM.normal(0.7, 1, (200, 10))
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    votes = np.mean([it.predict(fresh[:, columns]) for it, columns in members], axis=0)
    np.testing.assert_allclose(model.malicious_votes(container(fresh)), votes)
    np.testing.assert_array_equal(model.predict(container(fresh)), votes > 0.5)
    assert (votes == 0.5).any()


def test_a_randomised_answer_is_benign_as_often_as_the_votes():
    labels = np.where(Y, "fraud", "legit")
    model = SubspaceEnsemble(randomize=True, random_state=0).fit(X, labels)
    votes = model.malicious_votes(X)
    row = np.abs(votes - 0.7).argmin()
    flagged = model.predict(X[[row] * 4000]) == "fraud"
    assert flagged.mean() == pytest.approx(votes[row], abs=0.03)
    with pytest.raises(InputError, match="probe"):
        audit(model, X, labels)


def test_an_ensemble_is_bounded_through_its_members(views_alone):
    random = np.random.default_rng(1)
    frame, labels = oracles.random_table(random, numbers=4)
    model = SubspaceEnsemble(6, random_state=0).fit(frame, labels)
    threat, frame = oracles.random_threat(random, frame, "l1"), frame[:12]
    found = evade(model, frame, threat)
    oracles.assert_brackets(
        found, oracles.true_costs(lambda it: model.predict(it) == 1, frame, threat)
    )
    assert found.lower_bound.any()


@pytest.mark.parametrize("base", [None, SVC(), SubspaceEnsemble(5, random_state=0)])
@pytest.mark.parametrize("split", ["balanced", "random"])
def test_answers_never_depend_on_a_hidden_column(base, split):
    model = HiddenFeatureClassifier(base, random_state=0, split=split).fit(X, Y)
    scrambled = X.copy()
    scrambled[:, model.hidden_features_] = RANDOM.normal(0, 100, (300, 5))
    for method in ("predict", "decision_function", "predict_proba"):
        if answer := getattr(model, method, None):
            np.testing.assert_array_equal(answer(X), answer(scrambled))
    assert model.hidden_estimator_.score(X, Y) > 0.7 > model.hidden_estimator_.score(scrambled, Y)


def test_a_balanced_split_parts_the_two_best_columns():
    def parted(split):
        models = (HiddenFeatureClassifier(random_state=seed, split=split) for seed in range(12))
        return [np.isin([0, 1], it.fit(X, Y).hidden_features_).sum() == 1 for it in models]

    assert all(parted("balanced"))
    assert not all(parted("random"))


@pytest.mark.parametrize(("share", "count"), [(0.01, 1), (0.3, 3), (0.8, 8), (0.99, 9)])
def test_the_share_is_kept(share, count):
    assert len(HiddenFeatureClassifier(hide=share).fit(X, Y).hidden_features_) == count


@pytest.mark.parametrize("split", ["balanced", "random"])
def test_a_group_is_hidden_whole_or_not_at_all(split):
    frame, groups = pd.DataFrame(X).add_prefix("n"), [["n0", "n4", "n9"], [1, 2]]
    model, seen = HiddenFeatureClassifier(split=split, feature_groups=groups), set()
    for seed in range(8):
        hidden = model.set_params(random_state=seed).fit(frame, Y).hidden_features_
        seen.add(np.isin([0, 4, 9], hidden).sum())
        assert (1 in hidden) == (2 in hidden)
        assert len(np.setdiff1d(hidden, [4, 9, 2])) == 4
    assert seen == {0, 3}
    assert model.set_params(hide=["n4"]).fit(frame, Y).hidden_features_.tolist() == [0, 4, 9]


def test_a_frame_keeps_its_categories_and_names():
    frame = (
        pd.DataFrame(X[:, :3]).add_prefix("n").assign(kind=pd.Categorical(np.where(Y, "a", "b")))
    )
    base = HistGradientBoostingClassifier(max_iter=5)
    assert HiddenFeatureClassifier(base, random_state=0).fit(frame, Y).score(frame, Y) > 0.8
    named = HiddenFeatureClassifier(base, ["kind"]).fit(frame, Y)
    assert named.hidden_estimator_.score(frame, Y) == 1
    with pytest.raises(InputError, match="cannot hide 'kinds'"):
        HiddenFeatureClassifier(base, ["kinds"]).fit(frame, Y)


def test_the_audit_sees_the_public_model():
    model = HiddenFeatureClassifier(random_state=0).fit(X, Y)
    found = evade(model, X, ThreatModel("l1"))
    assert found.exact.all()
    assert not np.isin(found.edits.columns, model.hidden_features_).any()


def test_texts_are_refused():
    with pytest.raises(InputError, match="CountVectorizer"):
        HiddenFeatureClassifier().fit(["a b", "c d"], [0, 1])


def test_members_may_read_categories():
    frame = pd.DataFrame({name: pd.Categorical(np.where(Y, "a", "b")) for name in "pq"})
    member = HistGradientBoostingClassifier(max_iter=3)
    assert SubspaceEnsemble(3, estimator=member).fit(frame, Y).score(frame, Y) == 1
