"""Every public function takes samples as people hold them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from stockade import Monitor, ThreatModel, audit, draw_under_attack, evade, harden, poison, probe
from stockade.defenses import HiddenFeatureClassifier, MonotoneClassifier, SubspaceEnsemble
from stockade.monitoring import recover, worth_labelling

pl = pytest.importorskip("polars")

RANDOM, Y = np.random.default_rng(0), np.arange(120) % 2
TEXTS = [f"{'cheap pills' if bad else 'team notes'} for w{at}" for at, bad in enumerate(Y)]
NUMBERS = {"amount": RANDOM.normal(3 * Y).tolist(), "links": RANDOM.poisson(1 + 4 * Y).tolist()}
MIXED = NUMBERS | {"country": RANDOM.choice(["de", "fr"], 120).tolist(), "text": TEXTS}
GAPPY = MIXED | {"text": [None, *TEXTS[1:]]}
FILLED = pd.DataFrame(MIXED | {"text": ["", *TEXTS[1:]]})
FRAMES = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
WORDS = make_pipeline(CountVectorizer(), LogisticRegression())


def pipeline():
    numbers, text = (StandardScaler(), list(NUMBERS)), (CountVectorizer(), "text")
    columns = make_column_transformer(numbers, (OneHotEncoder(), ["country"]), text)
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_gap_in_a_text_column_is_an_empty_text(make):
    model, X = pipeline().fit(FILLED, Y), make(GAPPY)
    np.testing.assert_array_equal(evade(model, X).cost, evade(model, FILLED).cost)
    assert audit(model, X, pl.Series(Y)).hardness == audit(model, FILLED, Y).hardness
    assert not Monitor(model, X).update(X)


def test_a_row_of_strings_or_a_tuple():
    strings = FILLED[["country", "text"]]
    columns = make_column_transformer((OneHotEncoder(), ["country"]), (CountVectorizer(), "text"))
    model = make_pipeline(columns, LogisticRegression()).fit(strings, Y)
    assert evade(model, strings.iloc[1]).cost == evade(model, strings[1:2]).cost
    model = pipeline().fit(FILLED, Y)
    assert evade(model, pl.DataFrame(MIXED).row(1)).cost == evade(model, FILLED[1:2]).cost


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("library", ["forest", "histograms", "lightgbm", "xgboost"])
def test_trees_are_proven_as_on_pandas(library, make):
    model = {
        "forest": lambda: RandomForestClassifier(3, random_state=0),
        "histograms": lambda: HistGradientBoostingClassifier(max_iter=3),
        "lightgbm": lambda: pytest.importorskip(library).LGBMClassifier(n_estimators=3, verbose=-1),
        "xgboost": lambda: pytest.importorskip(library).XGBClassifier(n_estimators=3),
    }[library]().fit(pd.DataFrame(NUMBERS), Y)
    ours, usual = (evade(model, it(NUMBERS)) for it in (make, pd.DataFrame))
    np.testing.assert_array_equal(ours.cost, usual.cost)
    np.testing.assert_array_equal(ours.lower_bound, usual.lower_bound)


def test_polars_categories_reach_trees():
    kinds = np.where(RANDOM.random(120) < 0.1 + 0.8 * Y, "web", "app")
    X = pl.DataFrame(
        {"kind": pl.Series(kinds, dtype=pl.Enum(["web", "app"])), "n": RANDOM.random(120)}
    )
    for model in (
        HistGradientBoostingClassifier(max_iter=5),
        pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, enable_categorical=True),
    ):
        found = evade(model.fit(X, Y), X)
        assert found.exact.all()
        assert not model.predict(found.samples).any()


def test_a_limited_attacker_and_monotone_trees_take_polars():
    X = pl.DataFrame(NUMBERS)
    model = MonotoneClassifier(threat=ThreatModel(direction="up")).fit(X, Y)
    assert audit(model, X, Y, ThreatModel(direction="up")).evasions.exact.all()
    model, options = pipeline().fit(FILLED, Y), {"knowledge": "limited", "surrogate_draws": 1}
    ours, usual = (audit(model, it(MIXED), Y, **options) for it in (pl.DataFrame, pd.DataFrame))
    assert ours.hardness == usual.hardness


def test_harden():
    ours, usual = (
        harden(X, Y, budget=3, effort=0.1)
        for X in (pl.DataFrame(GAPPY).drop("country"), FILLED.drop(columns="country"))
    )
    assert ours.after.hardness == usual.after.hardness
    assert ours.model.score(pl.DataFrame(MIXED).drop("country"), Y) > 0.9


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_harden_a_fitted_model(make):
    ours, usual = (
        harden(it(NUMBERS), Y, LogisticRegression().fit(it(NUMBERS), Y), budget=3, effort=0.1)
        for it in (make, pd.DataFrame)
    )
    assert (ours.chosen.defence, ours.after.hardness) == (
        usual.chosen.defence,
        usual.after.hardness,
    )


def test_harden_a_series_of_texts():
    ours, usual = (harden(it(TEXTS), Y, budget=3, effort=0.1) for it in (pl.Series, list))
    assert (len(ours.trials), ours.after.hardness) == (len(usual.trials), usual.after.hardness)


@pytest.mark.parametrize(
    ("estimator", "X", "usual"),
    [
        (WORDS, pl.Series([None, *TEXTS[1:]]), FILLED.text.tolist()),
        (pipeline(), pl.DataFrame(GAPPY), FILLED),
    ],
    ids=["texts", "frame"],
)
def test_poison(estimator, X, usual):
    ours, usual = (poison(estimator, it, pl.Series(Y), shares=[0.2]) for it in (X, usual))
    assert ours.keys() == usual.keys()
    for name, curve in ours.items():
        np.testing.assert_array_equal(curve.detection_rate, usual[name].detection_rate)


def test_draw_under_attack():
    def attack(X, label):
        return X.with_columns(links=pl.lit(-0.5))

    train, _ = draw_under_attack(pl.DataFrame(MIXED), pl.Series(Y), attack, train={1: 0.5})
    np.testing.assert_array_equal(train.X["links"] == -0.5, train.manipulated)


def test_probe():
    def is_spam(X):
        return X.select(pl.col("links") > 2).to_series()

    options = {"attackers": ["anchor"], "repeats": 1}
    assert probe(pl.DataFrame(NUMBERS), pl.Series(Y), model=is_spam, **options).models
    assert probe(pl.Series([None, *TEXTS[1:]]), Y, designs=["simple"], **options).models


@FRAMES
@pytest.mark.parametrize("model", [HiddenFeatureClassifier(hide=[1]), LogisticRegression()])
def test_a_monitor_counts_a_single_row_once(model, make):
    frame = pd.DataFrame(NUMBERS)
    monitor = Monitor(model.fit(frame, Y), make(NUMBERS))
    for row in (frame.iloc[0], frame.iloc[0].to_dict(), make(dict(reversed(NUMBERS.items())))[:1]):
        monitor.update(row)
    assert (monitor.state.samples, monitor.state.accepted) == (3, 3)


def test_a_monitor_of_hidden_words_takes_one_text():
    monitor = Monitor(HiddenFeatureClassifier(WORDS, ["pills"]).fit(TEXTS, Y), pl.Series(TEXTS))
    monitor.update("team notes pills")
    monitor.update([None])
    assert monitor.state.samples == 2
    assert monitor.suspects[0].position == 0


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_recover(make):
    X = make(NUMBERS)
    traffic = make({"amount": [-1.0] * 40, "links": [8] * 40})
    model = HiddenFeatureClassifier(hide=["links"]).fit(X, Y)
    labels = dict.fromkeys(worth_labelling(model, traffic, 20).tolist(), 1)
    assert recover(model, X, pl.Series(Y), traffic, labels).model.predict(traffic).all()


@pytest.mark.parametrize(
    ("inner", "X"), [(pipeline(), FILLED), (WORDS, TEXTS)], ids=["frame", "texts"]
)
def test_an_ensemble_of_pipelines_is_bounded_through_its_members(inner, X, views_alone):
    model = SubspaceEnsemble(3, random_state=0, estimator=inner).fit(X, Y)
    found = evade(model, X[:8], budget=5, reference=X)
    assert found.lower_bound.any()
    assert not model.predict(found.samples)[np.isfinite(found.cost)].any()
