"""Models from files."""

import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from stockade.data.decoding import BYTE_ORDER_MARKS, to_text
from stockade.errors import InputError
from stockade.models.saving import loading, reason_for, restore

# A new or old pickle, or what joblib compresses one with: zlib, gzip, bz2, xz, lzma, lz4.
_PICKLE_START = rb"\x80|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00|\x04\x22"


def read_model(path: Path, trust_pickle: bool = False) -> Any:
    """Load a skops, LightGBM or XGBoost file, told apart by content; a pickle only if trusted."""
    with loading(path):
        content = path.read_bytes()
        if content.startswith(BYTE_ORDER_MARKS):
            content = to_text(content).encode()
        start = content[:256]
        if not start:
            raise InputError("the file is empty")
        if start.startswith(b"PK"):
            return restore(content, trust_pickle, "pass --trust-pickle")
        if re.match(rb"tree\r?\n", start):
            return _read_lightgbm(content)
        if start.lstrip().startswith(b"{"):
            return _read_xgboost(content)
        if re.match(_PICKLE_START, start):
            return _read_pickle(path, trust_pickle)
        if start.startswith(b"version https://git-lfs"):
            raise InputError("this is a Git LFS pointer; fetch the model with git lfs pull")
        raise InputError("not a skops, LightGBM, XGBoost, pickle or joblib model")


def _read_lightgbm(content: bytes) -> Any:
    # Reading as text turns CRLF back into the line ends that the file's tree sizes count.
    text = to_text(content)
    # LightGBM's parser can take the whole process down on a file that is cut short.
    if "\nend of parameters" not in text:
        raise InputError("the LightGBM file is cut short")
    booster = _library("lightgbm").Booster(model_str=text)
    _check_two_classes(booster.num_model_per_iteration())
    return booster


def _read_xgboost(content: bytes) -> Any:
    # So can XGBoost's parser for UBJSON, in which the version comes last.
    if content.startswith(b"{L") and not (b"version[" in content[-64:] and content.endswith(b"}")):
        raise InputError("the XGBoost file is cut short")
    booster = _library("xgboost").Booster(model_file=bytearray(content))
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
