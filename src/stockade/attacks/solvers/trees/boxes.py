"""Boxes of states, for a branch and bound that is steered from Python.

A state only ever leaves a box because no point in it both evades and is within the limit.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.blocks import Blocks, narrowed
from stockade.attacks.solvers.trees.tolls import Floors, raise_floors

# Floors are sums of many terms, which may round by this share of the forest's size.
_ROUNDING = 1e-11


class Box(NamedTuple):
    """The states of some blocks that are still `open`, and the rate that last bounded them."""

    blocks: Blocks
    open: Bools
    rate: float

    def halves(self, column: int, state: int) -> "tuple[Box, Box]":
        """The part in which the column's state is under `state`, and the rest."""
        low, high = self.blocks.first_state[column : column + 2]
        cut = self.blocks.states.searchsorted(state)
        lower, upper = self.open.copy(), self.open.copy()
        lower[cut:high] = upper[low:cut] = False
        return self._replace(open=lower), self._replace(open=upper)

    def cheapest(self, price: Floats) -> tuple[Ints, float, Floats]:
        """The cheapest point; its cost, infinite in an empty box; and each state's extra price."""
        return _least(
            self.blocks.states, self.blocks.first_state, self.open, price[self.blocks.states]
        )

    def divided(
        self, extra: Floats, room: float, margin: float, aim: float, size: float
    ) -> "Division":
        """Bound a box whose cheapest point has this `margin`, and does not evade."""
        blocks, aim = narrowed(self.blocks, extra, room), aim + _ROUNDING * size
        floors = raise_floors(blocks, extra[extra <= room], room, margin, aim, size, self.rate)
        work = floors.work + 2 * len(self.blocks.toll)
        if floors.whole >= aim or not len(blocks.toll):
            return Division((), None, work)
        box = Box(blocks, floors.by_state < aim, floors.rate)
        # Columns that no tree cares about have no floors, and stay where they are cheapest.
        merit = np.where(floors.by_state > -np.inf, floors.by_state, extra[extra <= room])
        guess, _, _ = _least(blocks.states, blocks.first_state, np.ones_like(box.open), merit)
        column, state = _cut(blocks, floors)
        lower, upper = box.halves(column, state)
        return Division((upper, lower) if guess[column] < state else (lower, upper), guess, work)


class Division(NamedTuple):
    """The `parts` of a box that may hold an evasion, the likelier last, and a `guess` at one."""

    parts: tuple[Box, ...]
    guess: Ints | None
    work: int


def _cut(blocks: Blocks, floors: Floors) -> tuple[int, int]:
    """The column and state at which the trees disagree most."""
    at = floors.tension.argmax()
    if floors.tension[at] > 0:
        column = blocks.first_state.searchsorted(at, side="right") - 1
    else:
        column = np.diff(blocks.first_link).argmax()
        at = blocks.first_state[column : column + 2].sum() // 2
    return int(column), int(blocks.states[at])


@compiled
def _least(states: Ints, first: Ints, is_open: Bools, values: Floats) -> tuple[Ints, float, Floats]:
    """Each column's open state of least value, the sum of those, and each state's excess."""
    point, total, excess = np.zeros(len(first) - 1, np.int64), 0.0, np.empty(len(values))
    for j in range(len(point)):
        least = np.inf
        for at in range(first[j], first[j + 1]):
            if is_open[at] and values[at] < least:
                least, point[j] = values[at], states[at]
        for at in range(first[j], first[j + 1]):
            excess[at] = values[at] - least if is_open[at] else np.inf
        total += least
    return point, total, excess
