"""A network's convex relaxation over some ranges of moves, and the bound that it gives.

Each unit's output is the chord of its activation plus a residual, which is a variable of its own.
So every input is affine in the moves and the residuals. Tangents then confine the residuals.
"""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.networks.ball import Ball
from stockade.attacks.solvers.networks.lagrangian import lagrangian
from stockade.attacks.solvers.networks.planes import Planes
from stockade.detectors.views.networks import RELU, Network

# Each names a unit, a sign, and the least that the unit's input times the sign may be.
Splits = tuple[tuple[int, float, float], ...]

_NO_UNIT = -1
_SLIGHT = 1e-9
_WORK_OF_A_WEIGHT = 25


@dataclass(frozen=True)
class Solution:
    """The moves at the cheapest point of a program, and the Lagrangian at its multipliers.

    Every evasion under the limit lies in that `ball`, whose least cost is the bound.
    `faults` estimates how much of the bound each unit's relaxation gives away.
    """

    x: Floats
    ball: Ball
    faults: Floats


class NetworkProgram:
    """Variables in the unit box: the moves, then a residual for each unit.

    An affine form is a column with a weight for each variable, and the constant last.

    Attributes
    ----------
    low, high
        The range of each unit's input, narrowed to what the `ball` of prices allows.
    work
        About how many multiplications it has taken.
    """

    def __init__(
        self, network: Network, shifts: Floats, start: Floats, ball: Ball, low: Floats, high: Floats
    ) -> None:
        self._activation, self._moves, self._ball = network.activation, len(shifts), ball
        self.low, self.high, self.work = low.copy(), high.copy(), 0
        size, first = len(shifts) + network.units, 0
        self._inputs, self._outputs = np.zeros((2, size + 1, network.units))
        self._rows: list[Floats] = []
        self._owners: list[Ints] = []
        self._is_used = np.arange(size) < len(shifts)
        forms = np.concatenate([shifts, np.zeros((network.units, len(start))), start[None]])
        planes, plain = None, np.vstack([shifts, start])
        if network.activation is RELU and not ball.square.any():
            planes = Planes(plain, plain, ball.take(np.arange(len(shifts))))
        for weights, bias in network.later:
            units = slice(first, first := first + len(weights))
            self._inputs[:, units] = forms
            self.narrow(ball, units)
            if planes and units.start:
                self._intersect(units, *planes.extremes())
            forms = self._relaxed(units) @ weights
            forms[-1] += bias
            planes = planes and self._confine(planes, units).weighted(weights, bias)
        self._margin = forms[:, 0]

    def narrow(self, ball: Ball, units: slice = slice(None)) -> None:
        """Narrow the inputs of these units to what they can be in a ball."""
        used, forms = np.flatnonzero(self._is_used), self._inputs[:, units]
        self._intersect(units, *ball.take(used).extremes(forms[used], forms[-1]))
        self.work += _WORK_OF_A_WEIGHT * len(used) * forms.shape[1]

    def _relaxed(self, units: slice) -> Floats:
        """The outputs of a layer. Its rows are added on the way."""
        activation, inputs, low = self._activation, self._inputs[:, units], self.low[units]
        high = np.maximum(self.high[units], low)
        chords = (activation.apply(high) - activation.apply(low)) / np.maximum(high - low, 1e-200)
        under, over = activation.offsets(chords, low, high)
        outputs = inputs * chords
        outputs[-1] += over
        bent = np.flatnonzero(over > under)
        owners = units.start + bent
        outputs[self._moves + owners, bent] = (under - over)[bent]
        self._outputs[:, units], self._is_used[self._moves + owners] = outputs, True

        inputs, bending, low, high = inputs[:, bent], outputs[:, bent], low[bent], high[bent]
        for touching in (low, high) if activation.is_convex else (low, (low + high) / 2, high):
            slopes = activation.slope(touching)
            under, over = activation.offsets(slopes, low, high)
            excess = bending - inputs * slopes
            self._require(excess, under, owners)
            if not activation.is_convex:
                self._require(-excess, -over, owners)
        return outputs

    def _confine(self, planes: Planes, units: slice) -> Planes:
        """Hold a layer's outputs under the planes over them, which are returned."""
        planes = planes.rectified(self.low[units], self.high[units])
        bent = np.flatnonzero(self._is_used[self._moves :][units])
        room = -self._outputs[:, units.start + bent]
        room[np.append(np.arange(self._moves), -1)] += planes.over[:, bent]
        self._require(room, 0.0, units.start + bent)
        return planes

    def _intersect(self, units: slice, low: Floats, high: Floats) -> None:
        np.maximum(self.low[units], low, out=self.low[units])
        np.minimum(self.high[units], high, out=self.high[units])

    def _require(self, forms: Floats, least: Floats | float, owners: Ints) -> None:
        forms = forms.copy()
        forms[-1] -= least
        self._rows.append(forms)
        self._owners.append(owners)

    def solve(self, aim: float, depth: float, splits: Splits, slopes: Floats | None) -> Solution:
        """Bound the cost of a margin of `aim`, and find the cheapest point `depth` under that.

        The `slopes` of an earlier Lagrangian say which moves to try first.
        """
        if splits:
            units, signs, limits = map(np.array, zip(*splits, strict=True))
            self._require(self._inputs[:, units] * signs, limits, np.full(len(units), _NO_UNIT))
        self._require(-self._margin[:, None], -aim, np.full(1, _NO_UNIT))
        forms, moves = np.concatenate(self._rows, axis=1), self._moves
        # A residual starts from the end that lowers the margin.
        corner = np.append(np.zeros(moves, bool), self._margin[moves:-1] < 0)
        merits = self._margin[:-1].copy()
        merits[:moves] = merits[:moves] if slopes is None else slopes
        x, tilted, multipliers, work = lagrangian(self._ball, forms, depth, corner, merits)
        self.work += work
        return Solution(x[:moves], tilted, self._faults(x, tilted, multipliers))

    def _faults(self, x: Floats, tilted: Ball, multipliers: Floats) -> Floats:
        """Each unit's error at the point x, times the force with which its rows hold it."""
        point, owners = np.append(x, 1), np.concatenate(self._owners)
        errors = abs(point @ self._outputs - self._activation.apply(point @ self._inputs))
        widths = abs(np.diagonal(self._outputs[self._moves : -1]))
        forces = np.bincount(owners + 1, multipliers, len(errors) + 1)[1:].astype(float)
        forces += abs(tilted.linear[self._moves :]) / (widths + 1e-100) + _SLIGHT * tilted.limit
        return np.where((errors > _SLIGHT * widths) & (widths > 0), errors * forces, 0)
