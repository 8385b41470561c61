"""The names of the features that a model's steps make."""

from collections.abc import Sequence
from typing import Any


def feature_names(steps: Sequence[Any], names: Any = None) -> list[str] | None:
    """The names of what the steps make; `names` where there are no steps. None if unknown."""
    for at, step in enumerate(steps):
        try:
            names = step.get_feature_names_out(names if at else None)
        except (AttributeError, ValueError):
            names = None
    # A column transformer puts its branch's name first.
    return None if names is None else [str(name).split("__", 1)[-1] for name in names]
