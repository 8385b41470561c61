"""An evasion and a lower bound for a linear model on TF-IDF or n-grams."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import compress
from typing import Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.terms.bounds import TermBounds
from stockade.attacks.solvers.terms.messages import Message, Terms
from stockade.attacks.solvers.terms.search import TermSearch
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.terms import TermView, term_view
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds
from stockade.threat.space import EditedSamples


class TermSolver(Solver):
    """Searches greedily on each message's term counts, and bounds what any edits could do."""

    name = "terms"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 100

    def __init__(self, problem: Problem, view: TermView) -> None:
        terms = Terms(view, problem.space)
        self._problem, self._view = problem, view
        self._search = TermSearch(problem, view, terms)
        self._bounds = TermBounds(view, terms, problem.budget)
        self._message = cache(partial(Message, terms=terms))
        self._rejected: list[int] = []

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        head = linear_head(problem.detector)
        view = term_view(head, feature_steps(problem.detector), problem.pipeline) if head else None
        return None if view is None else cls(problem, view)

    def margins(self, samples: EditedSamples) -> Margins:
        messages = map(self._message, samples.texts[self._view.column])
        margins, sizes = np.array([self._view.margin(*it.counts((), ())) for it in messages]).T
        return margins, sizes

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        search, found, proven = self._search, {}, []
        messages = map(self._message, batch.samples.texts[self._view.column])
        for row, message, may_pass, passes in zip(
            batch.rows, messages, batch.may_pass, batch.passes, strict=True
        ):
            draft = search.cheapest(message, passes, by_margin=False)
            proven.append(self._bounds.of(message, may_pass, search.cost(draft)))
            if exceeds(min(search.cost(draft), 2 * self._problem.budget), proven[-1]):
                other = search.cheapest(message, passes, by_margin=True)
                draft = min(draft, other, key=search.cost)
            if draft is not None:
                found[row] = search.changes(message, draft)
        yield batch.rows, np.array(proven)
        edits = Edits.of(list(found), list(found.values()))
        self._rejected += edits.rows[~verifier.submit(edits, self.name)[1]].tolist()

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        """The rows whose evasion the model turned down. On others a search does no better."""
        return np.isin(rows, self._rejected)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        search, texts = self._search, self._problem.space.table.texts[self._view.column]
        messages = {row: self._message(texts[row]) for row in rows}
        paths = {row: search.lowest_within(message, budgets) for row, message in messages.items()}
        for budget in budgets:
            changes = [search.changes(messages[row], next(path)) for row, path in paths.items()]
            passes = judge(Edits.of(list(paths), changes), budget)
            paths = dict(compress(paths.items(), ~passes))
