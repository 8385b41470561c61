"""Stockade's model file: a skops file, with one more member that gives the format's version."""

import io
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

import stockade
from stockade._util.atomic import write_one
from stockade._util.errors import InputError
from stockade._util.formatting import listed, printable
from stockade.detectors.libraries import booster_libraries, library_of, library_of_booster
from stockade.detectors.libraries.onnx.model import OnnxClassifier, is_onnx
from stockade.detectors.libraries.scikit_learn_versions import (
    UntrustedError,
    carried_over,
    other_version_in,
)
from stockade.detectors.pipeline.parts import can_predict, objects_in
from stockade.storage.trust import TRUSTED_TYPES

FORMAT = 1
_MANIFEST, _SCHEMA = "stockade.json", "schema.json"
# Before 1.9, scikit-learn gave its compiled losses a module name that cannot be imported.
_OLD_LOSSES, _LOSSES = b'"__module__": "_loss"', b'"__module__": "sklearn._loss._loss"'

# The full names of further types and functions, or True for any.
Trust = Collection[str] | bool


def save(model: Any, path: str | os.PathLike[str], *, trust: Trust = False) -> None:
    """Write a fitted model to a file, whole or not at all.

    Parameters
    ----------
    model : fitted estimator, pipeline or booster
        From scikit-learn, LightGBM or XGBoost, such as the `model` that `harden` returns.
    path : str or path
        The file to write or replace, by convention with the suffix `.skops`.
    trust : collection of str or bool, default False
        The full names of your own classes and functions in the model, or True for any. `load` will
        need the same.

    Raises
    ------
    InputError
        If `load` would refuse the file or could not restore the model. Nothing is written then.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [9]], ["ham", "spam"])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.skops")
    ...     [file.name for file in Path(folder).iterdir()]
    ['model.skops']
    """
    write_one(path, model_bytes(model, trust=trust))


def load(path: str | os.PathLike[str], *, trust: Trust = False) -> Any:
    """Read a model that `save`, `stockade harden` or skops wrote, running no code from the file.

    Parameters
    ----------
    path : str or path
        The file to read. It may also be an ONNX model, which needs `onnx` and `onnxruntime`.
    trust : collection of str or bool, default False
        The full names of your own classes and functions in the model, such as
        `["features.count_links"]`, or True for any. They are imported, and so may run code.

    Returns
    -------
    estimator or booster
        The fitted model, brought up to date if another version of scikit-learn saved it.

    Raises
    ------
    InputError
        If the file is damaged, has a newer format, or holds a type that is not trusted.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [9]], ["ham", "spam"])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.skops")
    ...     load(f"{folder}/model.skops").predict([[8]]).tolist()
    ['spam']
    """
    with loading(path):
        if is_onnx(content := Path(path).read_bytes()):
            return OnnxClassifier(content)
        return restore(content, trust, "name that in load's trust=[...]")


def model_bytes(model: Any, *, trust: Trust = False) -> bytes:
    """The content of the file that `save` writes. It has been loaded once, as a check."""
    try:
        _check_savable(model)
        content = _packed(_with_plain_vocabularies(model))
        restore(content, trust, "name that in trust=[...], both to save and to load")
    except Exception as error:
        reason = str(error) if isinstance(error, InputError) else reason_for(error)
        raise InputError(f"cannot save the model: {reason}") from error
    return content


def restore(content: bytes, trust: Trust, how_to_trust: str) -> Any:
    """The model in a skops file, with or without our manifest."""
    if not content.startswith(b"PK"):
        raise InputError("not a skops file; write the model with stockade.save")
    if not is_zipfile(io.BytesIO(content)):
        raise InputError("the skops file is damaged or cut short")
    with ZipFile(io.BytesIO(content)) as archive:
        if _MANIFEST in archive.namelist():
            _check_format(archive)
        if _SCHEMA not in archive.namelist():
            raise InputError("this zip archive is not a skops model")
        schema = archive.read(_SCHEMA)
        if any(f'"{it.booster_class}"'.encode() in schema for it in booster_libraries()):
            json.loads(schema, object_hook=partial(_checked_if_booster, archive))
        if _OLD_LOSSES in schema:
            content = _with_schema(archive, schema.replace(_OLD_LOSSES, _LOSSES))
    model = carried_over(partial(_built, content, trust, how_to_trust), other_version_in(schema))
    for part in objects_in(model):
        library_of(part).check_loaded(part)
    return model


def _built(content: bytes, trust: Trust, how_to_trust: str) -> Any:
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    named = [] if isinstance(trust, bool) else [trust] if isinstance(trust, str) else trust
    trusted = {*TRUSTED_TYPES, *named}
    try:
        return skops.io.loads(content, trusted=sorted(trusted))
    except UntrustedTypesFoundException:
        # Listing the types takes as long as loading, so it waits until one is in the way.
        unusual = skops.io.get_untrusted_types(data=content)
        if trust is not True:
            refused = printable(listed([name for name in unusual if name not in trusted]))
            raise UntrustedError(
                f"the model holds {refused}, which could run code; "
                f"if you trust the file, {how_to_trust}"
            ) from None
        return skops.io.loads(content, trusted=unusual)


def _checked_if_booster(archive: ZipFile, node: dict[str, Any]) -> dict[str, Any]:
    """Check a booster while it is still a node of the schema: building it would parse it."""
    package = str(node.get("__module__")).partition(".")[0]
    for library in booster_libraries():
        if (package, node.get("__class__")) == (library.package, library.booster_class):
            library.check_stored(node["content"]["content"], archive.read)
    return node


def _with_schema(archive: ZipFile, schema: bytes) -> bytes:
    file = io.BytesIO()
    with ZipFile(file, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, schema if name == _SCHEMA else archive.read(name))
    return file.getvalue()


@contextmanager
def loading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong with this file becomes an `InputError` that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:
        missing = error.name if isinstance(error, ImportError) else None
        is_booster = any(it.package == missing for it in booster_libraries())
        cure = f"; pip install {missing}" if is_booster else ""
        raise InputError(f"{path}: cannot load the model: {reason_for(error)}{cure}") from error


def reason_for(error: Exception) -> str:
    """One line from a library's error."""
    line = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    # A compiled library may open with the time and a place in its source.
    return re.sub(r"^\[[\d:]+\] \S+ ", "", line)[:200] or "the file is damaged or cut short"


def _check_savable(model: Any) -> None:
    if library_of_booster(model):
        return
    if not hasattr(model, "__sklearn_tags__"):
        raise InputError(
            f"{type(model).__name__} is not a scikit-learn estimator; "
            "pass a fitted one, such as the .model of what harden returns"
        )
    if not can_predict(model):
        raise InputError(f"the {type(model).__name__} is not fitted; call fit first")
    for part in objects_in(model):
        name = getattr(part, "__qualname__", type(part).__qualname__)
        if "<lambda>" in name or "<locals>" in name:
            raise InputError(
                f"it holds {name}, which cannot be imported again; "
                "define that by name at the top level of a module"
            )


def _with_plain_vocabularies(model: Any) -> Any:
    """A copy with Python integers in its vocabularies. skops gives each numpy one a zip member."""
    found = (getattr(part, "__dict__", {}).get("vocabulary_") for part in objects_in(model))
    plain = {
        id(vocabulary): {word: int(column) for word, column in vocabulary.items()}
        for vocabulary in found
        if isinstance(vocabulary, dict) and any(hasattr(it, "dtype") for it in vocabulary.values())
    }
    return deepcopy(model, memo=plain) if plain else model


def _packed(model: Any) -> bytes:
    import skops.io

    file = io.BytesIO(skops.io.dumps(model, compression=ZIP_DEFLATED))
    with ZipFile(file, "a") as archive:
        manifest = {"format": FORMAT, "stockade": stockade.__version__}
        archive.writestr(_MANIFEST, json.dumps(manifest))
    return file.getvalue()


def _check_format(archive: ZipFile) -> None:
    try:
        version = json.loads(archive.read(_MANIFEST))["format"]
    except (ValueError, KeyError, TypeError):
        version = None
    if type(version) is not int or version < 1:
        raise InputError(f"the file is damaged: its {_MANIFEST} gives no format")
    if version > FORMAT:
        raise InputError(
            f"the file has format {version}, but this Stockade reads up to format {FORMAT}; "
            "upgrade Stockade"
        )
