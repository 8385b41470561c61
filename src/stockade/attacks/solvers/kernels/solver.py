"""The solver for kernel machines: descent finds evasions, and branch and bound proves them."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.kernels.segments import Segments
from stockade.attacks.solvers.smooth.landscape import Landscape, Points
from stockade.attacks.solvers.smooth.region import Region
from stockade.attacks.solvers.smooth.search import DescentSearch
from stockade.attacks.solvers.smooth.solver import SmoothSolver
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.views.smooth import KernelView
from stockade.threat.limits import NEARLY

WORK_PER_SAMPLE = 50_000_000
MOST_FEATURES = 500
_MOST_VECTORS = 1000
# Each aim is at most so many times the bound, and closes this share of the gap to the ceiling.
_GROWTH = 3
_CLOSING = 0.35
# An aim is at least the first of these shares of the ceiling, and past the second it is all of it.
_FIRST_SHARE, _LAST_SHARE = 0.01, 0.97
# That last aim adds little, and continuous moves can seldom meet it, so it gets little of the work.
_FOR_THE_LAST_AIM = 0.1


class KernelSolver(SmoothSolver):
    """Raises the cheap bounds of `SmoothSolver` where the model is a kernel machine on a table."""

    def _searched(
        self, region: Region, may_pass: Floats, passes: Floats, limit: float
    ) -> tuple[DescentSearch, Floats]:
        search, bounds = super()._searched(region, may_pass, passes, limit)
        # Branching stops once it is nearly there, but a safe sample's bound must pass the limit.
        ceilings = np.minimum(search.costs, limit * (1 + 4 * NEARLY))
        samples = np.flatnonzero(bounds * (1 + NEARLY) < ceilings)
        if not (len(samples) and self._branches):
            return search, bounds
        leads = region.origin.values.copy()
        for at in samples.tolist():
            # Bounds that overflow are not used.
            with suppress(ProbeRefusedError), np.errstate(all="ignore"):
                origin = region.origin.take([at])
                bounds[at], leads[at] = self._proof(origin, may_pass[at], bounds[at], ceilings[at])
        search.start_from(samples, leads[samples])
        return search, bounds

    @cached_property
    def _benign(self) -> Floats:
        """Where no sample passes, support vectors stand in as starts for the descent."""
        land, passing = self.landscape, super()._benign
        if len(passing) or land.is_word.any() or not isinstance(land.view, KernelView):
            return passing
        return _most_benign_vectors(land, land.view)

    @property
    def _branches(self) -> bool:
        is_wanted = self._problem.needs_bounds and self._problem.effort > 0
        land = self.landscape
        fits = land.rise.nnz <= MOST_FEATURES and not land.is_word.any()
        return is_wanted and fits and isinstance(land.view, KernelView)

    def _proof(
        self, origin: Points, may_pass: float, bound: float, ceiling: float
    ) -> tuple[float, Floats]:
        """A bound no lower than the one known, and values that may lead to a cheaper evasion.

        The relaxation is far tighter under a low ceiling, so ever higher ones are proven in turn.
        """
        from stockade.attacks.solvers.kernels.relaxation import KernelRelaxation

        space, segments = self._problem.space, Segments.of(origin, ceiling)
        if segments.ceiling <= bound:
            return bound, origin.values[0]
        relaxation = KernelRelaxation(origin, segments, may_pass)
        work, ceiling = WORK_PER_SAMPLE * self._problem.effort, segments.ceiling
        while bound * (1 + NEARLY) < ceiling:
            share = _next_share((bound / ceiling) ** (1 / space.power))
            wanted = space.rounded_up(np.array(share**space.power * ceiling))
            relaxation.ceiling = aim = min(float(wanted), ceiling)
            if share == 1:
                work = min(work, relaxation.work + _FOR_THE_LAST_AIM * work)
            proven = least_cost(relaxation, relaxation.root(), bound, work)
            bound = float(space.rounded_up(np.array(proven)))
            if relaxation.cheapest < ceiling:
                ceiling = relaxation.cheapest
            elif bound * (1 + NEARLY) < aim:
                break
        return bound, relaxation.lead


def _most_benign_vectors(land: Landscape, view: KernelView) -> Floats:
    """The column values of the benign support vectors whose margins are in the lower half.

    A value is missing where no feature is a straight line in it.
    """
    vectors = view.weights[:, np.flatnonzero(view.alpha < 0)[:_MOST_VECTORS]].T
    vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
    margins = view.margins(vectors @ view.weights, (vectors**2).sum(axis=1))
    vectors = vectors[np.argsort(margins, kind="stable")[: (len(margins) + 1) // 2]]
    feature_map, values = land.feature_map, np.full((len(vectors), len(land.columns)), np.nan)
    at, features = land.rise.multiply(~land.is_step[:, None]).nonzero()
    values[:, at] = (vectors[:, features] - feature_map.offset[features]) / feature_map.scale[
        features
    ]
    return values


def _next_share(proven: float) -> float:
    """The share of the ceiling to aim at, once this share is proven."""
    share = min(max(_GROWTH * proven, _FIRST_SHARE), proven + _CLOSING * (1 - proven))
    return share if share < _LAST_SHARE else 1.0
