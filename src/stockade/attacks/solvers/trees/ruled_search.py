"""One sample's search over a forest's states, under the rules between columns.

The trees are bounded as without rules, with each state priced by its column's own move, and for
nothing where rules can drive the column. What a box really costs is asked of the rules' program.
"""

import math
from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.programs.ranges import Cheapest, RangeProgram, Ranges, RuledEdit
from stockade.attacks.solvers.programs.sample import RESCALE
from stockade.attacks.solvers.programs.search import SLACK
from stockade.attacks.solvers.trees import greedy
from stockade.attacks.solvers.trees.blocks import Blocks
from stockade.attacks.solvers.trees.boxes import Box
from stockade.attacks.solvers.trees.branching import just_under
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.pricing import home_states, state_prices
from stockade.attacks.solvers.trees.walking import margin_at
from stockade.threat.edits import Change
from stockade.threat.space import Space

# A share of the cost to prove, and a share of the work for that. The first success ends it, and so
# does the next failure.
_RUNGS = ((0.3, 1 / 16), (0.55, 1 / 8), (0.75, 1 / 4), (0.9, 1 / 2))
# What one box and one linear program take in Python, as work.
_BOX, _PROGRAM = 20_000, 60_000


class RuledSearch:
    """Costs are raised to the norm's power. `changes` make the cheapest evasion that it found."""

    def __init__(
        self,
        layout: ForestLayout,
        blocks: Blocks,
        space: Space,
        row: int,
        sample: Floats,
        aim: float,
    ) -> None:
        assert space.rules is not None
        self._layout, self._blocks, self._space = layout, blocks, space
        self._row, self._sample, self._aim = row, sample, aim
        self._ruled = np.flatnonzero(np.isin(layout.columns, space.rules.columns))
        self._is_driven = np.isin(layout.columns, space.rules.driven)
        self.changes: list[Change] = []

    def bound(self, known: float, ceiling: float, work: int) -> float:
        """Search from a `known` bound up to `ceiling`, which is out of reach or already met."""
        limits, is_driven = self._layout.limits, self._is_driven
        free = limits._replace(
            low=np.where(is_driven, -np.inf, limits.low),
            high=np.where(is_driven, np.inf, limits.high),
            cost=limits.cost * ~is_driven,
            rate=limits.rate * ~is_driven,
        )
        self._cost, self._spent = ceiling, 0
        self._prices = state_prices(self._layout.states, free, self._sample, ceiling)
        self._program = self._new_program()
        start = self._prices.home.copy()
        self._descend(start, self._prices.price, 2 * ceiling)
        self._follow(start)
        if (bound := self._proven(self._ceiling, work)) is not None:
            return bound
        for height, share in _RUNGS:
            if (limit := self._ceiling * height**self._space.power) >= known:
                if (bound := self._proven(limit, int(work * share))) is None:
                    break
                known = max(known, bound)
        return known

    @property
    def _ceiling(self) -> float:
        """The most that a new evasion may cost."""
        return just_under(self._cost * (1 - 3 * SLACK * (not self._space.grain)), self._space.grain)

    @property
    def _work(self) -> int:
        return self._spent + _PROGRAM * self._program.solved

    def _new_program(self) -> RangeProgram:
        return RangeProgram(self._space, self._row, self._layout.columns[self._ruled], self._cost)

    def _proven(self, limit: float, work: int) -> float | None:
        """Search all within `limit`, depth first. Returns a bound, or None if the work ran out."""
        boxes: list[tuple[Box, Cheapest | None]] = [
            (Box(self._blocks, np.isfinite(self._prices.price), 0.0), None)
        ]
        self._floor, self._guessing, end = math.inf, 0, self._work + work
        while boxes and self._work < end:
            self._spent += _BOX
            boxes += self._parts(*boxes.pop(), min(limit, self._ceiling), work - (end - self._work))
        if boxes:
            return None
        beyond = min(limit, self._ceiling) + 1e-9 * self._space.grain
        return float(self._space.rounded_up(np.array([min(beyond, self._floor)]))[0])

    def _parts(
        self, box: Box, answer: Cheapest | None, ceiling: float, done: int
    ) -> Iterator[tuple[Box, Cheapest | None]]:
        """What is left of a box, given the `answer` for a box that held it."""
        layout, price = self._layout, self._prices.price
        if (narrower := self._narrowed(box, ceiling)) is None:
            return
        point, relaxed, extra = (box := narrower).cheapest(price)
        margin, ranges = margin_at(layout.trees, point), self._ranges(box)
        if relaxed > ceiling:
            return
        if margin < self._aim or self._is_driven.any():
            if not (answer and answer.edit and ranges.have(answer.edit.values).all()):
                answer = self._program.cheapest(ranges, self._ceiling)
            others = relaxed - price[point[self._ruled]].sum()
            if (least := max(others + answer.bound, relaxed)) > ceiling:
                return
            self._spare_others(box, extra, ceiling - others - answer.bound)
            if answer.edit:
                margin = margin_at(layout.trees, point := self._with(point, answer.edit))
                if margin < self._aim:
                    self._keep(point, answer.edit)
                    self._floor = min(self._floor, least)
                    return
            if cut := self._unclear_state(box, point, must_cut=margin < self._aim):
                yield from ((it, answer) for it in box.halves(*cut))
                return
            if margin < self._aim:
                self._floor = min(self._floor, least)
                return
        division = box.divided(extra, ceiling - relaxed, margin, self._aim, layout.size)
        self._spent += division.work
        if division.guess is not None and self._guessing < done / 4:
            before = self._work
            self._descend(division.guess, price, 2 * self._cost)
            self._follow(division.guess)
            self._guessing += self._work - before
        yield from ((it, answer) for it in division.parts)

    def _narrowed(self, box: Box, ceiling: float) -> Box | None:
        """Without the states that the rules put out of reach."""
        point, relaxed, _ = box.cheapest(self._prices.price)
        if relaxed > ceiling:
            return None
        paid = self._prices.price[point[self._ruled]]
        if (ranges := self._program.narrowed(self._ranges(box), ceiling - relaxed, paid)) is None:
            return None
        low, high = np.full((2, len(self._layout.columns)), [[-np.inf], [np.inf]])
        low[self._ruled], high[self._ruled] = ranges.low, ranges.high
        states, counts = self._layout.states, np.diff(box.blocks.first_state)
        is_out = states.most[box.blocks.states] < low.repeat(counts)
        is_out |= states.least[box.blocks.states] > high.repeat(counts)
        return box._replace(open=box.open & ~is_out)

    def _spare_others(self, box: Box, extra: Floats, room: float) -> None:
        """Put out of reach what the other columns cannot afford beside the rules' columns."""
        is_other = np.ones(len(self._layout.columns), bool)
        is_other[self._ruled] = False
        extra[is_other.repeat(np.diff(box.blocks.first_state)) & (extra > room)] = np.inf

    def _ranges(self, box: Box) -> Ranges:
        states, starts = self._layout.states, box.blocks.first_state[:-1]
        least, most = states.least[box.blocks.states], states.most[box.blocks.states]
        is_number = box.open & ~np.isnan(least)
        return Ranges(
            np.minimum.reduceat(np.where(is_number, least, np.inf), starts)[self._ruled],
            np.maximum.reduceat(np.where(is_number, most, -np.inf), starts)[self._ruled],
            np.logical_or.reduceat(box.open & ~is_number, starts)[self._ruled],
        )

    def _with(self, point: Ints, edit: RuledEdit) -> Ints:
        """The point, with the rules' columns as this edit leaves them."""
        values, point = self._sample.copy(), point.copy()
        values[self._ruled] = edit.values
        point[self._ruled] = home_states(self._layout.states, values[None])[0, self._ruled]
        return point

    def _unclear_state(self, box: Box, point: Ints, must_cut: bool) -> tuple[int, int] | None:
        """Where to cut a box whose ranges hide that it lacks this point, or that it `must_cut`."""
        first, states, most, cut = box.blocks.first_state, box.blocks.states, 1, None
        for column in self._ruled.tolist():
            its = slice(first[column], first[column + 1])
            left = states[its][box.open[its]]
            if left[0] < point[column] < left[-1] and point[column] not in left:
                return column, int(point[column])
            if must_cut and len(left) > most:
                most, cut = len(left), (column, int(left[len(left) // 2]))
        return cut

    def _follow(self, point: Ints) -> None:
        """Seek evasions that obey the rules, near a point that may not."""
        states, home = self._layout.states, self._prices.home
        moved = np.flatnonzero((point != home)[self._ruled])
        is_driven = self._is_driven[self._ruled[moved]]
        # All the columns' own moves together, and then each driven column by itself.
        for pinned in (moved[~is_driven], *moved[is_driven, None]):
            ends = np.full(len(self._ruled), np.inf)
            ranges = Ranges(-ends, ends, ends > 0)
            at = point[self._ruled[pinned]]
            is_gap = np.isnan(states.least[at])
            ranges.low[pinned] = np.where(is_gap, np.inf, states.least[at])
            ranges.high[pinned] = np.where(is_gap, -np.inf, states.most[at])
            ranges.may_be_gap[pinned] = is_gap
            if edit := self._program.cheapest(ranges, self._ceiling).edit:
                self._complete(self._with(point, edit), edit)

    def _complete(self, point: Ints, edit: RuledEdit) -> None:
        """Descend in the other columns alone."""
        first, price = self._layout.states.first, self._prices.price.copy()
        for column in self._ruled:
            price[first[column] : first[column + 1]] = np.inf
        price[point[self._ruled]] = 0
        self._descend(point, price, 2 * self._cost)
        if margin_at(self._layout.trees, point) < self._aim:
            self._keep(point, edit)

    def _descend(self, point: Ints, price: Floats, limit: float) -> None:
        trees, first = self._layout.trees, self._layout.states.first
        self._spent += greedy.descend(trees, first, price, point, self._aim, limit, 1.0)[1]

    def _keep(self, point: Ints, edit: RuledEdit) -> None:
        point = point.copy()
        point[self._ruled] = self._prices.home[self._ruled]
        if (cost := edit.cost + self._prices.price[point].sum()) < self._cost:
            before, after = self._sample[None], self._prices.value[point][None]
            others = self._space.edits_to(
                np.array([self._row]), self._layout.columns, before, after
            )
            self._cost, self.changes = cost, [*edit.changes, *others.changes(0)]
            if cost * RESCALE < self._program.limit:
                self._spent, self._program = self._work, self._new_program()
