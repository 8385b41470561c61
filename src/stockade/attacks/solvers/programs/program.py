"""Variables, constraints and a cost, and the linear program that relaxes them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stockade.attacks.solvers.programs.constraints import (
    FALSE,
    FEASIBLE,
    Constraint,
    Inequality,
    Whole,
    at_most,
)
from stockade.attacks.solvers.programs.highs import Relaxed, least
from stockade.attacks.solvers.programs.linear import Linear, Variable

# Squares are met by tangents: in so many rounds at most, and with so many kept for each.
_MOST_ROUNDS, _TANGENTS_KEPT = 60, 20


class ProgramNode(NamedTuple):
    """Some constraints: `rows` for the linear solver, and those `waiting` for its solution."""

    rows: tuple[Inequality, ...] = ()
    waiting: tuple[Constraint, ...] = ()

    def with_also(self, constraint: Constraint, without: Constraint | None = None) -> "ProgramNode":
        parts = list(constraint.parts())
        rows = (it for it in parts if isinstance(it, Inequality))
        kept = (it for it in self.waiting if it is not without)
        return ProgramNode(
            (*self.rows, *rows), (*kept, *(it for it in parts if not isinstance(it, Inequality)))
        )


class Program:
    """No `cost` over `limit` is of interest. Every solution meets the constraints of `root`.

    `solved` counts the linear programs so far.
    """

    def __init__(self, limit: float) -> None:
        self.limit, self.cost, self.root, self.solved = limit, Linear(), ProgramNode(), 0
        self.variables: list[Variable] = []
        self._squares: list[tuple[Linear, Linear]] = []
        self._cuts: list[Inequality] = []
        self._integers: list[int] = []

    def variable(self, low: float, high: float, step: float = 0, centre: float = 0) -> Linear:
        """A new value in this range, which is whole steps from `centre`."""
        ends = low - centre, high - centre
        extent = max(abs(it) if math.isfinite(it) else abs(centre) + max(step, 1) for it in ends)
        # Near 1 the solver's tolerance suits it, and a power of two scales it without rounding.
        unit = 2.0 ** min(math.frexp(extent)[1], math.frexp(step)[1] + 24 if step else 1000)
        variable = Variable(len(self.variables), ends[0] / unit, ends[1] / unit, step / unit)
        self.variables.append(variable)
        if step:
            self.require(Whole(variable))
        return Linear(centre, {variable: unit}, abs(centre))

    def integer(self, high: float) -> Linear:
        """A count from 0 that HiGHS branches on itself, which is quicker where there are many."""
        self.variables.append(variable := Variable(len(self.variables), 0, high, 1))
        self._integers.append(variable.place)
        return Linear(0.0, {variable: 1.0})

    def require(self, constraint: Constraint) -> None:
        self.root = self.root.with_also(constraint)

    def charge(self, price: Linear, power: int = 1) -> Linear:
        """Add to the cost a new value, of at least the size of `price` raised to the power."""
        paid = self.variable(0, self.limit)
        self.cost += paid
        if power == 1:
            self.require(at_most(price - paid))
            self.require(at_most(-price - paid))
        elif price.terms:
            self._squares.append((price, paid))
        return paid

    @property
    def has_squares(self) -> bool:
        return bool(self._squares)

    def relaxed(self, node: ProgramNode, clearance: float, tolerance: float) -> Relaxed:
        """The least cost under a node's rows, with the squares met to this share of it."""
        if any(it is FALSE for it in node.waiting):
            return math.inf, None
        for _ in range(_MOST_ROUNDS):
            rows, self.solved = [*node.rows, *self._cuts], self.solved + 1
            cost, values = least(self.cost, self.variables, self._integers, rows, clearance)
            if values is None or not (cuts := list(self._tangents(values, cost * tolerance))):
                break
            self._cuts = [*self._cuts[-_TANGENTS_KEPT * len(self._squares) :], *cuts]
        return cost, values

    def _tangents(self, values: Sequence[float], allowed: float) -> Iterator[Inequality]:
        for price, paid in self._squares:
            low = high = price.at(values)
            if grain := price.grain:
                # The chord between two steps is exact at both.
                low = math.floor(low / grain) * grain
                high = low + grain
            line = price * (low + high) - low * high - paid
            if line.at(values) > max(allowed, 4 * FEASIBLE * max(line.terms.values())):
                scale = max(map(abs, line.terms.values()))
                most, weights = -line.constant / scale, (it / scale for it in line.terms.values())
                yield Inequality(
                    tuple(it.place for it in line.terms), tuple(weights), most, most, 0
                )
