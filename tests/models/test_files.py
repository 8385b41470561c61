import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import loguniform
from sklearn import ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

from stockade import InputError
from stockade.storage.files import read_model
from tests.models.libraries import library

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (80, 3)), columns=["a", "b", "c"])
Y = (X.a + X.b > 3).astype(int)

MODELS = {
    "pipeline": lambda: make_pipeline(
        make_column_transformer(
            (OneHotEncoder(), make_column_selector("a")), remainder="passthrough"
        ),
        SelectKBest(chi2, k=3),
        SGDClassifier(),
    ),
    "bayes": MultinomialNB,
    "forest": lambda: ensemble.RandomForestClassifier(3),
    "bagging": lambda: ensemble.BaggingClassifier(n_estimators=2, max_features=2),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=3),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(
        max_iter=3, categorical_features=["a"]
    ),
    "voting": lambda: ensemble.VotingClassifier([("nb", MultinomialNB())]),
    "mlp": lambda: MLPClassifier(3, max_iter=5),
    "calibrated": lambda: CalibratedClassifierCV(LinearSVC(), cv=2),
    "search": lambda: model_selection.GridSearchCV(
        LinearSVC(),
        {"C": [1, 2]},
        scoring=["f1", "roc_auc"],
        refit="f1",
        cv=model_selection.StratifiedKFold(2),
    ),
    "fixed": lambda: model_selection.FixedThresholdClassifier(MultinomialNB(), threshold=0.2),
    "tuned": lambda: model_selection.TunedThresholdClassifierCV(
        MultinomialNB(), cv=2, thresholds=5
    ),
    "lightgbm": lambda: library("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1),
    "xgboost": lambda: library("xgboost").XGBClassifier(n_estimators=3, n_jobs=1),
}


@pytest.fixture
def path(tmp_path):
    """A name that says nothing: the content decides."""
    return tmp_path / "model.bin"


@pytest.mark.parametrize("kind", MODELS)
def test_usual_models_load_from_skops_without_trust(kind, path):
    model = MODELS[kind]().fit(X, Y)
    skops.io.dump(model, path)
    assert read_model(path).predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FunctionTransformer(print), LinearSVC()),
        model_selection.RandomizedSearchCV(LinearSVC(), {"C": loguniform(1, 2)}),
    ],
)
def test_other_types_need_trust(model, path):
    skops.io.dump(model, path)
    with pytest.raises(InputError, match=r"(builtins\.print|scipy\.stats).*--trust-pickle"):
        read_model(path)
    assert type(read_model(path, trust_pickle=True)) is type(model)


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 0), ("right_child", 999), ("feature", 3)]
)
def test_a_damaged_tree_is_refused(path, field, value):
    model = MODELS["boosting"]().fit(X, Y)
    tree = model.estimators_[1, 0].tree_
    state = tree.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.__setstate__(state)
    skops.io.dump(model, path)
    with pytest.raises(InputError, match="damaged tree"):
        read_model(path)


def test_a_damaged_histogram_tree_is_refused(path):
    model = MODELS["histogram"]().fit(X, Y)
    model._predictors[0][0].nodes["right"][0] = 999
    skops.io.dump(model, path)
    with pytest.raises(InputError, match="damaged tree"):
        read_model(path)


@pytest.mark.parametrize("name", ["model.skops", "model.json", "model"])
@pytest.mark.parametrize("how", [0, 1, 2, 5, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_pickles_need_trust_under_any_name(tmp_path, name, how):
    model, path = LogisticRegression().fit(X, Y), tmp_path / name
    if isinstance(how, int):
        path.write_bytes(pickle.dumps(model, protocol=how))
    else:
        joblib.dump(model, path, compress=how)
    with pytest.raises(InputError, match="--trust-pickle"):
        read_model(path)
    assert read_model(path, trust_pickle=True).coef_.tolist() == model.coef_.tolist()


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_lightgbm_text(path, newline, encoding):
    booster = MODELS["lightgbm"]().fit(X, Y).booster_
    path.write_text(booster.model_to_string(), encoding, newline=newline)
    assert read_model(path).predict(X).tolist() == booster.predict(X).tolist()


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_xgboost_stops_where_its_wrapper_did(tmp_path, suffix):
    xgboost, path = library("xgboost"), tmp_path / f"model.{suffix}"
    model = xgboost.XGBClassifier(early_stopping_rounds=3, n_jobs=1)
    model.fit(X, Y, eval_set=[(X, 1 - Y)], verbose=False).save_model(path)
    assert model.get_booster().num_boosted_rounds() > model.best_iteration + 1
    scores = read_model(path).predict(xgboost.DMatrix(X))
    assert scores.tolist() == model.predict_proba(X)[:, 1].tolist()


def test_a_booster_that_powershell_redirected_loads(tmp_path):
    booster = library("lightgbm").LGBMClassifier(n_estimators=2, verbose=-1).fit(X, Y).booster_
    (tmp_path / "model.txt").write_text(booster.model_to_string(), "utf-16", newline="\r\n")
    np.testing.assert_allclose(read_model(tmp_path / "model.txt").predict(X), booster.predict(X))


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "model.skops").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_model(tmp_path / "model.skops")
