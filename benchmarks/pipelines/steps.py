"""Table pipelines: resampling, encoders, curves, projections and ratios, and model files."""

import tempfile
from dataclasses import replace
from pathlib import Path

import category_encoders
import numpy as np
import skops.io
from imblearn import pipeline as imbalanced
from imblearn.over_sampling import SMOTE
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.pipelines.case import Case, in_ranges, public
from stockade.storage.files import read_model

LOGISTIC = LogisticRegression(max_iter=1000)
TREES = LGBMClassifier(n_estimators=50, num_leaves=15, verbose=-1, n_jobs=1)
SCALER = pre.StandardScaler()
# In Spambase and URL: the count to divide, and the length to divide it by.
RATIOS = [("55", "56"), ("nb_dots", "length_url")]


def pipeline(*steps, make=make_pipeline):
    return lambda X, y: clone(make(*steps)).fit(X, y)


def with_ratio(X):
    part, whole = next(it for it in RATIOS if it[0] in X)
    return X.assign(ratio=X[part] / X[whole])


def ratio_declared(norm, X):
    part, whole = next(it for it in RATIOS if it[0] in X)
    return replace(in_ranges(norm, X), derived={"ratio": f"`{part}` / `{whole}`"})


def with_categories(name):
    """The table with its columns of three to ten values as strings."""
    X, y, malicious = public(name)
    types = dict.fromkeys(X.columns[X.nunique().between(3, 10)], str)
    return X.astype(types), y, malicious.astype(types)


def isolation_forest(X, y):
    return IsolationForest(n_estimators=50, contamination=0.1, random_state=0).fit(X[y == 0])


def from_onnx_file(X, y):
    model = GradientBoostingClassifier(n_estimators=50, random_state=0).fit(X.to_numpy(), y)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        file.write_bytes(to_onnx(model, X[:1].to_numpy(np.float32)).SerializeToString())
        return read_model(file)


def from_mlflow_folder(X, y):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        skops.io.dump(pipeline(SCALER, LOGISTIC)(X, y), folder / "model.skops")
        (folder / "MLmodel").write_text("flavors: {sklearn: {pickled_model: model.skops}}")
        return read_model(folder)


BINS = pre.KBinsDiscretizer(5, encode="onehot-dense", strategy="kmeans")
SPLINES = pipeline(pre.SplineTransformer(), LOGISTIC)
LOGS = pipeline(
    pre.FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": 500}),
    pre.FunctionTransformer(np.log1p),
    SCALER,
    LOGISTIC,
)
POWER = pipeline(pre.PowerTransformer(), LOGISTIC)
QUANTILES = pipeline(pre.QuantileTransformer(), LOGISTIC)
RATIO = pre.FunctionTransformer(with_ratio)
CASES = [
    Case(
        "SMOTE, logistic",
        pipeline(SCALER, SMOTE(random_state=0), LOGISTIC, make=imbalanced.make_pipeline),
    ),
    Case(
        "category_encoders, LightGBM",
        pipeline(category_encoders.TargetEncoder(), TREES),
        ("Phishing", "URL"),
        load=with_categories,
    ),
    Case("Bins, logistic", pipeline(BINS, LOGISTIC)),
    Case("Bins, LightGBM", pipeline(BINS, TREES)),
    Case("Splines, LightGBM", pipeline(pre.SplineTransformer(), TREES)),
    Case("Splines, logistic", SPLINES),
    Case("Splines, logistic", SPLINES, norm="l1"),
    Case("np.clip and np.log1p, logistic", LOGS),
    Case("np.clip and np.log1p, logistic", LOGS, norm="l2"),
    Case("Power transformer, logistic", POWER, norm="l1"),
    Case("Quantile transformer, logistic", QUANTILES),
    Case("Quantile transformer, logistic", QUANTILES, norm="l1"),
    Case("PCA, logistic", pipeline(SCALER, PCA(20, random_state=0), LOGISTIC)),
    Case("PCA, LightGBM", pipeline(SCALER, PCA(10, random_state=0), TREES)),
    Case("A ratio column, logistic", pipeline(RATIO, SCALER, LOGISTIC), threat=ratio_declared),
    Case(
        "A ratio column, logistic",
        pipeline(RATIO, SCALER, LOGISTIC),
        norm="l1",
        threat=ratio_declared,
    ),
    Case("A ratio column, LightGBM", pipeline(RATIO, TREES), threat=ratio_declared),
    Case("IsolationForest", isolation_forest, benign=1),
    Case("ONNX file of boosted trees", from_onnx_file),
    Case("MLflow folder, logistic", from_mlflow_folder),
]
