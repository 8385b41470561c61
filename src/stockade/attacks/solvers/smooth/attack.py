"""Evasion of kernel machines and networks by their gradients, with what bounds come cheaply."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats, Ints, one_thread
from stockade._util.progress import Advance
from stockade.attacks.checks.views import Margins, checked_boundary
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers.smooth.bounds import by_enumeration, distance_bounds
from stockade.attacks.solvers.smooth.descent import Descent
from stockade.attacks.solvers.smooth.landscape import Landscape
from stockade.attacks.solvers.smooth.region import Region
from stockade.attacks.solvers.smooth.search import DescentSearch, has_fine_steps
from stockade.attacks.solvers.smooth.walk import DiscreteDescent
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.smooth import smooth_view
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import EditedSamples

NAME = "gradient"
ENUMERATED = 3000
_CELLS_AT_ONCE = 1_000_000
_MOST_AT_ONCE = 256
_BENIGN_CELLS = 20_000_000
_MOST_BENIGN = 2000
_STEPS_PER_BUDGET = 10


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    if (land := landscape_of(problem)) is None:
        return rows
    margins = np.concatenate([land.start(rows[batch]).margins() for batch in _batches(land, rows)])
    sizes = land.surface.size + np.abs(margins)
    boundary = checked_boundary(problem, verifier, rows, (margins, sizes), partial(_margins, land))
    if boundary is None:
        return rows
    if not len(land.columns):
        verifier.prove(rows, np.full(len(rows), np.inf))
        advance(len(rows))
        return rows[:0]

    benign = _benign_values(land)
    # Single precision in the pipeline blurs a continuous move by more than the boundary shows.
    blur = 1e-7 if land.space.table.has_single_precision else 1e-12
    may_pass, passes = margins - boundary.least, margins - boundary.enough - blur * sizes
    for batch in _batches(land, rows):
        _attack_batch(
            Region(land.start(rows[batch])),
            verifier,
            rows[batch],
            may_pass[batch],
            passes[batch],
            benign,
        )
        advance(
            int((np.isfinite(verifier.cost[rows[batch]]) | verifier.is_settled(rows[batch])).sum())
        )
    return rows[np.isinf(verifier.cost[rows]) & ~verifier.is_settled(rows)]


def _margins(land: Landscape, contents: EditedSamples) -> Margins:
    values = contents.values[:, land.columns]
    margins = np.concatenate([
        land.start(contents.rows[batch]).moved_to(values[batch].toarray()).margins()
        for batch in _batches(land, contents.rows)
    ])  # fmt: skip
    return margins, land.surface.size + np.abs(margins)


def _attack_batch(
    region: Region, verifier: Verifier, rows: Ints, may_pass: Floats, passes: Floats, benign: Floats
) -> None:
    land = region.landscape
    problem, power, grain = land.problem, land.space.power, land.space.grain
    limit = (problem.budget * (1 + 4 * TOLERANCE)) ** power
    search, bounds = DescentSearch(region, passes, limit), np.zeros(len(rows))
    if problem.effort:
        search.run(benign)
        bounds = _rounded_up(distance_bounds(region, may_pass), grain)
    for sample in np.flatnonzero(bounds < np.minimum(search.costs, limit)).tolist():
        aims, ceiling = (may_pass[sample], passes[sample]), min(search.costs[sample], limit)
        bounds[sample], values = by_enumeration(
            region, sample, aims, bounds[sample], ceiling, int(ENUMERATED * problem.effort)
        )
        if values is not None:
            search.values[sample], search.costs[sample] = values, bounds[sample]
    verifier.prove(rows, _rounded_up(bounds, grain) ** (1 / power))
    found = search.costs <= limit
    before, after = region.origin.values[found], search.values[found]
    verifier.submit(land.space.edits_to(rows[found], land.columns, before, after), NAME)


def descend(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    if (land := landscape_of(problem)) is None:
        return False
    for batch in _batches(land, rows) if len(land.columns) else ():
        region = Region(land.start(rows[batch]))
        origin, active = region.origin.values, np.arange(len(region.origin))
        values, moves = origin.copy(), np.zeros(origin.shape)
        # Descent may end in a hollow, so it goes on from the cheapest evasion once that fits.
        cheapest = DescentSearch(
            region, np.zeros(len(origin)), float(budgets[-1]) ** land.space.power
        )
        cheapest.run(_benign_values(land))
        for budget in budgets:
            limit = (budget * (1 + TOLERANCE / 2)) ** land.space.power
            stuck = active[cheapest.costs[active] <= limit]
            if len(
                stuck := stuck[region.origin.take(stuck).moved_to(values[stuck]).margins() >= 0]
            ):
                values[stuck] = cheapest.values[stuck]
                moves[stuck] = Descent(region, stuck).moves(values[stuck])
            if has_fine_steps(region):
                descent = Descent(region, active)
                moves[active] = descent.lowest_within(moves[active], budget)
                values[active] = region.snapped(active, descent.values(moves[active]), inwards=True)
            if not has_fine_steps(region) or not land.is_sliding.all():
                walk = DiscreteDescent(region, active, values[active])
                walk.descend(
                    np.full(len(active), -np.inf), np.full(len(active), limit), _STEPS_PER_BUDGET
                )
                values[active] = walk.points.values
            edits = land.space.edits_to(
                rows[batch][active], land.columns, origin[active], values[active]
            )
            if not len(active := active[~judge(edits, budget)]):
                break
    return True


def landscape_of(problem: Problem) -> Landscape | None:
    surface, wiring = smooth_view(problem.detector), problem.wiring
    if surface is None or wiring is None or len(wiring) != surface.weights.shape[0]:
        return None
    land = Landscape(problem, surface, wiring)
    return None if (land.is_word & ~land.is_smooth).any() else land


def _benign_values(land: Landscape) -> Floats:
    problem = land.problem
    passing = np.random.default_rng(problem.seed).permutation(np.flatnonzero(~problem.flagged))
    return land.values(passing[: min(_BENIGN_CELLS // len(land.columns), _MOST_BENIGN)])


def _batches(land: Landscape, rows: Ints) -> Iterator[slice]:
    size = _CELLS_AT_ONCE // max(land.surface.weights.shape)
    with one_thread():
        yield from gen_batches(len(rows), int(np.clip(size, 1, _MOST_AT_ONCE)))


def _rounded_up(costs: Floats, grain: float) -> Floats:
    return np.ceil(costs / grain * (1 - 1e-12)) * grain if grain else costs
