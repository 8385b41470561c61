"""Linear bounds on each layer of a ReLU network, in terms of the moves alone."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.networks.ball import Ball


@dataclass(frozen=True)
class Planes:
    """Affine forms `under` and `over` each unit, wherever linear prices keep to the `ball`.

    Such a ball lies in a simplex, at each corner of which one move takes the whole budget. A plane
    through a ReLU's values at the corners lies over it, and far closer than its chord does.
    """

    under: Floats
    over: Floats
    ball: Ball

    def extremes(self) -> tuple[Floats, Floats]:
        both = np.concatenate([self.under, self.over], axis=1)
        low, high = self.ball.extremes(both[:-1], both[-1])
        return low[: len(low) // 2], high[len(high) // 2 :]

    def rectified(self, low: Floats, high: Floats) -> "Planes":
        """After ReLUs whose inputs lie in these ranges."""
        ball, start = self.ball, self.over[-1]
        shares = ball.linear.clip(0)[:, None] / max(ball.limit - ball.least, 1e-9 * ball.limit)
        slopes = np.maximum(self.over[:-1] + shares * np.minimum(start, 0), -shares * start.clip(0))
        over = np.where(low >= 0, self.over, np.vstack([slopes, start.clip(0)]) * (high > 0))
        return Planes(self.under * (low + high > 0), over, ball)

    def weighted(self, weights: Floats, bias: Floats) -> "Planes":
        """At the inputs of the next layer."""
        middle = (self.over + self.under) / 2 @ weights
        middle[-1] += bias
        reach = (self.over - self.under) / 2 @ abs(weights)
        return Planes(middle - reach, middle + reach, self.ball)
