"""The models that an attacker trains in place of one that it cannot see."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from stockade._util.arrays import Bools, Ints
from stockade.attacks.problem import Problem
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import ModelParts, transformed
from stockade.threat.containers.containers import TextList
from stockade.threat.edits import Edits
from stockade.threat.space import Space


def surrogates(problem: Problem, own: Ints, seed: int) -> Iterator[tuple[str, Detector]]:
    """One of the detector's family, on its features, if that can be had; then an RBF SVM."""
    samples, labels = problem.space.samples(Edits.none(own)), problem.flagged[own]
    if (relative := _relative(problem.detector, samples, labels, seed)) is not None:
        yield (
            type(relative[-1]).__name__,
            Detector(relative, relative.classes_[int(problem.detector.sign > 0)]),
        )
    generic = make_pipeline(_featuriser(problem.space, own), SVC(C=10))
    yield "RBF SVM", Detector(generic.fit(samples, labels))


def _relative(detector: Detector, samples: Any, labels: Bools, seed: int) -> Pipeline | None:
    parts = detector.parts
    try:
        head = _untrained(parts)
        if head is None:
            return None
        settings = {"random_state": seed, "early_stopping_rounds": None}
        head.set_params(**{key: it for key, it in settings.items() if key in head.get_params()})
        classes = np.asarray(getattr(parts.head, "classes_", [0, 1]))
        with warnings.catch_warnings(action="ignore"):
            head.fit(
                transformed(parts.steps, samples), classes[(labels == (detector.sign > 0)) * 1]
            )
    except (TypeError, ValueError, RuntimeError):
        # Settings that suited the real training may not suit a few hundred samples.
        return None
    return Pipeline([(str(at), step) for at, step in enumerate((*parts.steps, head))])


def _untrained(parts: ModelParts) -> Any:
    lightgbm, xgboost = sys.modules.get("lightgbm"), sys.modules.get("xgboost")
    if lightgbm and isinstance(parts.head, lightgbm.Booster):
        return lightgbm.LGBMClassifier(verbose=-1)
    if xgboost and isinstance(parts.head, xgboost.Booster):
        return xgboost.XGBClassifier(enable_categorical=True)
    is_estimator = isinstance(parts.head, BaseEstimator) and is_classifier(parts.head)
    return clone(parts.head) if is_estimator else None


def _featuriser(space: Space, own: Ints) -> Any:
    table = space.table
    if isinstance(table, TextList):
        return _words(space, 0, own)
    if sparse.issparse(table.raw):
        return MaxAbsScaler()
    kinds = [it.kind for it in table.raw.dtypes] if table.names else ["f"] * table.width
    others = {*table.labels, *table.texts}
    numbers = [at for at in range(table.width) if at not in others and kinds[at] != "M"]
    return make_column_transformer(
        (
            make_pipeline(
                SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()
            ),
            numbers,
        ),
        (OneHotEncoder(handle_unknown="ignore"), list(table.labels)),
        *((_words(space, column, own), column) for column in table.texts),
    )


def _words(space: Space, column: int, own: Ints) -> CountVectorizer:
    """Only the words in the attacker's own messages, cut as the threat model cuts them."""
    lexicon, texts = space.lexicons[column], space.table.texts[column]
    seen = np.unique(lexicon.counts([texts[row] for row in own]).indices)
    return CountVectorizer(
        vocabulary=[lexicon.words[at] for at in seen] or lexicon.words[:1],
        token_pattern=lexicon.tokenizer.pattern.pattern,
        lowercase=lexicon.tokenizer.lowercase,
        strip_accents=lexicon.tokenizer.strip_accents,
        binary=True,
        dtype=float,
    )
