"""The cheapest way to gain an amount from continuous moves alone."""

import numpy as np

from stockade._util.arrays import Floats, Ints, places
from stockade.attacks.solvers.additive.moves import Moves


class Slides:
    """Sets of moves that are all taken, each by any amount from its least to its most.

    Under `l1` they fill in order of gain for price. Under `l2` all move together, in proportion to
    gain over price squared, until each meets its end. Either way a set's gain is piecewise linear
    in one parameter, so its corners give every answer exactly.

    `owner` is each move's set, in rising order. Each set is a row of the tables of corners.
    """

    def __init__(self, moves: Moves, owner: Ints, sets: int, power: int) -> None:
        self._moves, self._power, self._cell = moves, power, (owner, places(owner))
        self._shape = sets, self._cell[1].max(initial=0) + 1
        start_gain = np.bincount(owner, moves.gain * moves.least, sets)[:, None]
        start_cost = np.bincount(owner, (moves.price * moves.least) ** power, sets)[:, None]
        if power == 1:
            self._order = np.argsort(self._table(moves.price / moves.gain), kind="stable")
            room = moves.most - moves.least
            self._gains = start_gain + _running(self._sorted(self._table(moves.gain * room)))
            self._costs = start_cost + _running(self._sorted(self._table(moves.price * room)))
        else:
            self._speed = moves.gain / moves.price**2
            times = np.hstack([self._table(end / self._speed) for end in (moves.least, moves.most)])
            self._order = np.argsort(times, kind="stable")
            self._times = np.column_stack([np.zeros(sets), self._sorted(times)])
            gains = start_gain + self._gained_by(moves.most, 1) - self._gained_by(moves.least, 0)
            self._gains = np.maximum.accumulate(gains, axis=1)
            spans = np.diff(self._gains) * (self._times[:, 1:] + self._times[:, :-1])
            self._costs = start_cost + _running(spans)

    def cost(self, sets: Ints, needs: Floats) -> Floats:
        """The sum of prices, raised to the norm's power, for each need; infinite past reach."""
        corner, beyond = self._last_corner(sets, needs)
        if self._power == 1:
            costs = self._between(self._costs, corner, beyond)
        else:
            time = self._between(self._times, corner, beyond)
            costs = self._costs.take(corner) + beyond * (time + self._times.take(corner))
        return np.where(needs > self._gains[sets, -1], np.inf, costs)

    def amounts(self, needs: Floats) -> Floats:
        """Each move's amount, given one need for each set."""
        moves, owner = self._moves, self._cell[0]
        if self._power == 1:
            before = np.empty(self._shape)
            np.put_along_axis(before, self._order, self._gains[:, :-1], axis=1)
            wanted = moves.least + (needs[owner] - before[self._cell]) / moves.gain
        else:
            times = self._between(self._times, *self._last_corner(np.arange(len(needs)), needs))
            wanted = self._speed * times[owner]
        # The end of a range can be an exact tie, which stopping a rounding error short would miss.
        wanted = np.where(wanted > moves.most * (1 - 1e-10), moves.most, wanted)
        return np.asarray(np.clip(wanted, moves.least, moves.most))

    def _table(self, of_moves: Floats) -> Floats:
        """Short sets are filled up with zeros, which gain and cost nothing."""
        table = np.zeros(self._shape)
        table[self._cell] = of_moves
        return table

    def _sorted(self, table: Floats) -> Floats:
        return np.take_along_axis(table, self._order, axis=1)

    def _gained_by(self, ends: Floats, half: int) -> Floats:
        """The gain at each corner, were every move to start at 0 and stop at these ends."""

        def at_corners(of_moves: Floats) -> Floats:
            halves = [np.zeros(self._shape)] * 2
            halves[half] = self._table(of_moves)
            return self._sorted(np.hstack(halves))

        gain = self._moves.gain
        moving = _running(at_corners(gain * self._speed)[:, ::-1])[:, ::-1]
        return np.asarray(_running(at_corners(gain * ends)) + self._times * moving)

    def _last_corner(self, sets: Ints, needs: Floats) -> tuple[Ints, Floats]:
        """The flat position of the last corner that gains no more, and the gain beyond it."""
        met = np.clip(needs, self._gains[sets, 0], self._gains[sets, -1])
        # Complex numbers sort by their real part first, so one search serves every set.
        corners = (np.arange(len(self._gains))[:, None] + 1j * self._gains).ravel()
        corner = np.searchsorted(corners, sets + 1j * met, side="right") - 1
        return corner, met - self._gains.take(corner)

    def _between(self, table: Floats, corner: Ints, beyond: Floats) -> Floats:
        """Interpolate a table, so far beyond each corner."""
        following = corner + (beyond > 0)
        length = self._gains.take(following) - self._gains.take(corner)
        rise = table.take(following) - table.take(corner)
        return np.asarray(table.take(corner) + beyond * (rise / np.where(beyond > 0, length, 1)))


def _running(terms: Floats) -> Floats:
    return np.cumsum(np.column_stack([np.zeros(len(terms)), terms]), axis=1)
