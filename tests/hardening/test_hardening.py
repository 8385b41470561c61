from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit, harden, load, save
from stockade.defenses import MultipleInstanceLR, TextNormalizer
from stockade.hardening.candidate import Candidate, trainer
from stockade.hardening.harden import harden_split
from stockade.hardening.options import HardeningOptions
from stockade.hardening.search import CandidateSearch
from stockade.hardening.statistics import Bootstrap, Predictions, occurrences
from stockade.io.examples.catalogue import example
from stockade.samples.dataset import Dataset

MAIL = example("mail", 0)
TEXTS, LABELS = MAIL.samples[:500], np.where(MAIL.is_malicious[:500], "spam", "ham")
RANDOM = np.random.default_rng(0)
Y = np.arange(400) % 2
RATES = np.array([np.tile([0.15, 0.5], 30), np.tile([0.5, 0.15], 30)])
BITS = sparse.csr_matrix(RANDOM.binomial(1, RATES[Y]).astype(float))
COUNTS = RANDOM.poisson(np.array([[1, 1, 9, 3], [7, 7, 1, 3]])[Y])
ADD_ONLY = ThreatModel("l1", step=1, direction="up")


@pytest.fixture(scope="module")
def mail():
    return harden(TEXTS, LABELS)


def test_the_best_candidate_within_the_limit_is_chosen(mail):
    within = [trial for trial in mail.trials if trial.loss <= 0.01]
    assert mail.chosen is max(within, key=lambda it: (it.padded + it.hardness / 100, -it.loss))
    assert mail.after.certified_hardness > 1.2 * mail.before.hardness
    assert mail.data.samples == len(TEXTS)


def test_the_tricks_cost_the_hardened_model_little():
    # All of the example, since 500 mails allow too few false positives for the members to share.
    mail = harden(MAIL.samples, np.where(MAIL.is_malicious, "spam", "ham"))
    clean, before, after = mail.after.clean_detection.value, mail.before.tricks, mail.after.tricks
    assert before["padding"].detection_rate < 0.2
    assert before["invisible"].detection_rate < 0.2
    assert after["padding"].certified_rate > clean - 0.15
    assert (
        min(after[it].detection_rate for it in ("invisible", "lookalikes", "spacing")) > clean - 0.1
    )
    assert "padding" in mail.better_tricks
    assert not mail.worse_tricks
    assert "is proven to be detected; before" in str(mail).partition("\n")[0]


def test_a_model_that_a_trick_hurts_more_is_worse(mail):
    swapped = replace(mail, before=replace(mail.before, tricks=mail.after.tricks))
    swapped = replace(swapped, after=replace(mail.after, tricks=mail.before.tricks))
    assert swapped.is_worse
    assert not mail.is_worse
    assert str(swapped).startswith("With padding, detection went from")


def test_the_margin_allows_for_a_baseline_that_learns_faster():
    random = np.random.default_rng(0)
    y = np.arange(1000) % 2
    # Each malicious sample has one of 150 rare words, which are learnt one by one.
    rare = np.eye(150)[random.integers(150, size=1000)] * y[:, None]
    X = np.column_stack([rare, random.normal(size=1000)])
    data = Dataset(sparse.csr_array(X), y == 1, [""] * 1000, "1", "0")
    search = CandidateSearch(
        data, data.samples, (0, 1), HardeningOptions(ThreatModel(), 1, budget=1), lambda _: None
    )
    feature_set = search.folds.default_features()
    learner = Candidate("learner", {}, feature_set, trainer(LogisticRegression(C=100)))
    search.start_with_ours(search.validation.run(learner))
    known = LogisticRegression(C=100).fit(feature_set.whole.features, y)
    same, unlearning = map(
        search.try_candidate, (learner, Candidate("known", {}, feature_set, lambda _: known))
    )
    assert same.margin == 0
    # A fold knows a word with chance 1 - exp(-400 / 150), and all the data 1 - exp(-500 / 150).
    assert 0.02 < unlearning.margin < 0.06


@pytest.mark.parametrize(
    ("transformers", "classifier"),
    [
        (
            (),
            make_pipeline(
                TextNormalizer(), CountVectorizer(binary=True), LogisticRegression(C=0.1)
            ),
        ),
        ((TextNormalizer(), CountVectorizer(binary=True)), LogisticRegression(C=0.1)),
    ],
    ids=["from raw texts", "with its own features"],
)
def test_a_new_defence_is_one_function_and_one_line(transformers, classifier, monkeypatch):
    def try_new(search, inputs):
        feature_set = search.folds.features_from(transformers)
        search.try_candidate(Candidate("new", {}, feature_set, trainer(classifier)))

    monkeypatch.setattr("stockade.hardening.harden.DEFENCES", [try_new])
    weak = make_pipeline(CountVectorizer(max_features=3), LogisticRegression())
    hardened = harden(TEXTS[:300], LABELS[:300], weak, budget=3, fpr=0.1, effort=0.2)
    assert (hardened.chosen.defence, hardened.helped) == ("new", True)
    assert (hardened.model.predict(TEXTS[300:]) == LABELS[300:]).mean() > 0.8


def test_a_model_that_reads_raw_texts_can_be_the_baseline():
    hardened = harden(TEXTS[:160], LABELS[:160], MultipleInstanceLR(), budget=2, effort=0.1)
    assert hardened.trials[0].settings == {"model": "MultipleInstanceLR"}
    assert (hardened.model.predict(TEXTS[300:]) == LABELS[300:]).mean() > 0.8


def test_trees_are_not_attacked_within_the_limits_of_other_trees():
    X = np.column_stack([4.0 * Y, np.arange(400)])
    data = Dataset(X, Y == 1, [""] * 400, "1", "0")
    # A split between 0 and 0.6 shows that the first column takes fractions.
    whole, fractional = (DecisionTreeClassifier().fit([[0, 0], [it, 0]], [0, 1]) for it in (4, 0.6))

    def cost_of_last(*trees):
        options = HardeningOptions(ThreatModel("l1"), budget=200)
        search = CandidateSearch(data, X, (0, 1), options, lambda _: None)
        feature_set = search.folds.features_from(())
        first, *others = (Candidate("", {}, feature_set, lambda _, it=it: it) for it in trees)
        search.start_with_ours(search.validation.run(first))
        return [search.trials[0], *map(search.try_candidate, others)][-1].found_hardness

    assert cost_of_last(whole, fractional) == cost_of_last(fractional)


def test_the_saved_model_takes_raw_texts_and_keeps_its_threshold(mail, tmp_path):
    save(mail.model, tmp_path / "model.skops")
    model, fresh = load(tmp_path / "model.skops"), MAIL.samples[500:700]
    flagged = mail.model.decision_function(fresh) > mail.after.threshold
    np.testing.assert_array_equal(model.predict(fresh), np.where(flagged, "spam", "ham"))
    truth = np.where(MAIL.is_malicious[500:700], "spam", "ham")
    assert audit(model, fresh, truth).threshold == mail.after.threshold


def test_held_out_samples_decide_nothing():
    def part(rows, flip=False):
        return Dataset(BITS[rows], (Y[rows] == 1) ^ flip, [""] * 100, "1", "0")

    first, second = (
        harden_split(
            part(slice(200)), held_out, BITS, (0, 1), None, HardeningOptions(ThreatModel())
        )
        for held_out in (part(slice(200, 300)), part(slice(300, 400), flip=True))
    )
    assert first.trials == second.trials
    np.testing.assert_array_equal(*(it.model.decision_function(BITS) for it in (first, second)))


def test_held_out_samples_show_a_model_that_is_easier_to_evade():
    mine = LogisticRegression(C=0.01).fit(BITS[:200], Y[:200])
    hardened = harden(BITS[200:], Y[200:], mine, max_loss=1, max_features=2)
    assert (hardened.lost_too_much, hardened.got_softer, hardened.is_worse) == (False, True, True)


def test_a_loss_on_a_few_common_rows_is_not_put_down_to_chance():
    groups = np.arange(1200) % 6
    is_malicious, before, after = groups < 5, groups < 5, groups < 4
    answers = (Predictions(it * 1.0, it) for it in (before, after))
    assert Bootstrap(is_malicious, occurrences(groups), 0).as_run(*answers).least > 0.15


def test_the_malicious_class_may_sort_first():
    plain, renamed = (harden(BITS, y, malicious=bad) for y, bad in ((Y, 1), (1 - 2 * Y, -1)))
    assert renamed.after.hardness == pytest.approx(plain.after.hardness, rel=0.1)
    assert (renamed.model.predict(BITS) == 1 - 2 * Y).mean() > 0.9


@pytest.mark.parametrize(("X", "y"), [(TEXTS, LABELS), (BITS, Y)], ids=["texts", "sparse"])
def test_a_cap_on_size_brings_in_selection(X, y):
    hardened = harden(X, y, max_features=8, budget=8, effort=0.1)
    assert hardened.model[:-1].transform(X).shape[1] <= 8
    assert {"security filter", "adversarial selection"} <= {it.defence for it in hardened.trials}
    assert hardened.after.evasions.exact.all()


def test_add_only_tables_get_constraints_and_retraining():
    frame = pd.DataFrame(COUNTS).add_prefix("n")
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    hardened = harden(frame, Y, tree, ADD_ONLY, max_loss=0.05, budget=10)
    tried = {trial.defence for trial in hardened.trials}
    assert tried == {
        "robust boosting",
        "baseline",
        "bounded weights",
        "bounds and presence",
        "monotone constraints",
        "retraining on evasions",
    }
    assert hardened.after.certified_hardness > hardened.before.hardness
    assert not hasattr(tree, "tree_")


def test_a_search_around_a_pipeline_is_the_baseline():
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1, 100]}, cv=2)
    hardened = harden(pd.Series(TEXTS[:200]), LABELS[:200], search, budget=5)
    assert hardened.trials[0].settings == {"model": "LogisticRegression"}
    assert not hasattr(search, "best_estimator_")


def test_a_lightgbm_booster_is_trained_again(lightgbm):
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(COUNTS, Y), 5)
    restored = lightgbm.Booster(model_str=booster.model_to_string())
    hardened = harden(COUNTS, Y, restored, ADD_ONLY, budget=5)
    assert hardened.trials[0].settings == {"model": "Booster"}
    assert hardened.trials[1].settings == {"model": "LGBMClassifier"}
    assert hardened.before.clean_detection.value > 0.8


def test_where_nothing_helps_the_baseline_stays():
    X = np.column_stack([Y + RANDOM.random(400) / 2, RANDOM.random(400)])
    hardened = harden(X, Y, LogisticRegression(), ThreatModel(direction="fixed"))
    assert hardened.kept_baseline
    assert not hardened.helped


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": lambda X: X}, "does not say how"),
        ({"fpr": 1}, "under 1"),
        ({"model": TfidfVectorizer()}, "cannot train"),
        ({"hide": "half"}, "share to hide"),
        ({"max_loss": 2}, "from 0 to 1"),
        ({"max_features": 0}, "1 or more"),
    ],
)
def test_clear_errors(options, message):
    with pytest.raises(InputError, match=message):
        harden(BITS, Y, **options)


def test_too_few_samples():
    with pytest.raises(InputError, match="needs at least"):
        harden(BITS[:5], Y[:5])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_presence_keeps_what_a_long_tailed_count_tells(container):
    marker = Y * np.random.default_rng(1).choice([1, 1, 1, 200], len(Y))
    X = container(np.column_stack([marker, COUNTS[:, 2]]))
    hardened = harden(X, Y, LogisticRegression(), ADD_ONLY, budget=10)
    assert "bounds and presence" in {
        trial.defence for trial in hardened.trials if trial.hardness == 10
    }
    assert hardened.after.certified_hardness > 9


def test_labels_that_are_digits_in_a_small_table():
    hardened = harden(BITS[:120, :6].toarray(), Y[:120].astype(str), budget=3)
    assert set(hardened.model.predict(BITS[:, :6].toarray())) == {"0", "1"}
