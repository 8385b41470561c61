"""The cheapest way to gain an amount from continuous moves alone."""

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.additive.moves import Moves


class Slides:
    """Moves that are all taken, each by any amount from its least to its most.

    Under `l1` they fill in order of gain for price. Under `l2` all move together, in proportion to
    gain over price squared, until each meets its end. Either way the total gain is piecewise linear
    in one parameter, so its corners give every answer exactly.
    """

    def __init__(self, moves: Moves, power: int) -> None:
        self._moves, self._power = moves, power
        gain, price, least, most = moves.gain, moves.price, moves.least, moves.most
        start_gain, start_cost = gain @ least, ((price * least) ** power).sum()
        if power == 1:
            self._order = np.argsort(price / gain, kind="stable")
            room = (most - least)[self._order]
            self._gains = start_gain + _running(gain[self._order] * room)
            self._costs = start_cost + _running(price[self._order] * room)
        else:
            self._speed = gain / price**2
            self._times = np.unique(
                np.concatenate([[0.0], least / self._speed, most / self._speed])
            )
            self._gains = start_gain + self._gained_by(most) - self._gained_by(least)
            self._gains = np.maximum.accumulate(self._gains)
            spans = np.diff(self._gains) * (self._times[1:] + self._times[:-1])
            self._costs = start_cost + _running(spans)

    def cost(self, needs: Floats) -> Floats:
        """The sum of prices, raised to the norm's power, for each need; infinite past reach."""
        met = np.clip(needs, self._gains[0], self._gains[-1])
        if self._power == 1:
            costs = np.interp(met, self._gains, self._costs)
        else:
            corner = np.searchsorted(self._gains, met, side="right") - 1
            time = np.interp(met, self._gains, self._times)
            costs = self._costs[corner] + (met - self._gains[corner]) * (time + self._times[corner])
        return np.where(needs > self._gains[-1], np.inf, costs)

    def amounts(self, need: float) -> Floats:
        moves = self._moves
        if self._power == 1:
            before = np.empty(len(moves))
            before[self._order] = self._gains[:-1]
            wanted = moves.least + (need - before) / moves.gain
        else:
            wanted = self._speed * np.interp(need, self._gains, self._times)
        # The end of a range can be an exact tie, which stopping a rounding error short would miss.
        wanted = np.where(wanted > moves.most * (1 - 1e-10), moves.most, wanted)
        return np.asarray(np.clip(wanted, moves.least, moves.most))

    def _gained_by(self, ends: Floats) -> Floats:
        """The gain at each corner, were every move to start at 0 and stop at its end."""
        order = np.argsort(ends / self._speed)
        gain, speed = self._moves.gain[order], self._speed[order]
        stopped = np.searchsorted(ends[order] / speed, self._times, side="right")
        moving = _running((gain * speed)[::-1])[::-1]
        return np.asarray(_running(gain * ends[order])[stopped] + self._times * moving[stopped])


def _running(terms: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(terms)])
