"""What a program's solution must meet: linear rows, and choices among them.

A linear solver gets the rows. Every other constraint waits until a solution breaks it, and then
gives `branches`, of which each true solution meets one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stockade.attacks.solvers.programs.linear import Linear, Variable
from stockade.threat.limits import STEP_TOLERANCE

# How far the linear solver may miss a row, whose largest weight is 1.
FEASIBLE = 1e-9
# The rank of constraints that are not linear, which are branched on last.
CURVED = 3
_ROUNDING = 1e-15
_EXACT_PARTS, _EXACT_UP_TO = 1024, 2.0**40


class Point(NamedTuple):
    """A solution, for which rows were drawn in by a `clearance` against rounding.

    Once the search `is_seeking`, the bound stands, and any true solution will do.
    """

    values: Sequence[float]
    clearance: float
    is_seeking: bool


class Constraint(ABC):
    """Of those that a solution breaks, the one of the lowest `rank` is branched on."""

    rank = 0

    @abstractmethod
    def holds(self, point: Point) -> bool: ...

    def error(self, point: Point) -> float:
        """How far out a solution is that breaks it, to choose among those of one rank."""
        return 0.0

    def branches(self, point: Point) -> Sequence["Constraint"]:
        return (self,)

    def parts(self) -> Iterator["Constraint"]:
        """The rows that it implies, and whatever has to wait for a solution."""
        yield self


@dataclass(frozen=True)
class Inequality(Constraint):
    """The variables at some `places`, times `weights`, add up to at most `most`.

    A clearance draws that in, `clearable` times, but not under `firm`.
    """

    places: tuple[int, ...]
    weights: tuple[float, ...]
    most: float
    firm: float
    clearable: float

    def limit(self, clearance: float) -> float:
        return max(self.most - clearance * self.clearable, self.firm) if clearance else self.most

    def holds(self, point: Point) -> bool:
        values = map(point.values.__getitem__, self.places)
        total = sum(map(float.__mul__, self.weights, values))
        return total <= self.limit(point.clearance) + 2 * FEASIBLE * (1 + abs(self.most))


@dataclass(frozen=True)
class All(Constraint):
    members: Sequence[Constraint]

    def holds(self, point: Point) -> bool:
        return all(it.holds(point) for it in self.members)

    def parts(self) -> Iterator[Constraint]:
        for member in self.members:
            yield from member.parts()


@dataclass(frozen=True)
class Either(Constraint):
    options: Sequence[Constraint]

    def holds(self, point: Point) -> bool:
        return any(it.holds(point) for it in self.options)

    def branches(self, point: Point) -> Sequence[Constraint]:
        return self.options


TRUE, FALSE = All(()), Either(())


def all_of(*members: Constraint) -> Constraint:
    if any(it is FALSE for it in members):
        return FALSE
    left = [it for it in members if it is not TRUE]
    return All(left) if len(left) > 1 else left[0] if left else TRUE


def either(*options: Constraint) -> Constraint:
    if any(it is TRUE for it in options):
        return TRUE
    left = [it for it in options if it is not FALSE]
    return Either(left) if len(left) > 1 else left[0] if left else FALSE


def at_most(
    linear: Linear, most: float = 0.0, is_strict: bool = False, tolerance: float = _ROUNDING
) -> Constraint:
    """`linear <= most`, or `<`. They count as equal within `tolerance` times its size."""
    if math.isinf(most):
        return TRUE if most > 0 else FALSE
    room, slack = most - linear.constant, tolerance * linear.size
    if not linear.terms:
        return TRUE if (room > 0 if is_strict else room >= -slack) else FALSE
    scale = max(map(abs, linear.terms.values()))
    if (grain := linear.grain) and slack < grain / 4 and abs(room) < _EXACT_UP_TO * grain:
        steps = math.floor((room + slack) / grain + STEP_TOLERANCE)
        last = linear.constant + steps * grain
        is_exact = not any(it * _EXACT_PARTS % 1 for it in (linear.constant, grain))
        is_tie = abs(last - most) <= slack + _ROUNDING * abs(steps * grain)
        steps -= (is_strict and is_tie) or (is_exact and last > most)
        most, firm, clearable = steps * grain, steps * grain, 0.0
    else:
        # What the unchanged sample meets is never cleared away.
        is_met = room > slack if is_strict else room >= -slack
        most, firm = max(room + slack / 2, 0 if is_met else -math.inf), 0 if is_met else -math.inf
        clearable = scale + linear.size + abs(room)
    if linear.ends[1] - linear.constant < most - FEASIBLE * clearable:
        return TRUE
    places = tuple(it.place for it in linear.terms)
    weights = tuple(float(it) / scale for it in linear.terms.values())
    return Inequality(places, weights, most / scale, firm / scale, clearable / scale)


def between(linear: Linear, low: float, high: float, tolerance: float = _ROUNDING) -> Constraint:
    """A range of one value keeps its width under any clearance."""
    ends = at_most(linear, high, False, tolerance), at_most(-linear, -low, False, tolerance)
    if low < high:
        return all_of(*ends)
    return all_of(*(_firm(it) if isinstance(it, Inequality) else it for it in ends))


def equal(linear: Linear, value: float = 0.0, tolerance: float = _ROUNDING) -> Constraint:
    return between(linear, value, value, tolerance)


def _firm(row: Inequality) -> Inequality:
    return Inequality(row.places, row.weights, row.most, row.most, 0.0)


@dataclass(frozen=True)
class Whole(Constraint):
    """A variable takes whole steps."""

    variable: Variable
    rank = 1

    def holds(self, point: Point) -> bool:
        step = self.variable.step
        steps = point.values[self.variable.place] / step
        return abs(steps - round(steps)) <= max(STEP_TOLERANCE / 2, 4 * FEASIBLE / step)

    def branches(self, point: Point) -> Sequence[Constraint]:
        (place, *_, step), value = self.variable, point.values[self.variable.place]
        below = math.floor(value / step) * step
        rows = [
            Inequality((place,), (sign,), it, it, 0)
            for sign, it in ((1.0, below), (-1.0, -below - step))
        ]
        return [All((row, self)) for row in rows]
