"""The relaxation of a kernel machine over boxes of features, for `least_cost`."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.kernels.box import FeatureBox
from stockade.attacks.solvers.kernels.pieces import FeatureShifts
from stockade.attacks.solvers.kernels.quadratics import Quadratic, under_gaussian, under_polynomial
from stockade.attacks.solvers.kernels.segments import Segments
from stockade.attacks.solvers.smooth.landscape import Points
from stockade.detectors.views.smooth import GaussianView, PolynomialView
from stockade.threat.limits import TOLERANCE

# A box is bounded again, and not split, while that leaves less than this share of its shortfall.
_PROGRESS = 0.7
# A wide variable loosens the spans of all others, so it counts as straying this share of its width.
_LEAST_STRAY = 0.01
# Work is counted in cells of the support vectors. A node costs about this many besides.
_WORK_OF_A_NODE = 40_000
_WORK_OF_A_PIECE = 10


class KernelNode(NamedTuple):
    """The segments that are left, shifts near which the bound was weak, and by how much."""

    is_left: Bools
    focus: Floats
    shortfall: float


class KernelRelaxation:
    """Bounds the margin of one sample over boxes, as far as the `ceiling` can pay for them.

    Attributes
    ----------
    lead
        Values from which to search on: the cheapest met that may pass, or else those of the
        lowest margin.
    """

    def __init__(self, origin: Points, segments: Segments, aim: float) -> None:
        self._space, self._view = origin.landscape.space, origin.landscape.view
        self._segments, self._pieces, self._aim = segments, FeatureShifts.of(segments), aim
        moving = self._pieces.feature[self._pieces.starts[:-1]]
        vectors = self._view.weights[moving]
        self._vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
        self._features, self._products = origin.features[0, moving], origin.products()
        self._focus, self._lead_rank = np.zeros(len(moving)), (np.inf, np.inf)
        self.ceiling, self.work, self.lead = segments.ceiling, 0.0, origin.values[0]

    @property
    def cheapest(self) -> float:
        """The least price of an edit that was met and may pass. No bound can be higher."""
        return self._lead_rank[0]

    def root(self) -> KernelNode:
        """Every edit. What is dropped from a node is dropped only under the present ceiling."""
        return KernelNode(np.ones(len(self._segments.at), bool), self._focus, np.inf)

    def branch(self, node: KernelNode, bound: float) -> list[tuple[float, KernelNode | None]]:
        budget = self._budget()
        is_left, spent = self._segments.affordable(node.is_left, budget)
        if spent > budget:
            return []
        pieces = self._pieces.take(np.flatnonzero(is_left[self._pieces.segment]))
        self.work += _WORK_OF_A_NODE + _WORK_OF_A_PIECE * len(pieces) + self._vectors.size
        if not len(pieces):
            return [(bound, None)] if self._margin(self._focus) < self._aim else []

        low, high = pieces.extremes(pieces.shifts)
        # The quadratic is exact at its anchor, which follows the weakest point of the bound.
        anchor = np.clip(node.focus, low, high)
        box = FeatureBox(pieces, anchor, budget, self._space.power)
        quadratic = self._quadratic(box, anchor)
        floors = box.floors(quadratic.constant, quadratic.slopes, quadratic.matrix)
        if not floors:
            halves = _halves(node._replace(is_left=is_left), pieces, high - low)
            return [(bound, it) for it in halves]
        best = max(floors, key=lambda it: it.floor)
        if best.floor >= 0:
            return []
        for it in floors:
            is_left[pieces.segment[it.floor + it.reduced_costs > 0]] = False
            bound = max(bound, spent, budget + it.floor / it.multiplier if it.multiplier else 0)

        weakest = pieces.shifts.ravel()[best.ends]
        child = KernelNode(is_left, (anchor + weakest.mean(axis=0)) / 2, -best.floor)
        if node.is_left.all():
            self._focus = child.focus
        if min(self._try(pieces, ends) for ends in best.ends) <= budget:
            parts: list[KernelNode | None] = [None]
        elif child.shortfall < _PROGRESS * node.shortfall:
            parts = [child]
        elif (gaps := self._gaps(pieces, best.ends, budget)).any():
            within, over = best.ends[:, gaps.argmax()] // 2
            parts = [None] if within == over else _halves(child, pieces, gaps)
        else:
            # The quadratic errs most along wide variables that bend much and have strayed far.
            strays = np.abs(weakest - anchor).max(axis=0) + _LEAST_STRAY * (high - low)
            parts = _halves(child, pieces, quadratic.bends * (high - low) * strays)
        return [(self._rounded_up(bound), it) for it in parts]

    def _gaps(self, pieces: FeatureShifts, ends: Ints, budget: float) -> Floats:
        """By variable, how far the knapsack's two choices differ in price, if their mix passes.

        The quadratic is then not to blame, and only keeping the two apart can raise the bound.
        """
        prices, (within, over) = pieces.prices.ravel()[ends], pieces.shifts.ravel()[ends]
        mix = within + np.interp(budget, prices.sum(axis=1), [0, 1]) * (over - within)
        return np.asarray(np.abs(prices[1] - prices[0]) * (self._margin(mix) < self._aim))

    def _budget(self) -> float:
        """The most that an edit under the ceiling can cost."""
        if grain := self._space.grain:
            return (self._rounded_up(self.ceiling) - grain) * (1 + TOLERANCE / 4)
        return self.ceiling * (1 - TOLERANCE / 4)

    def _rounded_up(self, cost: float) -> float:
        return float(self._space.rounded_up(np.array(cost)))

    def _quadratic(self, box: FeatureBox, anchor: Floats) -> Quadratic:
        view, (products, squares) = self._view, self._products_after(anchor)
        if isinstance(view, GaussianView):
            features, exponents = self._features + anchor, view.exponents(products, squares)[0]
            return under_gaussian(view, self._vectors, features, exponents, box, self._aim)
        assert isinstance(view, PolynomialView)
        return under_polynomial(view, self._vectors, view.bases(products)[0], box, self._aim)

    def _products_after(self, shifts: Floats) -> tuple[Floats, Floats]:
        products, squares = self._products
        return products + shifts @ self._vectors, squares + shifts @ (2 * self._features + shifts)

    def _margin(self, shifts: Floats) -> float:
        return float(self._view.margins(*self._products_after(shifts))[0])

    def _try(self, pieces: FeatureShifts, ends: Ints) -> float:
        """The price of an edit near these ends, infinite if it is flagged. It may become `lead`."""
        segments = self._segments
        # The features of a column may disagree. The one that pays most then has its way.
        ends = ends[np.argsort(-pieces.prices.ravel()[ends], kind="stable")]
        at, first = np.unique(segments.at[pieces.segment[ends // 2]], return_index=True)
        segment, side = pieces.segment[ends[first] // 2], ends[first] % 2
        side_of = np.full(len(segments.at), -1)
        side_of[segment] = side
        mine = np.flatnonzero(side_of[pieces.segment] >= 0)
        shifts = pieces.shifts[mine, side_of[pieces.segment[mine]]]

        margin = self._margin(shifts)
        price = float(segments.prices[segment, side].sum()) if margin < self._aim else np.inf
        if (price, margin) < self._lead_rank:
            self._lead_rank, self.lead = (price, margin), self.lead.copy()
            self.lead[at] = segments.values[segment, side]
        return price


def _halves(node: KernelNode, pieces: FeatureShifts, errors: Floats) -> list[KernelNode | None]:
    """The node cut across the variable with the greatest error. None where nothing is to gain."""
    count, pieces = len(pieces), pieces.take(np.flatnonzero(node.is_left[pieces.segment]))
    if len(pieces.starts) <= len(errors):
        return []
    middles = pieces.shifts.mean(axis=1, keepdims=True)
    low, high = pieces.extremes(middles)
    if not (can_be_cut := (low + high) / 2 < high).any():
        return [node if len(pieces) < count else None]
    cut = np.where(can_be_cut, errors, -np.inf).argmax()
    is_low = middles[:, 0] <= (low[cut] + high[cut]) / 2
    halves = np.stack([node.is_left] * 2)
    is_mine = pieces.variable == cut
    halves[is_low[is_mine].astype(np.int64), pieces.segment[is_mine]] = False
    return [node._replace(is_left=it) for it in halves]
