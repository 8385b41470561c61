"""Exact evasion of a model whose margin is a sum of one effect for each column or word."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints, marked
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.additive.moves import MoveFinder, Moves, can_list_moves
from stockade.attacks.solvers.additive.selection import select_moves
from stockade.attacks.solvers.additive.shortlist import moves_by_row
from stockade.attacks.solvers.additive.spending import amounts_within, by_value
from stockade.attacks.verifier import Verifier
from stockade.detectors.rounding import sums_exactly
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.threshold_gap import ThresholdGap
from stockade.threat.limits import TOLERANCE, exceeds
from stockade.threat.space import EditedSamples

_STATES = 200_000
# Further pushes, relative to the margin's size, for when single precision swallows a step.
PUSHES = (1e-7, 1e-5, 1e-3)


@dataclass(frozen=True)
class AdditiveSolver(Solver):
    """Lists each column's useful moves, and picks the cheapest set that gains enough."""

    name = "additive"
    covers = frozenset({"set", "add", "disguise"})

    problem: Problem
    view: AdditiveView

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        if (view := view_of(problem)) and can_list_moves(view, problem.space, problem.budget):
            return cls(problem, view)
        return None

    def margins(self, samples: EditedSamples) -> Margins:
        return self.view.margins(samples.values)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        needs = batch.gap.enough + PUSHES[-1] * batch.gap.size
        find = MoveFinder(self.view, self.problem.space, 2 * needs.max(), self.problem.budget)
        for part, moves, ceilings in moves_by_row(find, batch.samples.values, needs):
            has_true_ties = sums_exactly(batch.margins[part]) and sums_exactly(moves.gain)
            rows, gap = batch.rows[part], batch.gap.take(part)
            yield from self._settle(verifier, rows, moves, gap, ceilings, has_true_ties)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        space, plenty = self.problem.space, 1e3 * (1 + np.abs(self.view.slope).max())
        find = MoveFinder(self.view, space, plenty, self.problem.budget)
        for part, moves, _ in moves_by_row(find, space.values(rows)):
            moves, active = by_value(moves), np.arange(len(rows[part]))
            for budget in budgets:
                amounts = amounts_within(moves, budget * (1 + TOLERANCE / 2), space.power)
                edits = moves.as_edits(amounts, rows[part], space)
                active = active[~judge(edits.take(active), budget)]
                moves = moves.take(np.isin(moves.row, active))

    def _settle(
        self,
        verifier: Verifier,
        rows: Ints,
        moves: Moves,
        gap: ThresholdGap,
        ceilings: Floats,
        has_true_ties: bool,
    ) -> Iterator[Proof]:
        """Aim at the threshold itself, where a tie may pass, and then ever further past it."""
        space, budget = self.problem.space, self.problem.budget
        work, pending = int(_STATES * self.problem.effort), np.ones(len(rows), bool)
        aims = [gap.least, gap.enough, *(gap.enough + push * gap.size for push in PUSHES)]
        for attempt, needs in enumerate(aims):
            moves = moves.take(pending[moves.row])
            amounts, bounds, solved = select_moves(moves, needs, space.power, budget, work)
            # Once the model has turned a tie down, the bound for passing it holds, unless rounding
            # could let another tie through.
            proves = pending & (attempt == 0 or (attempt == 1 and has_true_ties) & gap.sharp)
            yield rows[proves], np.minimum(bounds, ceilings)[proves]

            tried = np.flatnonzero(pending & solved & ~exceeds(bounds, budget))
            passes = verifier.confirm(moves.as_edits(amounts, rows, space).take(tried), self.name)
            pending = marked(tried[~passes], len(rows))
            if not pending.any():
                break


def view_of(problem: Problem) -> AdditiveView | None:
    feature_map, head = problem.feature_map, linear_head(problem.detector)
    if head is None or feature_map is None or len(feature_map) != len(head.weights):
        return None
    return AdditiveView(head, feature_map, feature_steps(problem.detector), problem.space)
