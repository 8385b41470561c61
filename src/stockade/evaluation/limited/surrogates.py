"""The models that an attacker trains in place of one that it cannot see."""

import warnings
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade._util.arrays import Bools, Ints
from stockade.attacks.problem import Problem
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import clonable, library_of
from stockade.detectors.libraries.base import BoosterLibrary
from stockade.detectors.pipeline.parts import pipeline_of, transformed
from stockade.threat.containers.texts import TextList
from stockade.threat.edits import Edits
from stockade.threat.space import Space

_BOOSTING = {
    "n_estimators": 200,
    "learning_rate": 0.1,
    "max_depth": 3,
    "min_child_weight": 0.1,
    "n_jobs": 1,
}
_SHARE_OF_COLUMNS = 0.06


def surrogates(problem: Problem, own: Ints, seed: int) -> Iterator[tuple[str, Detector]]:
    """Train surrogates on the attacker's `own` rows: one like the detector, then an RBF SVM."""
    samples, labels = problem.space.samples(Edits.none(own)), problem.flagged[own]
    if (similar := _similar(problem.detector, samples, labels, seed)) is not None:
        malicious = similar.classes_[int(problem.detector.sign > 0)]
        yield type(similar[-1]).__name__, Detector(similar, malicious)
    generic = make_pipeline(_featuriser(problem.space, own), SVC(C=10))
    yield "RBF SVM", Detector(generic.fit(samples, labels))


def _similar(detector: Detector, samples: Any, labels: Bools, seed: int) -> Pipeline | None:
    """A classifier of the detector's family, on the detector's features, if one can be trained."""
    parts = detector.parts
    try:
        head = _untrained(parts.head)
        if head is None:
            return None
        known, settings = head.get_params(), {"random_state": seed, "early_stopping_rounds": None}
        head.set_params(**{key: it for key, it in settings.items() if key in known})
        head.set_params(**_for_few_samples(known, len(labels)))
        classes = np.asarray(getattr(parts.head, "classes_", [0, 1]))
        is_second = labels == (detector.sign > 0)
        with warnings.catch_warnings(action="ignore"):
            head.fit(transformed(parts.steps, samples), classes[is_second.astype(int)])
    except Exception:
        # Settings that suited the real training may not suit a few hundred samples.
        return None
    return pipeline_of(parts.steps, head)


def _untrained(head: Any) -> Any:
    library = library_of(head)
    # Where we have settings for few samples, the model's own could override them by other names.
    if isinstance(library, BoosterLibrary) and (
        library.is_booster(head) or _for_few_samples(head.get_params(), 0)
    ):
        return library.default_wrapper()
    if isinstance(head, DecisionTreeClassifier):
        # One tree of a few samples uses a few columns, and seldom those of another.
        return RandomForestClassifier(50)
    is_estimator = hasattr(head, "__sklearn_tags__") and is_classifier(head)
    return clone(clonable(head)) if is_estimator else None


def _for_few_samples(known: Container[str], count: int) -> dict[str, Any]:
    """Settings for boosted trees, told apart by the `known` ones, to learn from `count` samples.

    With their usual settings a few columns explain so small a sample, and the attacker would never
    hear of the rest. So each split chooses among few, in many small trees.
    """
    if "num_leaves" in known:  # LightGBM
        small = {"num_leaves": 6, "min_child_samples": 3, "min_data_in_bin": max(count // 25, 1)}
        return small | _BOOSTING | {"feature_fraction_bynode": _SHARE_OF_COLUMNS}
    if "colsample_bynode" in known:  # XGBoost
        return _BOOSTING | {"colsample_bynode": _SHARE_OF_COLUMNS}
    if "max_bins" in known:  # HistGradientBoostingClassifier
        return {"max_depth": 3, "min_samples_leaf": 3, "max_features": _SHARE_OF_COLUMNS}
    return {}


def _featuriser(space: Space, own: Ints) -> Any:
    table = space.table
    if isinstance(table, TextList):
        return _words(space, 0, own)
    if sparse.issparse(table.raw):
        return MaxAbsScaler()
    kinds = [it.kind for it in table.dtypes] if table.names else ["f"] * table.width
    others = {*table.labels, *table.texts}
    numbers = [at for at in range(table.width) if at not in others and kinds[at] != "M"]
    imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), list(table.labels)),
        *((_words(space, column, own), column) for column in table.texts),
    )


def _words(space: Space, column: int, own: Ints) -> CountVectorizer:
    """A vectoriser for the words in the attacker's messages, cut as the threat model cuts them."""
    lexicon, texts = space.lexicons[column], space.table.texts[column]
    seen = np.unique(lexicon.counts([texts[row] for row in own]).indices)
    words, tokenizer = [lexicon.words[at] for at in seen] or lexicon.words[:1], lexicon.tokenizer
    vectorizer = CountVectorizer(vocabulary=words, binary=True, dtype=float)
    if tokenizer.every_script or tokenizer.restorer is not None:
        return vectorizer.set_params(analyzer=tokenizer, lowercase=False)
    return vectorizer.set_params(
        token_pattern=tokenizer.pattern.pattern,
        lowercase=tokenizer.lowercase,
        strip_accents=tokenizer.strip_accents,
    )
