"""The values that numeric options may take, for the command and for Python alike."""

import math
import secrets
from collections.abc import Callable
from numbers import Real
from typing import Any

from stockade._util.errors import InputError

# For each option: what it must be, in words and as a test. NaN fails every test.
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    # Under `l2` it is squared.
    "budget": ("a finite number, 0 or more and under 1e150", lambda it: 0 <= it < 1e150),
    "effort": ("a finite number, 0 or more", lambda it: 0 <= it < math.inf),
    "fpr": ("at least 0 and under 1, such as 0.05 for 5%", lambda it: 0 <= it < 1),
    "limit": ("2 or more", lambda it: it >= 2),
    "surrogate_draws": ("1 or more", lambda it: it >= 1),
    "surrogate_samples": ("4 or more", lambda it: it >= 4),
    "threshold": ("a finite number", math.isfinite),
}


def check_options(**values: object) -> None:
    """Refuse any value that its option cannot take, naming the option in both spellings."""
    for name, value in values.items():
        wanted, is_met = _RULES[name]
        if not (isinstance(value, Real) and is_met(value)):
            raise InputError(f"{name} (--{name.replace('_', '-')}) must be {wanted}, not {value!r}")


def check_given(**values: object) -> None:
    """As `check_options`, for options that may be left out as None."""
    check_options(**{name: value for name, value in values.items() if value is not None})


def seed_from(random_state: int | None) -> int:
    """The seed given, or else a fresh one that all parts of a run can share."""
    return secrets.randbits(31) if random_state is None else random_state
