"""An evasion and a lower bound for a linear model on n-grams of characters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.characters.branches import Branch
from stockade.attacks.solvers.characters.effects import Effects
from stockade.attacks.solvers.characters.messages import (
    CharacterMessage,
    EntangledError,
    SymbolReading,
)
from stockade.attacks.solvers.characters.moves import CharacterMoves, moves_of, promising_words
from stockade.attacks.solvers.characters.polygons import Polygons
from stockade.attacks.solvers.characters.relaxation import CountRelaxation, Counts
from stockade.attacks.solvers.characters.search import Plan, Search
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.characters import CharacterView, character_view
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.threat.containers.mail import MailList
from stockade.threat.edits import Edits
from stockade.threat.limits import TOLERANCE, exceeds
from stockade.threat.space import EditedSamples
from stockade.threat.text.kinds import ADD, DISGUISE

# For each sample: how often the search may weigh all moves, and the proof all added words.
_SEARCH_WORK, _PROOF_WORK = 300, 300
_MOST_CHANGES = 200


@dataclass(frozen=True)
class _Target:
    """One message, as the search and the proof see it."""

    message: CharacterMessage
    effects: list[Effects]
    moves: CharacterMoves
    search: Search


class CharacterSolver(Solver):
    """Searches on each message's term counts, and bounds what the listed words could do."""

    name = "characters"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 100

    def __init__(self, problem: Problem, view: CharacterView) -> None:
        self._problem, self._view, space = problem, view, problem.space
        first, lexicon = space.first_word[view.column], space.lexicons[view.column]
        self._listed = first + np.flatnonzero(
            np.isfinite(space.word_prices[ADD, first : first + len(lexicon)])
        )
        self._add = space.word_price(view.column, ADD) if len(self._listed) else np.inf
        self._disguise = space.word_price(view.column, DISGUISE)
        self._price = min(self._add, self._disguise)
        self._reach = min(problem.budget * (1 + 4 * TOLERANCE), _MOST_CHANGES * self._price)

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        # Words are added to raw mail in each of its parts, and between other white space.
        if isinstance(problem.space.table, MailList) or not (head := linear_head(problem.detector)):
            return None
        view = character_view(head, feature_steps(problem.detector), problem.pipeline)
        return cls(problem, view) if view else None

    @cached_property
    def _branches(self) -> list[Branch]:
        words = [self._problem.space.word(it)[1] for it in self._listed.tolist()]
        return [Branch(it, words) for it in self._view.branches]

    def margins(self, samples: EditedSamples) -> Margins:
        counts = map(self._view.counts, samples.texts[self._view.column])
        margins, sizes = np.array([self._view.margin(it) for it in counts]).T
        return margins, sizes

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        found, proven, budget = {}, np.zeros(len(batch.rows)), self._problem.budget
        for at, row in enumerate(batch.rows.tolist()):
            if (target := self._target(row)) is None:
                continue
            search, aim = target.search, batch.passes[at]
            plan = search.greedy(aim, 1.5 * self._reach)
            proven[at] = self._bound(target, batch.may_pass[at], search.cost(plan))
            while plan is not None:
                if not exceeds(search.cost(plan), budget):
                    found[row] = target.moves.written(plan)
                is_open = exceeds(search.cost(plan), proven[at]) and not exceeds(proven[at], budget)
                plan = search.cheaper(plan, aim) if is_open else None
        yield batch.rows, proven
        verifier.submit(Edits.of(list(found), list(found.values())), self.name)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        paths = {}
        for row in rows.tolist():
            if target := self._target(row):
                paths[row] = list(map(target.moves.written, target.search.lowest_within(budgets)))
        for at, budget in enumerate(budgets):
            passes = judge(Edits.of(list(paths), [it[at] for it in paths.values()]), budget)
            paths = dict(compress(paths.items(), ~passes))

    def shortfall(self) -> str:
        return (
            "n-grams of characters overlap, which loosens their bounds, but plain counts of single "
            "words get exact proofs"
        )

    def _target(self, row: int) -> _Target | None:
        space, view = self._problem.space, self._view
        try:
            message = CharacterMessage(space, view.column, row)
            readings = [SymbolReading(it.reader, message) for it in self._branches]
        except EntangledError:
            return None
        changes = _most(self._reach, self._price)
        each = zip(self._branches, readings, view.counts(message.text), strict=True)
        effects = [Effects(*it, changes) for it in each]
        words = promising_words(view, effects) if len(self._listed) else (self._listed,) * 2
        moves = moves_of(space, view, message, readings, *(self._listed[it] for it in words))

        def counts_after(plan: Plan) -> list[Floats]:
            pieces = dict(space.pieces(row, moves.written(plan))).get(view.column)
            return view.counts("".join(it for _, it in pieces) if pieces else message.text)

        work = _SEARCH_WORK * self._problem.effort
        return _Target(message, effects, moves, Search(view, moves, counts_after, work))

    def _bound(self, target: _Target, threshold: float, found: float) -> float:
        """A cost under which no edits bring the margin to `threshold`. Some cost `found`."""
        ceiling, aim = min(found, self._reach), threshold - self._view.bias
        adds, starts = _most(ceiling * (1 - TOLERANCE), self._add), target.message.word_starts

        def proven(effects: list[Effects]) -> float:
            pairs = zip(self._view.branches, effects, strict=True)
            polygons = [Polygons(*it, starts, adds, aim) for it in pairs]
            relaxation = CountRelaxation(polygons, aim, self._add, self._disguise, ceiling)
            work = _PROOF_WORK * self._problem.effort
            return least_cost(relaxation, Counts(0, adds, 0), 0.0, work)

        bound = proven(target.effects)
        if exceeds(ceiling, bound) and any(it.saturates for it in self._branches):
            likely = _most(bound, self._add)
            return max(bound, proven([it.with_shared_terms(likely) for it in target.effects]))
        return bound


def _most(cost: float, price: float) -> int:
    """How many changes of this price fit into a cost."""
    return int(cost / price) if np.isfinite(price) else 0
