"""Carries a fitted model from the scikit-learn that saved it to the one that is installed.

scikit-learn promises nothing across versions. For the classes that Stockade's own models are made
of, the differences are few, and are made up here; `tests/released` has files from each version.
"""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import sklearn
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, OneClassSVM

from stockade._util.errors import InputError
from stockade.detectors.pipeline.parts import objects_in

_TESTED_VERSIONS = ("1.7.", "1.8.", "1.9.")
_TESTED_CLASSES = frozenset(
    """Binarizer ColumnTransformer CountVectorizer DecisionTreeClassifier DecisionTreeRegressor
    DummyClassifier FeatureUnion FixedThresholdClassifier FunctionTransformer
    GradientBoostingClassifier HistGradientBoostingClassifier LabelBinarizer LabelEncoder LinearSVC
    LogisticRegression MLPClassifier MaxAbsScaler MinMaxScaler MissingIndicator OneClassSVM
    OneHotEncoder Pipeline RandomForestClassifier SVC SelectKBest SimpleImputer StandardScaler
    _BinMapper""".split()
)
# Each estimator's state has this key, in a pickle as in a skops file.
_RECORDED = re.compile(rb"(?s)_sklearn_version.*?(\d+\.\d+(?:\.|\.dev|rc)\d+(?:rc\d+|\.post\d+)?)")

_saved_under: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class UntrustedError(InputError):
    """A model file holds a type that the user has not vouched for. No version is to blame."""


def other_version_in(content: bytes) -> str | None:
    """The scikit-learn that wrote this pickle or skops schema, unless it is the installed one."""
    found = _RECORDED.search(content)
    return None if not found or found[1].decode() == sklearn.__version__ else found[1].decode()


def carried_over(load: Callable[[], Any], version: str | None) -> Any:
    """Load a model that this other version saved, and give it what the installed code expects."""
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            model = load()
    except Exception as error:
        if version is None or isinstance(error, UntrustedError):
            raise
        raise _naming(error, version) from error
    for part in objects_in(model):
        module = type(part).__module__
        if module.startswith("stockade.") or (version and module.startswith("sklearn.")):
            _update(part)
    if version and isinstance(model, BaseEstimator):
        _saved_under[model] = version
    for note in version_notes(model):
        warnings.warn(note, stacklevel=2)
    return model


def version_notes(model: Any) -> tuple[str, ...]:
    """A caveat if the model is from another scikit-learn, and has parts that we do not test."""
    if not (version := other_version_of(model)):
        return ()
    classes = {
        type(part).__name__
        for part in objects_in(model)
        if isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn.")
    }
    if version.startswith(_TESTED_VERSIONS) and classes <= _TESTED_CLASSES:
        return ()
    return (f"The model {_mismatch(version)}, which does not promise the same scores.",)


@contextmanager
def naming_versions(model: Any) -> Iterator[None]:
    """If this model is from another scikit-learn, a failure to use it names both versions."""
    try:
        yield
    except Exception as error:
        version = other_version_of(model)
        # An error of our own that has no cause is about the data or the options.
        if version is None or (isinstance(error, InputError) and error.__cause__ is None):
            raise
        raise _naming(error, version) from None


def _naming(error: Exception, version: str) -> InputError:
    reason = str(error).strip().partition("\n")[0]
    if not isinstance(error, InputError):
        reason = f"cannot use the model: {type(error).__name__}: {reason[:200]}"
    return InputError(
        f"{reason}. It {_mismatch(version)}; if that is the cause, install {version} or train it "
        "again"
    )


def other_version_of(model: Any) -> str | None:
    """The scikit-learn that saved a model which we loaded, unless it is the installed one."""
    return _saved_under.get(model) if isinstance(model, BaseEstimator) else None


def _mismatch(version: str) -> str:
    return f"was saved under scikit-learn {version}, and this is {sklearn.__version__}"


def _update(part: Any) -> None:
    """Give one part of a model the attributes that the installed scikit-learn expects."""
    state = getattr(part, "__dict__", {})
    if isinstance(part, LogisticRegression):
        _restore_penalty(part)
    if isinstance(part, BaseEstimator):
        # A new parameter's default keeps the old behaviour, and a retired one was at its default.
        for name, default in _defaults(type(part)).items():
            if not hasattr(part, name) or _is_deprecated(state.get(name)):
                state[name] = default
    # Since 1.8 the statistics are cast to this type before they fill the gaps.
    if isinstance(part, SimpleImputer) and "statistics_" in state:
        state.setdefault("_fill_dtype", part.statistics_.dtype)
    # Since 1.9 this stands in for the deprecated parameter.
    if isinstance(part, SVC | OneClassSVM) and "support_" in state:
        state.setdefault("_effective_probability", part.probability is True)


def _restore_penalty(model: Any) -> None:
    """Name the penalty, as versions before 1.8 need. Later ones give it by `l1_ratio` alone."""
    if _is_deprecated(model.penalty) and not _is_deprecated(_defaults(type(model))["penalty"]):
        ratio = getattr(model, "l1_ratio", None) or 0
        model.penalty = {0: "l2", 1: "l1"}.get(ratio, "elasticnet")
        model.l1_ratio = ratio if model.penalty == "elasticnet" else None


def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {it.name: it.default for it in parameters if it.default is not it.empty}


def _is_deprecated(value: Any) -> bool:
    return isinstance(value, str) and value == "deprecated"
