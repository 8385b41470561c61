"""What every result.json shares: its opening keys, and strict JSON."""

import json
import math
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, is_dataclass
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stockade.detectors.libraries import LIBRARIES
from stockade.samples.summary import DataSummary

_FORMAT = 1
_INDENT = "  "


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


@dataclass(frozen=True)
class Records:
    """A long list of objects that have the same keys and plain values, given by column."""

    columns: Mapping[str, NDArray[Any]]


def strict_json(record: dict[str, Any]) -> str:
    """JSON in ASCII, so that no text from the data can steer a terminal or fail to encode."""
    return "".join([*_written(record, "\n"), "\n"])


def _written(value: Any, margin: str) -> Iterator[str]:
    """In pieces, as `json.dumps` indents it. `margin` starts a line at the value's own depth."""
    if is_dataclass(value) and not isinstance(value, type | Records):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    inner = margin + _INDENT
    if isinstance(value, Records):
        return _enclosed("[]", [[body]] if (body := _objects(value, inner)) else [], margin)
    if isinstance(value, dict):
        keys = (json.dumps(it if isinstance(it, str) else _plain(it)) for it in value)
        pairs = zip(keys, value.values(), strict=True)
        return _enclosed("{}", ([key, ": ", *_written(it, inner)] for key, it in pairs), margin)
    if isinstance(value, list | tuple):
        return _enclosed("[]", (_written(it, inner) for it in value), margin)
    return iter([_plain(value)])


def _enclosed(brackets: str, items: Iterable[Iterable[str]], margin: str) -> Iterator[str]:
    yield brackets[0]
    comma = ""
    for item in items:
        yield comma + margin + _INDENT
        yield from item
        comma = ","
    yield (margin if comma else "") + brackets[1]


def _plain(value: Any) -> str:
    """A number, a text or the like, with null for the numbers that JSON lacks."""
    return "null" if isinstance(value, float) and not math.isfinite(value) else json.dumps(value)


def _objects(records: Records, margin: str) -> str:
    """The objects with commas between them. Each distinct key and value is written only once."""
    fields = ([json.dumps(key), ": \0"] for key in records.columns)
    *openings, closing = "".join(_enclosed("{}", fields, margin)).split("\0")
    count = max(map(len, records.columns.values()))
    pieces = np.empty((count, len(openings) + 1), object)
    for at, column in enumerate(records.columns.values()):
        which, values = pd.factorize(column)
        # A missing value has the last place.
        written = [openings[at] + _plain(it) for it in [*values.tolist(), None]]
        pieces[:, at] = np.array(written, object)[which]
    pieces[:-1, -1], pieces[-1:, -1] = f"{closing},{margin}", closing
    return "".join(pieces.ravel().tolist())
