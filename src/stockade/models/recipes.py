"""The plain models that `--train` builds."""

from collections.abc import Callable, Collection
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from stockade._util.errors import InputError
from stockade.models.multiple_instance.estimator import MultipleInstanceLR
from stockade.models.words import word_vectorizer
from stockade.samples.containers import are_texts
from stockade.samples.foreign import as_pandas

_CATEGORIES = 200
_WIDE = 1000


def _svm(features: Any, seed: int) -> Any:
    return LinearSVC(C=0.1, tol=0.01 if features.shape[1] > _WIDE else 1e-4, random_state=seed)


def _logistic(features: Any, seed: int) -> Any:
    # On words the dual solver is four times faster; 0.1 is liblinear's own tolerance for it.
    dual = {"dual": True, "tol": 0.1} if features.shape[1] > _WIDE else {}
    return LogisticRegression(solver="liblinear", random_state=seed, **dual)


def _rbf(features: Any, seed: int) -> Any:
    return _narrowed(features, SVC(C=10, cache_size=500))


def _network(features: Any, seed: int) -> Any:
    # Stopping early takes a validation set, which small data cannot spare.
    stops_early = features.shape[0] >= 2000
    return _narrowed(features, MLPClassifier((64,), early_stopping=stops_early, random_state=seed))


def _forest(features: Any, seed: int) -> Any:
    return _narrowed(features, RandomForestClassifier(random_state=seed))


def _boosting(features: Any, seed: int) -> Any:
    if sparse.issparse(features):
        return _narrowed(
            features, GradientBoostingClassifier(max_depth=5, max_features=0.2, random_state=seed)
        )
    return _narrowed(features, HistGradientBoostingClassifier(random_state=seed))


def _multiple_instance(features: Any, seed: int) -> Any:
    if not sparse.issparse(features):
        raise InputError("milr splits a message by its words, so it needs texts or a sparse matrix")
    return MultipleInstanceLR()


def _narrowed(features: Any, classifier: Any) -> Any:
    """Selection looks at labels, so it belongs with the classifier, inside each fold."""
    return (
        make_pipeline(SelectKBest(k=_WIDE), classifier) if features.shape[1] > _WIDE else classifier
    )


# Each makes a classifier that suits a matrix of features, from a seed.
RECIPES: dict[str, Callable[[Any, int], Any]] = {
    "svm": _svm,
    "lr": _logistic,
    "rbf": _rbf,
    "mlp": _network,
    "forest": _forest,
    "boosting": _boosting,
    "milr": _multiple_instance,
}


def recipe_names(listed: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in listed.split(",")))
    for name in names:
        if name not in RECIPES:
            raise InputError(f"--train knows {', '.join(RECIPES)}, not {name!r}")
    return names


def featuriser(samples: Any, text_columns: Collection[str]) -> Any:
    """An unfitted transformer that turns such samples into numbers of similar size."""
    if are_texts(samples):
        return word_vectorizer()
    if sparse.issparse(samples):
        return MaxAbsScaler()
    frame = pd.DataFrame(as_pandas(samples)).infer_objects()
    # scikit-learn takes only strings for names, and any number for a position.
    keys = frame.columns if all(isinstance(it, str) for it in frame) else range(frame.shape[1])
    kinds = {
        key: _kind(column, name in text_columns)
        for key, (name, column) in zip(keys, frame.items(), strict=True)
    }
    numbers, categories, texts = (
        [name for name in kinds if kinds[name] == kind] for kind in ("number", "category", "text")
    )
    if not (numbers or categories or texts):
        raise InputError("the data holds only dates, which the trained models do not use")
    impute = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=_CATEGORIES)
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(impute, StandardScaler()), numbers),
            ("categories", one_hot, categories),
            *((f"words{at}", word_vectorizer(), name) for at, name in enumerate(texts)),
        ]
    )


def _kind(column: pd.Series, is_text: bool) -> str:
    # A date says when a sample was collected, which is no use on the samples to come.
    kinds = {"i": "number", "u": "number", "f": "number", "M": "date"}
    return "text" if is_text else kinds.get(column.dtype.kind, "category")
