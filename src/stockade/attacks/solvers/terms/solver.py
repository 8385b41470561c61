"""An evasion and a lower bound for a linear model on words."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.terms.beside import Beside, Shortfall, nothing_beside
from stockade.attacks.solvers.terms.cleaned import CleanedReader
from stockade.attacks.solvers.terms.messages import Draft, TermMessage
from stockade.attacks.solvers.terms.readers import PatternReader, TokenReader
from stockade.attacks.solvers.terms.vocabulary import Vocabulary
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.cleaners import UnreadableError
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.word_models import WordModel, word_model
from stockade.threat.containers.mail import MailList
from stockade.threat.edits import Change, Edits
from stockade.threat.space import EditedSamples

if TYPE_CHECKING:
    from stockade.attacks.solvers.terms.search import TermSearch

# In terms looked at, for each sample: with a proof, and where only evasions count.
_WORK, _SEEKING = 4e7, 2e6
_TEXTS_CHECKED = 200


class TermSolver(Solver):
    """Searches greedily on each message's term counts, and bounds what any edits could do."""

    name = "terms"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 100

    def __init__(self, problem: Problem, vocabulary: Vocabulary, beside: Beside | None) -> None:
        self._problem, self._vocabulary, self._beside = problem, vocabulary, beside
        self._view, self._texts = vocabulary.view, problem.space.table.texts[vocabulary.view.column]
        self._unsettled: list[int] = []

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        head = linear_head(problem.detector)
        model = head and word_model(head, feature_steps(problem.detector), problem.pipeline)
        if not model or model.view.column not in problem.space.lexicons:
            return None
        beside = model.beside and Beside.of(problem, *model.beside)
        with suppress(UnreadableError):
            if (beside or not model.beside) and (reader := _reader(problem, model)):
                return cls(problem, Vocabulary(model.view, reader, problem.space), beside)
        return None

    def margins(self, samples: EditedSamples) -> Margins:
        view, tokens = self._view, self._vocabulary.reader.tokens
        try:
            read = [tokens(text) for text in samples.texts[view.column]]
        except UnreadableError:
            return np.full(len(samples.rows), np.nan), np.ones(len(samples.rows))
        found = np.array([view.margin(*view.tallied(it, view.occurrences(it))) for it in read]).T
        margins, sizes = found + (self._beside.view.margins(samples.values) if self._beside else 0)
        return margins, sizes

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        # A place in raw mail is a share of its body, which the decoded text does not show.
        only_appends = isinstance(self._problem.space.table, MailList)
        pending, bounds = np.arange(len(batch.rows)), np.zeros(len(batch.rows))
        # Where the model turns down words between the others, they are tried at the end.
        for attempt in range(2 - only_appends):
            found = {}
            for at in pending.tolist():
                with suppress(UnreadableError):
                    found[at], bound = self._attack(batch, at, only_appends or attempt > 0)
                    bounds[at] = max(bounds[at], bound)
            pending = np.array([at for at, changes in found.items() if changes], dtype=np.int64)
            edits = Edits.of(batch.rows[pending], [it for it in found.values() if it])
            pending = pending[~verifier.submit(edits, self.name)[1]]
        self._unsettled += [*batch.rows[pending], *batch.rows[bounds == 0]]
        yield batch.rows, bounds

    def shortfall(self) -> str:
        return (
            "a norm, an n-gram or a cleaner ties words together, so a larger --effort may raise "
            "the bounds, and plain counts of single words get exact proofs"
        )

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        """The rows that it misread. On others a search does no better."""
        return np.isin(rows, self._unsettled)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        paths = {row: self._lowest_within(row, budgets) for row in rows}
        for budget in budgets:
            changes = [next(path, []) for path in paths.values()]
            passes = judge(Edits.of(list(paths), changes), budget)
            paths = dict(compress(paths.items(), ~passes))

    def _lowest_within(self, row: int, budgets: Floats) -> Iterator[list[Change]]:
        """For each budget, the changes that lower the margin most."""
        with suppress(UnreadableError):
            search = self._search(TermMessage(self._texts[row], self._vocabulary), -math.inf)
            if self._beside is None:
                yield from (it.changes for it in search.lowest_within(budgets))
            else:
                yield from self._beside.shared(row, budgets, search.lowest_within)

    def _attack(
        self, batch: CheckedBatch, at: int, only_appends: bool
    ) -> tuple[list[Change], float]:
        """The cheapest changes found for one sample, and a bound."""
        from stockade.attacks.solvers.terms.relaxation import ROOT, TermRelaxation

        problem, row, gap = self._problem, batch.rows[at], batch.gap
        message = TermMessage(self._texts[row], self._vocabulary)
        threshold, aim = (message.original.margin - it[at] for it in (gap.least, gap.enough))
        prices, need = None, gap.enough[at] + 1e-6 * gap.size[at]
        if self._beside:
            prices = self._beside.prices(row, need)
        search = self._search(
            message, aim, prices.at_most if prices else nothing_beside, only_appends
        )
        search.run(Draft())

        bound = 0.0
        if message.is_faithful and math.isfinite(threshold):
            shortfall = prices.at_least if prices else nothing_beside
            relaxation = TermRelaxation(
                search, threshold, shortfall, problem.budget, problem.effort
            )
            work = problem.effort * (_WORK if problem.needs_bounds else _SEEKING)
            bound = least_cost(relaxation, ROOT, problem.space.cheapest, work)
        if problem.needs_bounds and bound < min(search.cost, problem.budget):
            search.try_harder()
        if search.best is None:
            return [], bound
        rest = message.read(search.best).margin - aim
        changes = prices.changes(rest + 1e-7 * gap.size[at]) if prices and rest > 0 else []
        return changes + message.changes(search.best), bound

    def _search(
        self,
        message: TermMessage,
        aim: float,
        shortfall: Shortfall = nothing_beside,
        only_appends: bool = True,
    ) -> "TermSearch":
        from stockade.attacks.solvers.terms.search import TermSearch

        problem = self._problem
        return TermSearch(message, aim, shortfall, problem.budget, problem.effort, only_appends)


def _reader(problem: Problem, model: WordModel) -> TokenReader | None:
    """None for a cleaner that does not treat each word on its own."""
    column = model.view.column
    lexicon = problem.space.lexicons[column]
    if model.cleaner is None:
        return PatternReader(lexicon, model.view)
    reader = CleanedReader(lexicon, model.view, model.cleaner)
    tables = [it for it in (problem.space.table, problem.reference) if it is not None]
    texts = [text for table in tables for text in table.texts[column][:_TEXTS_CHECKED]]
    is_apart = lexicon.tokenizer.restorer is None and reader.keeps_words_apart(texts, problem.seed)
    return reader if is_apart else None
