"""Stand-ins that let a pipeline take the columns that it would make, as further raw columns.

Such a pipeline has features of one column each, and the threat model's rules tie those together.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from stockade._util.arrays import Ints
from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.steps.base import StepFindings, StepKind
from stockade.threat.containers.made import parted

# They pass by the steps between, which take only as many columns as they were trained on.
_SET_ASIDE: ContextVar[Any] = ContextVar("made columns")


@dataclass(frozen=True, eq=False)
class SetAside:
    """Gives a pipeline's first `step` the first `width` columns, and `Supplied` the others."""

    step: Any
    width: int

    def transform(self, X: Any) -> Any:
        given, made = parted(X, self.width)
        _SET_ASIDE.set(made)
        return self.step.transform(given)


@dataclass(eq=False, repr=False)
class Supplied(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Stands for a step that passes on some of its inputs, and makes the other columns.

    `picks` counts through its inputs and then through the columns that follow the first `width` of
    the table. The output is a frame if it has `names`, and else an array of this `dtype`.
    """

    picks: Ints
    width: int
    names: Any
    dtype: Any

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> "Supplied":
        return self

    def transform(self, X: Any) -> Any:
        given = pd.DataFrame(X)
        made = pd.DataFrame(_SET_ASIDE.get()).set_axis(given.index)
        output = pd.concat([given, made], axis=1).iloc[:, self.picks]
        if self.names is None:
            return output.to_numpy(self.dtype)
        return output.set_axis(self.names, axis=1)


class StandIns(StepKind):
    classes = (SetAside, Supplied)

    def outputs(self, step: Any, inputs: FeatureMap, findings: StepFindings) -> FeatureMap | None:
        if isinstance(step, SetAside):
            return findings.follow([step.step], inputs.take(slice(step.width)))
        made = FeatureMap.raw(np.arange(step.width, findings.width))
        return FeatureMap.joined([inputs, made]).take(step.picks)
