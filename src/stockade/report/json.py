"""Renders a report's record as strict JSON."""

import json
import math
from typing import Any

import numpy as np


def strict_json(record: dict[str, Any]) -> str:
    """JSON in ASCII, so that no text from the data can steer a terminal or fail to encode."""
    return json.dumps(_strict(record), indent=2, allow_nan=False) + "\n"


def _strict(value: Any) -> Any:
    """Plain Python values, with None for the numbers that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
