"""Exact evasion of trees: greedy search, then branch and bound, then an integer program."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from stockade._util.arrays import Floats, Ints, batches
from stockade._util.progress import Advance
from stockade.attacks.checks.views import Margins, checked_boundary, passing_rows
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.partition import layout_of
from stockade.attacks.verifier import Verifier
from stockade.detectors.forest import Forest
from stockade.detectors.views.trees import forest_of
from stockade.threat.edits import Edits

if TYPE_CHECKING:
    from stockade.attacks.solvers.trees.solver import ForestSearch, SearchState

NAME = "trees"
# Work is counted in nodes visited. Every open sample gets each round before any gets the next.
ROUNDS = (1_000_000, 10_000_000)
SHARED_WORK = 3_000_000_000
# Integer programs are paid for in tree nodes, and stop after so many branchings.
PROGRAM_NODES = 30_000
_BRANCHINGS = 50
_MOST_TIES = 3000
_CELLS_AT_ONCE = 20_000_000


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    if (prepared := _prepare(problem, np.append(rows, passing_rows(problem)))) is None:
        return rows
    forest, layout, solver, values = prepared
    values = values[: len(rows)]

    def margins_of(values: Any) -> Margins:
        leaves = np.concatenate([solver.margins(batch) for _, batch in _dense(values)])
        return layout.bias + leaves, np.full(len(leaves), layout.size)

    known = margins_of(values)
    margins = known[0] - layout.bias
    boundary = checked_boundary(
        problem,
        verifier,
        rows,
        known,
        lambda it: margins_of(it.values[:, layout.columns]),
        forest.is_log_odds,
    )
    if boundary is None:
        return rows

    if not len(layout.columns):
        verifier.prove(rows, np.full(len(rows), np.inf))
        advance(len(rows))
        return rows[:0]

    # Aim at the boundary itself, where a tie may pass; then past it, if the model said no.
    pending = np.arange(len(rows))
    for needs, is_past_ties in ((boundary.least, False), (boundary.enough, True)):
        rejected = []
        for batch, samples in _dense(values[pending]):
            mine = pending[batch]
            searches = _solve(
                problem,
                layout,
                solver,
                samples,
                (margins - needs)[mine],
                problem.share * len(mine) / len(rows),
                advance,
            )
            bounds = np.array([search.bound for search in searches]) ** (1 / layout.rules.power)
            proves = (boundary.sharp[mine] & forest.has_true_ties) | (not is_past_ties)
            for at in np.flatnonzero(~proves):
                row, aim = rows[mine[at]], (margins - boundary.least)[mine[at]]
                if (
                    ties := _other_ties(problem, layout, solver, searches[at], row, aim)
                ) is not None:
                    verifier.submit(ties, NAME)
                    bounds[at], proves[at] = min(bounds[at], verifier.cost[row]), True
            verifier.prove(rows[mine[proves]], bounds[proves])
            found = [at for at, search in enumerate(searches) if search.evasion is not None]
            evasions = np.array([searches[at].evasion for at in found]).reshape(
                samples[found].shape
            )
            edits = problem.space.edits_to(
                rows[mine[found]], layout.columns, samples[found], evasions
            )
            rejected.append(mine[found][~verifier.submit(edits, NAME)[1]])
        if not len(pending := np.concatenate(rejected)):
            break
        advance(-len(pending))
    left = rows[np.isinf(verifier.cost[rows]) & ~verifier.is_settled(rows)]
    advance(len(pending) - len(left))
    return left


def _other_ties(
    problem: Problem,
    layout: ForestLayout,
    solver: "ForestSearch",
    search: "SearchState",
    row: int,
    aim: float,
) -> Edits | None:
    """Where the library's sums round, a tie that it turned down says nothing of these.

    None if there is too much to look through.
    """
    if (ties := solver.points_under(search, aim, _MOST_TIES)) is None:
        return None
    before = np.tile(search.sample, (len(ties), 1))
    return problem.space.edits_to(np.full(len(ties), row), layout.columns, before, ties)


def descend(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    if (prepared := _prepare(problem, rows)) is None:
        return False
    _, layout, solver, values = prepared
    for batch, samples in _dense(values, len(budgets)):
        paths = np.array([solver.lowest_within(sample, budgets) for sample in samples])
        active = np.arange(len(samples))
        for level, budget in enumerate(budgets):
            before = samples[active]
            after = _deepened(problem, layout, before, paths[active, level], budget)
            edits = problem.space.edits_to(rows[batch][active], layout.columns, before, after)
            active = active[~judge(edits, budget)]
    return True


def _deepened(
    problem: Problem, layout: ForestLayout, before: Floats, after: Floats, budget: float
) -> Floats:
    """Spend what is left on going further into the same states: other trees split elsewhere."""
    from stockade.attacks.solvers.trees.pricing import home_states

    limits, rules, deeper = problem.space.limits, layout.rules, after.copy()
    slides = rules.is_sized & ~rules.is_word & ~rules.is_category
    row, at = np.nonzero(slides & (np.abs(after - before) > 0))
    if not len(row):
        return after
    edits = problem.space.edits_to(np.arange(len(before)), layout.columns, before, after)
    old = before[edits.owners, np.searchsorted(layout.columns, edits.columns)]
    prices = problem.space.prices(edits.columns, old, edits.values) ** rules.power
    spent = np.bincount(edits.owners, prices, len(before)) ** (1 / rules.power)
    spare = np.maximum(budget * (1 - 1e-6) - spent, 0)
    lengths = spare[row] / np.bincount(row)[row] ** (1 / rules.power) / rules.rate[at]

    state = np.array([home_states(layout.states, it) for it in after])[row, at]
    value, is_up = after[row, at], after[row, at] > before[row, at]
    room = np.where(is_up, layout.states.most[state] - value, value - layout.states.least[state])
    lengths, step = np.minimum(lengths, room), rules.step[at]
    lengths = np.where(step > 0, lengths // np.where(step > 0, step, 1) * step, lengths)
    wanted = value + np.where(is_up, lengths, -lengths)
    deeper[row, at] = limits.nearest(layout.columns[at], before[row, at], wanted)
    return deeper


def _prepare(
    problem: Problem, rows: Ints
) -> "tuple[Forest, ForestLayout, ForestSearch, Any] | None":
    forest, wiring = forest_of(problem.detector), problem.wiring
    if forest is None or wiring is None:
        return None
    values = problem.space.values(rows)
    if (layout := layout_of(problem, forest, wiring, values)) is None:
        return None
    from stockade.attacks.solvers.trees.solver import ForestSearch

    solver = ForestSearch(layout, problem.budget, problem.space.grain, problem.seed)
    return forest, layout, solver, values[:, layout.columns]


def _dense(values: Any, copies: int = 1) -> Iterator[tuple[slice, Floats]]:
    """Only the columns that the trees use, and a batch of rows at a time."""
    sizes = np.full(values.shape[0], max(values.shape[1], 1) * copies)
    for batch in batches(sizes, _CELLS_AT_ONCE):
        yield batch, values[batch].toarray()


def _solve(
    problem: Problem,
    layout: ForestLayout,
    solver: "ForestSearch",
    samples: Floats,
    aims: Floats,
    share: float,
    advance: Advance,
) -> "list[SearchState]":
    """`share` is these samples' part of the work that all samples share."""
    from stockade.attacks.solvers.trees.solver import SearchState

    searches = [SearchState(sample, aim) for sample, aim in zip(samples, aims, strict=True)]
    unsettled = searches
    for work in (*ROUNDS, None):
        allowed = int(problem.effort * (work or SHARED_WORK * share / max(len(unsettled), 1)))
        for search in unsettled if allowed else ():
            solver.advance(search, allowed)
            advance(solver.is_settled(search))
        unsettled = [search for search in unsettled if not solver.is_settled(search)]

    programs = int(PROGRAM_NODES * problem.effort * share // len(layout.trees.left))
    for search in sorted(unsettled, key=lambda it: (it.point is not None, it.bound - it.cost))[
        :programs
    ]:
        solver.solve_exactly(search, _BRANCHINGS)
    advance(len(unsettled))
    return searches
