"""Selectors and wrappers take whatever the estimator inside them takes."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import get_tags

from stockade import InputError, ThreatModel, evade, load, save
from stockade.defenses import (
    AdversarialFeatureSelector,
    BoundedLinearSVC,
    EvasionRetrainer,
    HiddenFeatureClassifier,
    OneClassDetector,
    SubspaceEnsemble,
)
from stockade.models.column_subsets import for_columns

pl = pytest.importorskip("polars")

RANDOM, Y = np.random.default_rng(0), np.arange(60) % 2
FRAME = pd.DataFrame({
    "id": [f"n{at}" for at in range(60)],
    "amount": RANDOM.normal(4 * Y),
    "country": np.where(RANDOM.random(60) < 0.02 + 0.96 * Y, "de", "fr"),
    "age": np.where(np.arange(60) % 7, RANDOM.normal(-3 * Y), np.nan),
    "text": np.where(RANDOM.random(60) < 0.02 + 0.96 * Y, "cheap pills here", "team notes here"),
})  # fmt: skip
NUMBERS = FRAME[["amount", "age"]]
TEXTS = [f"{'cheap pills prize' if bad else 'team notes lunch'} w{at}" for at, bad in enumerate(Y)]
FILL = make_pipeline(SimpleImputer(), StandardScaler())


def picking(numbers, categories, text):
    steps = (FILL, numbers), (OneHotEncoder(), categories), (CountVectorizer(), text)
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


BY_NAME, BY_POSITION = picking(["amount", "age"], ["country"], "text"), picking([1, 3], [2], 4)
CASES = {
    "names": (BY_NAME, FRAME),
    "positions": (BY_POSITION, FRAME),
    "types": (picking(make_column_selector(dtype_include="number"), ["country"], "text"), FRAME),
    "mixed array": (BY_POSITION, FRAME.to_numpy()),
    "polars": (BY_NAME, pl.from_pandas(FRAME)),
    "gaps": (make_pipeline(SimpleImputer(), LogisticRegression()), NUMBERS.to_numpy()),
    "named numbers": (picking(["amount", "age"], [], []), NUMBERS),
    "polars numbers": (LogisticRegression(), pl.from_pandas(NUMBERS.fillna(0))),
    "strings": (
        make_pipeline(OneHotEncoder(), LogisticRegression()),
        FRAME[["country", "text"]].to_numpy().tolist(),
    ),
    "native categories": (
        HistGradientBoostingClassifier(
            max_iter=3, min_samples_leaf=3, categorical_features=["country"]
        ),
        FRAME[["amount", "country", "age"]],
    ),
}
WRAPPERS = {
    "hidden": lambda inner: HiddenFeatureClassifier(inner, random_state=0),
    "subspaces": lambda inner: SubspaceEnsemble(3, random_state=0, estimator=inner),
    "retrainer": lambda inner: EvasionRetrainer(inner, rounds=1, samples=3, budget=1),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_takes_what_its_estimator_takes(wrapper, case):
    inner, X = CASES[case]
    before = repr(inner)
    assert WRAPPERS[wrapper](inner).fit(X, Y).score(X, Y) > 0.8
    assert repr(inner) == before


@pytest.mark.parametrize("case", CASES)
def test_the_selector_takes_what_its_estimator_takes(case):
    inner, X = CASES[case]
    selector = AdversarialFeatureSelector(inner, 1, security_weight=0, cv=KFold(2), budget=1).fit(
        X, Y
    )
    assert selector.path_.generalisation[0] > 0.8
    assert selector.transform(X).shape == (60, 1)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("inner", [BY_NAME, BY_POSITION], ids=["names", "positions"])
def test_a_selection_feeds_its_reduced_estimator(inner, direction):
    folds = StratifiedKFold(2)
    selector = AdversarialFeatureSelector(inner, 2, direction, 0, cv=folds, budget=1)
    kept = selector.set_output(transform="pandas").fit_transform(FRAME, Y)
    assert "id" not in kept
    scores = cross_val_score(selector.reduced_estimator_, kept, Y, cv=folds)
    assert scores.mean() == pytest.approx(selector.path_.generalisation.iloc[-1])


@pytest.mark.parametrize(
    "selection", [["b", "d"], [1, -1], slice(1, None, 2), slice("b", "d", 2), [False, True] * 2]
)
def test_every_way_to_pick_columns_follows_them(selection):
    X = pd.DataFrame([[1, 2, 3, 4]], columns=list("abcd"))
    inner = ColumnTransformer([("second", "passthrough", [1])])
    picker = ColumnTransformer([("picked", inner, selection)])
    steps = make_pipeline(FunctionTransformer(), picker)[1:]
    assert for_columns(steps, X, [2, 3]).fit_transform(X[["c", "d"]]).tolist() == [[4]]


def test_settings_for_single_columns_follow_them():
    X = pd.DataFrame([[1, 2, 3]], columns=list("abc"))
    trees = HistGradientBoostingClassifier(categorical_features=[0, 2], monotonic_cst=[0, -1, 0])
    search = for_columns(GridSearchCV(make_pipeline(SimpleImputer(), trees), {}), X, [1, 2])
    reduced = search.estimator[-1]
    assert (reduced.categorical_features, reduced.monotonic_cst) == ([1], [-1, 0])
    threat = ThreatModel(columns={"a": {"cost": 2}, "b": {"cost": 3}, 2: {"cost": 4}})
    rules = for_columns(BoundedLinearSVC(threat=threat), X, [1, 2]).threat.columns
    assert rules == {"b": {"cost": 3}, 1: {"cost": 4}}


def test_a_hidden_named_column_does_not_count_and_the_rest_is_proven(tmp_path):
    save(HiddenFeatureClassifier(BY_NAME, ["amount"]).fit(FRAME, Y), tmp_path / "model.skops")
    model = load(tmp_path / "model.skops")
    plain = picking(["age"], ["country"], "text").fit(FRAME, Y)
    scores = model.decision_function(FRAME.assign(amount=0.0))
    np.testing.assert_allclose(scores, plain.decision_function(FRAME))
    assert evade(model, FRAME).exact.all()


@pytest.mark.parametrize("wrapper", [HiddenFeatureClassifier, AdversarialFeatureSelector])
def test_a_function_that_needs_every_column_is_explained(wrapper):
    ratio = FunctionTransformer(lambda X: X[["amount", "age"]].fillna(0))
    with pytest.raises(InputError, match="not on a part of them"):
        wrapper(make_pipeline(ratio, LogisticRegression())).fit(NUMBERS, Y)
    with pytest.raises(ValueError, match="'C' parameter"):
        wrapper(make_pipeline(ratio, LogisticRegression(C=-1))).fit(NUMBERS, Y)


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_raw_texts(wrapper, container):
    model = WRAPPERS[wrapper](make_pipeline(CountVectorizer(), LogisticRegression()))
    assert model.fit(container(TEXTS), Y).score(container(TEXTS), Y) > 0.9
    assert get_tags(model).input_tags.string


def test_hidden_words_are_named_and_move_no_public_score():
    inner = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = HiddenFeatureClassifier(inner, ["pills", "lunch", "unseen"]).fit(TEXTS, Y)
    assert model.hidden_features_.tolist() == ["lunch", "pills"]
    padded = model.decision_function([f"{text} lunch pills" for text in TEXTS])
    assert padded == pytest.approx(model.decision_function(TEXTS))
    assert evade(model, TEXTS[:4]).exact.all()


def test_the_selector_says_where_a_vectoriser_belongs():
    inner = make_pipeline(CountVectorizer(), LogisticRegression())
    with pytest.raises(InputError, match="CountVectorizer before"):
        AdversarialFeatureSelector(inner).fit(TEXTS, Y)


@pytest.mark.parametrize("wrap", [*WRAPPERS.values(), AdversarialFeatureSelector])
def test_tags_say_whether_gaps_are_taken(wrap):
    filling, scaling = (make_pipeline(it, LogisticRegression()) for it in (FILL, StandardScaler()))
    assert get_tags(wrap(filling)).input_tags.allow_nan
    assert get_tags(wrap(GridSearchCV(filling, {}))).input_tags.allow_nan
    assert not get_tags(wrap(scaling)).input_tags.allow_nan


def test_a_one_class_detector_takes_polars():
    X = NUMBERS.fillna(0)
    ours, usual = (OneClassDetector().fit(it, Y).predict(it) for it in (pl.from_pandas(X), X))
    np.testing.assert_array_equal(ours, usual)


@pytest.mark.parametrize("name", ["selector", "hidden", "subspaces"])
def test_a_model_from_before_groups_still_clones_and_prints(name):
    model = load(Path(__file__).parents[1] / f"released/0.1.0/scikit-learn-1.9/{name}.skops")
    parts = [it for it in [model, *model.get_params().values()] if hasattr(it, "feature_groups")]
    for part in parts:
        for new in ("feature_groups", "fixed_features", "_leaders", "_start"):
            vars(part).pop(new, None)
    model = pickle.loads(pickle.dumps(model))
    assert repr(clone(model)) == repr(model)
    for part in [model, *model.get_params().values()]:
        if isinstance(part, AdversarialFeatureSelector):
            np.testing.assert_array_equal(part.support_at(part.support_.sum()), part.support_)
            assert part.support_[part.path_.column].all()


@pytest.mark.parametrize(
    ("library", "setting", "given", "left"),
    [
        ("sklearn", "interaction_cst", [[0, 1], [2]], [[0], [1]]),
        ("lightgbm", "monotone_constraints", [1, -1, 0], [-1, 0]),
        ("lightgbm", "monotone_constraints", "1,-1,0", "-1,0"),
        ("lightgbm", "interaction_constraints", [[0], [1, 2]], [[0, 1]]),
        ("xgboost", "monotone_constraints", "(1,-1,0)", "(-1,0)"),
        ("xgboost", "monotone_constraints", (1, -1), (-1,)),
        ("xgboost", "monotone_constraints", {"a": 1, "c": -1}, {"c": -1}),
        ("xgboost", "interaction_constraints", [["a", "b"], ["c"]], [["b"], ["c"]]),
    ],
)
def test_the_constraints_of_boosted_trees_follow_their_columns(library, setting, given, left):
    if library == "sklearn":
        trees = HistGradientBoostingClassifier(max_iter=2)
    else:
        name = "LGBMClassifier" if library == "lightgbm" else "XGBClassifier"
        trees = getattr(pytest.importorskip(library), name)(n_estimators=2, n_jobs=1)
    trees.set_params(**{setting: given})
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "c"])
    assert for_columns(trees, frame, np.array([1, 2])).get_params()[setting] == left
    hiding = HiddenFeatureClassifier(trees, hide=["a"]).fit(frame, np.arange(60) % 2)
    assert len(hiding.predict(frame)) == 60
    assert trees.get_params()[setting] == given
