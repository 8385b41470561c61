"""Checks each proposed evasion with the user's model, and keeps the best costs and bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, groups
from stockade.attacks.problem import Problem
from stockade.attacks.queries import Refusals, answers
from stockade.threat.edits import Edits
from stockade.threat.limits import LEAST_COST, exceeds, is_met

REFUTED = "the model passed an edit that cost less than a bound"
SPELLS_MORE = "the normaliser can join the single letters of `vocabulary` into other words"
ANY_CATEGORY = "a rule computes with a category that could be anything, so declare its `values`"
# An evasion this much cheaper than a bound shows that the proof is wrong, not merely rounded.
_REFUTING = 1e-6


@dataclass(frozen=True)
class Findings:
    """What one verifier knows of some rows, for another to take over."""

    rows: Ints
    edits: Edits
    cost: Floats
    method: Any
    bound: Floats
    refused: int
    doubt: str | None
    shortfall: str | None


class Verifier:
    """Keeps, for each sample, the cheapest evasion that it has seen work and the best bound.

    It trusts nothing about a candidate: it prices it by the threat model, builds the raw sample
    and asks the user's model. Nor does it trust a bound: one that is refuted voids them all, and
    `doubt` then says why.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.cost = np.where(problem.flagged, np.inf, 0.0)
        self.method = np.full(len(self.cost), "", dtype=object)
        self._bound = np.zeros(len(self.cost))
        self.doubt: str | None = SPELLS_MORE if problem.space.vocabulary_spells_more else None
        if problem.space.limits.lacks_choices:
            self.doubt = ANY_CATEGORY
        # Whether any bound came from a view of the model, and not only from its answers.
        self.saw_inside = False
        # What the last solver whose proofs count said of their limits.
        self.shortfall: str | None = None
        self.was_searched = np.zeros(len(self.cost), bool)
        # A row's best edits are at a place in one accepted batch. Batch 0 stands for none.
        self._accepted: dict[int, Edits] = {}
        self._batch_of, self._place = np.zeros((2, len(self.cost)), np.int64)
        self.refusals = Refusals()

    def submit(self, edits: Edits, method: str, is_check: bool = False) -> tuple[Floats, Bools]:
        """Each candidate's score, and whether it passes as benign, within the budget or not.

        One that breaks the threat model, or that the model fails on, has an infinite score. A
        check seeks out the extremes, so its failures are not counted.
        """
        return self._weigh(edits, method, None if is_check else self.refusals, needs_scores=True)

    def confirm(self, edits: Edits, method: str) -> Bools:
        """As `submit`, for a solver that needs no scores. An estimator is then asked just once."""
        return self._weigh(edits, method, self.refusals, needs_scores=False)[1]

    def _weigh(
        self, edits: Edits, method: str, refusals: Refusals | None, needs_scores: bool
    ) -> tuple[Floats, Bools]:
        costs = self._problem.space.costs(edits)
        scores, passes = np.full(len(edits), np.inf), np.zeros(len(edits), bool)
        legal = np.flatnonzero(np.isfinite(costs))
        scores[legal], passes[legal] = answers(
            self._problem, edits.take(legal), refusals, needs_scores
        )
        self._confront(edits.rows[passes], costs[passes])

        better = passes & (costs < self.cost[edits.rows]) & ~exceeds(costs, self._problem.budget)
        cheapest_first = np.flatnonzero(better)[np.argsort(costs[better], kind="stable")]
        rows, first = np.unique(edits.rows[cheapest_first], return_index=True)
        if len(rows):
            self.cost[rows], self.method[rows] = costs[cheapest_first[first]], method
            self._accept(edits.take(cheapest_first[first]))
        return scores, passes

    def prove(self, rows: Ints, bounds: Floats) -> None:
        """Record that these samples have no evasion that costs less than their bounds."""
        if self.doubt is None:
            # Solvers charge for each word, but in these samples one change may alter several.
            holds = (bounds > 0) & ~self._problem.space.has_linked_words(rows)
            bounds = np.where(holds, np.maximum(bounds, LEAST_COST), 0)
            self._bound[rows] = np.maximum(self._bound[rows], bounds)
            self._confront(rows, self.cost[rows])

    def prove_one_change(self, rows: Ints, least_price: float) -> None:
        """Record that these flagged samples must change, whatever the model and their words."""
        if self.doubt is None:
            self._bound[rows] = np.maximum(self._bound[rows], least_price)

    def void(self, doubt: str | None) -> None:
        """Drop every bound, now and later, for this reason. None is no reason."""
        if doubt is not None:
            self._bound[:], self.doubt = 0.0, self.doubt or doubt

    def lower_bound(self, rows: Ints) -> Floats:
        cost, bound = self.cost[rows], self._bound[rows]
        return np.where(exceeds(cost, bound), bound, cost)

    def is_settled(self, rows: Ints) -> Bools:
        """Whether nothing is left to learn: the cost is exact, or the sample is safe."""
        bound = self.lower_bound(rows)
        return np.asarray((bound == self.cost[rows]) | exceeds(bound, self._problem.budget))

    def is_exact(self, rows: Ints) -> Bools:
        """Whether they are settled, or would be but for the step past the boundary."""
        return is_met(self.lower_bound(rows), self.cost[rows], self._problem.budget)

    def findings(self, rows: Ints, with_refusals: bool = False) -> Findings:
        arrays = self.cost[rows], self.method[rows], self._bound[rows]
        refused = self.refusals.count * with_refusals
        return Findings(rows, self.best(rows), *arrays, refused, self.doubt, self.shortfall)

    def adopt(self, findings: Findings) -> None:
        """Take over from a verifier of the same problem, which knew all that this one does."""
        rows = findings.rows
        self.cost[rows], self.method[rows] = findings.cost, findings.method
        self._bound[rows] = findings.bound
        self._accept(findings.edits)
        self.refusals.count += findings.refused
        self.shortfall = findings.shortfall or self.shortfall
        self.void(self.doubt or findings.doubt)

    def best(self, rows: Ints | None = None) -> Edits:
        """One candidate for each of these targets, or all; with no changes where none was found."""
        rows = self._problem.targets if rows is None else rows
        if not (by_batch := groups(self._batch_of[rows])):
            return Edits.none(rows)
        found = Edits.joined(
            self._accepted[number].take(self._place[rows[at]]) if number else Edits.none(rows[at])
            for number, at in by_batch
        )
        return found.take(np.argsort(np.concatenate([at for _, at in by_batch])))

    def _accept(self, edits: Edits) -> None:
        number = len(self._accepted) + 1
        self._accepted[number] = edits
        self._batch_of[edits.rows], self._place[edits.rows] = number, np.arange(len(edits))

    def _confront(self, rows: Ints, costs: Floats) -> None:
        """Hold the bounds of these samples against evasions that cost so much."""
        if (costs < self._bound[rows] * (1 - _REFUTING)).any():
            self.void(REFUTED)
