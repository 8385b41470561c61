"""Copies of a model's steps in which one, however deep in their branches, is replaced."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.pipeline.parts import objects_in, transformed

Whole = TypeVar("Whole")


def swapped(whole: Whole, pairs: Iterable[tuple[Any, Any]]) -> Whole:
    """A deep copy, with the second of each pair in the place of the first."""
    try:
        return deepcopy(whole, {id(old): new for old, new in pairs})
    except Exception as error:
        raise ProbeRefusedError from error


def with_step_swapped(steps: tuple[Any, ...], old: Any, new: Any) -> tuple[Any, ...]:
    """A copy of the steps, whose branches all run in the caller's thread."""
    steps = swapped(steps, [(old, new)])
    for part in objects_in(steps):
        if isinstance(part, ColumnTransformer | FeatureUnion):
            part.n_jobs = 1
    return steps


class _Reached(BaseException):
    """Carries a step's input out of the pipeline."""


def _stop(features: Any) -> NoReturn:
    raise _Reached(features)


@dataclass(frozen=True)
class InputOf:
    """Runs steps as far as one of them, and gives what that one gets."""

    steps: tuple[Any, ...]

    @classmethod
    def among(cls, steps: tuple[Any, ...], step: Any) -> "InputOf":
        return cls(with_step_swapped(steps, step, FunctionTransformer(_stop)))

    def transform(self, samples: Any) -> Any:
        try:
            transformed(self.steps, samples)
        except _Reached as reached:
            return reached.args[0]
        raise ProbeRefusedError
