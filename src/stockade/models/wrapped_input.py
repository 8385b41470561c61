"""Lets a wrapper take the samples that the estimator inside it takes."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin, OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from stockade._util.errors import InputError
from stockade.samples.containers import are_texts, is_frame, is_numeric

_NO_COLUMNS = "texts have no columns; put a CountVectorizer before this model"


class Wrapper(MetaEstimatorMixin):  # type: ignore[misc]
    """A mixin for estimators that train copies of an `estimator`, by default a linear SVM."""

    def _template(self) -> Any:
        return LinearSVC(random_state=0) if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = input_tags_of(self._template())
        return tags


def input_tags_of(estimator: Any) -> Any:
    """scikit-learn's input tags. Those of a pipeline or search say nothing of gaps or strings."""
    tags = get_tags(estimator).input_tags
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return input_tags_of(estimator.estimator)
    if not isinstance(estimator, Pipeline):
        return tags
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    first = input_tags_of(steps[0])
    reads_anything = _is_open(steps[0])
    return replace(
        first,
        sparse=tags.sparse,
        allow_nan=_takes_gaps(steps),
        string=first.string or reads_anything,
        categorical=first.categorical or reads_anything,
    )


def _takes_gaps(steps: list[Any]) -> bool:
    """Gaps must be allowed up to a step that may fill them, as a scaler or selector does not."""
    for step in steps[:-1]:
        if _is_open(step):
            return True
        if not input_tags_of(step).allow_nan:
            return False
        if isinstance(step, TargetEncoder) or not isinstance(
            step, OneToOneFeatureMixin | SelectorMixin
        ):
            return True
    return bool(input_tags_of(steps[-1]).allow_nan)


def _is_open(step: Any) -> bool:
    """Whether a transformer may take more than its tags say."""
    is_custom = hasattr(step, "transform") and not type(step).__module__.startswith("sklearn.")
    return is_custom or isinstance(step, ColumnTransformer | FeatureUnion | FunctionTransformer)


def validated(wrapper: Any, X: Any, reset: bool, keeps_frame: bool, needs_finite: bool) -> Any:
    """Check a table as scikit-learn does, but leave strings and categories to the estimator.

    A frame of numbers becomes an array, unless `keeps_frame`.
    """
    if are_texts(X):
        raise InputError(_NO_COLUMNS)
    is_untyped = isinstance(X, list | tuple | np.ndarray) and np.asarray(X).dtype.kind in "OU"
    has_strings = is_untyped and any(isinstance(it, str) for it in np.asarray(X, object).flat)
    return validate_data(
        wrapper,
        np.asarray(X, object) if has_strings else X,
        reset=reset,
        skip_check_array=has_strings or (is_frame(X) and (keeps_frame or not is_numeric(X))),
        accept_sparse="csr",
        ensure_all_finite=needs_finite,
    )


def split_at_words(estimator: Any, texts: Any, y: Any) -> tuple[Any, Any, Any]:
    """Fit a pipeline as far as it takes to turn texts into columns.

    Returns that fitted part, the columns, and the unfitted rest.
    """
    steps = clone(estimator).steps if isinstance(estimator, Pipeline) else []
    steps = [it for it in steps if it[1] not in (None, "passthrough")]
    for count, (_, step) in enumerate(steps[:-1], start=1):
        if not are_texts(texts := step.fit_transform(texts, y)):
            vectorizer, rest = (
                it[0][1] if len(it) == 1 else Pipeline(it) for it in (steps[:count], steps[count:])
            )
            return vectorizer, texts, rest
    raise InputError(f"{_NO_COLUMNS}, or into a pipeline inside it")
