"""Models from files."""

import json
import re
from codecs import BOM_UTF8
from importlib import import_module
from pathlib import Path
from typing import Any

from stockade.errors import InputError
from stockade.models.saving import loading, reason_for, restore

# A new or old pickle, or what joblib compresses one with: zlib, gzip, bz2, xz, lzma, lz4.
_PICKLE_START = rb"\x80|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00|\x04\x22"


def read_model(path: Path, trust_pickle: bool = False) -> Any:
    """Load a skops, LightGBM or XGBoost file, told apart by content; a pickle only if trusted."""
    with loading(path):
        with path.open("rb") as file:
            start = file.read(256).removeprefix(BOM_UTF8)
        if not start:
            raise InputError("the file is empty")
        if start.startswith(b"PK"):
            return restore(path.read_bytes(), trust_pickle, "pass --trust-pickle")
        if re.match(rb"tree\r?\n", start):
            return _read_lightgbm(path)
        if start.lstrip().startswith(b"{"):
            return _read_xgboost(path)
        if re.match(_PICKLE_START, start):
            return _read_pickle(path, trust_pickle)
        raise InputError("not a skops, LightGBM, XGBoost, pickle or joblib model")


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
        raise InputError(f"{name} is installed but cannot start: {reason_for(error)}") from error
