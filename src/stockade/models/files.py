"""Models from files."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np

from stockade.data.wording import listed
from stockade.errors import InputError

_TREE = "sklearn.tree._tree.Tree"
_HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# What fitted models hold beyond the types that skops trusts by itself, as exact names by module.
# SciPy's distributions stay out: restoring one passes a string from the file to `exec`.
_TRUSTED_IN_MODULE = {
    "collections": "OrderedDict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score log_loss "
        "matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": (
        "GroupKFold GroupShuffleSplit KFold PredefinedSplit RepeatedKFold RepeatedStratifiedKFold "
        "ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRFClassifier",
}
_TRUSTED_TYPES = {_TREE, _HISTOGRAM_TREE} | {
    f"{module}.{name}" for module, names in _TRUSTED_IN_MODULE.items() for name in names.split()
}
# A new or old pickle, or what joblib compresses one with: zlib, gzip, bz2, xz, lzma, lz4.
_PICKLE_START = rb"\x80|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00|\x04\x22"


def read_model(path: Path, trust_pickle: bool = False) -> Any:
    """Load a skops, LightGBM or XGBoost file, told apart by content; a pickle only if trusted."""
    try:
        with path.open("rb") as file:
            start = file.read(256).removeprefix(BOM_UTF8)
        if not start:
            raise InputError("the file is empty")
        if start.startswith(b"PK"):
            return _read_skops(path, trust_pickle)
        if re.match(rb"tree\r?\n", start):
            return _read_lightgbm(path)
        if start.lstrip().startswith(b"{"):
            return _read_xgboost(path)
        if re.match(_PICKLE_START, start):
            return _read_pickle(path, trust_pickle)
        raise InputError("not a skops, LightGBM, XGBoost, pickle or joblib model")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:
        raise InputError(f"{path}: cannot load the model: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    line = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    # XGBoost opens with the time and a place in its source.
    return re.sub(r"^\[[\d:]+\] \S+ ", "", line)[:200] or "the file is damaged or cut short"


def _read_skops(path: Path, trust_everything: bool) -> Any:
    import skops.io

    if not is_zipfile(path):
        raise InputError("the skops file is damaged or cut short")
    unusual = skops.io.get_untrusted_types(file=path)
    refused = [name for name in unusual if name not in _TRUSTED_TYPES]
    if refused and not trust_everything:
        raise InputError(
            f"the model holds {listed(refused)}, which could run code; "
            "if you trust the file, pass --trust-pickle"
        )
    model = skops.io.load(path, trusted=unusual)
    if {_TREE, _HISTOGRAM_TREE} & {*unusual}:
        _check_trees(model)
    return model


def _check_trees(model: Any) -> None:
    """scikit-learn follows a tree's indices unchecked, which is why skops distrusts trees."""
    for part, width in _parts(model, 0, set()):
        kind = f"{type(part).__module__}.{type(part).__name__}"
        if kind == _TREE:
            left, right, column = part.children_left, part.children_right, part.feature
            splits = np.flatnonzero(left != -1)
        elif kind == _HISTOGRAM_TREE:
            left, right, column = (part.nodes[it] for it in ("left", "right", "feature_idx"))
            splits = np.flatnonzero(part.nodes["is_leaf"] == 0)
        else:
            continue
        # Children follow their parents, so no path can loop.
        children, columns = np.array([left[splits], right[splits]]), column[splits]
        leads_on = ((splits < children) & (children < len(left))).all()
        if not (len(left) and leads_on and ((columns >= 0) & (columns < width)).all()):
            raise InputError("the model holds a damaged tree")


def _parts(thing: Any, width: int, seen: set[int]) -> Iterator[tuple[Any, int]]:
    """Every object in a model, with how many columns the nearest estimator around it takes."""
    if id(thing) in seen or isinstance(thing, str | int | float | np.generic | type):
        return
    seen.add(id(thing))
    yield thing, width
    members = thing if isinstance(thing, dict) else getattr(thing, "__dict__", {})
    inner = list(members.values())
    if isinstance(thing, list | tuple):
        inner += thing
    elif isinstance(thing, np.ndarray) and thing.dtype == object:
        inner += thing.flat
    for part in inner:
        yield from _parts(part, members.get("n_features_in_", width), seen)


def _read_lightgbm(path: Path) -> Any:
    # Reading as text turns CRLF back into the line ends that the file's tree sizes count.
    text = path.read_text(encoding="utf-8-sig")
    # LightGBM's parser can take the whole process down on a file that is cut short.
    if "\nend of parameters" not in text:
        raise InputError("the LightGBM file is cut short")
    booster = _library("lightgbm").Booster(model_str=text)
    _check_two_classes(booster.num_model_per_iteration())
    return booster


def _read_xgboost(path: Path) -> Any:
    content = bytearray(path.read_bytes().removeprefix(BOM_UTF8))
    # So can XGBoost's parser for UBJSON, in which the version comes last.
    if content.startswith(b"{L") and not (b"version[" in content[-64:] and content.endswith(b"}")):
        raise InputError("the XGBoost file is cut short")
    booster = _library("xgboost").Booster(model_file=content)
    _check_two_classes(
        int(json.loads(booster.save_config())["learner"]["learner_model_param"]["num_class"])
    )
    # The scikit-learn wrapper ignores the trees past an early stop; a bare booster uses them.
    if booster.attr("scikit_learn") and booster.attr("best_iteration") is not None:
        return booster[: booster.best_iteration + 1]
    return booster


def _check_two_classes(classes: int) -> None:
    if classes > 2:
        raise InputError(f"the model has {classes} classes; two are needed, malicious and benign")


def _read_pickle(path: Path, trusted: bool) -> Any:
    if not trusted:
        raise InputError(
            "loading a pickle or joblib file runs the code in it; if you trust the file, "
            "pass --trust-pickle, or else save the model with skops"
        )
    return import_module("joblib").load(path)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"this model needs {name}: pip install {name}") from None
    except OSError as error:
        raise InputError(f"{name} is installed but cannot start: {_reason(error)}") from error
