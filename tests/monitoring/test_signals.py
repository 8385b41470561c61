import re
import zlib
from copy import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, Monitor, ThreatModel, evade
from stockade.defenses import HiddenFeatureClassifier
from stockade.io.examples.catalogue import example
from stockade.monitoring.profiles.scanning import STYLES, scanned
from stockade.monitoring.readiness import carry_reference
from stockade.samples.containers import stacked, take_rows
from stockade.threat.tricks import TRICKS
from stockade.threat.tricks.base import Filler

RANDOM = np.random.default_rng(0)
Y = RANDOM.random(7000) < 0.4
X = pd.DataFrame(RANDOM.normal(Y[:, None] * 1.5, 1, (7000, 8))).add_prefix("rate")
X["bytes"] = np.where(Y, RANDOM.integers(0, 40, 7000), RANDOM.integers(30, 5000, 7000))
TREES = LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X[:2000], Y[:2000])
ONLY_BYTES = ThreatModel(direction="fixed", columns={"bytes": {"direction": "up"}})
REFERENCE, CLEAN = X[2000:5000], X[5000:]


def after(monitor, clean, attacks, share=0.05):
    """A copy that has seen 1,000 samples, and which of them were attacks."""
    random, count = np.random.default_rng(0), round(1000 * share)
    pairs = (attacks, count), (clean, 1000 - count)
    stream = stacked(*(take_rows(it, random.integers(len(it), size=size)) for it, size in pairs))
    monitor, order = copy(monitor), random.permutation(1000)
    monitor.update(take_rows(stream, order))
    return monitor, order < count


@pytest.fixture(scope="module")
def of_trees():
    return Monitor(TREES, REFERENCE, threat=ONLY_BYTES)


@pytest.fixture(scope="module")
def mail():
    data = example("mail", 0)
    texts, labels, third = data.samples, data.is_malicious, len(data) // 3
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    model.fit(texts[:third], labels[:third])
    spam, ham = (take_rows(texts, np.flatnonzero(labels[:third] == it)) for it in (True, False))
    return model, Monitor(model, texts[third:]), texts[:third], spam, ham


def test_a_few_evasions_of_trees_are_heard_and_their_column_named(of_trees):
    found = evade(TREES, X[:2000][Y[:2000]][:200], ONLY_BYTES, reference=X)
    monitor, is_attack = after(of_trees, CLEAN, found.samples[found.status == "evaded"])
    assert (monitor.alarm, monitor.state.signal, monitor.shifted) == (True, "second model", {})
    assert is_attack[[it.position for it in monitor.suspects[:20]]].mean() > 0.8
    assert (monitor.used[0].column, monitor.used[0].deviations > 0) == ("bytes", True)
    for words in (
        "second model",
        "higher in 'bytes'",
        f"sample {monitor.suspects[0].position + 1}",
    ):
        assert words in monitor.finding


def test_clean_traffic_gives_no_finding(of_trees):
    monitor = copy(of_trees)
    assert (monitor.update(CLEAN), monitor.finding) == (False, None)
    assert list(monitor.signals) == ["margin density", "second model", "pile-up", "probing"]


def test_a_shift_is_no_alarm_and_hides_no_attack(of_trees):
    shifted = CLEAN.assign(rate3=CLEAN.rate3 - 2)
    monitor, _ = after(of_trees, shifted, shifted)
    assert (monitor.alarm, monitor.shifted) == (False, {"rate3": "down"})
    assert "lower in 'rate3'" in monitor.finding
    evasions = evade(TREES, X[:2000][Y[:2000]][:200], ONLY_BYTES, reference=X).samples
    monitor, _ = after(of_trees, shifted, evasions)
    assert (monitor.alarm, monitor.shifted) == (True, {"rate3": "down"})


def test_scores_that_pile_up_are_heard():
    model = LogisticRegression().fit(X.iloc[:2000, :2], Y[:2000])
    reference, clean = REFERENCE.iloc[:, :2], CLEAN.iloc[:, :2]
    evasions = evade(model, clean[Y[5000:]], ThreatModel("l2")).samples
    # An attacker whom the second model did not expect.
    monitor = Monitor(model, reference, threat=ThreatModel(direction="fixed"))
    monitor, _ = after(monitor, clean, evasions, 0.15)
    assert "second model" not in monitor.signals
    assert monitor.signals["pile-up"] > 1


@pytest.mark.parametrize(("verdicts", "is_heard"), [("differ", True), ("agree", False)])
def test_near_copies_count_only_where_their_verdicts_differ(of_trees, verdicts, is_heard):
    copies = X[Y & (X.bytes < 20)].iloc[[0] * 100]
    sizes = np.tile([10, 4000 if verdicts == "differ" else 11], 50)
    copies = copies.assign(bytes=sizes)
    assert len(set(TREES.predict(copies))) == 1 + is_heard
    monitor, _ = after(of_trees, CLEAN, copies, 0.1)
    assert (monitor.signals["probing"] > 1) == is_heard


@pytest.mark.parametrize("trick", ["cheapest", *(it for it in TRICKS if it != "hidden_html")])
def test_each_trick_is_heard(mail, trick):
    model, monitor, clean, spam, ham = mail
    if trick == "cheapest":
        attacks = evade(model, spam[:50], effort=0.1).samples
    else:
        forms = TRICKS[trick].variants(Filler(ham))
        attacks = [form(it) for it in spam[:30] for form in forms if form.added_length < 5000]
    passing = take_rows(attacks, np.flatnonzero(~model.predict(attacks)))
    monitor, is_attack = after(monitor, clean, passing, 0.1)
    assert monitor.alarm
    assert is_attack[monitor.suspects[0].position]


def test_a_state_holds_no_word_or_value(mail, tmp_path):
    _, monitor, clean, spam, ham = mail
    monitor, _ = after(monitor, clean, [f"{it} qzsecret {' '.join(ham[:9])}" for it in spam], 0.2)
    monitor.save(tmp_path / "state.json")
    assert monitor.alarm
    assert "qzsecret" not in (tmp_path / "state.json").read_text()


def test_an_alarm_says_what_higher_means_for_a_category():
    is_web = np.random.default_rng(1).random(7000) < np.where(Y, 0.97, 0.05)
    frame = X[["rate0"]].assign(channel=np.where(is_web, "web", "shop"))
    columns = make_column_transformer((OneHotEncoder(), ["channel"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(frame[:3000], Y[:3000])
    threat = ThreatModel(columns={"rate0": {"direction": "fixed"}})
    monitor = Monitor(model, frame[3000:6000], threat=threat)
    assert monitor.update(frame[6000:][Y[6000:]].assign(channel="shop"))
    assert "lower in 'channel'. For a category, higher means more typical" in monitor.finding


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_text_beside_numbers_categories_and_dates(mail, container):
    _, _, texts, spam, _ = mail
    is_spam = np.isin(texts, spam)
    frame = pd.DataFrame({"text": texts, "links": RANDOM.poisson(1 + 2 * is_spam)})
    frame["country"] = RANDOM.choice(["de", "fr"], len(frame))
    frame["day"] = pd.date_range("2020", periods=len(frame))
    columns = (
        (TfidfVectorizer(), "text"),
        (OneHotEncoder(), ["country"]),
        ("passthrough", ["links"]),
    )
    model = make_pipeline(make_column_transformer(*columns), LogisticRegression(C=10))
    monitor = Monitor(model.fit(frame, is_spam), container(frame))
    assert not monitor.update(container(frame.assign(day=frame.day + pd.Timedelta(days=9999))))
    assert not monitor.shifted
    assert monitor.update(container(evade(model, frame[is_spam][:80], effort=0.1).samples))


def test_wide_sparse_samples():
    rows = sparse.random_array((3000, 2000), density=0.01, rng=0).sign().tolil()
    rows[:, :20] = RANDOM.random((3000, 20)) < np.where(Y[:3000, None], 0.5, 0.05)
    rows = rows.tocsr()
    model = LogisticRegression().fit(rows[:1000], Y[:1000])
    monitor = Monitor(model, rows[1000:2500])
    assert not monitor.update(rows[2500:])
    assert monitor.update(evade(model, rows[2500:][Y[2500:3000]]).samples)


def test_how_a_text_is_written():
    texts = ["plain words here", "che4p pi11s", "ch\u0435ap pills", "a\u200bb c.d", "今天免费", ""]
    scan = scanned(texts)
    styles = pd.DataFrame(scan.styles, columns=STYLES)
    assert np.diff(scan.starts).tolist() == [3, 2, 2, 4, 4, 0]
    assert styles["digits among letters"].tolist() == [0, 1, 0, 0, 0, 0]
    assert styles["words in mixed scripts"].tolist() == [0, 0, 0.5, 0, 0, 0]
    assert styles["invisible characters"].tolist() == [0, 0, 0, 0.25, 0, 0]
    assert styles["single letters"].tolist() == [0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"roots": [0', b'"roots": [999999'),
        (b'"left": [1', b'"left": [0'),
        (b'"feature": [', b'"feature": [3, '),
        (b'"low": [', b'"low": [3, '),
        (b'"format": 1', b'"format": 2'),
        (b"}}}", b""),
    ],
)
def test_a_damaged_record_in_a_model_is_refused(old, new):
    carry_reference(model := copy(TREES), REFERENCE[:600])
    record = zlib.decompress(model.clean_traffic_)
    assert old in record
    model.clean_traffic_ = zlib.compress(record.replace(old, new))
    with pytest.raises(InputError, match=r"damaged|newer"):
        Monitor(model).update(CLEAN)


def test_the_models_own_verdicts_count_where_scores_do_not_tell_them():
    class Lenient(LogisticRegression):
        def predict(self, X):
            return self.decision_function(X) > 1

    for kind in (Lenient, LogisticRegression):
        model = kind(max_iter=1000).fit(X.iloc[:500, :3], Y[:500])
        monitor = Monitor(model, REFERENCE.iloc[:400, :3])
        monitor.update(CLEAN.iloc[:, :3])
        assert monitor.state.accepted == (~model.predict(CLEAN.iloc[:, :3])).sum()


def test_the_state_holds_no_value_of_a_lone_suspect():
    samples = X[["rate0", "bytes"]].to_numpy()
    model = HiddenFeatureClassifier(LogisticRegression(), hide=[0]).fit(samples[:500], Y[:500])
    monitor = Monitor(model, samples[500:1000])
    monitor.update([[3.14159, 4321.0]])
    window = monitor.state.tallies["hidden model's disagreement"].window
    assert (window.summed, window.sums.tolist()) == (1, [3.25, 4352.0])
    assert not re.search(rb"3\.14159|4321\.0", monitor.state.to_json())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_running_number_is_no_shift_and_hides_no_attack(container):
    def timed(samples, start, pace=1):
        return container(np.column_stack([samples, start + pace * np.arange(len(samples))]))

    model = LogisticRegression(solver="liblinear").fit(timed(X[:1000], 0, 0), Y[:1000])
    monitor = Monitor(model, timed(REFERENCE[:1500], 0))
    assert (monitor.update(timed(CLEAN, 1500, 100)), monitor.finding) == (False, None)
    found = evade(model, timed(X[:200][Y[:200]], 0, 0), reference=timed(X, 0, 0))
    attacks = sparse.csr_array(found.samples).toarray()[found.status == "evaded", :-1]
    stream = CLEAN.to_numpy()[:1000]
    stream[::20] = attacks[:50]
    assert monitor.update(timed(stream, 300_000))


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_verdicts_that_are_hard_to_imitate_bring_no_warning():
    random = np.random.default_rng(0)
    samples, labels = random.normal(0, 1, (100, 2)) @ random.random((2, 200)), np.arange(100) % 2
    monitor = Monitor(DecisionTreeClassifier(random_state=0).fit(samples, labels), samples)
    assert "margin density" in monitor.signals
