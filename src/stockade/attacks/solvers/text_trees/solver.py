"""Evasions and proofs for trees on normalised or sublinear TF-IDF."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import PAST_BUDGET, CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits
from stockade.threat.limits import TOLERANCE, exceeds
from stockade.threat.space import EditedSamples

if TYPE_CHECKING:
    from stockade.attacks.solvers.text_trees.editor import Choices
    from stockade.attacks.solvers.text_trees.reading import TextForest

# What each sample may take, with a proof and without. It is counted in nodes visited, or the like.
WORK, _SEEKING = 60_000_000, 3_000_000
_THRIFTS = (1.0, 0.5)


class TextTreeSolver(Solver):
    """Branches on the words to change, and on the norm that the text is left with."""

    name = "trees"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 500

    def __init__(self, problem: Problem, model: "TextForest") -> None:
        self._problem, self._model = problem, model
        self._cheapest = min(model.words.add, model.words.hide)
        self.is_log_odds = model.forest.is_log_odds

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        # Features that each read one column are `TreeSolver`'s.
        forest = problem.detector.forest
        if forest is None or not problem.pipeline.lexicons or problem.feature_map:
            return None
        from stockade.attacks.solvers.text_trees.reading import text_forest

        model = text_forest(problem, forest)
        return None if model is None else cls(problem, model)

    def margins(self, samples: EditedSamples) -> Margins:
        return self._model.margins(samples), np.full(len(samples.rows), self._model.forest.size)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Aim at the threshold itself, where a tie may pass; then past it, if the model said no."""
        forest, texts = self._model.forest, batch.samples.texts[self._model.column]
        pending, proves = np.arange(len(texts)), np.ones(len(texts), bool)
        for aims in (batch.may_pass - forest.bias, batch.passes - forest.bias):
            bounds, found = zip(*(self._search(texts[at], aims[at]) for at in pending), strict=True)
            yield batch.rows[pending][proves], np.array(bounds)[proves]

            pending = pending[[it is not None for it in found]]
            changes = [self._model.changes(it) for it in found if it is not None]
            scores, passes = verifier.submit(Edits.of(batch.rows[pending], changes), self.name)
            is_tie = np.abs(scores - self._problem.detector.threshold) <= TOLERANCE
            proves = (is_tie & batch.gap.sharp[pending] & forest.has_true_ties)[~passes]
            if not len(pending := pending[~passes]):
                break

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        from stockade.attacks.solvers.text_trees.greedy import descent

        texts, paths = self._problem.space.table.texts[self._model.column], {}
        for row in rows.tolist() if math.isfinite(self._cheapest) else ():
            editor = self._model.editor(texts[row])
            steps = descent(editor, -math.inf, budgets[-1] * (1 + TOLERANCE), 1.0)
            paths[row] = [(editor.cost(it), self._model.changes(it)) for it in steps]
        for budget in budgets:
            within = [
                [it for cost, it in path if not exceeds(cost, budget)] for path in paths.values()
            ]
            passes = judge(Edits.of(list(paths), [it[-1] for it in within]), budget)
            paths = dict(compress(paths.items(), ~passes))

    def _search(self, text: str, aim: float) -> "tuple[float, Choices | None]":
        """A bound on the cost of taking the sum of leaves below `aim`, and the best edits found."""
        from stockade.attacks.solvers.text_trees.search import TextNode, TextSearch

        if math.isinf(self._cheapest):
            return math.inf, None
        problem, model = self._problem, self._model
        search = TextSearch(model.editor(text), aim, min(problem.budget * PAST_BUDGET, model.reach))
        for thrift in _THRIFTS:
            if search.ceiling > 2 * self._cheapest:
                search.descend(thrift)
        work = problem.effort * (WORK if problem.needs_bounds else _SEEKING)
        return least_cost(search, TextNode({}), self._cheapest, work), search.best
