"""Exact evasion of a model whose margin is a sum of one effect for each column or word."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints, batches, places, spread
from stockade._util.progress import Advance
from stockade.attacks.checks.views import checked_boundary
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers.additive.moves import MoveFinder, Moves, can_list_moves
from stockade.attacks.solvers.additive.selection import select_moves
from stockade.attacks.solvers.additive.spending import amounts_within, by_value
from stockade.attacks.verifier import Verifier
from stockade.detectors.rounding import sums_exactly
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.threshold_gap import ThresholdGap
from stockade.threat.limits import TOLERANCE, exceeds

NAME = "additive"
_MOVES_AT_ONCE = 1_000_000
_STATES = 200_000
# Further pushes, relative to the margin's size, for when single precision swallows a step.
_PUSHES = (1e-7, 1e-5, 1e-3)


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    if (view := _view_of(problem)) is None:
        return rows
    space = problem.space
    values = space.values(rows)
    parts = [
        view.margins(values[batch]) for batch in batches(np.diff(values.indptr), _MOVES_AT_ONCE)
    ]
    margins, sizes = np.hstack(parts)
    boundary = checked_boundary(
        problem, verifier, rows, (margins, sizes), lambda it: view.margins(it.values)
    )
    if boundary is None:
        return rows

    plenty = 2 * float((boundary.enough + _PUSHES[-1] * boundary.size).max())
    for batch, moves, ceilings in _menus(MoveFinder(view, space, plenty, problem.budget), values):
        has_true_ties = sums_exactly(margins[batch]) and sums_exactly(moves.gain)
        _settle(
            problem, verifier, rows[batch], moves, boundary.take(batch), ceilings, has_true_ties
        )
        advance(int(verifier.is_settled(rows[batch]).sum()))
    return rows[np.isinf(verifier.cost[rows]) & ~verifier.is_settled(rows)]


def descend(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    if (view := _view_of(problem)) is None:
        return False
    space, values = problem.space, problem.space.values(rows)
    plenty = 1e3 * (1 + np.abs(view.slope).max())
    for batch, moves, _ in _menus(MoveFinder(view, space, plenty, problem.budget), values):
        moves, active = by_value(moves), np.arange(len(rows[batch]))
        for budget in budgets:
            amounts = amounts_within(moves, budget * (1 + TOLERANCE / 2), space.power)
            edits = moves.as_edits(amounts, rows[batch], space)
            active = active[~judge(edits.take(active), budget)]
            moves = moves.take(np.isin(moves.row, active))
    return True


def _view_of(problem: Problem) -> AdditiveView | None:
    wiring, head = problem.wiring, linear_head(problem.detector)
    if head is None or wiring is None or len(wiring) != len(head.weights):
        return None
    view = AdditiveView(head, wiring, feature_steps(problem.detector), problem.space)
    return view if can_list_moves(view, problem.space, problem.budget) else None


def _settle(
    problem: Problem,
    verifier: Verifier,
    rows: Ints,
    moves: Moves,
    boundary: ThresholdGap,
    ceilings: Floats,
    has_true_ties: bool,
) -> None:
    """Aim at the boundary itself, where a tie may pass, and then ever further past it."""
    space, work = problem.space, int(_STATES * problem.effort)
    aims = [
        boundary.least,
        boundary.enough,
        *(boundary.enough + p * boundary.size for p in _PUSHES),
    ]
    pending = np.ones(len(rows), bool)
    for attempt, needs in enumerate(aims):
        moves = moves.take(pending[moves.row])
        amounts, bounds, solved = select_moves(moves, needs, space.power, problem.budget, work)
        # Once the model has turned a tie down, the bound for passing it holds, unless rounding
        # could let another tie through.
        proves = pending & (attempt == 0 or (attempt == 1 and has_true_ties) & boundary.sharp)
        verifier.prove(rows[proves], np.minimum(bounds, ceilings)[proves])

        edits = moves.as_edits(amounts, rows, space)
        tried = np.flatnonzero(pending & solved & ~exceeds(bounds, problem.budget))
        _, passes = verifier.submit(edits.take(tried), NAME)
        pending = np.isin(np.arange(len(rows)), tried[~passes])
        if not pending.any():
            break


def _menus(find: MoveFinder, values: Any) -> Iterator[tuple[slice, Moves, Floats]]:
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
