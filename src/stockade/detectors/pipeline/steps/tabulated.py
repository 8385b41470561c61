"""Any other step that gets one column of numbers, and so can be measured value by value."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind

_TRIED = np.array([1, 0, np.nan, 2, 3, 7, 0.5, -1, 24, 100, -1e3, 1e4, 1e9])
_FEWEST_TAKEN, _LONG_BATCH = 4, 500


class Tabulated(StepKind):
    def takes(self, step: Any, inputs: FeatureMap) -> bool:
        return len(inputs) == 1 and super().takes(step, inputs)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        # What takes words may make something new of each, and no table holds them all.
        if _output(step, np.array(["some words"], object)) is not None:
            return None
        if (width := _width_if_by_row(step)) is None:
            return None
        if not inputs.is_coded[0]:
            findings.tabulated[int(inputs.source[0])] = step
        return inputs.at_least(Dependence.OTHER).take(np.zeros(width, np.int64))


def _width_if_by_row(step: Any) -> int | None:
    """How many features it makes, if each number gives the same alone as in any batch tried."""
    alone = {
        at: it for at, value in enumerate(_TRIED) if (it := _output(step, [value])) is not None
    }
    if len(alone) < _FEWEST_TAKEN or len({it.shape for it in alone.values()}) > 1:
        return None
    values, expected = _TRIED[list(alone)], np.vstack(list(alone.values()))
    each, mixed = np.arange(len(alone)), np.random.default_rng(0).choice(len(alone), _LONG_BATCH)
    # A cap at some deviations from the mean shows only where the outliers are few.
    for rows in (each, mixed, np.append(each, np.zeros(_LONG_BATCH, np.int64))):
        found = _output(step, values[rows])
        if found is None or found.shape != expected[rows].shape:
            return None
        if not np.allclose(found, expected[rows], rtol=1e-9, atol=0, equal_nan=True):
            return None
    return int(expected.shape[1])


def _output(step: Any, values: Any) -> Floats | None:
    """The numbers that the step makes of a column; None if it fails, or makes something else."""
    column = np.array(values)[:, None]
    names = getattr(step, "feature_names_in_", None)
    try:
        with warnings.catch_warnings(action="ignore"):
            output = step.transform(
                column if names is None else pd.DataFrame(column, columns=names)
            )
        output = np.asarray(output.toarray() if sparse.issparse(output) else output)
        is_table = output.dtype.kind in "biuf" and output.ndim == 2 and len(output) == len(column)
    except Exception:
        return None
    return output.astype(float) if is_table else None
