"""Pickles what is sure to behave the same in a new process."""

import io
import pickle
import sys
from types import FunctionType
from typing import Any

import cloudpickle

# Their objects carry all their state. Other code may read a global that was set at run time, count
# its calls, or have been edited since it was imported.
_LIBRARIES = sys.stdlib_module_names | frozenset(
    """catboost category_encoders cloudpickle dateutil imblearn joblib lightgbm narwhals numba numpy
    pandas polars pyarrow pytz regex scipy sklearn stockade xgboost""".split()
)
# Every worker gets a copy.
_MOST_BYTES = 2**28


def packed(value: object) -> bytes | None:
    """The pickled value, or None if it is large, holds the user's own code or does not pickle."""
    file = _LimitedFile()
    try:
        _LibraryPickler(file).dump(value)
    except Exception:
        return None
    return file.getvalue()


class _LibraryPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        is_code = isinstance(value, type | FunctionType)
        if is_code and value.__module__.partition(".")[0] not in _LIBRARIES:
            raise pickle.PicklingError
        return super().reducer_override(value)


class _LimitedFile(io.BytesIO):
    def write(self, data: Any, /) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise pickle.PicklingError
        return super().write(data)
