"""Models from files."""

import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from stockade.errors import InputError

# What fitted models of these libraries hold, beyond the types that skops trusts by itself.
_TRUSTED_TYPES = frozenset(
    """
    collections.OrderedDict
    lightgbm.basic.Booster
    lightgbm.sklearn.LGBMClassifier
    numpy.dtype
    xgboost.core.Booster
    xgboost.sklearn.XGBClassifier
    xgboost.sklearn.XGBRFClassifier
    """.split()
)
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib", ".jbl", ".sav"}
# A pickle, or one of the compressions that joblib puts around it.
_PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00", b"\x04\x22")


def read_model(path: Path, trust_pickle: bool = False) -> Any:
    """Load a skops, LightGBM or XGBoost file, told apart by content; a pickle only if trusted."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
        if not start:
            raise InputError("the file is empty")
        if start.startswith(b"PK"):
            return _read_skops(path, trust_pickle)
        if re.match(rb"tree\r?\n", start):
            return _read_lightgbm(path)
        if start.lstrip().startswith(b"{"):
            return _read_xgboost(path)
        if start.startswith(_PICKLE_STARTS) or _PICKLE_SUFFIXES & set(path.suffixes):
            return _read_pickle(path, trust_pickle)
        raise InputError("not a skops, LightGBM, XGBoost, pickle or joblib model")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(
            f"{path}: cannot load the model: {reason or 'the file is damaged'}"
        ) from error


def _read_skops(path: Path, trust_everything: bool) -> Any:
    import skops.io

    if not is_zipfile(path):
        raise InputError("the skops file is damaged or cut short")
    unusual = skops.io.get_untrusted_types(file=path)
    refused = [name for name in unusual if name not in _TRUSTED_TYPES]
    if refused and not trust_everything:
        raise InputError(
            f"the model holds {', '.join(refused)}, which could run code; "
            "if you trust the file, pass --trust-pickle"
        )
    return skops.io.load(path, trusted=unusual)


def _read_lightgbm(path: Path) -> Any:
    text = path.read_text(encoding="utf-8")
    # LightGBM's parser can take the whole process down on a file that is cut short.
    if "\nend of trees" not in text:
        raise InputError("the LightGBM file is cut short")
    return _library("lightgbm").Booster(model_str=text)


def _read_xgboost(path: Path) -> Any:
    booster = _library("xgboost").Booster(model_file=bytearray(path.read_bytes()))
    # The scikit-learn wrapper ignores the trees past an early stop; a bare booster uses them.
    wrapper = json.loads(booster.attr("scikit_learn") or "{}")
    if wrapper and booster.attr("best_iteration") is not None:
        return booster[: booster.best_iteration + 1]
    return booster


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
