"""Evasion of kernel machines and networks by their gradients, with what bounds come cheaply."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints, one_thread
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.smooth.bounds import by_enumeration, distance_bounds
from stockade.attacks.solvers.smooth.descent import GradientDescent
from stockade.attacks.solvers.smooth.landscape import Landscape
from stockade.attacks.solvers.smooth.region import Region
from stockade.attacks.solvers.smooth.search import DescentSearch, has_fine_steps
from stockade.attacks.solvers.smooth.walk import DiscreteDescent
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.smooth import smooth_view
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import EditedSamples

ENUMERATED = 3000
_CELLS_AT_ONCE = 1_000_000
_MOST_AT_ONCE = 256
_BENIGN_CELLS = 20_000_000
_MOST_BENIGN = 2000
_STEPS_PER_BUDGET = 10


class SmoothSolver(Solver):
    """Descends the margin, and bounds the cost by distance or by listing all cheaper edits."""

    name = "gradient"
    covers = frozenset({"set", "add", "disguise"})

    def __init__(self, problem: Problem, landscape: Landscape) -> None:
        self._problem, self.landscape = problem, landscape
        fitting = _CELLS_AT_ONCE // max(landscape.view.weights.shape)
        self.rows_at_once = int(np.clip(fitting, 1, _MOST_AT_ONCE))

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        view, feature_map = smooth_view(problem.detector), problem.feature_map
        if view is None or feature_map is None or len(feature_map) != view.weights.shape[0]:
            return None
        land = Landscape(problem, view, feature_map)
        return None if (land.is_word & ~land.is_smooth).any() else cls(problem, land)

    def margins(self, samples: EditedSamples) -> Margins:
        land = self.landscape
        with one_thread():
            points = land.start(samples.rows).moved_to(samples.values[:, land.columns].toarray())
            margins = points.margins()
        return margins, land.view.size + np.abs(margins)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        land, space = self.landscape, self._problem.space
        if not len(land.columns):
            yield batch.rows, np.full(len(batch.rows), np.inf)
            return
        # Single precision in the pipeline blurs a continuous move by more than the gap shows.
        blur = 1e-7 if space.table.has_single_precision else 1e-12
        passes = batch.passes - blur * (land.view.size + np.abs(batch.margins))
        limit = (self._problem.budget * (1 + 4 * TOLERANCE)) ** space.power
        with one_thread():
            region = Region(land.start(batch.rows))
            search, bounds = self._searched(region, batch.may_pass, passes, limit)
        yield batch.rows, space.rounded_up(bounds) ** (1 / space.power)
        found = search.costs <= limit
        before, after = region.origin.values[found], search.values[found]
        verifier.submit(space.edits_to(batch.rows[found], land.columns, before, after), self.name)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        land, space = self.landscape, self._problem.space
        if not len(land.columns):
            return
        with one_thread():
            region = Region(land.start(rows))
            origin, active = region.origin.values, np.arange(len(rows))
            values, moves = origin.copy(), np.zeros(origin.shape)
            # Descent may end in a hollow, so it goes on from the cheapest evasion once that fits.
            cheapest = DescentSearch(region, np.zeros(len(rows)), float(budgets[-1]) ** space.power)
            cheapest.run(self._benign)
            for budget in budgets:
                limit = (budget * (1 + TOLERANCE / 2)) ** space.power
                stuck = active[cheapest.costs[active] <= limit]
                stuck = stuck[region.origin.take(stuck).moved_to(values[stuck]).margins() >= 0]
                if len(stuck):
                    values[stuck] = cheapest.values[stuck]
                    moves[stuck] = GradientDescent(region, stuck).moves(values[stuck])
                if has_fine_steps(region):
                    descent = GradientDescent(region, active)
                    moves[active] = descent.lowest_within(moves[active], budget)
                    wanted = descent.values(moves[active])
                    values[active] = region.snapped(active, wanted, inwards=True)
                if not has_fine_steps(region) or not land.is_sliding.all():
                    walk = DiscreteDescent(region, active, values[active])
                    aims, limits = np.full(len(active), -np.inf), np.full(len(active), limit)
                    walk.descend(aims, limits, _STEPS_PER_BUDGET)
                    values[active] = walk.points.values
                edits = space.edits_to(rows[active], land.columns, origin[active], values[active])
                if not len(active := active[~judge(edits, budget)]):
                    break

    def _searched(
        self, region: Region, may_pass: Floats, passes: Floats, limit: float
    ) -> tuple[DescentSearch, Floats]:
        """The evasions found, and the bounds. Costs are raised to the norm's power."""
        effort, space = self._problem.effort, self._problem.space
        search, bounds = DescentSearch(region, passes, limit), np.zeros(len(passes))
        if effort:
            search.run(self._benign)
            bounds = space.rounded_up(distance_bounds(region, may_pass))
        for sample in np.flatnonzero(bounds < np.minimum(search.costs, limit)).tolist():
            aims, ceiling = (may_pass[sample], passes[sample]), min(search.costs[sample], limit)
            bounds[sample], values = by_enumeration(
                region, sample, aims, bounds[sample], ceiling, int(ENUMERATED * effort)
            )
            if values is not None:
                search.values[sample], search.costs[sample] = values, bounds[sample]
        return search, bounds

    @cached_property
    def _benign(self) -> Floats:
        """The values of some samples that the model passes."""
        problem, land = self._problem, self.landscape
        passing = np.random.default_rng(problem.seed).permutation(np.flatnonzero(~problem.flagged))
        return land.values(passing[: min(_BENIGN_CELLS // len(land.columns), _MOST_BENIGN)])
