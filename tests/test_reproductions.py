from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import inf

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from reproductions.descent_paths.__main__ import main
from reproductions.descent_paths.panels import BOX, panels, training_data
from reproductions.descent_paths.paths import outcome_of
from reproductions.good_words import __main__ as good_words
from reproductions.pdf_selection import study as pdf
from reproductions.probing import __main__ as probing
from reproductions.probing.binary import checked_table
from reproductions.probing.data import synthetic
from reproductions.probing.study import attacks
from reproductions.probing.tables import effects, table
from reproductions.selection_study.command import run
from reproductions.selection_study.comparison import compare, significant_budgets
from reproductions.selection_study.design import Samples
from reproductions.spam_selection import study as spam
from reproductions.spam_selection.evenness import correlation, measure_models
from reproductions.url_leaderboard.study import frontier, lowest_threshold
from stockade import ThreatModel


@pytest.fixture(scope="module")
def outcomes():
    X, y = training_data()
    return [outcome_of(panel, X) for panel in panels(X, y)]


def test_both_starts_meet_the_closed_form_on_a_linear_model(outcomes):
    model = outcomes[0].panel.model
    weights = (model.dual_coef_ @ model.support_vectors_)[0]
    nearest = [-3, 2] - model.decision_function([[-3, 2]]) * weights / (weights @ weights)
    for attempt in (outcomes[0].from_sample, outcomes[0].from_benign):
        assert attempt.end == pytest.approx(nearest, abs=0.01)


def test_the_first_start_fails_in_the_third_panel(outcomes):
    third = outcomes[2]
    assert third.panel.model.predict(third.from_sample.path).all()
    assert third.from_sample.cost == inf
    assert third.retained is third.from_benign


def test_retained_points_evade_near_the_optimum(outcomes):
    for outcome in outcomes:
        assert outcome.panel.model.predict([outcome.retained.end]) == [0]
        assert outcome.retained.cost == pytest.approx(outcome.grid_optimum, rel=0.02)
        assert outcome.cost_by_evade == pytest.approx(outcome.grid_optimum, rel=0.02)


def test_paths_are_feasible(outcomes):
    for outcome in outcomes:
        assert outcome.from_sample.path[0].tolist() == [-3, 2]
        points = np.vstack([outcome.from_sample.path, outcome.from_benign.path])
        assert (np.clip(points, *BOX) == points).all()
        assert not outcome.panel.step or (points % outcome.panel.step == 0).all()


def test_the_command_draws_and_prints(tmp_path, capsys):
    main(["--out", str(tmp_path / "new")])
    assert (tmp_path / "new" / "descent-paths.png").read_bytes().startswith(b"\x89PNG")
    assert "fails" in capsys.readouterr().out


@pytest.fixture
def counts():
    """Benign files have a few more of key 0. Nearly all have far more of key 1."""
    is_malicious = np.arange(600) % 2 == 1
    means = np.where(is_malicious[:, None], [2, 3], [24, 90])
    means[::14, 1] = 3
    return Samples(np.random.default_rng(0).poisson(means).astype(float), is_malicious)


@pytest.fixture
def mails(tmp_path):
    """Spam favours six words and ham six others. Every mail also has a word of its own."""
    random = np.random.default_rng(0)
    words = np.array([f"word{letter}" for letter in "abcdefghijkl"])
    rows = [
        (label, " ".join([f"own{label}{number}", *words[random.random(12) < np.repeat(odds, 6)]]))
        for label, odds in (("spam", [0.7, 0.2]), ("ham", [0.2, 0.7]))
        for number in range(200)
    ]
    pd.DataFrame(rows * 2, columns=["label", "text"]).to_csv(tmp_path / "mails.csv", index=False)
    return spam.read_mails(tmp_path / "mails.csv", words=12, set_apart=100)


def test_the_pdf_study_finds_the_key_that_takes_most_adding(counts, tmp_path):
    design = replace(pdf.DESIGN, sizes=(1,), curve_sizes=(1,), budget=3)
    run(design, partial(pdf.draw, counts, size=80), tmp_path, repeats=2)
    results = pd.read_csv(tmp_path / "pdf-selection-comparison.csv")
    hardness = results.set_index(["measure", "knowledge"]).sort_index().loc["hardness", "perfect"]
    assert hardness.adversarial.item() > 2 * hardness.ordinary.item()


def test_pdf_draws_are_balanced_and_share_no_copy(counts):
    train, test = pdf.draw(counts.rows(np.arange(3000) % 600), seed=0, size=400)
    assert train.is_malicious.sum() == test.is_malicious.sum() == 200
    assert not set(map(tuple, train.X)) & set(map(tuple, test.X))


def test_the_spam_study_draws_curves_and_resumes(mails, tmp_path):
    assert mails.X.shape == (300, 12)
    design = replace(spam.DESIGN, sizes=(3, 6), curve_sizes=(6,), budget=6)
    run(design, partial(spam.draw, mails, train=100, test=100), tmp_path, repeats=2)
    results = pd.read_csv(tmp_path / "spam-selection-comparison.csv")
    curves = results[results.measure == "detection"].pivot(index="budget", columns="knowledge")
    perfect, limited = curves.adversarial.perfect, curves.adversarial.limited
    assert perfect[0] > 0.2
    assert perfect[6] == 0
    assert (perfect <= limited).all()
    assert (tmp_path / "spam-selection-curves.png").read_bytes().startswith(b"\x89PNG")

    table = tmp_path / "spam-selection-results.md"
    before = table.read_text()
    run(design, pytest.fail, tmp_path, repeats=2, resume=True)
    assert table.read_text() == before


def test_evenness_is_measured_for_each_model(mails):
    models = measure_models(mails, models=5, train=40, test=40)
    assert models.evenness.between(0, 1, inclusive="neither").all()
    assert f"r = {models.evenness.corr(models.hardness):.2f}" in correlation(models)


def test_only_clear_differences_are_significant():
    adversarial = {0: [1, 2, 3], 1: [7, 8, 9], 2: [-9, -8, -7], 3: [0, 4, 8]}
    rows = [
        ("detection", "perfect", 1, budget, selection, value)
        for budget, values in adversarial.items()
        for selection, them in (("adversarial", values), ("ordinary", [1, 2, 3]))
        for value in them
    ]
    columns = ["measure", "knowledge", "size", "budget", "selection", "value"]
    curve = compare(pd.DataFrame(rows, columns=columns))
    assert significant_budgets(curve, "adversarial") == [1]
    assert significant_budgets(curve, "ordinary") == [2]


def test_split_t_withstands_good_words_where_logistic_regression_does_not(shared_data, tmp_path):
    corpus = str(shared_data / "smsspamcollection.zip")
    means = good_words.main(
        ["--data", corpus, "--out", str(tmp_path), "--repeats=1", "--mails=1200"]
    )
    assert means.loc[("clean", "MILR-T"), 200] > means.loc[("clean", "LR"), 200] + 0.3
    assert (means["certified"] <= means["hardness"]).all()
    assert (tmp_path / "good-words.png").exists()


def test_enumeration_meets_the_closed_forms_unless_a_majority_can_tie():
    assert checked_table(3)["One class, around malicious"] == (Fraction(7, 8), Fraction(1, 7))
    with pytest.raises(ValueError, match="4 features"):
        checked_table(4)


def test_hiding_exposes_a_prober_but_not_one_who_holds_benign_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(probing, "read_tables", dict)
    runs = probing.main(["--out", str(tmp_path), "--repeats=2", "--jobs=2"])
    ours = effects(runs).Ours
    assert ours["Table 3: EAR, one-class less EAR, two-class"] == pytest.approx(-0.46, abs=0.15)
    assert ours["Figure 15: Randomised less Majority"] < -0.1
    assert ours["Figure 15: Randomised, retrying less Randomised"] > 0.1
    assert ours["Table 5: AMD, hiding less AMD, all"] > 0.1
    assert table(runs, "From benign samples")["EAR, hidden"].item() > 0.95
    assert (tmp_path / "probing-randomisation.png").read_bytes().startswith(b"\x89PNG")


def test_an_attack_with_no_seed_is_counted_and_left_out_of_the_mean():
    X, y = synthetic(2, np.random.default_rng(0))
    rows = [
        row
        for flags in (False, True)
        for model in [DummyClassifier(strategy="constant", constant=[flags]).fit(X, y)]
        for row in attacks({"two-class": model, "around-benign": model}, X, y, seed=0)
    ]
    means = table(pd.DataFrame(rows).assign(data="plane"), "Table 3").loc["plane"]
    assert (means["No seed"], means["EAR, one-class"]) == (2, 1)


def test_the_lowest_threshold_with_an_accuracy():
    scores, is_malicious = np.array([0, 1, 1, 2, 3.0]), np.array([0, 0, 1, 0, 1], bool)
    found = [lowest_threshold(scores, is_malicious, it) for it in (0.6, 0.8, 0.9)]
    assert found == [0.5, 2.5, None]


def test_the_frontier_trades_accuracy_for_proven_detection():
    y = np.arange(1000) % 2 == 0
    X = pd.DataFrame(y[:, None] + np.random.default_rng(0).normal(0, 0.4, (1000, 2)))
    threat = ThreatModel("l2", low=-3, high=4, cost=1, blank=False)
    points = frontier(X[:600], X[600:], y[:600], y[600:], threat, 0.5, (0.7, 0.92, 0.999))
    assert points["aim"].tolist() == [0.7, 0.92]
    assert (points["accuracy"] > points["aim"] - 0.03).all()
    assert points["proven"][0] > points["proven"][1] > 0
