"""Sums of a program's variables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from stockade._util.arrays import Floats

_LARGEST_DENOMINATOR = 10_000
# In finer parts, rounding makes any length look like a multiple.
_MOST_PARTS = 10**9


class Variable(NamedTuple):
    """Its `place` in a solution, its range, and the `step` of its values; 0 if it has none."""

    place: int
    low: float
    high: float
    step: float


@dataclass(frozen=True)
class Linear:
    """A `constant`, which is its value in the unchanged sample, plus variables times weights.

    `size` is the magnitude of the numbers that went into the constant, which sets its rounding.
    """

    constant: float = 0.0
    terms: Mapping[Variable, float] = field(default_factory=dict)
    size: float = 0.0

    @classmethod
    def of(cls, number: float) -> "Linear":
        return cls(number, {}, abs(number))

    @classmethod
    def sum(cls, parts: Iterable["Linear"]) -> "Linear":
        constant, size, terms = 0.0, 0.0, dict[Variable, float]()
        for part in parts:
            constant, size = constant + part.constant, size + part.size
            for variable, weight in part.terms.items():
                terms[variable] = terms.get(variable, 0.0) + weight
        return cls(constant, {it: weight for it, weight in terms.items() if weight}, size)

    def __add__(self, other: "Linear | float") -> "Linear":
        return Linear.sum((self, other if isinstance(other, Linear) else Linear.of(other)))

    def __sub__(self, other: "Linear | float") -> "Linear":
        return self + other * -1.0

    def __mul__(self, factor: float) -> "Linear":
        terms = {it: weight * factor for it, weight in self.terms.items()} if factor else {}
        return Linear(self.constant * factor, terms, self.size * abs(factor))

    def __neg__(self) -> "Linear":
        return self * -1.0

    def at(self, values: Sequence[float]) -> float:
        return self.constant + sum(weight * values[it.place] for it, weight in self.terms.items())

    def within(self, low: Floats, high: Floats) -> "Linear":
        """The same sum, of variables that lie in these ranges."""
        terms = {
            it._replace(low=low[it.place], high=high[it.place]): weight
            for it, weight in self.terms.items()
        }
        return Linear(self.constant, terms, self.size)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and the most that it can be, by the ranges of its variables."""
        each = [sorted((weight * it.low, weight * it.high)) for it, weight in self.terms.items()]
        return self.constant + sum(it[0] for it in each), self.constant + sum(it[1] for it in each)

    @cached_property
    def grain(self) -> float:
        """A length of which it always moves a multiple; 0 if there is none."""
        return common_grain([weight * it.step for it, weight in self.terms.items()])


def common_grain(lengths: Sequence[float]) -> float:
    """The largest length of which all these are multiples; 0 if one is 0, or there is no such."""
    if not lengths or not all(lengths):
        return 0.0
    shortest = min(map(abs, lengths))
    ratios = [abs(it) / shortest for it in lengths]
    parts = 1
    for ratio in (it for it in ratios if it % 1):
        parts = math.lcm(parts, Fraction(ratio).limit_denominator(_LARGEST_DENOMINATOR).denominator)
        if parts > _MOST_PARTS:
            return 0.0
    is_common = all(abs(it * parts - round(it * parts)) < 1e-9 for it in ratios)
    return shortest / parts if is_common else 0.0
