"""A local search for evasions, on the committee's own score."""

from collections.abc import Callable

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.options import ColumnStates
from stockade.attacks.solvers.committees.stairs import Stairs, total

_MOST_CHANGES = 100
_CHECKED = 32
# A member whose curve is flat still counts for this share of its range, for each unit of scale.
_LEANING = 0.03


class CommitteeDescent:
    """Keeps the values and the `cost` of the cheapest point whose `score` is at most `aim`."""

    def __init__(
        self, stairs: list[Stairs], score: Callable[[Floats], Floats], aim: float, limit: float
    ) -> None:
        self.stairs, self.aim, self._score, self._limit = stairs, aim, score, limit
        self.cost, self.work = np.inf, 0
        self.found: tuple[ColumnStates, Ints] | None = None
        # Each member's margin halfway up its stairs, and what they rise by around there.
        self._middles = np.array([it.edges[(len(it.edges) - 1) // 2] for it in stairs])
        self._scales = np.array([it.scale for it in stairs])
        ends = self._middles[:, None] + self._scales[:, None] * [-6, 6]
        self._rises = np.array([np.ptp(it(at)) for it, at in zip(stairs, ends, strict=True)])

    def passes(self, options: ColumnStates, point: Ints) -> bool:
        margins = options.margins(point)[:, None]
        return bool(
            total(self.stairs, margins)[0] <= self.aim and self._score(margins)[0] <= self.aim
        )

    def go_from(self, options: ColumnStates, point: Ints, changes: int = _MOST_CHANGES) -> Ints:
        """Take the best change for its price, again and again. Keep whatever passes on the way."""
        # Proofs take stand-ins for words, and the first hair of any slide for nothing.
        is_real = (options.paid[point] < np.inf) & (
            options.price[point] > 1e-6 * options.paid[point]
        )
        point = np.where(is_real, point, options.home)
        for _ in range(changes):
            states, extra, margins, heights = self._around(options, point)
            if (
                ending := self._ending(options, point, states, extra, margins, heights)
            ) is not None:
                self._shrink(options, ending)
            here = options.margins(point)[:, None]
            falls = self._merit(here, total(self.stairs, here)) - self._merit(margins, heights)
            cost = options.paid[point].sum()
            # A change that passes has been tried, and is dearer than the best by now.
            merits = falls / (np.maximum(extra, 0) + 0.1 * cost + 1e-3 * min(self.cost, 1e-3))
            merits[(heights <= self.aim) | (falls < 1e-9)] = 0
            if not merits.max(initial=0) > 0:
                break
            state = states[merits.argmax()]
            point[options.slot[state]] = state
        return point

    def _shrink(self, options: ColumnStates, point: Ints | None) -> None:
        for _ in range(_MOST_CHANGES):
            if point is None:
                return
            self.cost, self.found = float(options.paid[point].sum()), (options, point)
            point = self._ending(options, point, *self._around(options, point))

    def _around(self, options: ColumnStates, point: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """The single changes that undercut the best cost: their extra price, margins and score."""
        extra = options.paid - options.paid[point[options.slot]]
        room = min(self.cost * (1 - 1e-9), self._limit) - options.paid[point].sum()
        states = np.flatnonzero(extra <= room)
        margins = options.after_changes(point, states)
        self.work += (
            100_000 + 20 * margins.size + sum(len(it.left) for it in options.forests.values())
        )
        return states, extra[states], margins, total(self.stairs, margins)

    def _ending(
        self,
        options: ColumnStates,
        point: Ints,
        states: Ints,
        extra: Floats,
        margins: Floats,
        heights: Floats,
    ) -> Ints | None:
        """The point after the cheapest of these changes that passes."""
        likely = np.flatnonzero(heights <= self.aim)
        likely = likely[np.lexsort((heights[likely], extra[likely]))[:_CHECKED]]
        if not len(likely) or not len(
            passing := likely[self._score(margins[:, likely]) <= self.aim]
        ):
            return None
        ending, state = point.copy(), states[passing[0]]
        ending[options.slot[state]] = state
        return ending

    def _merit(self, margins: Floats, heights: Floats) -> Floats:
        above = np.maximum(margins, (self._middles - 3 * self._scales)[:, None])
        return np.asarray(heights + _LEANING * (self._rises / self._scales) @ above)
