"""Dataclasses of numbers and arrays as JSON, and back."""

import json
from dataclasses import asdict, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from stockade._util.arrays import Floats, Ints

Kind = TypeVar("Kind")
# What a damaged record raises.
DAMAGE = ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError
_ARRAYS: dict[Any, type] = {Floats: np.float64, Ints: np.int64}


def to_json(record: dict[str, Any]) -> bytes:
    def plain(it: Any) -> Any:
        return asdict(it) if hasattr(it, "__dataclass_fields__") else it.tolist()

    return json.dumps(record, default=plain).encode()


def restored(kind: type[Kind], record: Any) -> Kind:
    """An object of this type, from what JSON made of one."""
    origin, parts = get_origin(kind), get_args(kind)
    found: Any
    if kind in _ARRAYS:
        found = np.array(record, _ARRAYS[kind])
    elif origin is UnionType:
        found = None if record is None else restored(parts[0], record)
    elif origin is list:
        found = [restored(parts[0], it) for it in record]
    elif origin is dict:
        found = {key: restored(parts[1], it) for key, it in record.items()}
    elif is_dataclass(kind):
        kinds = get_type_hints(kind)
        found = kind(**{name: restored(kinds[name], it) for name, it in record.items()})
    else:
        found = kind(record)  # type: ignore[call-arg]
    return found  # type: ignore[no-any-return]


def check_lengths(*arrays: Any) -> None:
    """Compiled code takes on trust that arrays from a file go together."""
    if len(set(map(len, arrays))) > 1:
        raise ValueError("arrays of different lengths")
