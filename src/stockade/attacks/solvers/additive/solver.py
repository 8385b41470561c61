"""Exact evasion of a model whose margin is a sum of one effect for each column or word."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stockade._util.arrays import Floats, Ints, batches, places, spread
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.additive.moves import MoveFinder, Moves, can_list_moves
from stockade.attacks.solvers.additive.selection import select_moves
from stockade.attacks.solvers.additive.spending import amounts_within, by_value
from stockade.attacks.verifier import Verifier
from stockade.detectors.rounding import sums_exactly
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.threshold_gap import ThresholdGap
from stockade.threat.limits import TOLERANCE, exceeds
from stockade.threat.space import EditedSamples

_MOVES_AT_ONCE = 1_000_000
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
        parts = batches(np.diff(samples.values.indptr), _MOVES_AT_ONCE)
        margins, sizes = np.hstack([self.view.margins(samples.values[it]) for it in parts])
        return margins, sizes

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        plenty = 2 * float((batch.gap.enough + PUSHES[-1] * batch.gap.size).max())
        find = MoveFinder(self.view, self.problem.space, plenty, self.problem.budget)
        for part, moves, ceilings in moves_by_row(find, batch.samples.values):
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
            _, passes = verifier.submit(moves.as_edits(amounts, rows, space).take(tried), self.name)
            pending = np.isin(np.arange(len(rows)), tried[~passes])
            if not pending.any():
                break


def view_of(problem: Problem) -> AdditiveView | None:
    feature_map, head = problem.feature_map, linear_head(problem.detector)
    if head is None or feature_map is None or len(feature_map) != len(head.weights):
        return None
    return AdditiveView(head, feature_map, feature_steps(problem.detector), problem.space)


def moves_by_row(find: MoveFinder, values: Any) -> Iterator[tuple[slice, Moves, Floats]]:
    """Batches of rows with their moves, and the cost up to which those moves are all that matter.

    A column's moves from 0 are the same in every row. They are found once, and each row takes only
    the best few, which keeps wide sparse data cheap.
    """
    space, budget, (count, width) = find.space, find.budget, values.shape
    zeros = np.flatnonzero(np.bincount(values.indices, minlength=width) < count)
    shared = find(np.zeros(len(zeros), np.int64), zeros, np.zeros(len(zeros)))
    shared, ranks = _ranked(shared, space.power)

    # No more than `affordable` units of anything fit the budget, so lesser ones need never be used.
    cheapest = space.cheapest**space.power if math.isfinite(space.cheapest) else 0.0
    affordable = budget**space.power * (1 + 3 * TOLERANCE) / cheapest if cheapest else math.inf
    spare = np.floor(affordable) + 1
    own_counts = np.diff(values.indptr)
    per_column = np.bincount(shared.column).max(initial=1)
    takes = np.searchsorted(ranks, per_column * (spare + own_counts))
    # A row needs further moves only to make up for those of the columns that it already has.
    in_reach = np.bincount(shared.column[: takes.max()], minlength=width) > 0
    clashes = np.diff(np.append(0, np.cumsum(in_reach[values.indices]))[values.indptr])
    takes = np.searchsorted(ranks, per_column * (spare + clashes))
    ceiling = (spare * cheapest) ** (1 / space.power) if cheapest else math.inf

    for batch in batches(takes + 4 * own_counts, _MOVES_AT_ONCE):
        cells = values[batch].tocoo()
        own_rows, own_columns = cells.row.astype(np.int64), cells.col.astype(np.int64)
        row, rank = spread(takes[batch])
        absent = ~np.isin(row * width + shared.column[rank], own_rows * width + own_columns)
        from_zero = replace(shared.take(rank[absent]), row=row[absent])
        moves = Moves.joined([find(own_rows, own_columns, cells.data), from_zero])
        moves = moves.take(np.argsort(moves.row * width + moves.column, kind="stable"))
        yield (
            batch,
            moves,
            np.where(takes[batch] < len(shared), min(ceiling, find.ceiling), find.ceiling),
        )


def _ranked(moves: Moves, power: int) -> tuple[Moves, Ints]:
    """Order moves by their rank in gain among those of the same price that could replace them."""
    moves = moves.take(np.lexsort((-moves.gain, moves.price)))
    replaceable = moves.whole & (moves.least == 1) & ((moves.most == 1) | (power == 1))
    ranks = np.zeros(len(moves), np.int64)
    ranks[replaceable] = places(np.unique(moves.price[replaceable], return_inverse=True)[1])
    order = np.argsort(ranks, kind="stable")
    return moves.take(order), ranks[order]
