"""Attacks propose; the verifier decides."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stockade.arrays import Bools, Floats, Ints, groups
from stockade.attacks.problem import Problem
from stockade.detectors.detector import ScoringError
from stockade.errors import InputError
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds

_MOST_IN_A_BATCH = 10_000
_MOST_FAILED_CALLS = 3000
_CELLS_IN_A_BATCH = 10_000_000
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
        # A row's best edits are at a place in one accepted batch. Batch 0 stands for none.
        self._accepted: dict[int, Edits] = {}
        self._batch_of, self._place = np.zeros((2, len(self.cost)), np.int64)
        self.refused = self._failed_calls = 0
        # Each is a column and a value, as one complex number.
        self._refused_changes: list[complex] = []
        table = problem.space.table
        fitting = (
            _MOST_IN_A_BATCH if sparse.issparse(table.raw) else _CELLS_IN_A_BATCH // table.width
        )
        self._batch = int(np.clip(fitting, 1, _MOST_IN_A_BATCH))

    def submit(self, edits: Edits, method: str) -> tuple[Floats, Bools]:
        """Each candidate's score, and whether it passes as benign, within the budget or not.

        One that breaks the threat model, or that the model fails on, has an infinite score.
        """
        space, detector = self._problem.space, self._problem.detector
        costs = space.costs(edits)
        scores, passes = np.full(len(edits), np.inf), np.zeros(len(edits), bool)
        legal = np.flatnonzero(np.isfinite(costs))
        waiting = [
            legal[start : start + self._batch] for start in range(0, len(legal), self._batch)
        ]
        while waiting:
            batch = waiting.pop()
            batch = batch[~self._holds_refused_change(edits.take(batch))]
            try:
                if len(batch):
                    samples = space.samples(edits.take(batch))
                    with warnings.catch_warnings(action="ignore"):
                        scores[batch], flagged = detector.judge(samples, "some edited samples")
                    passes[batch] = ~flagged
            except ScoringError as error:
                self._note_failure(edits.take(batch), error)
                waiting += np.array_split(batch, 2) if len(batch) > 1 else []

        better = passes & (costs < self.cost[edits.rows]) & ~exceeds(costs, self._problem.budget)
        cheapest_first = np.flatnonzero(better)[np.argsort(costs[better], kind="stable")]
        rows, first = np.unique(edits.rows[cheapest_first], return_index=True)
        if len(rows):
            self.cost[rows], self.method[rows] = costs[cheapest_first[first]], method
            self._accept(edits.take(cheapest_first[first]))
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

    def findings(self, rows: Ints, with_refusals: bool = False) -> Findings:
        arrays = self.cost[rows], self.method[rows], self._bound[rows]
        return Findings(rows, self.best(rows), *arrays, self.refused * with_refusals)

    def adopt(self, findings: Findings) -> None:
        """They come from a verifier of the same problem, which knew all that this one does."""
        rows = findings.rows
        self.cost[rows], self.method[rows] = findings.cost, findings.method
        self._bound[rows] = findings.bound
        self._accept(findings.edits)
        self.refused += findings.refused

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

    def _note_failure(self, edits: Edits, error: ScoringError) -> None:
        """A logarithm may be handed a negative number. Such a candidate is no evasion."""
        self._failed_calls += 1
        if self._failed_calls > _MOST_FAILED_CALLS:
            raise InputError(
                f"{error}; declare the values that it takes in the threat model, such as low = 0"
            ) from error
        if len(edits) == 1:
            self.refused += 1
            if len(edits.columns) == 1:
                self._refused_changes.append(edits.columns[0] + 1j * edits.values[0])

    def _holds_refused_change(self, edits: Edits) -> Bools:
        if not self._refused_changes:
            return np.zeros(len(edits), bool)
        refused = np.isin(edits.columns + 1j * edits.values, self._refused_changes)
        return np.bincount(edits.owners[refused], minlength=len(edits)) > 0
