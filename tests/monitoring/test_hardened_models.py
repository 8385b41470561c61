import pickle
import zlib

import numpy as np
import pytest
from catboost import CatBoostClassifier
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from stockade import InputError, Monitor, ThreatModel, audit, evade, harden, load, save
from stockade.detectors.pipeline.parts import model_parts
from stockade.hardening.options import HardeningOptions
from stockade.hardening.recipe import Recipe
from stockade.io.examples.catalogue import example
from stockade.models.bounded import BoundedLinearSVC
from stockade.monitoring import recover, worth_labelling
from stockade.monitoring.readiness import carry_reference
from stockade.samples.containers import count_of, stacked, take_rows

RANDOM = np.random.default_rng(0)
Y = np.arange(2000) % 2
# Two columns give the class away, and forty others each tell a little.
X = sparse.csr_array(Y[:, None] ^ (RANDOM.random((2000, 42)) < [0, 0, *[0.15] * 40]), dtype=float)


def recovered(model, X, y, clean, truth, attacks):
    traffic, truth = stacked(clean, attacks), np.append(truth, [y.max()] * count_of(attacks))
    rows = worth_labelling(model, traffic, 150)
    recovery = recover(model, X, y, traffic, dict(zip(rows, truth[rows], strict=True)))
    assert recovery.confirmed
    return recovery.model


def evasions(model, samples):
    found = evade(model, samples, effort=0.1)
    return take_rows(found.samples, np.flatnonzero(found.status == "evaded"))


@pytest.fixture(scope="module")
def mail():
    data = example("mail", 0)
    texts = [f"{it} qzsecret{at}" for at, it in enumerate(data.samples)]
    return texts, data.is_malicious, harden(texts[:700], data.is_malicious[:700], budget=10)


def test_a_model_of_texts_is_ready_and_carries_no_content(mail, tmp_path):
    texts, labels, hardened = mail
    save(hardened.model, tmp_path / "model.skops")
    monitor = Monitor(model := load(tmp_path / "model.skops"))
    assert not monitor.update(texts[700:])
    assert monitor.update(evasions(model, take_rows(texts, np.flatnonzero(labels)[-60:])))
    carried = zlib.decompress(model_parts(model).head.clean_traffic_).decode()
    assert not any(word in carried for word in ("qzsecret", *texts[0].split()[:9]) if len(word) > 6)


def test_a_model_of_texts_still_withstands_padding_after_recovery(mail):
    texts, labels, hardened = mail
    attacks = evasions(hardened.model, take_rows(texts, np.flatnonzero(labels)[-60:]))
    model = recovered(
        hardened.model, texts[:700], labels[:700], texts[700:900], labels[700:900], attacks
    )
    result = audit(model, texts[900:1100], labels[900:1100], budget=10, effort=0.1)
    assert (
        result.tricks["padding"].certified_rate
        > 0.5
        > hardened.before.tricks["padding"].detection_rate
    )
    assert result.certified_hardness > hardened.before.hardness


def test_hidden_columns_swap_and_the_model_stays_hardened_and_ready():
    hardened = harden(X[:800], Y[:800], hide=0.5, effort=0.1)
    attacks = evasions(hardened.model, X[1600:][Y[1600:] == 1])
    model = recovered(hardened.model, X[:800], Y[:800], X[800:1600], Y[800:1600], attacks)
    old, new = (it[-1].estimator_ for it in (hardened.model, model))
    assert new.hidden_features_.tolist() == old.public_features_.tolist()
    assert model.predict(attacks).mean() > 0.9
    assert isinstance(model_parts(model).head, BoundedLinearSVC)
    assert not Monitor(model).update(X[800:1600])


def test_training_on_evasions_is_done_again():
    def hardness(on_evasions):
        model = FixedThresholdClassifier(
            LogisticRegression(), threshold=0, pos_label=1, response_method="decision_function"
        ).fit(X[:600], Y[:600])
        Recipe(HardeningOptions(ThreatModel(), budget=10), on_evasions).keep_in(model)
        attacks = X[1600:][Y[1600:] == 0].tolil()
        attacks[:, 2:10] = 1
        model = recovered(model, X[:600], Y[:600], X[800:1600], Y[800:1600], attacks.tocsr())
        assert Recipe.kept_in(model).on_evasions == on_evasions
        return audit(model, X[600:800], Y[600:800]).certified_hardness

    assert hardness(True) != hardness(False)


@pytest.mark.parametrize("fpr", [0, 0.2])
def test_recovery_keeps_the_false_positive_rate_that_was_asked_for(fpr):
    y = np.arange(3000) % 2
    samples = np.random.default_rng(0).normal(y[:, None] * [2, 0])
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.5, pos_label=1)
    Recipe(HardeningOptions(ThreatModel(), fpr=fpr), False).keep_in(model.fit(samples, y))
    attacks, labels = np.tile([0.5, 9.0], (40, 1)), dict.fromkeys(range(20), 1)
    recovery = recover(model, samples, y, attacks, labels)
    assert recovery.confirmed
    assert recovery.model.predict(samples[y == 0]).mean() == pytest.approx(fpr, rel=0.1, abs=0.003)


def test_a_model_that_has_changed_needs_a_reference():
    model = harden(X[:600], Y[:600], budget=5, effort=0.1).model
    assert not Monitor(model).update(X[600:])
    model[-1].threshold += 0.5
    with pytest.raises(InputError, match="threshold has changed"):
        Monitor(model)
    with pytest.raises(InputError, match="does not know what clean traffic"):
        Monitor(model.fit(X, Y))


def test_a_users_own_model_is_left_as_it_is():
    model = BoundedLinearSVC(0.05).fit(X[1000:], Y[1000:])
    before = pickle.dumps(model)
    hardened = harden(X[:600], Y[:600], model, budget=1, effort=0.1)
    assert (hardened.model is model, pickle.dumps(model)) == (True, before)
    assert not Monitor(model, hardened.held_out).update(X[600:1000])


def test_catboost_keeps_what_it_carries_when_saved(tmp_path):
    samples = X.toarray()
    model = CatBoostClassifier(5, depth=2, verbose=0, allow_writing_files=False, thread_count=1)
    carry_reference(model.fit(samples[:300], Y[:300]), samples[300:500])
    Recipe(HardeningOptions(ThreatModel(), budget=7), False).keep_in(model)
    save(model, tmp_path / "model.skops")
    model = load(tmp_path / "model.skops")
    assert not Monitor(model).update(samples[500:700])
    assert Recipe.kept_in(model).options.budget == 7


@pytest.mark.parametrize(
    ("names", "benign"), [(["ok", "card", "ok", "login"], "ok"), ([0, 1, 2, 3], [0, 2])]
)
def test_recovery_merges_many_labels_as_hardening_did(names, benign):
    y = np.tile(names, 75)
    samples = np.random.default_rng(0).normal(Y[:300, None] * [1, 0], 0.1)
    model = harden(samples, y, benign=benign, budget=1, effort=0.1).model
    attacks, labels = np.tile([-0.5, 0.0], (40, 1)), dict.fromkeys(range(20), names[3])
    recovery = recover(model, samples, y, attacks, labels, benign=benign)
    assert recovery.model.classes_.tolist() == model.classes_.tolist()
    assert (recovery.confirmed, recovery.slipped) == (True, 20)
    with pytest.raises(InputError, match="name the benign one"):
        recover(model, samples, y, attacks, labels)
