"""The solver for kernel machines: descent finds evasions, and branch and bound proves them."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats
from stockade.attacks.solvers.branching import by_rising_ceilings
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
# Proving the whole cost adds little, and continuous moves seldom allow it, so it gets little work.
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

    def shortfall(self) -> str:
        if self._branches:
            return super().shortfall()
        return (
            f"kernels get tight bounds only on tables of up to {MOST_FEATURES} features, so select "
            "fewer, or use a linear SVM"
        )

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
        """A bound no lower than the one known, and values that may lead to a cheaper evasion."""
        from stockade.attacks.solvers.kernels.relaxation import KernelRelaxation

        space, segments = self._problem.space, Segments.of(origin, ceiling)
        if segments.ceiling <= bound:
            return bound, origin.values[0]
        relaxation = KernelRelaxation(origin, segments, may_pass)
        bound = by_rising_ceilings(
            relaxation,
            relaxation.root,
            lambda: min(segments.ceiling, relaxation.cheapest),
            bound,
            WORK_PER_SAMPLE * self._problem.effort,
            space,
            _FOR_THE_LAST_AIM,
        )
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
