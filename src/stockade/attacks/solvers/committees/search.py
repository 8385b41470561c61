"""One sample's search: an evasion, and then proofs at rising limits on the price."""

from collections.abc import Callable

import numpy as np

from stockade._util.arrays import Ints
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.committees.blends import Blends
from stockade.attacks.solvers.committees.boxes import Boxes
from stockade.attacks.solvers.committees.descent import CommitteeDescent
from stockade.attacks.solvers.committees.forest_oracle import ForestOracle
from stockade.attacks.solvers.committees.options import ColumnStates
from stockade.attacks.solvers.committees.oracles import LinearOracle, Witness
from stockade.attacks.solvers.committees.partition import COARSE, Fineness, keys_of
from stockade.attacks.solvers.committees.stairs import total
from stockade.attacks.solvers.trees.branching import just_under
from stockade.attacks.solvers.trees.search import FEW_CHANGES
from stockade.threat.limits import LEAST_COST

_FINE, _FINE_FOR_TREES = Fineness(5e-5, 1.01), Fineness(1e-4, 1.02)
# Each try goes this share of the way from what is proven to what has failed, until they are close.
_STRIDE, _CLOSE = 0.4, 0.004
# A short try is at this share of the cost, and gives up on a blend after so much work.
_PROBED, _PATIENCE = 0.97, 3_000_000
_MOST_TRIES = 24


class SampleSearch:
    """`options_within` lists the sample's options. Prices are raised to the norm's power."""

    def __init__(
        self,
        options_within: Callable[[float, Fineness], ColumnStates],
        descent: CommitteeDescent,
        limit: float,
        grain: float,
    ) -> None:
        self._descent, self._grain, self._limit, self._spent = descent, grain, limit, 0.0
        options = options_within(limit, COARSE)
        descent.go_from(options, options.home)
        # The first evasion comes on top of the work allowed.
        descent.work = 0
        # A state of several steps has the price of its nearest and the gain of its furthest.
        is_lumped = (options.paid > options.price + grain / 2) & (options.price < descent.cost)
        if not grain or len(options.price) > 1000 or is_lumped.any():
            fineness = _FINE_FOR_TREES if options.forests else _FINE
            options = options_within(min(descent.cost, limit), fineness)
        self._options = options
        self._oracle = (ForestOracle if options.forests else LinearOracle)(options, grain)
        self._witnesses = [Witness(options.margins(options.home, is_floor=True), 0.0, options.home)]

    def bound(self, work: float) -> float:
        """A price under which nothing evades. The descent keeps any evasion met on the way."""
        descent, grain = self._descent, self._grain
        proven, failed, probed = 0.0, np.inf, np.inf
        for _ in range(_MOST_TRIES):
            ceiling = min(self._just_under(descent.cost), self._limit)
            top, left = min(ceiling, self._just_under(failed)), work - self._spent - descent.work
            is_close = top <= proven * (1 + _CLOSE) and not grain
            if top < max(proven, LEAST_COST**2) or (is_close and top < ceiling) or left <= 0:
                break
            # A short try just under each new evasion often proves it, or comes upon a better one.
            if is_probe := not is_close and top == ceiling < _PROBED * probed:
                limit, probed = top if descent.found is None else max(_PROBED * top, proven), top
            else:
                limit = top if is_close else proven + _STRIDE * (top - proven)
            if grain:
                limit = min(self._just_under((np.ceil(limit / grain - 1e-6) + 1) * grain), top)
            share, patience = (0.1, _PATIENCE) if is_probe else (0.8, np.inf)
            if self._proves(limit, share * left, patience):
                if limit == ceiling and descent.found is not None:
                    return descent.cost
                proven = (limit // grain + 1) * grain if grain else np.nextafter(limit, np.inf)
            elif not is_probe:
                failed = limit // grain * grain if grain else limit
        return proven

    def _just_under(self, price: float) -> float:
        return just_under(price, self._grain)

    def _proves(self, limit: float, work: float, patience: float) -> bool:
        """Whether nothing within the limit evades."""
        options = self._options
        if not (changes := options.most_changes(limit)):
            return True
        if options.norms or changes > FEW_CHANGES:
            return self._by_blends(limit, work, patience)
        if options.forests and not options.is_sized:
            return self._by_boxes(limit, work)
        # Each settles cases that the other cannot. Neither can once an evasion is within the limit.
        ways: list[Callable[[float, float], bool]] = [self._by_blends, self._by_boxes]
        first, second = ways[::-1] if options.forests else ways
        return first(limit, work / 8) or (
            limit < self._descent.cost and second(limit, work * 7 / 8)
        )

    def _by_boxes(self, limit: float, work: float) -> bool:
        options, descent = self._options, self._descent
        boxes = Boxes(options, descent.stairs, descent.aim, limit)
        is_proven = least_cost(boxes, options.price.copy(), 0.0, work) > 0
        self._spent += boxes.work
        if boxes.stuck is not None:
            descent.go_from(options, boxes.stuck, 2)
        return is_proven

    def _by_blends(self, limit: float, work: float, patience: float = np.inf) -> bool:
        options, descent = self._options, self._descent
        known = len(self._witnesses)
        blends = Blends(options, self._oracle, descent, self._witnesses, limit, work, patience)
        is_proven = least_cost(blends, blends.root(), 0.0, work) > 0 and not blends.has_gaps
        self._spent += blends.work
        if not is_proven and (new := self._witnesses[known:]):
            heights = total(descent.stairs, np.array([it.margins for it in new]).T)
            for at in np.argsort(heights, kind="stable")[:2]:
                descent.go_from(options, new[at].point, 4)
        if not is_proven and len(blends.stuck) > 1:
            descent.go_from(options, self._mixed(blends.stuck), 4)
        return is_proven

    def _mixed(self, witnesses: list[tuple[float, Witness]]) -> Ints:
        """The point whose values are about the weighted mean of theirs."""
        options = self._options
        values = np.array([options.value[it.point] for _, it in witnesses])
        mean = values[0] + np.array([share for share, _ in witnesses]) @ (values - values[0])
        keys = keys_of(options.slot, options.value)
        point = keys.searchsorted(keys_of(np.arange(len(mean)), mean))
        # Round towards home.
        point -= (point > options.home) & (keys.imag[np.minimum(point, len(keys) - 1)] != mean)
        return np.asarray(np.clip(point, options.first[:-1], options.first[1:] - 1))
