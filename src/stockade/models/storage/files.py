"""Models from files."""

import bz2
import json
import lzma
import re
import zlib
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from stockade._util.decoding import BYTE_ORDER_MARKS, to_text
from stockade._util.errors import InputError
from stockade.models.storage.booster_damage import check_lightgbm, check_xgboost, xgboost_trees
from stockade.models.storage.saving import loading, reason_for, restore
from stockade.models.storage.versions import carried_over, other_version_in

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
            return _read_pickle(path, content, trust_pickle)
        if start.startswith(b"version https://git-lfs"):
            raise InputError("this is a Git LFS pointer; fetch the model with git lfs pull")
        raise InputError("not a skops, LightGBM, XGBoost, pickle or joblib model")


def _read_lightgbm(content: bytes) -> Any:
    # Reading as text turns CRLF back into the line ends that the file's tree sizes count.
    lightgbm, text = _library("lightgbm"), to_text(content)
    check_lightgbm(text)
    booster = lightgbm.Booster(model_str=text)
    _check_two_classes(booster.num_model_per_iteration())
    return booster


def _read_xgboost(content: bytes) -> Any:
    xgboost = _library("xgboost")
    check_xgboost(content)
    booster = xgboost.Booster(model_file=bytearray(content))
    learner = json.loads(booster.save_config())["learner"]
    _check_two_classes(int(learner["learner_model_param"]["num_class"]))
    # The scikit-learn wrapper ignores the trees past an early stop; a bare booster uses them.
    has_trees = learner["gradient_booster"]["name"] != "gblinear"
    if has_trees and booster.attr("scikit_learn") and booster.attr("best_iteration") is not None:
        return until_best_round(booster)
    return booster


def until_best_round(booster: Any) -> Any:
    """An XGBoost booster without the trees past its early stop. A plain slice loses categories."""
    sliced = booster[: booster.best_iteration + 1]
    if "c" in (booster.feature_types or ()):
        whole, part = (json.loads(it.save_raw("json")) for it in (booster, sliced))
        if categories := xgboost_trees(whole).get("cats"):
            xgboost_trees(part)["cats"] = categories
            return type(booster)(
                model_file=bytearray(json.dumps(part, ensure_ascii=False).encode())
            )
    return sliced


def _check_two_classes(classes: int) -> None:
    if classes > 2:
        raise InputError(f"the model has {classes} classes; two are needed, malicious and benign")


def _read_pickle(path: Path, content: bytes, trusted: bool) -> Any:
    if not trusted:
        raise InputError(
            "loading a pickle or joblib file runs the code in it; if you trust the file, "
            "pass --trust-pickle, or else save the model with skops"
        )
    version = other_version_in(_decompressed(content))
    return carried_over(partial(import_module("joblib").load, path), version)


def _decompressed(content: bytes) -> bytes:
    if content.startswith((b"\x78", b"\x1f")):
        return zlib.decompress(content, wbits=zlib.MAX_WBITS | 32)  # With either header.
    if content.startswith(b"BZh"):
        return bz2.decompress(content)
    return lzma.decompress(content) if content.startswith((b"\xfd", b"]")) else content


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"this model needs {name}: pip install {name}") from None
    except OSError as error:
        raise InputError(f"{name} is installed but cannot start: {reason_for(error)}") from error
