"""Random tables, pipelines and threat models, each described by plain values."""

from dataclasses import dataclass

import category_encoders
import numpy as np
import pandas as pd
from hypothesis import strategies as st
from imblearn import pipeline as imbalanced
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn import decomposition, random_projection
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline

from tests.generated.classifiers import CLASSIFIERS, NATIVE, WRAPPERS

ROWS, AUDITED = 120, 14
LABELS = {"strings": ["web", "app", "pos", "atm"], "codes": [0, 1, 2, 3], "ids": [30, 10, 20, 45]}

STEPS = {
    "standard": pre.StandardScaler,
    "uncentred": lambda: pre.StandardScaler(with_mean=False),
    "robust": pre.RobustScaler,
    "minmax": pre.MinMaxScaler,
    "clip": lambda: pre.MinMaxScaler(clip=True),
    "maxabs": pre.MaxAbsScaler,
    "binarize": pre.Binarizer,
    "binarize at 1": lambda: pre.Binarizer(threshold=1),
    "mean": SimpleImputer,
    "marked": lambda: SimpleImputer(strategy="constant", add_indicator=True),
    "impute 1": lambda: SimpleImputer(missing_values=1, strategy="median"),
    "power": pre.PowerTransformer,
    "box-cox": lambda: pre.PowerTransformer("box-cox"),
    "quantile": lambda: pre.QuantileTransformer(n_quantiles=9),
    "normal": lambda: pre.QuantileTransformer(n_quantiles=9, output_distribution="normal"),
    **{
        function.__name__: lambda function=function: pre.FunctionTransformer(function)
        for function in (np.log1p, np.log, np.sqrt, np.tanh, np.arcsinh)
    },
    "np.clip": lambda: pre.FunctionTransformer(np.clip, kw_args={"a_min": 1, "a_max": 4}),
    "clipped log": lambda: pre.FunctionTransformer(lambda X: np.log(X.clip(0, None) + 1) / 2),
    "shifted": lambda: pre.FunctionTransformer(lambda X: 0.5 * X - 1.5),
    "wave": lambda: pre.FunctionTransformer(lambda X: np.sin(X) * -2),
    "ranks": lambda: pre.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
    "bins": lambda: pre.KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform"),
    "splines": lambda: pre.SplineTransformer(3, 2),
    "single bins": lambda: pre.KBinsDiscretizer(4, strategy="kmeans", dtype=np.float32),
    "steep splines": lambda: pre.SplineTransformer(4, knots="quantile", extrapolation="continue"),
    "ramps": lambda: pre.SplineTransformer(4, 1, extrapolation="linear", include_bias=False),
    "periodic": lambda: pre.SplineTransformer(4, 2, extrapolation="periodic"),
    "capped": lambda: pre.FunctionTransformer(lambda X: np.minimum(X, 4)),
    "one squared": lambda: ColumnTransformer(
        [("squared", pre.PolynomialFeatures(2), [0])], remainder="passthrough"
    ),
    "pca": lambda: decomposition.PCA(2, random_state=0),
    "white": lambda: decomposition.PCA(1, whiten=True, random_state=0),
    "svd": lambda: decomposition.TruncatedSVD(2, random_state=0),
    "projected": lambda: random_projection.SparseRandomProjection(3, random_state=0),
    "varying": VarianceThreshold,
    "best": lambda: SelectKBest(k=2),
    "twice": lambda: FeatureUnion([("raw", "passthrough"), ("bent", STEPS["log1p"]())]),
    "one-hot too": lambda: FeatureUnion([("raw", "passthrough"), ("coded", ENCODERS["ignore"]())]),
}
ENCODERS = {
    "strict": lambda: pre.OneHotEncoder(sparse_output=False),
    "ignore": lambda: pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    "sparse": lambda: pre.OneHotEncoder(handle_unknown="ignore", drop="first"),
    "rare": lambda: pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3),
    "ordinal": lambda: pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    "target": pre.TargetEncoder,
    "filled": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), ENCODERS["ignore"]()),
    **{
        name: lambda name=name: getattr(category_encoders, f"{name}Encoder")(cols="all")
        for name in ("Target", "OneHot", "Binary", "Count", "CatBoost")
    },
}


@dataclass(frozen=True)
class Column:
    """It holds `(start + 0 to 5) * unit`, and for a `real` column what lies between.

    `declared` says what its rule holds. `reach` widens or narrows a declared range, in units.
    """

    kind: str
    start: float = 0
    unit: float = 1
    gaps: bool = False
    declared: str = "nothing"
    reach: float = 0
    step: float = 1
    direction: str | None = None
    cost: float | None = None
    blank: bool | None = None


@dataclass(frozen=True)
class TableCase:
    seed: int
    columns: tuple[Column, ...]
    container: str
    steps: tuple[str, ...]
    encoder: str
    classifier: str
    wrapper: str = "none"
    norm: str = "l0"
    malicious: int = 1
    threshold: float | None = None
    budget: float = 50
    resamples: bool = False


def columns(kinds):
    return st.builds(
        Column,
        kind=st.sampled_from(kinds),
        start=st.sampled_from([0, 0, 0, 1, 1, -1, -3, 1000, 1.7e9]),
        unit=st.sampled_from([1, 1, 1, 1, 10, 0.1, 1e-12, 1e6, 1e18, 1e33]),
        gaps=st.sampled_from([False, False, False, True]),
        declared=st.sampled_from(["nothing", "nothing", "range", "steps", "low", "open", "values"]),
        reach=st.sampled_from([0, 0, 3, -1]),
        step=st.sampled_from([1, 1, 2, 0.5]),
        direction=st.sampled_from([None, None, None, "any", "up", "down", "fixed"]),
        cost=st.sampled_from([None, None, 1, 2, 0.7]),
        blank=st.sampled_from([None, None, None, True, False]),
    )


@st.composite
def table_cases(draw):
    containers = ["frame", "frame", "typed", "array", "float32", "int", "sparse", "sparse32"]
    container = draw(st.sampled_from(containers))
    kinds = ["whole", "whole", "real", "flag", "codes"]
    kinds += ["strings", "ids"] if container in ("frame", "typed") else []
    return TableCase(
        seed=draw(st.integers(0, 10_000)),
        columns=tuple(draw(st.lists(columns(kinds), min_size=2, max_size=3))),
        container=container,
        steps=tuple(draw(st.lists(st.sampled_from(sorted(STEPS)), max_size=2))),
        encoder=draw(st.sampled_from(sorted(ENCODERS))),
        classifier=draw(st.sampled_from(sorted(CLASSIFIERS))),
        wrapper=draw(st.sampled_from(["none"] * 8 + sorted(WRAPPERS))),
        norm=draw(st.sampled_from(["l0", "l0", "l1", "l2"])),
        malicious=draw(st.sampled_from([1, 1, 0])),
        threshold=draw(st.sampled_from([None, None, None, 0.3, 0.6])),
        budget=draw(st.sampled_from([50, 3, 300])),
        resamples=draw(st.sampled_from([False, False, False, True])),
    )


def data_of(case):
    """A frame of plain Python values, and its labels."""
    random, cells, signal = np.random.default_rng(case.seed), {}, 0
    for at, column in enumerate(case.columns):
        levels = random.integers({"flag": 2, "whole": 6, "real": 6}.get(column.kind, 4), size=ROWS)
        effects = random.normal(size=6)
        signal = signal + (np.sort(effects) if random.random() < 0.5 else effects)[levels]
        if column.kind in LABELS:
            values = np.array(LABELS[column.kind], dtype=object)[levels]
        elif column.kind == "flag":
            values = levels.astype(object)
        else:
            is_real = column.kind == "real" and case.container != "int"
            values = (column.start + levels + is_real * random.random(ROWS)) * column.unit
            values = (np.round(values) if case.container == "int" else values).astype(object)
        if column.gaps and case.container != "int":
            is_blank = random.random(ROWS) < 0.15
            values[is_blank], signal = np.nan, signal + is_blank * random.normal() * 2
        cells[f"c{at}"] = values
    signal = signal + random.normal(size=ROWS) * 0.3
    frame = pd.DataFrame(cells, dtype=object)
    if case.container.endswith("32"):
        frame = frame.astype(np.float32).astype(float).astype(object)
    return frame, (signal > np.median(signal)).astype(int)


def packed(case, frame):
    """Plain values in the container that the model reads."""
    if case.container in ("frame", "typed"):
        typed = {}
        for (name, values), column in zip(frame.items(), case.columns, strict=True):
            if column.kind in LABELS and case.container == "typed":
                known = LABELS[column.kind]
                others = [it for it in values.dropna().unique() if it not in known]
                typed[name] = pd.Categorical(values, [*known, *others])
            else:
                typed[name] = values if column.kind == "strings" else narrowed(values.astype(float))
        return pd.DataFrame(typed)
    with np.errstate(all="ignore"):
        array = frame.to_numpy(float).astype(np.float32 if case.container.endswith("32") else float)
    array = narrowed(array) if case.container == "int" else array
    return sparse.csr_matrix(array) if case.container.startswith("sparse") else array


def narrowed(numbers):
    """As integers, if that loses nothing."""
    is_whole = np.all((numbers % 1 == 0) & (abs(numbers) < 2**63))
    return numbers.astype(np.int64) if is_whole else numbers


def categories_of(case):
    return [at for at, column in enumerate(case.columns) if column.kind in LABELS]


def fitted(case, X, y):
    coded, steps = categories_of(case), [STEPS[name]() for name in case.steps]
    if case.classifier in NATIVE:
        steps = [] if coded else steps
    elif coded:
        numbers = [at for at in range(len(case.columns)) if at not in coded]
        branches = [("coded", ENCODERS[case.encoder](), coded)]
        branches.append(("numbers", make_pipeline(*steps) if steps else "passthrough", numbers))
        steps = [ColumnTransformer(branches, sparse_threshold=case.encoder == "sparse")]
    classifier = CLASSIFIERS[case.classifier](coded if case.classifier in NATIVE else [])
    model = WRAPPERS.get(case.wrapper, lambda it: it)(classifier)
    if case.resamples and not hasattr(classifier, "train"):
        return imbalanced.make_pipeline(*steps, RandomUnderSampler(random_state=0), model).fit(X, y)
    return (make_pipeline(*steps, model) if steps else model).fit(X, y)


def rule_of(column):
    rule = {"direction": column.direction, "cost": column.cost, "blank": column.blank}
    start, unit = (0, 1) if column.kind == "flag" else (column.start, column.unit)
    low, high = (start - column.reach) * unit, (start + 5 + column.reach) * unit
    if column.kind in LABELS:
        listed = [*LABELS[column.kind][1:], *([None] if column.reach else [])]
        rule |= {"values": listed} if column.declared == "values" else {}
    else:
        rule |= {
            "nothing": {},
            "range": {"low": low, "high": high},
            "steps": {"low": low, "high": high, "step": column.step * unit},
            "low": {"low": low},
            "open": {"low": -np.inf, "high": np.inf},
            "values": {"values": [low, (start + 2) * unit, high]},
        }[column.declared]
    return {key: value for key, value in rule.items() if value is not None}
