"""Tells what a function does to each cell, by calling it on a stand-in for the array."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap

# Each with the number above which it is defined.
_RISING: dict[Any, float] = {
    np.log1p: -1.0,
    **dict.fromkeys((np.log, np.log10, np.log2, np.sqrt), 0.0),
    **dict.fromkeys((np.cbrt, np.tanh, np.arcsinh, np.arctan), -np.inf),
    **dict.fromkeys((np.floor, np.ceil, np.rint, np.trunc, np.sign), -np.inf),
}
_SYMMETRIC = np.add, np.multiply, np.minimum, np.maximum


class _Untraceable(BaseException):
    """The function did more than arithmetic on cells. Its own `except` must not hide that."""


def traced(function: Callable[[Any], Any], inputs: FeatureMap) -> FeatureMap | None:
    """The features that `function` makes; None unless it only does arithmetic on each cell."""
    try:
        first, second = (function(_Cells(inputs)) for _ in range(2))
    except (_Untraceable, Exception):
        return None
    # A constant that was drawn at random shows in the formula.
    is_steady = type(first) is type(second) is _Cells and first._formula == second._formula
    return first._features if is_steady else None


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise _Untraceable


@dataclass(eq=False, repr=False)
class _Cells(NDArrayOperatorsMixin):
    """An array that shows neither its values, its shape nor its type, so no row can see another.

    No cell is below `_least`.
    """

    _features: FeatureMap
    _formula: tuple[Any, ...] = ()
    _least: float = -np.inf

    __getattr__ = __array__ = __bool__ = __len__ = __getitem__ = __repr__ = _refuse
    __class__ = property(_refuse)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature or ufunc.nout != 1:
            _refuse()
        if ufunc in _SYMMETRIC and operands[0] is not self:
            operands = operands[::-1]
        formula = (ufunc, *map(self._term, operands))
        features, other = self._features, operands[-1]
        if ufunc in _RISING:
            edge = _RISING[ufunc]
            is_defined = self._least >= edge if ufunc is np.sqrt else self._least > edge
            return _Cells(features.curved(-np.inf if is_defined else edge), formula)
        if type(other) is not _Cells:
            other = np.asarray(other, float)
            if ufunc in (np.minimum, np.maximum):
                return _Cells(features.clipped(), formula, ufunc(self._least, other.min()))
            if ufunc in (np.add, np.subtract) and np.isfinite(other).all():
                shift = ufunc(0, other)
                return _Cells(features.scaled(1.0, shift), formula, self._least + shift.min())
            if ufunc in (np.multiply, np.divide) and ((other > 0) & (other < np.inf)).all():
                return _Cells(features.scaled(ufunc(1, other)), formula)
        return _Cells(features.at_least(Dependence.OTHER), formula)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is not np.clip or arguments[0] is not self:
            _refuse()
        return self.clip(*arguments[1:], **options)

    def clip(self, low: Any = None, high: Any = None, /, **named: Any) -> Any:
        """As numpy's and pandas's, which name the two ends differently."""
        for low_name, high_name in (("a_min", "a_max"), ("min", "max"), ("lower", "upper")):
            low, high = named.pop(low_name, low), named.pop(high_name, high)
        if named:
            _refuse()
        cells: Any = self if low is None else np.maximum(self, low)
        return cells if high is None else np.minimum(cells, high)

    def _term(self, operand: Any) -> Any:
        """An operand as part of a formula: cells, a number, or a number for each column."""
        if type(operand) is _Cells:
            return operand._formula
        is_row = type(operand) in (list, tuple, np.ndarray)
        if not (isinstance(operand, Real) or is_row):
            _refuse()
        if np.shape(operand) not in ((), (len(self._features),)):
            _refuse()
        return np.asarray(operand, float).tobytes()
