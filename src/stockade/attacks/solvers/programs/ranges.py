"""What the rules make of a sample whose columns are held to some ranges."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.programs.constraints import FALSE, all_of, between, either
from stockade.attacks.solvers.programs.linear import Linear
from stockade.attacks.solvers.programs.products import Product
from stockade.attacks.solvers.programs.propagation import lowest, narrow
from stockade.attacks.solvers.programs.sample import SampleProgram
from stockade.attacks.solvers.programs.search import cheapest
from stockade.threat.edits import Change, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import Space

# Linear programs for each question.
_WORK = 40


class Ranges(NamedTuple):
    """For each of some columns, the numbers that it may hold, and whether it may be a gap."""

    low: Floats
    high: Floats
    may_be_gap: Bools

    def have(self, values: Floats) -> Bools:
        is_inside = (self.low <= values) & (values <= self.high)
        return np.where(np.isnan(values), self.may_be_gap, is_inside)


class RuledEdit(NamedTuple):
    """Allowed `changes` in the rules' columns, and the `values` of those that were asked about."""

    cost: float
    changes: list[Change]
    values: Floats


class Cheapest(NamedTuple):
    """The cheapest `edit` found within some ranges, and a `bound` on any."""

    bound: float
    edit: RuledEdit | None


class RangeProgram:
    """Answers for one row and some `columns` of the rules. Costs are raised to the norm's power."""

    def __init__(self, space: Space, row: int, columns: Ints, limit: float) -> None:
        assert space.rules is not None
        self._space, self._rows, self.limit = space, np.array([row]), limit
        self._program = program = SampleProgram(space, row, limit)
        self._columns, self._places = columns.tolist(), space.rules.columns.searchsorted(columns)
        self._terms = [program.columns[it] for it in self._columns]
        self._old = space.rules.originals(self._rows)[0, self._places]
        self._known: dict[bytes, Cheapest] = {}

        values = [it.value for it in self._terms]
        self._constants = np.array([it.constant for it in values])
        self._blur = np.array([it.size for it in values]) * space.rules.tolerance
        self._sides = self._dense([*values, *(-it for it in values)])
        rows = np.zeros((len(program.root.rows), len(program.variables)))
        for weights, it in zip(rows, program.root.rows, strict=True):
            weights[list(it.places)] = it.weights
        self._weights = np.vstack([self._sides, rows])
        self._most = np.array([it.most for it in program.root.rows])
        self._ends = np.array([it[1:3] for it in program.variables]).reshape(-1, 2).T

        # By variable: the price of moving it at all, that of each unit, and its column's place.
        self._fixed, self._rate = np.zeros((2, len(program.variables)))
        self._column_of = np.full(len(program.variables), -1)
        for column, (length, fixed, rate) in program.moves.items():
            for (at, *_), unit in length.terms.items():
                self._fixed[at], self._rate[at] = fixed, rate * unit
                self._column_of[at] = self._columns.index(column) if column in self._columns else -1
        for times, price in zip(program.acts, space.action_prices, strict=True):
            for (at, *_), unit in times.terms.items():
                self._rate[at] = price * unit

    @property
    def solved(self) -> int:
        """How many linear programs it has taken."""
        return self._program.solved

    def narrowed(self, ranges: Ranges, room: float, paid: Floats) -> Ranges | None:
        """Narrower ranges, if so much is `paid` in each column and `room` is left; or None."""
        if (
            ends := self._variables_within(ranges, room + np.append(paid, 0)[self._column_of])
        ) is None:
            return None
        falls, rises = lowest(self._sides, *ends).reshape(2, -1) - self._blur
        return Ranges(self._constants + falls, self._constants - rises, ranges.may_be_gap)

    def _variables_within(self, ranges: Ranges, allowed: Floats) -> tuple[Floats, Floats] | None:
        """The range of each variable, if so much may be spent on it."""
        allowed = allowed * (1 + TOLERANCE)
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(
                self._rate > 0, allowed ** (1 / self._space.power) / self._rate, np.inf
            )
        reach[self._fixed > allowed] = 0
        low, high = np.maximum(self._ends[0], -reach), np.minimum(self._ends[1], reach)
        limits = np.append(ranges.high - self._constants, self._constants - ranges.low)
        limits += np.tile(self._blur, 2)
        limits[np.tile(ranges.may_be_gap, 2)] = np.inf
        is_possible = narrow(self._weights, np.append(limits, self._most), low, high)
        return (low, high) if is_possible else None

    def cheapest(self, ranges: Ranges, limit: float) -> Cheapest:
        """Limits must not rise from one question to the next."""
        if (key := b"".join(it.tobytes() for it in ranges)) not in self._known:
            self._known[key] = self._solved(ranges, limit)
        return self._known[key]

    def _solved(self, ranges: Ranges, limit: float) -> Cheapest:
        space, program, within = self._space, self._program, []
        tolerance = space.rules.tolerance if space.rules else 0.0
        for term, low, high, may_be_gap in zip(
            self._terms, *(it.tolist() for it in ranges), strict=True
        ):
            inside = between(term.value, low, high, tolerance) if low <= high else FALSE
            within.append(
                either(all_of(inside, term.is_number), term.is_gap if may_be_gap else FALSE)
            )
        # No tolerance may move a column out of its own value for nothing.
        within += [program.causes[it] for it in compress(self._columns, ~ranges.have(self._old))]
        if not (variables := self._variables_within(ranges, np.full(len(self._rate), limit))):
            return Cheapest(math.inf, None)
        within += [it.within(*variables) for it in program.root.waiting if isinstance(it, Product)]
        ends = dict(zip(self._columns, zip(ranges.low, ranges.high, strict=True), strict=True))

        def accept(solution: Sequence[float]) -> RuledEdit | None:
            changes = list(program.changes(solution, ends))
            edits = Edits.of(self._rows, [changes])
            values = space.ruled_cells(edits).new[0, self._places]
            if not ranges.have(values).all() or math.isinf(cost := space.costs(edits)[0]):
                return None
            return RuledEdit(cost**space.power, changes, values)

        return Cheapest(*cheapest(program, all_of(*within), limit, _WORK, accept))

    def _dense(self, sums: list[Linear]) -> Floats:
        weights = np.zeros((len(sums), len(self._program.variables)))
        for row, linear in zip(weights, sums, strict=True):
            row[[it.place for it in linear.terms]] = list(linear.terms.values())
        return weights
