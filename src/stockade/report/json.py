"""What every result.json shares: its opening keys, and strict JSON."""

import json
import math
import platform
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from importlib import metadata
from typing import Any

import numpy as np

from stockade.detectors.libraries import LIBRARIES
from stockade.samples.summary import DataSummary

_FORMAT = 1


def opening(
    headline: str, data: DataSummary, labelled: object, seed: int | None, **own: Any
) -> dict[str, Any]:
    """The first keys, with any of the report's `own`. `labelled` has the names of the classes."""
    counts = asdict(data) | attributes(labelled, "malicious_label", "benign_label")
    record = {"format": _FORMAT, "headline": headline, "data": counts}
    return record | own | {"seed": seed, "versions": versions()}


def attributes(thing: object, *names: str) -> dict[str, Any]:
    """Attributes that the JSON gives under their own names."""
    return {name: getattr(thing, name) for name in names}


def versions() -> dict[str, str]:
    """The version of Python, and of each installed package that a result may depend on."""
    libraries = sorted(it for library in LIBRARIES for it in library.distributions)
    installed = {}
    for package in ("stockade", "numpy", "scipy", "pandas", *libraries):
        with suppress(metadata.PackageNotFoundError):
            installed[package] = metadata.version(package)
    return installed | {"python": platform.python_version()}


def strict_json(record: dict[str, Any]) -> str:
    """JSON in ASCII, so that no text from the data can steer a terminal or fail to encode."""
    return json.dumps(_strict(record), indent=2, allow_nan=False) + "\n"


def _strict(value: Any) -> Any:
    """Plain Python values, with None for the numbers that JSON lacks."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
