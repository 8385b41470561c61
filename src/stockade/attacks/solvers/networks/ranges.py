"""A range of positions for each move, and its convex relaxation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.networks.ball import ROUNDING, Ball
from stockade.attacks.solvers.networks.moves import NetworkMoves

_SLIGHT = 1e-9
# The worth of rounding a move, in steps' prices by the norm's power; and of choosing between moves
# that clash, in shares of the limit. Neither shows as a gap between a price and its relaxation.
_ROUNDING_WORTH = {1: 2.0, 2: 0.5}
_CLASH_WORTH = 1e-3


@dataclass(frozen=True)
class MoveRanges:
    """Each `free` move is a variable x, which runs from 0 to 1 over the amounts of its range."""

    moves: NetworkMoves
    low: Floats
    high: Floats

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(self.high > 0)

    @cached_property
    def starts(self) -> Floats:
        return self.moves.starts(self.low)

    @cached_property
    def widths(self) -> Floats:
        return self.moves.ends(self.high) - self.starts

    def amounts(self, x: Floats) -> Floats:
        return np.minimum(self.starts + self.widths * self._spread(x), self.moves.ends(self.high))

    def within(self, limit: float) -> "MoveRanges":
        """Without the positions that the moves taken rule out, or leave no budget for."""
        moves, is_taken = self.moves, self.low > 0
        spare = limit - moves.floors(self.low).sum()
        is_barred = (moves.rivals(is_taken) > is_taken) | (moves.least_prices > spare) & ~is_taken
        high = np.where(is_barred, 0, self.high)
        if count := len(moves.curves):
            own = (spare + moves.floors(self.low)[-count:]).clip(0) ** (1 / moves.power)
            reached = (moves.curves.floors <= own[:, None]).sum(axis=1) - 1
            high[-count:] = np.minimum(high[-count:], reached)
        return MoveRanges(moves, self.low, np.where(high[moves.follows] > 0, high, 0))

    def ball(self, limit: float, more: int) -> Ball:
        """Where the relaxed prices keep to the limit, with `more` variables that cost nothing."""
        square, linear, base = self._envelope
        steps = (self.high - self.low) * self.moves.has_even_steps
        terms = np.zeros((3, len(self.free) + more))
        terms[:, : len(self.free)] = square[self.free], linear[self.free], steps[self.free]
        return Ball(float(base.sum()), terms[0], terms[1], terms[2], limit)

    def narrowed(self, ball: Ball) -> "MoveRanges":
        nearest, farthest = (self.amounts(it[: len(self.free)]) for it in ball.ranges())
        rounding = ROUNDING * (self.starts + self.widths)
        first, last = self.moves.first(nearest - rounding), self.moves.last(farthest + rounding)
        return MoveRanges(self.moves, np.maximum(self.low, first), np.minimum(self.high, last))

    def faults(self, x: Floats, limit: float) -> tuple[Floats, Floats]:
        """For each move, what a cut may add to the relaxed price of x, and where to cut."""
        moves, low, high = self.moves, self.low, self.high
        x = np.where(x > _SLIGHT, x, 0)
        amounts, x = self.amounts(x), self._spread(x)
        first, last = moves.first(amounts).clip(low, high), moves.last(amounts).clip(low, high)
        last = np.minimum(first, last)
        below, above = moves.ends(last), moves.starts(first)
        share = np.divide(amounts - below, above - below, out=np.ones(len(x)), where=above > below)
        cheaper, dearer = moves.floors(last), moves.floors(first)
        square, linear, base = self._envelope
        faults = cheaper + share * (dearer - cheaper) - (square * x + linear) * x - base
        faults += (
            share * (1 - share) * (_ROUNDING_WORTH[moves.power] * (dearer - cheaper) + 1e-6 * limit)
        )
        clashes = moves.clashes(amounts) & (low == 0)
        faults = np.where(faults > _SLIGHT * limit, faults, 0) + _CLASH_WORTH * limit * clashes
        if count := len(moves.curves):
            # A cut near the end of a curve would leave the rest as bent as before.
            central = moves.last(self.starts + self.widths * x.clip(0.3, 0.6))
            last[-count:] = np.maximum(central, low)[-count:]
        is_undecided = clashes | (low == 0) & (moves.charge > 0)
        return faults * (low < high), np.where(is_undecided, 0, np.minimum(last, high - 1).clip(0))

    def halves(self, move: int, cut: float) -> tuple["MoveRanges", "MoveRanges"]:
        """With the move at positions up to the cut, and with it beyond."""
        low, high = self.low.copy(), self.high.copy()
        low[move] = max(low[move], cut + 1 if cut else self.moves.least[move])
        high[move] = min(high[move], cut)
        return MoveRanges(self.moves, self.low, high), MoveRanges(self.moves, low, self.high)

    @cached_property
    def _envelope(self) -> tuple[Floats, Floats, Floats]:
        """Convex prices `square * x**2 + linear * x + base`, under the true ones."""
        moves, low, high = self.moves, self.low, self.high
        first, rise = moves.rate * low, moves.rate * (high - low)
        if count := len(moves.curves):
            first[-count:], rise[-count:] = moves.curves.lines(low[-count:], high[-count:])
        first += moves.charge * (low > 0)
        unpaid = moves.charge**moves.power * (low == 0)
        if moves.power == 1:
            return np.zeros(len(moves)), rise + unpaid, first
        # Over a single step, the chord is closer than the parabola.
        chord = np.where(moves.has_even_steps & (high - low == 1), rise**2, 0)
        return rise**2 - chord, 2 * first * rise + chord + unpaid, np.maximum(first, 0) ** 2

    def _spread(self, x: Floats) -> Floats:
        spread = np.zeros(len(self.low))
        spread[self.free] = x
        return spread
