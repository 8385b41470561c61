"""The solver for neural networks: evasions by descent, then a branch and bound for the cheapest."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints, one_thread
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.networks.listing import MoveLister
from stockade.attacks.solvers.networks.moves import NetworkMoves
from stockade.attacks.solvers.smooth.solver import SmoothSolver
from stockade.attacks.verifier import Verifier
from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.views.networks import Network, network_of
from stockade.threat.limits import NEARLY, TOLERANCE
from stockade.threat.space import EditedSamples

# For each sample: some hundreds of nodes.
WORK = 1.5e9
_SINGLE_ROUNDING = 4 * float(np.finfo(np.float32).eps)
_ROUNDING = 64 * float(np.finfo(float).eps)


class NetworkSolver(Solver):
    """Proves that descent's evasion is the cheapest, or finds a cheaper one."""

    name = "network"
    covers = SmoothSolver.covers

    def __init__(
        self, problem: Problem, network: Network, feature_map: FeatureMap, descent: SmoothSolver
    ) -> None:
        self._problem, self._network, self._descent = problem, network, descent
        self._land, self.rows_at_once = descent.landscape, descent.rows_at_once
        self._offsets = abs(feature_map.offset)
        self._list_moves = MoveLister(self._land, feature_map, network.weights)

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        if (network := network_of(problem.detector)) is None or problem.feature_map is None:
            return None
        descent = SmoothSolver.of(problem, rows)
        return cls(problem, network, problem.feature_map, descent) if descent else None

    def margins(self, samples: EditedSamples) -> Margins:
        land, network = self._land, self._network
        with one_thread():
            points = land.start(samples.rows).moved_to(samples.values[:, land.columns].toarray())
            terms = (abs(points.features) + self._offsets) @ abs(network.weights)
            margins = network.margins(network.inputs(points.features))
            return margins, network.sizes(terms + abs(network.bias))

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        yield from self._descent.solve(batch, verifier)
        land, space = self._land, self._problem.space
        left = np.flatnonzero(~verifier.is_exact(batch.rows))
        is_wanted = self._problem.needs_bounds and self._problem.effort > 0
        if not (len(left) and is_wanted and space.kinds_of_move <= self.covers):
            return
        rows = batch.rows[left]
        origin, bounds = land.start(rows), verifier.lower_bound(rows)
        values, aims = origin.values.copy(), np.column_stack([batch.may_pass, batch.passes])[left]
        with one_thread():
            for at, row in enumerate(rows):
                bounds[at], values[at] = self._cheapest(
                    origin.features[at], values[at], aims[at], bounds[at], verifier.cost[row]
                )
        yield rows, bounds
        edits = space.edits_to(rows, land.columns, origin.values, values)
        verifier.submit(edits.changing(), self.name)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        self._descent.descend(rows, budgets, judge)

    def _cheapest(
        self, features: Floats, values: Floats, aims: Floats, known: float, cost: float
    ) -> tuple[float, Floats]:
        """A bound for one sample, and its values in any evasion that is cheaper than `cost`."""
        from stockade.attacks.solvers.networks.relaxation import NetworkRelaxation

        network, space, work = self._network, self._problem.space, WORK * self._problem.effort
        # Branching stops once it is nearly there, but a safe sample's bound must pass the budget.
        enough = self._problem.budget * (1 + 4 * NEARLY)
        moves, unlisted = self._list_moves(values, min(cost, enough) * (1 + TOLERANCE))
        if unlisted <= known:
            return known, values
        # The runner allowed for rounding at the sample. Moves add terms of their own.
        precision = _SINGLE_ROUNDING if space.table.has_single_precision else _ROUNDING
        rounding = precision * network.sizes(moves.ends(moves.most) @ abs(moves.shifts))
        aim = aims[0] + rounding, aims[1] - rounding
        inputs = network.inputs(features)
        relaxation = NetworkRelaxation(network, inputs, moves, aim, space, cost**space.power)
        bound = relaxation.bound(known**space.power, min(unlisted, enough) ** space.power, work)
        if relaxation.evasion is not None:
            values = self._values(values, moves, relaxation.evasion)
        return bound ** (1 / space.power), values

    def _values(self, values: Floats, moves: NetworkMoves, positions: Floats) -> Floats:
        """The columns after the moves. Added words come on top of any that are left."""
        limits, values = self._land.limits, values.copy()
        targets = moves.values(positions).clip(limits.low[moves.at], limits.high[moves.at])
        for move in np.flatnonzero(positions):
            at = moves.at[move]
            adds = limits.is_word[at] and moves.stride[move]
            values[at] = targets[move] + (values[at] if adds else 0)
        return values
