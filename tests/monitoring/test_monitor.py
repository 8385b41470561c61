import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import LinearSVC

from stockade import InputError, evade, harden, load, save
from stockade.defenses import HiddenFeatureClassifier
from stockade.io.examples.catalogue import example
from stockade.monitoring import Monitor, recover, worth_labelling
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.readiness import carry_reference
from stockade.monitoring.signals import SIGNALS
from stockade.monitoring.signals.base import CleanRate, Cut, Signal, Trials

RANDOM = np.random.default_rng(0)
Y = np.arange(3000) % 2
# Rounding makes many tied values.
X = RANDOM.normal(Y[:, None], 0.55, (3000, 6)).round(1)
HIDING = HiddenFeatureClassifier(hide=[3, 4, 5]).fit(X[:600], Y[:600])
PLAIN = LinearSVC().fit(X[:600], Y[:600])
# The same verdicts from other scores.
RESCALED = deepcopy(HIDING)
RESCALED.estimator_[-1].coef_ *= 2
RESCALED.estimator_[-1].intercept_ *= 2
REFERENCE, CLEAN = X[600:1500], X[1500:]


def attacked(count):
    stream = CLEAN[RANDOM.integers(len(CLEAN), size=count)]
    stream[::4] = RANDOM.normal([-0.4, -0.4, -0.4, 1.1, 1.1, 1.1], 0.1, (len(stream[::4]), 6))
    return stream


def fed(monitor, stream, size):
    for start in range(0, len(stream), size):
        monitor.update(stream[start : start + size])
    return monitor


def saved(monitor, path):
    monitor.save(path)
    return path.read_text()


@pytest.mark.parametrize(("rate", "trials"), [(0.002, 300), (0.04, 300), (0.3, 50), (0.1, 20_000)])
def test_false_alarms_stay_within_the_rate(rate, trials):
    random, alarms = np.random.default_rng(0), 0
    for signals in random.binomial(trials, rate, 400):
        test = Cusum.for_counts([signals], trials, 0.05, 5000)
        alarms += test.levels(0, 1 * (random.random(5000) < rate)).max() >= test.limit
    assert alarms <= 0.05 * 400


@pytest.mark.parametrize("trials", [30, 150, 500, 5000])
def test_false_alarms_at_cuts_by_rank_stay_within_the_rate(trials):
    random, alarms = np.random.default_rng(0), 0
    test = Cusum.for_ranks(Cut.among(random.random(trials)).signals, trials, 0.05, 5000)
    for _ in range(1000):
        grades = Cut.among(random.random(trials)).grades(random.random(5000))
        alarms += test.levels(0, grades).max() >= test.limit
    assert alarms <= 0.05 * 1000


@pytest.mark.parametrize("model", [HIDING, PLAIN], ids=["hidden", "margin"])
def test_an_attack_raises_an_alarm_that_stays(model):
    monitor = Monitor(model, REFERENCE)
    assert monitor.update(CLEAN) is False
    assert monitor.update(attacked(1000)) is True
    assert len(CLEAN) < monitor.state.alarm_at < len(CLEAN) + 1000
    attacks = [(it.position - len(CLEAN)) % 4 == 0 for it in monitor.suspects]
    assert np.mean(attacks) > 0.75
    shifts = {it.column: it.deviations for it in monitor.moved}
    assert shifts["3"] > 0 > shifts["0"]
    assert fed(monitor, np.tile(CLEAN, (10, 1)), 5000).alarm


@pytest.mark.parametrize("model", [HIDING, PLAIN], ids=["hidden", "margin"])
def test_batch_sizes_and_restarts_change_nothing(model, tmp_path):
    stream, file = np.vstack([CLEAN[:400], attacked(600)]), tmp_path / "state.json"
    states = {
        saved(fed(Monitor(model, REFERENCE), stream, size), file) for size in (1, 100, 20_000)
    }
    file.unlink()
    fed(Monitor(model, REFERENCE), stream[:450], 100).save(file)
    resumed = fed(Monitor(model, REFERENCE).resume(file), stream[450:], 100)
    assert states == {saved(resumed, file)}
    assert resumed.alarm


@pytest.mark.parametrize("resumes", [True, False])
def test_a_second_monitor_cannot_erase_an_alarm(tmp_path, resumes):
    file, link = tmp_path / "state.json", tmp_path / "link.json"
    link.symlink_to(file)
    first, second = Monitor(HIDING, REFERENCE), Monitor(HIDING, REFERENCE)
    first.save(file)
    if resumes:
        second.resume(link)
    assert first.update(attacked(1000))
    alarmed = saved(first, file)
    assert not second.update(CLEAN[:100])
    with pytest.raises(InputError, match="another monitor" if resumes else "holds an alarm"):
        second.save(link)
    assert file.read_text() == alarmed
    second.resume(link).update(CLEAN[:100])
    assert json.loads(saved(second, file))["samples"] == 1100


def test_a_new_signal_is_one_class_and_one_line(monkeypatch):
    class FarOut(Signal):
        name, meaning, rate = "distance", "lay far out", CleanRate(900, [0])

        @classmethod
        def of(cls, reference):
            return cls()

        def observe(self, batch, memory):
            sizes = np.abs(batch.samples).max(axis=1)
            return Trials.of(np.arange(len(sizes)), sizes > 5, sizes, is_telling=True)

    monkeypatch.setattr("stockade.monitoring.baseline.SIGNALS", [FarOut, *SIGNALS])
    monitor = Monitor(PLAIN, REFERENCE)
    assert not monitor.update(CLEAN)
    assert monitor.update(np.tile([0, 0, -9.0, 0, 0, 0], (50, 1)))
    assert (monitor.state.signal, monitor.moved[0].column) == ("distance", "2")


def test_saving_spares_a_file_that_is_no_state(tmp_path):
    (file := tmp_path / "notes.txt").write_text("keep")
    with pytest.raises(InputError, match="not a monitor's state"):
        Monitor(HIDING, REFERENCE).save(file)
    assert file.read_text() == "keep"


def test_the_state_does_not_grow(tmp_path):
    short, long = (fed(Monitor(HIDING, REFERENCE), attacked(size), 1000) for size in (1000, 30_000))
    assert len(saved(long, tmp_path / "a")) < 1.2 * len(saved(short, tmp_path / "b"))


def test_a_state_of_format_1_resumes():
    monitor = Monitor(HIDING, REFERENCE).resume(Path(__file__).parent / "state-1.json")
    assert (monitor.alarm, monitor.state.samples, len(monitor.suspects)) == (True, 40, 40)


def test_a_foreign_state_is_refused(tmp_path):
    file = tmp_path / "state.json"
    record = json.loads(saved(Monitor(HIDING, REFERENCE), file))
    for monitor in (
        Monitor(HIDING, CLEAN),
        Monitor(PLAIN, REFERENCE),
        Monitor(HIDING, REFERENCE, 0.1),
        Monitor(RESCALED, REFERENCE),
    ):
        with pytest.raises(InputError, match="another model"):
            monitor.resume(file)
    for text, message in ((json.dumps(record | {"format": 3}), "newer"), ("[1", "damaged")):
        file.write_text(text)
        with pytest.raises(InputError, match=message):
            Monitor(HIDING, REFERENCE).resume(file)


def test_columns_are_found_by_name_and_a_bad_batch_changes_nothing(tmp_path):
    frame, file = pd.DataFrame(X, columns=[*"abcdef"]), tmp_path / "state.json"
    model = HiddenFeatureClassifier(hide=["d", "e", "f"]).fit(frame[:600], Y[:600])
    ordered, shuffled = (Monitor(model, frame[600:1500]) for _ in range(2))
    stream = pd.DataFrame(attacked(400), columns=frame.columns)
    ordered.update(stream)
    shuffled.update(stream[[*"fedcba"]])
    with pytest.raises(InputError, match="lack the columns 'b'"):
        shuffled.update(stream.drop(columns="b"))
    with pytest.raises(InputError, match="cannot score"):
        shuffled.update(stream.assign(a="oops"))
    assert saved(ordered, file) == saved(shuffled, file)
    assert {it.column for it in ordered.moved} >= {"d", "e", "f"}
    for gap in (np.nan, np.inf):
        assert Monitor(model, frame[600:1500]).update(frame[1500:].assign(e=gap))


@pytest.mark.parametrize(
    ("model", "container", "column"),
    [
        (lambda X: X[:, 0] - 0.5, np.array, "4"),
        (lambda X: X[:, [0]].toarray().ravel() - 0.5, sparse.csr_array, "4"),
        (lambda X: X.a - 0.5, lambda X: pd.DataFrame(X, columns=[*"abcdef"]).assign(g="x"), "'e'"),
        (PLAIN, np.array, "4"),
        (make_pipeline(MaxAbsScaler(), HiddenFeatureClassifier()).fit(X, Y), np.array, "4"),
    ],
    ids=["function", "sparse", "mixed frame", "estimator", "hidden behind a scaler"],
)
def test_an_infinite_value_is_refused_by_its_column(model, container, column):
    spoilt, message = REFERENCE.copy(), f"column {column} holds an infinite value"
    spoilt[::9, 4] = np.inf
    monitor = Monitor(model, container(REFERENCE), threshold=0)
    before = monitor.state.to_json()
    with pytest.raises(InputError, match=message):
        monitor.update(container(spoilt))
    assert monitor.state.to_json() == before
    with pytest.raises(InputError, match=message):
        Monitor(model, container(spoilt), threshold=0)


def test_recovery_names_an_infinite_column_too():
    model = make_pipeline(MaxAbsScaler(), HiddenFeatureClassifier()).fit(X, Y)
    traffic = [[0, 0, np.inf, 0, 0, 0]]
    with pytest.raises(InputError, match="column 2 holds an infinite"):
        worth_labelling(model, traffic)
    with pytest.raises(InputError, match="column 2 holds an infinite"):
        recover(model, X, Y, traffic, {0: 1})


@pytest.mark.parametrize("hides", [True, False])
def test_padded_spam_is_noticed_and_its_words_named(hides):
    mail = example("mail", 0)
    texts, labels = mail.samples, mail.is_malicious
    head = HiddenFeatureClassifier(random_state=0) if hides else LinearSVC()
    model = make_pipeline(CountVectorizer(binary=True), head).fit(texts[:600], labels[:600])
    spam = [text for text, bad in zip(texts[:600], labels, strict=False) if bad]
    evasions = evade(model, spam).samples
    monitor = Monitor(model, texts[600:])
    assert monitor.update(evasions, names=[f"mail {at}" for at in range(len(spam))])
    assert monitor.suspects[0].name.startswith("mail ")
    assert any(it.column in model[0].vocabulary_ for it in monitor.moved)


def test_a_hardened_model_with_hidden_columns_can_carry_its_reference(tmp_path, views_alone):
    frame = pd.DataFrame(X).add_prefix("n").assign(kind=RANDOM.choice([*"abc"], len(X)))
    hardened = harden(frame[:300], Y[:300], hide=0.5, budget=2, effort=0.1)
    carry_reference(hardened.model, frame[600:1500])
    save(hardened.model, tmp_path / "model.skops")
    model = load(tmp_path / "model.skops")
    hidden = model[0].get_feature_names_out()[model[-1].estimator_.hidden_features_]
    assert sum("kind" in name for name in hidden) in (0, 3)
    columns = [name for name in frame if f"numbers__{name}" in hidden]
    benign = frame[1500::2]
    np.testing.assert_array_equal(
        model.predict(benign), model.predict(benign.assign(**dict.fromkeys(columns, 3)))
    )
    monitor = Monitor(model)
    assert not monitor.update(frame[1500:])
    assert monitor.update(benign.assign(**dict.fromkeys(columns, 3)))
    assert hardened.after.evasions.lower_bound.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PLAIN, X[Y == 0][:20] - 5), "samples that it flags"),
        ((HIDING, X[:2]), "more clean"),
        ((HIDING, X, 2), "between 0 and 1"),
        ((HIDING, X, "low"), "between 0 and 1"),
    ],
)
def test_clear_errors(arguments, message):
    with pytest.raises(InputError, match=message):
        Monitor(*arguments)
