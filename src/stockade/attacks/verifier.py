"""Attacks propose; the verifier decides."""

import numpy as np
from scipy import sparse

from stockade.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds

_MOST_IN_A_BATCH = 10_000
_CELLS_IN_A_BATCH = 10_000_000
# An evasion this much cheaper than a bound shows that the proof is wrong, not merely rounded.
_REFUTING = 1e-6


class Verifier:
    """Keeps, for each sample, the cheapest evasion that it has seen work and the best bound.

    It trusts nothing about a candidate: it prices it by the threat model, builds the raw sample
    and asks the user's model.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.cost = np.where(problem.flagged, np.inf, 0.0)
        self.method = np.full(len(self.cost), "", dtype=object)
        self._bound = np.zeros(len(self.cost))
        self._accepted = [Edits.none(problem.targets)]
        table = problem.space.table
        fitting = (
            _MOST_IN_A_BATCH if sparse.issparse(table.raw) else _CELLS_IN_A_BATCH // table.width
        )
        self._batch = int(np.clip(fitting, 1, _MOST_IN_A_BATCH))

    def submit(self, edits: Edits, method: str) -> tuple[Floats, Bools]:
        """Each candidate's score, and whether it passes as benign, within the budget or not.

        A candidate that breaks the threat model never reaches the model: its score is infinite.
        """
        space, detector = self._problem.space, self._problem.detector
        costs = space.costs(edits)
        scores, passes = np.full(len(edits), np.inf), np.zeros(len(edits), bool)
        legal = np.flatnonzero(np.isfinite(costs))
        for start in range(0, len(legal), self._batch):
            batch = legal[start : start + self._batch]
            samples = space.samples(edits.take(batch))
            scores[batch], flagged = detector.judge(
                samples, "the changes that the threat model allows"
            )
            passes[batch] = ~flagged

        better = passes & (costs < self.cost[edits.rows]) & ~exceeds(costs, self._problem.budget)
        cheapest_first = np.flatnonzero(better)[np.argsort(costs[better], kind="stable")]
        rows, first = np.unique(edits.rows[cheapest_first], return_index=True)
        if len(rows):
            self.cost[rows], self.method[rows] = costs[cheapest_first[first]], method
            self._accepted.append(edits.take(cheapest_first[first]))
        return scores, passes

    def prove(self, rows: Ints, bounds: Floats) -> None:
        """Record that these samples have no evasion that costs less than their bounds."""
        self._bound[rows] = np.maximum(self._bound[rows], bounds)

    def lower_bound(self, rows: Ints) -> Floats:
        cost, bound = self.cost[rows], self._bound[rows]
        refuted = cost < bound * (1 - _REFUTING)
        return np.where(refuted, 0.0, np.where(exceeds(cost, bound), bound, cost))

    def is_settled(self, rows: Ints) -> Bools:
        """Whether nothing is left to learn: the cost is exact, or the sample is safe."""
        bound = self.lower_bound(rows)
        return np.asarray((bound == self.cost[rows]) | exceeds(bound, self._problem.budget))

    def best(self) -> Edits:
        """One candidate for each target, in order; with no changes where no evasion was found."""
        accepted = Edits.joined(self._accepted)
        latest = np.zeros(len(self.cost), np.int64)
        np.maximum.at(latest, accepted.rows, np.arange(len(accepted)))
        return accepted.take(latest[self._problem.targets])
