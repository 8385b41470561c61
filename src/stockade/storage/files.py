"""Reads any kind of model file that the commands take."""

import bz2
import lzma
import re
import zlib
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from stockade._util.decoding import BYTE_ORDER_MARKS, to_text
from stockade._util.errors import InputError
from stockade.detectors.libraries import booster_libraries
from stockade.detectors.libraries.onnx.model import OnnxClassifier, is_onnx
from stockade.detectors.libraries.scikit_learn_versions import carried_over, other_version_in
from stockade.storage.functions import imported_function, names_function, refuse_source_file
from stockade.storage.mlflow import model_file_at
from stockade.storage.saving import loading, reason_for, restore

# A new or old pickle, or what joblib compresses one with: zlib, gzip, bz2, xz, lzma, lz4.
_PICKLE_START = rb"\x80|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00|\x04\x22"


def read_model(path: Path, trust_pickle: bool = False) -> Any:
    """Load a skops, ONNX or booster's file, told apart by content; a pickle if trusted.

    In place of a file, an MLflow folder is looked into, and `package.module:function` is imported.
    """
    with loading(path):
        refuse_source_file(path)
        if names_function(path):
            return imported_function(path)
        file = model_file_at(path)
        content = file.read_bytes()
        if content.startswith(BYTE_ORDER_MARKS):
            content = to_text(content).encode()
        start = content[:256]
        if not start:
            raise InputError("the file is empty")
        if start.startswith(b"PK"):
            return restore(content, trust_pickle, "pass --trust-pickle")
        if is_onnx(start):
            return OnnxClassifier(content)
        for library in booster_libraries():
            if re.match(library.file_start, start):
                _import(library.package)
                return library.read_file(content)
        if re.match(_PICKLE_START, start):
            return _read_pickle(file, content, trust_pickle)
        if start.startswith(b"version https://git-lfs"):
            raise InputError("this is a Git LFS pointer; fetch the model with git lfs pull")
        names = ", ".join(it.name for it in booster_libraries())
        raise InputError(f"not a skops, {names}, ONNX, pickle or joblib model")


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


def _import(name: str) -> None:
    try:
        import_module(name)
    except ImportError:
        raise InputError(f"this model needs {name}: pip install {name}") from None
    except OSError as error:
        raise InputError(f"{name} is installed but cannot start: {reason_for(error)}") from error
