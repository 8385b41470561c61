"""Exact evasion of an additive model under the rules between columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.additive.moves import MoveFinder, can_list_moves
from stockade.attacks.solvers.additive.shortlist import moves_by_row
from stockade.attacks.solvers.additive.solver import PUSHES, AdditiveSolver, view_of
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits
from stockade.threat.space import EditedSamples, Space

# Linear programs for each sample.
_WORK = 1000


@dataclass(frozen=True)
class RuledAdditiveSolver(Solver):
    """Solves a program for each sample: the rules' columns as they are, and the others' moves.

    `others` is the space in which only the columns outside the rules may change.
    """

    name = AdditiveSolver.name
    covers = AdditiveSolver.covers | {"act", "derive"}
    obeys_rules = True

    problem: Problem
    loosened: AdditiveSolver
    others: Space

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        space, rules = problem.space, problem.space.rules
        if rules is None or (view := view_of(problem.loosened)) is None:
            return None
        held = space.limits.without_moves(np.setdiff1d(rules.columns, rules.texts))
        others = replace(space, rules=None, limits=held)
        if not can_list_moves(view, others, problem.budget):
            return None
        return cls(problem, AdditiveSolver(problem.loosened, view), others)

    def margins(self, samples: EditedSamples) -> Margins:
        return self.loosened.margins(samples)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        from stockade.attacks.solvers.additive.program import AdditiveProgram

        problem, view, gap = self.problem, self.loosened.view, batch.gap
        plenty = 2 * float((gap.enough + PUSHES[-1] * gap.size).max())
        find = MoveFinder(view, self.others, plenty, problem.budget)
        work = max(int(_WORK * problem.effort), 1)
        for part, moves, ceilings in moves_by_row(find, batch.samples.values):
            starts = np.searchsorted(moves.row, np.arange(len(ceilings) + 1))
            pending = np.arange(len(ceilings))
            # Where the model's own rounding turns an evasion down, aim further.
            for push in (0, *PUSHES[1:]):
                rows, bounds, found = batch.rows[part][pending], [], []
                needs = (gap.least + push * gap.size)[part]
                aims = (batch.passes - push * gap.size)[part]
                for at, row in zip(pending, rows.tolist(), strict=True):
                    its = moves.take(slice(*starts[at : at + 2]))
                    program = AdditiveProgram(view, problem.space, row, its)
                    known = min(verifier.cost[row], problem.budget)
                    bound, changes = program.cheapest(needs[at], aims[at], known, work)
                    bounds.append(bound)
                    found.append(changes)
                if not push:
                    yield rows, np.minimum(bounds, ceilings)
                edits = Edits.of(rows, found).changing()
                refused = edits.rows[~verifier.submit(edits, self.name)[1]]
                if not len(pending := pending[np.isin(rows, refused)]):
                    break

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        """As without the rules, since `judge` holds each edit to them."""
        AdditiveSolver(self.problem.unruled, self.loosened.view).descend(rows, budgets, judge)

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        return ~verifier.is_exact(rows)
