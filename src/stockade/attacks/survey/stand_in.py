"""Finds the steps that make the declared derived columns, and builds a model that is given them."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.pipeline.steps.supplied import SetAside, Supplied
from stockade.detectors.pipeline.swapping import InputOf, swapped, with_step_swapped
from stockade.threat.containers.made import parted

# What a formula may lose if the pipeline works it out in single precision.
_ROUNDING = 1e-5


def stand_in_for(detector: Detector, wide: Any, width: int, names: list[Any]) -> Detector | None:
    """A detector that scores the `wide` samples as this one does their first columns.

    The others have these `names`. None if no step of the model could make them.
    """
    if not (own := detector.parts.steps):
        return None
    steps, made = (SetAside(own[0], width), *own[1:]), parted(wide, width)[1]
    unused = set(range(len(names)))
    try:
        while unused and (step := PipelineAnalysis(steps, wide.shape[1]).obstacle) is not None:
            given = InputOf.among(steps, step).transform(wide)
            if (supplied := _supplied(step, given, made, width)) is None:
                raise InputError(
                    f"the data lacks the derived column {names[min(unused)]!r}, and not every "
                    f"column that the step {type(step).__name__} makes is one of its inputs or "
                    "equals a formula under derived; declare each that it works out, with any "
                    "rounding or guard against a division by zero"
                )
            unused -= set((supplied.picks - given.shape[1]).tolist())
            steps = with_step_swapped(steps, step, supplied)
        head = detector.parts.head
        return None if unused else swapped(detector, [*zip(own, steps, strict=True), (head, head)])
    except ProbeRefusedError:
        return None


def _supplied(step: Any, given: Any, made: Any, width: int) -> Supplied | None:
    """The step as a choice among its inputs and the made columns, as far as the samples show."""
    if not _is_table(given):
        return None
    with warnings.catch_warnings(action="ignore"):
        output = step.transform(given.copy())
    if not _is_table(output):
        return None
    sources = [it for table in (given, made) for _, it in pd.DataFrame(table).items()]
    numbers = np.array([_numbers(it) for it in sources])
    picks: list[int] = []
    for name, column in pd.DataFrame(output).items():
        is_close = np.isclose(numbers, _numbers(column), _ROUNDING, 0, equal_nan=True).all(axis=1)
        if not len(equal := np.flatnonzero(is_close).tolist()):
            return None
        # A few samples may agree in several columns. Steps tend to keep names and order.
        picks.append(min(equal, key=lambda at: (sources[at].name != name, at in picks)))
    if isinstance(output, pd.DataFrame):
        return Supplied(np.array(picks), width, output.columns, None)
    return Supplied(
        np.array(picks), width, None, output.dtype if output.dtype.kind in "fO" else float
    )


def _is_table(X: Any) -> bool:
    return isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2


def _numbers(column: pd.Series) -> Floats:
    """A column's numbers, or else a number for each of its labels."""
    try:
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError):
        return np.asarray(pd.util.hash_array(column.astype(str).to_numpy(object)), float)
