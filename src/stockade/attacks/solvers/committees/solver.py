"""An evasion and a lower bound for a committee of linear models and trees."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.committees.members import (
    ROUNDING,
    ForestMember,
    Member,
    WeightedWords,
    member_of,
)
from stockade.attacks.solvers.committees.partition import COARSE, Fineness, Partition
from stockade.attacks.solvers.committees.stairs import LOWEST_AIM, Stairs
from stockade.attacks.verifier import Verifier
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.score_sums import ScoreSum, Summand, score_sum_of
from stockade.samples.containers import take_rows
from stockade.threat.edits import Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import EditedSamples
from stockade.threat.text.kinds import ADD

if TYPE_CHECKING:
    from stockade.attacks.solvers.committees.descent import CommitteeDescent
    from stockade.attacks.solvers.committees.listing import Lister
    from stockade.attacks.solvers.committees.options import ColumnStates

# What each sample may take, in the units of the solver for trees; less if only evasions count.
_WORK, _SEEKING = 200_000_000, 20_000_000
_MOST_MEMBERS, _MOST_ADDED = 50, 100


class CommitteeSolver(Solver):
    """Branches over the members together. Its margin is the committee's own score."""

    name = "members"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 100

    def __init__(
        self,
        problem: Problem,
        view: ScoreSum,
        members: list[Member],
        partition: Partition,
        is_double: bool,
    ) -> None:
        self._problem, self._view, self.is_log_odds = problem, view, view.is_log_odds
        self._members, self._partition = members, partition
        # What the members' answers may lose before they are added up.
        self._blur = 1e-9 if is_double else ROUNDING

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        view, space = score_sum_of(problem.detector), problem.space
        if view is None or not 0 < len(view.summands) <= _MOST_MEMBERS or not problem.effort:
            return None
        members, values, samples = [], space.values(rows), take_rows(space.table.raw, rows)
        is_double = True
        for summand in view.summands:
            member = member_of(problem.against(summand.detector), rows)
            if member is None or not _has_plain_words(member, space.table.width):
                return None
            # A library may bend a margin in some way of its own.
            low, high = _rounded(summand, member.margins(values))
            answers = summand.answers(samples)
            parts = summand.part(answers.astype(float))
            is_double &= answers.dtype == float
            if not ((low - 1e-4 <= parts) & (parts <= high + 1e-4)).all():
                return None
            members.append(member)
        has_norms = any(isinstance(it, WeightedWords) and it.view.norm for it in members)
        if has_norms and any(isinstance(it, ForestMember) for it in members):
            return None
        partition = Partition(members, space)
        return cls(problem, view, members, partition, is_double) if partition.is_complete else None

    def margins(self, samples: EditedSamples) -> Margins:
        view, each = self._view, [it.margins(samples.values) for it in self._members]
        parts = np.array([it.curve(its[0]) for it, its in zip(view.summands, each, strict=True)])
        low, high = view.constant + np.sum([*map(_rounded, view.summands, each)], axis=0)
        scores = view.constant + parts.sum(axis=0)
        if view.majority is not None:
            scores, low, high = (np.array([scores, low, high]) > view.majority).astype(float)
        # A member on a step of its curve may round to either side, as if the terms were vast.
        return scores, abs(view.constant) + 1 + np.abs(parts).sum(axis=0) + (high - low) / ROUNDING

    def shortfall(self) -> str:
        if self._problem.space.grain:
            return super().shortfall()
        return (
            "the bound for a committee stops a percent or two short unless all prices are "
            "multiples of one unit, so give each column a step and a whole cost; a larger --effort "
            "may close a wider gap"
        )

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Aim at the threshold itself, where a tie may pass; then past it, if the model said no."""
        from stockade.attacks.solvers.committees.search import SampleSearch

        space, majority = self._problem.space, self._view.majority
        blur = self._blur * (1 + np.abs(batch.margins))
        may_pass, passes = batch.may_pass + blur, batch.passes - blur
        if majority is not None:
            may_pass, passes = (np.full(len(passes), majority - it) for it in (0, ROUNDING))
        pending = np.arange(len(batch.rows))
        work = self._problem.effort * (_WORK if self._problem.needs_bounds else _SEEKING)
        for aims, nudge in ((may_pass, -1e-12), (passes, ROUNDING)):
            listers = self._listers(batch.samples.values, nudge)
            bounds, found = np.zeros(len(aims)), {}
            for at in pending.tolist():
                descent = self._descent(aims[at], self._limit)
                search = SampleSearch(listers[at], descent, self._limit, space.grain)
                bounds[at] = search.bound(work)
                if descent.found is not None:
                    options, point = descent.found
                    found[at] = options.edits(point, batch.rows[[at]], space)
            if aims is may_pass:
                yield batch.rows, bounds ** (1 / space.power)
            if not found:
                break
            is_refused = ~verifier.submit(Edits.joined(found.values()), self.name)[1]
            pending = np.array(list(found))[is_refused]

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        space = self._problem.space
        for row, within in zip(rows[:, None], self._listers(space.values(rows), 0.0), strict=True):
            options = within(self._limit, COARSE)
            point = options.home
            for budget in budgets:
                limit = (budget * (1 + TOLERANCE / 2)) ** space.power
                point = self._descent(-np.inf, limit).go_from(options, point)
                if judge(options.edits(point, row, space), budget).all():
                    break

    def _listers(
        self, values: Any, nudge: float
    ) -> "list[Callable[[float, Fineness], ColumnStates]]":
        """For each row of a sparse matrix, what lists its options up to a price."""
        from stockade.attacks.solvers.committees.listing import ScoredRow

        margins, sizes = np.stack([it.margins(values) for it in self._members], axis=2)
        samples = (
            ScoredRow(values[[at]], margins[at], sizes[at], nudge) for at in range(len(sizes))
        )
        return [partial(self._lister, it) for it in samples]

    @cached_property
    def _stairs(self) -> list[Stairs]:
        return [Stairs.under(it) for it in self._view.summands]

    @cached_property
    def _lister(self) -> "Lister":
        from stockade.attacks.solvers.committees.listing import Lister

        return Lister(self._members, self._stairs, self._problem.space, self._partition)

    @cached_property
    def _limit(self) -> float:
        """The highest price that is searched."""
        space = self._problem.space
        most = min(self._problem.budget, _MOST_ADDED * space.word_prices[ADD].min())
        return float((most * (1 + 2 * TOLERANCE)) ** space.power)

    def _descent(self, aim: float, limit: float) -> "CommitteeDescent":
        from stockade.attacks.solvers.committees.descent import CommitteeDescent

        def score(margins: Floats) -> Floats:
            return np.asarray(sum(map(Summand.curve, self._view.summands, margins)))

        return CommitteeDescent(
            self._stairs, score, max(aim - self._view.constant, LOWEST_AIM), limit
        )


def _has_plain_words(member: Member, width: int) -> bool:
    """Whether no curve lies between the count of a word and its effect."""
    return not isinstance(member, AdditiveView) or bool(
        (member.dependence[width:] <= Dependence.STEP).all()
    )


def _rounded(summand: Summand, margins: Margins) -> Floats:
    """The least and the most that a member's part may be, as its margin rounds."""
    return np.array([summand.curve(margins[0] + it * margins[1]) for it in (-ROUNDING, ROUNDING)])
