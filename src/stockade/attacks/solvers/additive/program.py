"""One sample's program for an additive model: the rules, and a fall of the margin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, groups
from stockade.attacks.solver import PAST_BUDGET
from stockade.attacks.solvers.additive.moves import Moves
from stockade.attacks.solvers.programs.constraints import (
    FALSE,
    TRUE,
    Constraint,
    all_of,
    at_most,
    either,
    equal,
)
from stockade.attacks.solvers.programs.curves import Lookup, following, steps_of
from stockade.attacks.solvers.programs.linear import Linear
from stockade.attacks.solvers.programs.sample import RESCALE, SampleProgram
from stockade.attacks.solvers.programs.search import cheapest
from stockade.attacks.solvers.programs.translation import Term
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.edits import SET, Change, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD

# HiGHS branches on many short counts faster than we do, but takes long to start.
_FEW_MOVES, _MOST_COUNTED = 8, 10_000


@dataclass(frozen=True)
class AdditiveProgram:
    """The sample in this `row`, and the `moves` of its columns outside the rules."""

    view: AdditiveView
    space: Space
    row: int
    moves: Moves

    def cheapest(
        self, need: float, passes: float, known: float, work: int
    ) -> tuple[float, list[Change]]:
        """A bound for lowering the margin by `need`, and an edit that takes it to `passes`.

        No edit is sought that costs more than is `known`.
        """
        space, limit = self.space, (known * PAST_BUDGET) ** self.space.power
        program = SampleProgram(space, self.row, limit)
        amounts = self._amounts(program)
        rises = [self._rise(program, column, term) for column, term in program.columns.items()]
        rises += [it * -gain for it, gain in zip(amounts, self.moves.gain.tolist(), strict=True)]

        def accept(values: Sequence[float]) -> tuple[float, list[Change]] | None:
            taken = np.array([it.at(values) for it in amounts])
            taken = np.where(self.moves.whole, taken.round(), np.where(taken > 1e-14, taken, 0))
            others = replace(self.moves, row=self.moves.row * 0).as_edits(taken, self._rows, space)
            edits = Edits.of(self._rows, [[*program.changes(values), *others.changes(0)]])
            (cost,) = space.costs(edits)
            is_good = cost < np.inf and self.view.margins(space.contents(edits).values)[0] <= passes
            return (cost, edits.changes(0)) if is_good else None

        least, found = cheapest(program, at_most(Linear.sum(rises), -need), limit, work, accept)
        cost, changes = found or (known, [])
        if 0 < cost**space.power * RESCALE < limit and not space.grain:
            bound, better = self.cheapest(need, passes, cost, work)
            return bound, better or changes
        bounds = space.rounded_up(np.clip([least], 0, limit))
        return float(bounds[0] ** (1 / space.power)), changes

    @property
    def _rows(self) -> Any:
        return np.array([self.row])

    def _amounts(self, program: SampleProgram) -> list[Linear]:
        """How much is taken of each move outside the rules, at most one in a column."""
        moves, power, amounts = self.moves, self.space.power, []
        most = np.minimum(moves.most, program.limit ** (1 / power) / moves.price)
        most = np.where(moves.whole, np.floor(most + TOLERANCE), most)
        for price, least, high, is_whole, is_jump in zip(
            *(it.tolist() for it in (moves.price, moves.least, most, moves.whole, moves.sign == 0)),
            strict=True,
        ):
            is_counted = is_whole and high <= _MOST_COUNTED and len(moves) > _FEW_MOVES
            amount = program.integer(high) if is_counted else program.variable(0, high, is_whole)
            if power == 1 or is_jump:
                program.cost += amount * price**power
            else:
                program.charge(amount * price, power)
            if least > is_whole:
                program.require(either(at_most(amount), at_most(-amount, -least)))
            amounts.append(amount)
        for _, its in groups(moves.column):
            if len(its := its[most[its] > 0]) > 1:
                program.require(at_most(Linear.sum(amounts[it] * (1 / most[it]) for it in its), 1))
        if program.growth:
            self._charge_for_lengths(program, amounts)
        return amounts

    def _charge_for_lengths(self, program: SampleProgram, amounts: list[Linear]) -> None:
        """A text grows or shrinks only by words that are paid for, useful or not."""
        words = np.flatnonzero(self.moves.kind != SET)
        paid = Linear.sum(amounts[it] * self.moves.price[it] for it in words)
        paid += program.charge(Linear())
        for column, (fall, rise) in program.growth.items():
            change = Linear(0.0, program.columns[column].value.terms)
            program.require(at_most(-change - paid * fall))
            if math.isfinite(rise):
                program.require(at_most(change - paid * rise))
            else:
                adds = at_most(-paid, -self.space.word_price(column, ADD))
                program.require(either(at_most(change - paid * fall), adds))

    def _rise(self, program: SampleProgram, column: int, term: Term) -> Linear:
        """How far a column of the rules raises the margin."""
        x, view = term.value, self.view
        if column in self.space.lexicons or not (x.terms or term.gaps.terms):
            return Linear()
        old = self._effects(column, self.space.table.at(self._rows, np.array([column])))[0]
        if view.dependence[column] <= Dependence.AFFINE:
            start = self._effects(column, [x.constant])[0] - old
            line = Linear(start, (x * float(view.slope[column])).terms)
            if not term.gaps.ends[1]:
                return line
        rise = program.variable(-math.inf, math.inf)
        is_line = view.dependence[column] <= Dependence.AFFINE
        options = [
            all_of(
                term.is_number,
                equal(rise - line) if is_line else self._curve(column, x, rise + old),
            )
        ]
        if term.gaps.ends[1] and (self.space.loosened.has_gaps[column]):
            options.append(
                all_of(term.is_gap, equal(rise, self._effects(column, [np.nan])[0] - old))
            )
        program.require(either(*options))
        return rise

    def _curve(self, column: int, x: Linear, effect: Linear) -> Constraint:
        """That the effect is what the model makes of `x`, as far as that can be told."""
        view, limits = self.view, self.space.limits
        if view.dependence[column] == Dependence.STEP and column not in limits.choices:
            below = view.cut[[column]]
            above = self.space.table.beside(np.array([column]), below, 1)
            sides = at_most(x, float(below[0])), at_most(-x, -float(above[0]))
            heights = self._effects(column, [*below, *above])
            return either(
                *(all_of(it, equal(effect, y)) for it, y in zip(sides, heights, strict=True))
            )
        if view.dependence[column] == Dependence.MONOTONE and column not in limits.choices:
            floor, table = view.floor[[column]], self.space.table
            start = table.beside(np.array([column]), floor, 1)[0] if floor > -np.inf else -np.inf
            curve = partial(self._effects, column)
            is_refused = limits.refused.get(column) == (-math.inf, floor[0])
            # What the model makes of values under the curve's start is left open.
            under = at_most(x, floor[0]) if x.ends[0] <= floor[0] and not is_refused else FALSE
            return either(following(x, effect, curve, start, table.largest[column]), under)
        if (points := limits.choices.get(column, steps_of(x))) is None:
            return TRUE
        points = np.union1d(points, self.space.table.at(self._rows, np.array([column])))
        points = points[
            ~np.isnan(points) & ~limits.is_refused(np.full(len(points), column), points)
        ]
        return Lookup(x, effect, points, self._effects(column, points))

    def _effects(self, column: int, values: Any) -> Floats:
        return self.view.effect(np.full(len(values), column), np.asarray(values))
