"""Branching for a network: on the input of a unit, or on the position of a move."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.branching import by_rising_ceilings, least_cost
from stockade.attacks.solvers.networks.moves import NetworkMoves
from stockade.attacks.solvers.networks.program import NetworkProgram, Splits
from stockade.attacks.solvers.networks.ranges import MoveRanges
from stockade.detectors.views.networks import Network
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import Space

# Work is about the number of multiplications that would take as long.
_WORK_OF_A_NODE, _WORK_OF_A_CELL = 1_000_000, 15
_FIRST_TRY = 0.15
_ACCURACY_OF_CURVES = 0.96
_STRETCHES = 1 + np.array([0, 2e-6, 2e-5, 2e-4, 2e-3, 0.01, 0.03, 0.1, 0.2, 0.4])[:, None]
# A program's solution goes this share further than needed, to pass in spite of its tolerances.
_OVERSHOOT = 1e-8


@dataclass(frozen=True)
class NetworkNode:
    """Ranges for the moves, and from `low` to `high` for the inputs of the units.

    `slopes` are what the parent's Lagrangian added to the price of each move, by amount.
    """

    ranges: MoveRanges
    low: Floats
    high: Floats
    splits: Splits = ()
    slopes: Floats | None = None

    def halves(self, unit: int, cut: float) -> tuple["NetworkNode", "NetworkNode"]:
        low, high = self.low.copy(), self.high.copy()
        low[unit], high[unit] = max(low[unit], cut), min(high[unit], cut)
        return (
            replace(self, high=high, splits=(*self.splits, (unit, -1.0, -cut))),
            replace(self, low=low, splits=(*self.splits, (unit, 1.0, cut))),
        )


class NetworkRelaxation:
    """Bounds the cost of evading a network from one sample. Costs are raised to the norm's power.

    A margin above the first of the `aims` is flagged, and one under the second passes.

    Attributes
    ----------
    cost, evasion
        The least cost known, and the positions of the moves if their evasion was found here.
    """

    def __init__(
        self,
        network: Network,
        inputs: Floats,
        moves: NetworkMoves,
        aims: tuple[float, float],
        space: Space,
        cost: float,
    ) -> None:
        self._network, self._inputs, self._moves, self._aims = network, inputs, moves, aims
        self._space, self.cost, self.ceiling, self.work = space, cost, cost, 0.0
        self._depth = aims[0] - aims[1] + _OVERSHOOT * float(network.margins(inputs) - aims[1])
        self.evasion: Floats | None = None
        unbounded = np.full(network.units, np.inf)
        self._root = NetworkNode(
            MoveRanges(moves, np.zeros(len(moves)), moves.most), -unbounded, unbounded
        )

    def bound(self, known: float, most: float, work: float) -> float:
        """A cost under which there is no evasion, from the one `known` up to `most`.

        A lower ceiling makes every relaxation tighter. So if a first try at the whole cost fails,
        it proves rising shares of it.
        """

        def whole() -> float:
            return min(most, self.cost * self._accuracy() ** self._moves.power)

        self.ceiling = whole()
        bound = self._rounded_up(least_cost(self, self._root, known, _FIRST_TRY * work))
        return by_rising_ceilings(self, lambda: self._root, whole, bound, work, self._space)

    def branch(self, node: NetworkNode, bound: float) -> Iterator[tuple[float, NetworkNode | None]]:
        # The most that an evasion under the ceiling can cost.
        limit = (self._rounded_up(self.ceiling) - self._space.grain) * (1 + TOLERANCE)
        ranges = node.ranges.within(limit)
        self.work += _WORK_OF_A_NODE + _WORK_OF_A_CELL * self._moves.curves.ends.size
        if (ranges.low > ranges.high).any() or (node.low > node.high).any() or limit <= 0:
            return
        ball, free = ranges.ball(limit, self._network.units), ranges.free
        if ball.least > limit:
            return
        shifts, widths = self._moves.shifts[free], ranges.widths[free]
        start = self._inputs + ranges.starts[free] @ shifts
        program = NetworkProgram(
            self._network, shifts * widths[:, None], start, ball, node.low, node.high
        )
        if (program.low > program.high).any():
            return
        slopes = None if node.slopes is None else node.slopes[free] * widths
        solution = program.solve(self._aims[0], self._depth, node.splits, slopes)
        if solution.ball.least <= limit:
            program.narrow(solution.ball)
        self.work += program.work
        if solution.ball.least > limit:
            return

        self._try(ranges.amounts(solution.x))
        bound, slopes = self._rounded_up(solution.ball.least), np.zeros(len(self._moves))
        slopes[free] = (solution.ball.linear - ball.linear)[: len(free)] / (widths + 1e-100)
        node = NetworkNode(
            ranges.narrowed(solution.ball), program.low, program.high, node.splits, slopes
        )
        faults, cuts = ranges.faults(solution.x, limit)
        if faults.max(initial=0) > solution.faults.max():
            move = int(faults.argmax())
            halves = node.ranges.halves(move, cuts[move])
            yield from ((bound, replace(node, ranges=half)) for half in halves)
        elif solution.faults.any():
            unit = int(solution.faults.argmax())
            middle = (node.low[unit] + node.high[unit]) / 2
            cut = 0.0 if self._network.activation.is_convex else middle
            yield from ((bound, half) for half in node.halves(unit, cut))
        else:
            yield bound, None

    def _accuracy(self) -> float:
        """The share of the cost that is worth proving. The rest could take endless splits."""
        is_gliding = (self._moves.rate[~self._moves.is_whole] > 0).any()
        is_piecewise_linear = self._network.activation.is_convex or not is_gliding
        return 1.0 if is_piecewise_linear and self._moves.curves.is_exact else _ACCURACY_OF_CURVES

    def _rounded_up(self, cost: float) -> float:
        return float(self._space.rounded_up(np.array(cost)))

    def _try(self, amounts: Floats) -> None:
        """Keep the cheapest evasion among some roundings and stretchings of these amounts."""
        moves = self._moves
        stretched = _STRETCHES * np.where(amounts > TOLERANCE * moves.ends(moves.most), amounts, 0)
        positions = moves.first(np.concatenate([stretched, stretched - moves.has_even_steps / 2]))
        positions = np.minimum(positions, moves.most)
        margins = self._network.margins(self._inputs + moves.ends(positions) @ moves.shifts)
        costs = np.where(margins < self._aims[1], moves.prices(positions).sum(axis=1), np.inf)
        best = costs.argmin()
        if costs[best] < self.cost * (1 - TOLERANCE) and not moves.clashes(positions[best]).any():
            self.cost, self.evasion = costs[best], positions[best]
            self.ceiling = min(self.ceiling, self.cost)
