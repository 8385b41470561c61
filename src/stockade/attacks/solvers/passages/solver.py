"""An evasion and a lower bound for `PassageClassifier`."""

from collections.abc import Iterator
from itertools import compress
from typing import Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.passages.messages import PassageAttack
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.passages import PassageView, passage_view
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds
from stockade.threat.space import EditedSamples


class PassageSolver(Solver):
    """Bounds the cost of undoing a text's hardest passage, and greedily undoes them all."""

    name = "passages"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 200

    def __init__(self, problem: Problem, view: PassageView) -> None:
        self._problem, self._view = problem, view
        self._attack = PassageAttack(view, problem.space, problem.budget)
        self._rejected: list[int] = []

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        view = passage_view(problem.detector, problem.pipeline, problem.space)
        return None if view is None else cls(problem, view)

    def margins(self, samples: EditedSamples) -> Margins:
        return self._view.margins(samples.texts[self._view.column])

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        attack, bias, found = self._attack, self._view.bias, {}
        texts = batch.samples.texts[self._view.column]
        bounds = np.array(list(map(attack.bound, texts, batch.may_pass - bias)))
        yield batch.rows, bounds
        for row, text, room, bound in zip(
            batch.rows, texts, batch.passes - bias, bounds, strict=True
        ):
            is_open = self._problem.effort and not exceeds(bound, self._problem.budget)
            if is_open and (changes := attack.cheapest(text, room, (), bound)):
                found[row] = changes
        edits = Edits.of(list(found), list(found.values()))
        self._rejected += edits.rows[~verifier.submit(edits, self.name)[1]].tolist()

    def shortfall(self) -> str:
        return "the bound for passages credits each change with the most that it could do anywhere"

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        """The rows whose evasion the model turned down. On others a search does no better."""
        return np.isin(rows, self._rejected)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        texts = self._problem.space.table.texts[self._view.column]
        paths = {row: self._attack.descent(texts[row]) for row in rows}
        for budget in budgets:
            changes = [list(compress(it, ~exceeds(costs, budget))) for it, costs in paths.values()]
            passes = judge(Edits.of(list(paths), changes), budget)
            paths = dict(compress(paths.items(), ~passes))
