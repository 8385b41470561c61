"""Turns the expressions of rules into constraints.

Where a division by zero or a logarithm leaves the real numbers, the result is left free. So every
true evasion stays a solution, and bounds stay sound.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.programs.constraints import (
    FALSE,
    TRUE,
    Constraint,
    all_of,
    at_most,
    either,
    equal,
)
from stockade.attacks.solvers.programs.curves import Lookup, following
from stockade.attacks.solvers.programs.linear import Linear, common_grain
from stockade.attacks.solvers.programs.products import Product
from stockade.attacks.solvers.programs.program import Program
from stockade.threat.expressions import Expression

_MAY_BE_UNDEFINED = {"/", "log", "lookup"}
_TINY, _LARGEST = 5e-324, float(np.finfo(float).max)


class Term(NamedTuple):
    """A value, which means nothing while `gaps` is 1 or more."""

    value: Linear
    gaps: Linear = Linear()

    @classmethod
    def of(cls, number: float) -> "Term":
        return cls(Linear(), Linear(1.0)) if math.isnan(number) else cls(Linear.of(number))

    @property
    def is_gap(self) -> Constraint:
        return at_most(-self.gaps, -1)

    @property
    def is_number(self) -> Constraint:
        return at_most(self.gaps)


class ExpressionInputs(Protocol):
    """What expressions read."""

    def leaf(self, leaf: Expression) -> Term: ...

    def value_before(self, node: Expression) -> float: ...

    def has_changed(self, node: Expression) -> Constraint: ...


@dataclass(frozen=True)
class Translator:
    """Adds what expressions need to a program. Numbers count as equal within `tolerance`."""

    program: Program
    sample: ExpressionInputs
    tolerance: float

    def may_be(self, node: Expression, truth: bool) -> Constraint:
        """That a condition has this truth, or is left open by a gap."""
        if node.operation == "not":
            return self.may_be(node.parts[0], not truth)
        if node.operation in ("and", "or"):
            joined = all_of if (node.operation == "and") == truth else either
            return joined(*(self.may_be(it, truth) for it in node.parts))
        left, right = map(self.term, node.parts)
        excess, is_open = left.value - right.value, Term(Linear(), left.gaps + right.gaps).is_gap
        if node.operation in ("<", "<="):
            sides, is_strict = [excess if truth else -excess], (node.operation == "<") == truth
        elif (node.operation == "==") == truth:
            return either(equal(excess, 0, self.tolerance), is_open)
        else:
            sides, is_strict = [excess, -excess], True
        holds = either(*(at_most(it, 0, is_strict, self.tolerance) for it in sides))
        if is_strict and not excess.constant and self.sample.value_before(node) == (not truth):
            # A row cannot tell a tie from a hair's breadth, but to part them takes a change.
            holds = all_of(holds, self.sample.has_changed(node))
        return either(holds, is_open)

    def term(self, node: Expression, must_be_finite: bool = False) -> Term:
        if not node.parts:
            return Term.of(node.value) if node.operation == "number" else self.sample.leaf(node)
        if node.is_condition:
            return self._truth(node)
        parts = [self.term(it) for it in node.parts]
        values, gaps = [it.value for it in parts], Linear.sum(it.gaps for it in parts)
        match node.operation:
            case "sum":
                return Term(Linear.sum(values), gaps)
            case "negative":
                return Term(-values[0], gaps)
            case "abs":
                return Term(self._largest([values[0], -values[0]]), gaps)
            case "max":
                return Term(self._largest(values), gaps)
            case "min":
                return Term(-self._largest([-it for it in values]), gaps)
            case "*":
                return Term(self._product(*values), gaps)
            case "/":
                return self._ratio(values[0], Term(values[1], gaps), must_be_finite)
            case "log":
                return self._logarithm(parts[0], must_be_finite)
        return self._looked_up(parts[0], node.value[:-1])

    def _truth(self, node: Expression) -> Term:
        truth = self.program.variable(0, 1, 1)
        self.program.require(
            either(*(all_of(equal(truth, it), self.may_be(node, bool(it))) for it in (0, 1)))
        )
        gaps = Linear.sum(self.sample.leaf(it).gaps for it in node.columns())
        operations = {it.operation for it in node.walk()}
        may_be_undefined = bool(operations & _MAY_BE_UNDEFINED)
        if not (may_be_undefined or (gaps.ends[1] and operations & {"and", "or"})):
            return Term(truth, gaps)
        # A gap need not leave `and` and `or` open.
        is_open = self.program.variable(0, 1, 1)
        self.program.require(TRUE if may_be_undefined else at_most(is_open - gaps))
        return Term(truth, is_open)

    def _largest(self, values: list[Linear]) -> Linear:
        low, high = (max(it.ends[side] for it in values) for side in (0, 1))
        centre = max(it.constant for it in values)
        if low == high:
            return Linear.of(centre)
        steps = [it.grain for it in values if it.terms]
        step = common_grain(
            steps + [it.constant - centre for it in values if it.constant != centre]
        )
        largest = self.program.variable(low, high, step, centre)
        is_one = either(*(at_most(largest - it) for it in values))
        self.program.require(all_of(is_one, *(at_most(it - largest) for it in values)))
        return largest

    def _product(self, a: Linear, b: Linear) -> Linear:
        if not (a.terms and b.terms):
            return b * a.constant if b.terms else a * b.constant
        corners = [x * y if x and y else 0.0 for x in a.ends for y in b.ends]
        grains = [common_grain([it.grain, it.constant or it.grain]) for it in (a, b)]
        centre = a.constant * b.constant
        whole = self.program.variable(min(corners), max(corners), math.prod(grains), centre)
        self.program.require(Product(whole, (a, b), (a.ends, b.ends)))
        return whole

    def _ratio(self, above: Linear, below: Term, must_be_finite: bool) -> Term:
        divisor, (low, high) = below.value, below.value.ends
        if not divisor.terms and divisor.constant:
            return Term(above * (1 / divisor.constant), below.gaps)
        ends, centre = (-math.inf, math.inf), above.constant / (divisor.constant or math.inf)
        if low > 0 or high < 0:
            corners = [x / y if math.isfinite(y) else 0.0 for x in above.ends for y in (low, high)]
            ends = min(corners), max(corners)
        ratio = self.program.variable(*ends, 0, centre)
        is_ratio = Product(above, (ratio, divisor), (ends, (low, high)))
        is_undefined = equal(divisor) if low <= 0 <= high else FALSE
        return self._unless(is_undefined, Term(ratio, below.gaps), is_ratio, must_be_finite)

    def _logarithm(self, of: Term, must_be_finite: bool) -> Term:
        x, (low, high) = of.value, of.value.ends
        if not x.terms and x.constant > 0:
            return Term(Linear.of(math.log(x.constant)), of.gaps)
        ends = (math.log(low), math.log(high)) if low > 0 else (-math.inf, math.inf)
        y = self.program.variable(*ends, 0, math.log(x.constant) if x.constant > 0 else 0)
        is_log = following(x, y, np.log, _TINY, _LARGEST)
        is_undefined = at_most(x) if low <= 0 else FALSE
        return self._unless(is_undefined, Term(y, of.gaps), is_log, must_be_finite)

    def _unless(
        self, is_undefined: Constraint, result: Term, meaning: Constraint, must_be_finite: bool
    ) -> Term:
        """The result has its `meaning`, unless it is a gap, or undefined and so perhaps a gap."""
        undefined = FALSE if must_be_finite else is_undefined
        is_gap = Linear() if undefined is FALSE else self.program.variable(0, 1, 1)
        self.program.require(either(all_of(meaning, at_most(is_gap)), undefined, result.is_gap))
        return Term(result.value, result.gaps + is_gap)

    def _looked_up(self, code: Term, entries: Floats) -> Term:
        start = int(code.value.constant)
        if not code.value.terms:
            entry = Term.of(entries[start])
            return Term(entry.value, entry.gaps + code.gaps)
        codes, found = np.arange(float(len(entries))), []
        for heights in (np.nan_to_num(entries), np.isnan(entries).astype(float)):
            step = float(not (heights % 1).any())
            found.append(Linear.of(heights[start]))
            if np.ptp(heights):
                found[-1] = self.program.variable(
                    heights.min(), heights.max(), step, heights[start]
                )
                self.program.require(Lookup(code.value, found[-1], codes, heights))
        return Term(found[0], found[1] + code.gaps)
