"""A greedy search with exchanges on term counts, which is far quicker than scoring edited text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.characters.messages import entries
from stockade.attacks.solvers.characters.moves import FREE, CharacterMoves
from stockade.detectors.views.characters import CharacterView
from stockade.detectors.views.terms import TermView
from stockade.threat.limits import exceeds

# The moves that are made, with one entry for each copy of a word.
Plan = list[int]
_PROGRESS = 1e-9


class _Tally:
    """One branch's counts of the terms that some move changes, and the sums over the others."""

    def __init__(self, view: TermView, shifts: Any) -> None:
        self._view, self._moves = view, shifts.shape[0]
        self._owners, terms, self._shifts = entries(shifts)
        self._terms, self._slots = np.unique(terms, return_inverse=True)
        self._idf, self._weights = view.idf[self._terms], view.weights[self._terms]

    def anchor(self, counts: Floats, made: Floats) -> None:
        """Take these for the counts after each move was made so often."""
        view, others = self._view, np.setdiff1d(np.flatnonzero(counts), self._terms, True)
        v = view.idf[others] * view.frequency(counts[others])
        self._numerator, self._mass = view.weights[others] @ v, view.mass(v).sum()
        self._counts = counts[self._terms] - self._shifted(made)

    def ratios(self, made: Floats, times: int) -> Floats:
        """The ratio after each move is made `times` more; and last, as it is."""
        view, slots = self._view, self._slots
        counts = self._counts + self._shifted(made)
        v = self._idf * view.frequency(np.maximum(counts, 0))
        new = self._idf[slots] * view.frequency(np.maximum(counts[slots] + times * self._shifts, 0))
        numerators, masses = (
            np.bincount(self._owners, it, self._moves + 1)
            for it in (
                self._weights[slots] * (new - v[slots]),
                view.mass(new) - view.mass(v)[slots],
            )
        )
        lengths = view.length(masses + self._mass + view.mass(v).sum())
        numerators = numerators + self._numerator + self._weights @ v
        return np.asarray(numerators / np.where(lengths > 1e-6, lengths, np.inf))

    def _shifted(self, made: Floats) -> Floats:
        shifts = self._shifts * made[self._owners]
        return np.bincount(self._slots, shifts, len(self._terms)).astype(float)


class Search:
    """Looks for cheap moves that bring one message's margin down.

    It adds up what the moves do alone, which errs where they touch. So `counts_after` a plan has
    the last word. `work` is how often all moves may be weighed.
    """

    def __init__(
        self,
        view: CharacterView,
        moves: CharacterMoves,
        counts_after: Callable[[Plan], Sequence[Floats]],
        work: float,
    ) -> None:
        self._view, self._moves, self._counts_after, self._work = view, moves, counts_after, work
        self._tallies = [_Tally(*it) for it in zip(view.branches, moves.shifts, strict=True)]
        self._checked([])

    def cost(self, plan: Plan | None) -> float:
        return np.inf if plan is None else float(self._moves.prices[plan].sum())

    def greedy(self, aim: float, budget: float) -> Plan | None:
        """The first plan on the greedy path whose margin is under `aim`."""
        for plan, margin in self._path(budget):
            if margin < aim and self._checked(plan) < aim:
                return plan
        return None

    def lowest_within(self, budgets: Floats) -> list[Plan]:
        """For each of some rising budgets, the moves that lower the margin most."""
        plans = [plan for plan, _ in self._path(budgets[-1])]
        costs = np.array([self.cost(it) for it in plans])
        return [plans[np.sum(~exceeds(costs, budget)) - 1] for budget in budgets]

    def cheaper(self, plan: Plan, aim: float) -> Plan | None:
        """A plan that costs less than this one and passes too, if exchanges lead to one."""
        limit = self.cost(plan) * (1 - 1e-6)
        for start in self._starts(plan, limit):
            self._checked(start)
            if (found := self._exchanged(start, limit, aim)) is not None:
                return found
        return None

    def _path(self, budget: float) -> Iterator[tuple[Plan, float]]:
        """Plans that each add the move that does most for its price, with their margins."""
        plan: Plan = []
        while self._work > 0:
            margins, margin = self._margins(plan, budget)
            yield plan, margin
            merits = (margin - margins) / self._moves.prices
            if merits.max(initial=0) <= _PROGRESS:
                return
            plan = [*plan, int(merits.argmax())]

    def _starts(self, plan: Plan, limit: float) -> Iterator[Plan]:
        """The plan without its weakest move; and one word repeated, which no exchange reaches."""
        made, moves = self._made(plan), self._moves
        without = self._ratios(made, -1)
        yield _without(plan, min(plan, key=lambda it: without[it]))
        if len(free := np.flatnonzero(moves.groups == FREE)):
            copies = int(limit / moves.prices[free[0]])
            repeated = self._ratios(0 * made, copies)
            yield [int(free[repeated[free].argmin()])] * copies

    def _exchanged(self, plan: Plan, limit: float, aim: float) -> Plan | None:
        """Add a move, or put one in the place of another, for as long as the margin falls."""
        lowest, is_falling = np.inf, True
        while is_falling and self._work > 0:
            is_falling = False
            for dropped in (None, *dict.fromkeys(plan)):
                rest = _without(plan, dropped)
                margins, margin = self._margins(rest, limit)
                if (best := min(margin, margins.min())) < lowest - _PROGRESS:
                    plan = rest if margin == best else [*rest, int(margins.argmin())]
                    lowest, is_falling = best, True
                    if best < aim and (lowest := self._checked(plan)) < aim:
                        return plan
        return None

    def _margins(self, plan: Plan, limit: float) -> tuple[Floats, float]:
        """The margin after each further move, infinite if it is barred; and the plan's own."""
        self._work -= 1
        moves, made = self._moves, self._made(plan)
        margins = self._view.bias + self._ratios(made, 1)
        is_barred = np.isin(moves.groups, moves.groups[plan]) & (moves.groups != FREE)
        is_barred |= exceeds(self.cost(plan) + moves.prices, limit)
        return np.where(is_barred, np.inf, margins[:-1]), margins[-1]

    def _ratios(self, made: Floats, times: int) -> Floats:
        return np.asarray(sum(it.ratios(made, times) for it in self._tallies))

    def _checked(self, plan: Plan) -> float:
        """The plan's true margin. Later estimates start from its true counts."""
        counts = self._counts_after(plan)
        for tally, its in zip(self._tallies, counts, strict=True):
            tally.anchor(its, self._made(plan))
        return self._view.margin(counts)[0]

    def _made(self, plan: Plan) -> Floats:
        return np.bincount(np.array(plan, np.int64), minlength=len(self._moves.prices)).astype(
            float
        )


def _without(plan: Plan, move: int | None) -> Plan:
    at = plan.index(move) if move in plan else len(plan)
    return plan[:at] + plan[at + 1 :]
