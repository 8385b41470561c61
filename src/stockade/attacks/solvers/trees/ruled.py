"""Exact evasion of trees under the rules between columns."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import PAST_BUDGET, CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.trees.solver import WORK, TreeSolver
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits
from stockade.threat.space import EditedSamples


class RuledTreeSolver(Solver):
    """Takes the samples that `TreeSolver`, which knows no rules, leaves open."""

    name = TreeSolver.name
    covers = TreeSolver.covers | {"act", "derive"}
    obeys_rules = True

    def __init__(self, problem: Problem, loosened: TreeSolver) -> None:
        self._problem, self._loosened = problem, loosened
        self.rows_at_once, self.is_log_odds = loosened.rows_at_once, loosened.is_log_odds

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        loosened = problem.space.rules and TreeSolver.of(problem.loosened, rows)
        is_searchable = loosened and len(loosened.layout.columns) and loosened.search.blocks
        return cls(problem, loosened) if loosened and is_searchable else None

    def margins(self, samples: EditedSamples) -> Margins:
        return self._loosened.margins(samples)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Aim at the threshold itself, where a tie may pass; then past it, if the model said no."""
        layout, forest = self._loosened.layout, self._problem.detector.forest
        samples, pending = (
            batch.samples.values[:, layout.columns].toarray(),
            np.arange(len(batch.rows)),
        )
        for aims, is_past_ties in ((batch.may_pass, False), (batch.passes, True)):
            rows = batch.rows[pending]
            bounds, edits = self._searched(
                rows, samples[pending], aims[pending] - layout.bias, verifier
            )
            has_true_ties = forest is not None and forest.has_true_ties
            proves = (batch.gap.sharp[pending] & has_true_ties) | (not is_past_ties)
            yield rows[proves], bounds[proves]
            refused = edits.rows[~verifier.submit(edits, self.name)[1]]
            if not len(pending := pending[np.isin(rows, refused)]):
                break

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        """`TreeSolver` comes first for that, unless it cannot lay out the columns."""

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        return ~verifier.is_exact(rows)

    def _searched(
        self, rows: Ints, samples: Floats, aims: Floats, verifier: Verifier
    ) -> tuple[Floats, Edits]:
        from stockade.attacks.solvers.trees.ruled_search import RuledSearch

        problem, space, blocks = self._problem, self._problem.space, self._loosened.search.blocks
        assert blocks is not None
        past_budget = space.rounded_up(np.array([(problem.budget * PAST_BUDGET) ** space.power]))
        ceilings = np.minimum(verifier.cost[rows] ** space.power, past_budget)
        bounds, found = verifier.lower_bound(rows) ** space.power, []
        for at, row in enumerate(rows.tolist()):
            search = RuledSearch(self._loosened.layout, blocks, space, row, samples[at], aims[at])
            bounds[at] = search.bound(bounds[at], ceilings[at], int(WORK * problem.effort))
            found.append(search.changes)
        return bounds ** (1 / space.power), Edits.of(rows, found).changing()
