"""A staircase just under a rising curve, which is all that the proofs need to know of it."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.detectors.views.score_sums import Summand

_STEPS, _TAIL_STEPS = 2048, 64
_FARTHEST = 1e30
# A curve without ends has steps between these heights. The step below them is a bottomless one:
# it takes any sum of the others under `LOWEST_AIM`.
_LOWEST, _HIGHEST, _BOTTOM = -1e3, 1e2, -1e6
LOWEST_AIM = -1e5
# About the change in a forest's share of votes that matters as much as 1 in log-odds.
_SHARE_SCALE = 0.15


@dataclass(frozen=True)
class Stairs:
    """The curve is at least `heights[i]` at margins above `edges[i - 1]` and up to `edges[i]`.

    `scale` is a change of margin that matters.
    """

    edges: Floats
    heights: Floats
    scale: float

    @classmethod
    def under(cls, summand: Summand) -> "Stairs":
        ends = np.array([-1e-3, 1 + 1e-3] if summand.is_share else [-_FARTHEST, _FARTHEST])
        least, most = summand.curve(ends)
        bottom, summit = np.arcsinh(np.clip([least, most], _LOWEST, _HIGHEST))
        # Where two members saturate on opposite sides, the verdict rests on their tails.
        tail = np.geomspace(1e-10, 1 / _STEPS, _TAIL_STEPS, endpoint=False)
        shares = np.hstack([tail, np.arange(1, _STEPS) / _STEPS, 1 - tail[::-1]])
        levels = np.sinh(bottom + shares * (summit - bottom))
        low, high = (np.full(len(levels), it) for it in np.arcsinh(ends))
        for _ in range(48):
            middle = (low + high) / 2
            is_above = summand.curve(np.sinh(middle)) > levels
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        edges = np.unique(np.sinh(high))
        heights = np.append(least if least >= _LOWEST else _BOTTOM, summand.curve(edges))
        # A curve in single precision may wobble.
        heights = np.minimum.accumulate(np.minimum(heights, _HIGHEST)[::-1])[::-1]
        top, scale = (ends[1], _SHARE_SCALE) if summand.is_share else (np.inf, 1.0)
        return cls(np.append(edges, top), heights, scale)

    def step_at(self, margins: Floats) -> Ints:
        return self.edges[:-1].searchsorted(margins)

    def __call__(self, margins: Floats) -> Floats:
        return self.heights[self.step_at(margins)]


def total(stairs: list[Stairs], margins: Floats) -> Floats:
    """The sum of the heights, for a row of margins for each member."""
    return np.asarray(sum(its(row) for its, row in zip(stairs, margins, strict=True)))
